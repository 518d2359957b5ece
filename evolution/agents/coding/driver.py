"""Run one turn of a coding agent: confined, metered, and with a home of its own."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from evolution.agents.coding.claude import CLAUDE
from evolution.agents.coding.codex import CODEX
from evolution.agents.coding.confinement import Confinement
from evolution.agents.coding.dialect import Choice, Json, Outcome
from evolution.agents.coding.opencode import OPENCODE
from evolution.domain.errors import CallError, InputError, RateLimitError
from evolution.domain.price import read_prices
from evolution.domain.rollout import Usage
from evolution.models.roles import Role
from evolution.models.terms import terms_of
from evolution.session import Session
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

DIALECTS = {"codex": CODEX, "opencode": OPENCODE, "claude": CLAUDE}
_NO_LOGIN = re.compile(
    r"(?i)\b401\b|unauthori[sz]ed|/login|oauth/token|logged in|token.{0,30}(expired|refresh)"
)
_TOO_MANY = re.compile(r"(?i)\b429\b|rate.?limit")


@dataclass(slots=True)
class Conversation:
    home: Path
    """An empty scratch folder, but for the skills."""
    id: str | None = None
    total: Usage | None = None


class Driver:
    def __init__(
        self,
        session: Session,
        name: str,
        role: Role,
        *,
        billed_as: str = "",
        shows_descriptions: bool = False,
    ) -> None:
        self.dialect = dialect = DIALECTS[name]
        self._settings, self._flag = session.settings, f"--{role} {name}"
        if not (found := shutil.which(name)):
            raise InputError(
                f"{self._flag} needs the program `{name}`, which is not on PATH. "
                f"Install it: npm install -g {dialect.package}"
            )
        self._program = Path(found).resolve()
        self._choice = replace(_choice(session, name, role), shows_descriptions=shows_descriptions)
        self.model = dialect.launch(self._choice, Path("/nonexistent"), None).model
        self.name = f"{self.model or 'its usual model'}, through {dialect.title}"
        self._confinement = Confinement(session, self._program, dialect.title)
        self._budget, self._billed_as = session.budget, billed_as or role
        if name == "codex":  # The others may say what they spent.
            self._require_price(self._priced(Usage(0, 0), self.model))

    def turn(
        self,
        talk: Conversation,
        request: str,
        folder: Path,
        timeout: float,
        programs: Path | None = None,
    ) -> Outcome:
        title = self.dialect.title
        # Anew each time: the user's own agent may have renewed the login meanwhile.
        launch = self.dialect.launch(self._choice, talk.home, talk.id)
        (talk.home / self.dialect.skills).mkdir(parents=True, exist_ok=True)
        with self._budget.call(self._billed_as) as bill:
            bill.usage = Usage()  # It may spend, and then be stopped.
            try:
                done = self._confinement.run(
                    [str(self._program), *launch.arguments],
                    launch,
                    home=talk.home,
                    folder=folder,
                    stdin=request,
                    timeout=timeout,
                    programs=programs,
                )
                outcome = self.dialect.read(list(_events(done.stdout)))
            except CallError as error:
                raise CallError(f"{title} failed: {error}") from None
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise CallError(f"{title}'s events cannot be read ({error!r}).") from None
            own = _less(outcome.usage, talk.total) if outcome.is_running_total else outcome.usage
            bill.usage = usage = self._priced(own, launch.model or outcome.model)
        if done.could_not_start:
            raise InputError(
                f"{self._program} does not start in the sandbox: {done.tail()}\n"
                f"Put the program itself first on PATH, and not a version manager's shim."
            )
        if done.status or outcome.failure is not None:
            raise self._failure(outcome.failure or done.tail() or "it printed nothing")
        self._require_price(usage)
        talk.id, talk.total = outcome.conversation, outcome.usage
        return replace(outcome, usage=usage)

    def _priced(self, usage: Usage, model: str | None) -> Usage:
        """At the price that --price gives, else what the agent says, else at the list price."""
        if not model or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        given = read_prices(self._settings.price)
        if usage.cost_usd is not None and not {model, model.partition("/")[2]} & given.keys():
            return usage
        if (price := terms_of(model, given).price) is None:
            return usage
        cache = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        return replace(usage, cost_usd=price.of(usage.input_tokens, usage.output_tokens, *cache))

    def _require_price(self, usage: Usage) -> None:
        if self._settings.max_cost is not None and usage.cost_usd is None:
            raise InputError(
                f"--max-cost cannot be kept: no price is known for {self.name}. Name the model "
                "and give its --price MODEL=IN,OUT, or limit the run with --max-rollouts."
            )

    def _failure(self, said: str) -> Exception:
        message = f"{self.dialect.title} failed: {shorten(scrub(said.strip()), 600)}"
        if _NO_LOGIN.search(said):
            return InputError(
                f"{message}\n{self.dialect.log_in} A run never renews a login: if yours has "
                f"lapsed, use {self.dialect.title} once, then `evolve resume`."
            )
        return (RateLimitError if _TOO_MANY.search(said) else CallError)(message)


def _choice(session: Session, name: str, role: Role) -> Choice:
    settings = session.settings
    model, api_base = settings.eval_model, settings.eval_api_base
    effort, turns = settings.reasoning_effort, settings.max_turns
    if role == "proposer":
        model = settings.optimizer_model or (model if settings.agent == name else None)
        api_base, effort = settings.optimizer_api_base, settings.optimizer_reasoning_effort
        turns = max(turns, 50)
    if model == "local":
        raise InputError(f"--{role} {name} cannot use the `local` model. Name another, or none.")
    # A server that is named only beside another role's model is not meant for this one.
    is_for_another = not model and role == "agent" and session.models.name(role)
    api_base = api_base or (None if is_for_another else settings.api_base)
    return Choice(
        model=model or (session.models.name(role) if api_base else None),
        api_base=api_base,
        effort=effort,
        max_turns=turns,
        network=settings.allow_network,
    )


def _events(printed: str) -> Iterator[Json]:
    for line in printed.split("\n"):
        with suppress(ValueError):  # A warning among them.
            if isinstance(event := json.loads(line), dict) and "type" in event:
                yield event


def _less(total: Usage, earlier: Usage | None) -> Usage:
    if earlier is None:
        return total
    pairs = zip(astuple(total), astuple(earlier), strict=True)
    return Usage(
        *(now - before if now and before and now > before else now for now, before in pairs)
    )
