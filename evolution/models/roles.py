"""Which model plays which role. A model is set up only when a run needs it."""

import copy
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from typing import Literal

from evolution.domain.errors import InputError
from evolution.domain.price import FREE, read_prices
from evolution.domain.progress import Note, Progress
from evolution.domain.settings import Settings
from evolution.models import local_model
from evolution.models.budget import Budget
from evolution.models.llm import Endpoint, Model
from evolution.models.terms import Terms, given_price, terms_of

Role = Literal["agent", "proposer", "judge", "reviewer", "writer"]
_FLAGS: dict[Role, str] = {
    "agent": "eval",
    "proposer": "optimizer",
    "judge": "judge",
    "reviewer": "optimizer",
    "writer": "optimizer",
}
_NEEDS: dict[Role, str] = {
    "agent": "No agent: name a model with --eval-model (openai/NAME, or `local` for a small one "
    "that needs no key), or give your own agent with --agent-cmd.",
    "proposer": "Nothing can write edits: name a model with --optimizer-model, or give "
    "--proposer-cmd, or --proposer examples, which needs no model.",
    "judge": "Cases with `expected_behavior` need a judge: name a model with --judge-model.",
    "reviewer": "Name a model with --optimizer-model.",
    "writer": "Writing cases needs a model: name one with --optimizer-model, or give your own "
    "cases with --dataset-path.",
}


class Models:
    def __init__(
        self,
        settings: Settings,
        budget: Budget,
        progress: Progress,
        note: Note,
        cleanup: ExitStack,
    ) -> None:
        self.in_use: dict[Role, Model] = {}
        self.default: Endpoint | None = None
        """For the roles that no flag names, such as the agent's own configured model."""
        self.stand_by: Callable[[Role], Model] | None = None
        """Takes every role but the agent's, where the user has a login and no key."""
        self._settings, self._budget = settings, budget
        self._progress, self._note, self._cleanup = progress, note, cleanup
        self._local: list[Endpoint] = []
        """Empty until it is served. Shared with the copies that `under` makes."""
        self._lock = threading.Lock()

    def __getitem__(self, role: Role) -> Model:
        with self._lock:
            if role not in self.in_use and role != "agent" and self.stand_by and not self.default:
                self.in_use[role] = self.stand_by(role)
            if role not in self.in_use:
                timeout = self._settings.timeout
                if role != "agent":  # A tight limit on rollouts must not cut off a long proposal.
                    timeout = max(timeout, Settings.timeout)
                endpoint, terms = self._endpoint(role), self.terms(role)
                assert terms
                self.in_use[role] = Model(endpoint, role, self._budget, timeout, terms, self._note)
            return self.in_use[role]

    def under(self, settings: Settings) -> "Models":
        """The models that other settings name, on the same budget."""
        other = copy.copy(self)
        other.in_use, other._settings = {}, settings
        return other

    def name(self, role: Role) -> str | None:
        """The role's own flag, else the first model that any flag names."""
        settings = self._settings
        own: str | None = getattr(settings, f"{_FLAGS[role]}_model")
        if own or (role == "agent" and self.default):
            return own
        return settings.eval_model or settings.optimizer_model or settings.judge_model

    def terms(self, role: Role) -> Terms | None:
        """None if no model has the role. It needs no key, and starts no server."""
        name = self.name(role) or (self.default and self.default.model)
        if not name:
            return None
        if name == local_model.LOCAL:
            return Terms(price=FREE, rambles=True)
        flag = "reasoning_effort" if role == "agent" else f"{_FLAGS[role]}_reasoning_effort"
        prices = read_prices(self._settings.price)
        if not given_price(name, prices):
            bare = {given.rpartition("/")[2]: given for given in prices}
            for near in get_close_matches(name.rpartition("/")[2], bare, 1, 0.8):
                self._note(f"The --price of {bare[near]} does not apply to {name}.")
        return terms_of(name, prices, getattr(self._settings, flag))

    def temperature(self) -> float | None:
        """The agent's. The local model is too small to answer well when it samples."""
        if self._settings.temperature is None and self.name("agent") == local_model.LOCAL:
            return 0.0
        return self._settings.temperature

    @property
    def is_greedy(self) -> bool:
        """The agent's replies are not expected to vary."""
        return "agent" in self.in_use and self.temperature() == 0

    def longest_proposal(self) -> int:
        """In tokens. The local model can ramble for minutes."""
        return 600 if self.name("proposer") == local_model.LOCAL else 8192

    def _endpoint(self, role: Role) -> Endpoint:
        name = self.name(role)
        api_base = getattr(self._settings, f"{_FLAGS[role]}_api_base") or self._settings.api_base
        if name == local_model.LOCAL:
            return self._local_endpoint()
        if name and name == self._settings.eval_model:
            api_base = api_base or self._settings.eval_api_base
        if name:
            return self._on_default_server(name, api_base) or Endpoint(name, api_base)
        if self.default is None:
            raise InputError(_NEEDS[role])
        # The default's key belongs to the default's server.
        if api_base and api_base.rstrip("/") != self.default.api_base:
            return Endpoint(self.default.model, api_base)
        return self.default

    def _on_default_server(self, name: str, api_base: str | None) -> Endpoint | None:
        """A flag that names only another model of the same kind keeps the server and the key."""
        default, provider = self.default, name.partition("/")[0]
        if default is None or provider != default.model.partition("/")[0]:
            return None
        own = (f"{provider.upper()}_{end}" for end in ("API_KEY", "API_BASE", "BASE_URL"))
        if api_base:
            is_there = api_base.rstrip("/") == default.api_base
        else:
            is_there = name == default.model or not any(map(os.environ.get, own))
        return replace(default, model=name) if is_there else None

    def _local_endpoint(self) -> Endpoint:
        if self._settings.dry_run:
            local_model.require_extra()
            return Endpoint(local_model.MODEL, "http://127.0.0.1/v1", "unused")
        if not self._local:
            self._local.append(self._cleanup.enter_context(local_model.served(self._progress)))
        return self._local[0]
