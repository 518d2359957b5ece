"""Run one task through the real Hermes, with a candidate laid over it."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evolution.agents.hermes import source
from evolution.agents.hermes.exchange import (
    Exchange,
    history_of,
    instructions_in,
    with_empty_results,
)
from evolution.agents.hermes.install import Install
from evolution.agents.hermes.slot import Slot
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, InputError, RunError
from evolution.domain.rollout import Reply, ToolCall
from evolution.session import Session
from evolution.system import sandbox, stand_ins
from evolution.system.folders import scratch_folder
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

USUAL_TOOLSETS = ("file", "terminal", "skills")


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """How Hermes is set up for one rollout."""

    skills: Mapping[str, Candidate] = field(default_factory=dict)
    """Folders below the scratch home's `skills/`, by path. The `skills` toolset lists them."""
    preload: str | None = None
    """The one of them that is loaded from the start, as by `hermes -s`."""
    source: Candidate = field(default_factory=lambda: Candidate({}))
    """Files laid over Hermes's source, at their paths in its repository."""
    soul: str | None = None
    """The text of SOUL.md. With none, Hermes uses the identity in its source."""
    toolsets: Sequence[str] = USUAL_TOOLSETS
    platform: str = "cli"
    shown: Sequence[str] = ()
    """Texts that the first request's system message or tools must hold, or the run fails."""
    stop: Callable[[Sequence[ToolCall]], bool] | None = None
    """Given each turn's tool calls before they run. True ends the rollout there."""
    pretend: Callable[[Exchange], bool] | None = None
    """True keeps the last turn's calls from Hermes. The model is told that they gave no output."""


class Runner:
    """Shared by a run's threads. Its processes end with the session."""

    def __init__(
        self, session: Session, install: Install, *, harmless: bool = False, model: str = ""
    ) -> None:
        """`harmless` says that no tool and no model-written code will run, so that a missing
        sandbox needs no flag. With a `model`'s name, `first_request` needs none to be set up."""
        self.install, self._session = install, session
        model = model or session.models["agent"].endpoint.model
        self._model, self.name = model.split("/", 1)[-1], f"{model}, through Hermes"
        if harmless:
            confined = sandbox.why_unavailable() is None
        else:
            confined = sandbox.is_confined(session, "Hermes's shell")
        private = sandbox.private_paths(session)
        is_checkout = not any(install.source.glob("*.dist-info"))
        self._sandbox = sandbox.Sandbox(
            confined=confined,
            readable=[*sandbox.python_folders(install.python), *stand_ins.READABLE],
            hidden=[*private, *([install.source] if is_checkout else [])],
            network=session.settings.allow_network,
        )
        self._code = session.cleanup.enter_context(scratch_folder()) / "code"
        source.copy_code(install.source, self._code, private)
        # A sandbox dies with the thread that started it, so one lasting thread starts them all.
        self._starter = ThreadPoolExecutor(1, "hermes")
        self._lock = threading.Lock()
        self._idle: list[Slot] = []
        self._open: set[Slot] = set()
        session.cleanup.callback(self._close)

    def run(self, task: Task | str, setup: Setup, folder: Path) -> Reply:
        """Hermes works on the files in `folder`. Raises CallError when there is no answer."""
        from dspy.lm15 import Config

        task = Task(task) if isinstance(task, str) else task
        settings, models = self._session.settings, self._session.models
        config = Config(max_tokens=settings.max_tokens, temperature=models.temperature())
        exchange = Exchange(models["agent"], config, self._session.retry, task.recorded)
        with self._started(task, setup, folder) as slot:
            deadline = time.monotonic() + settings.timeout
            while body := (message := self._next(slot, deadline)).get("request"):
                if not exchange.turns:
                    _confirm(body, setup)
                # Hermes makes a few calls of its own beyond its limit, as for a summary.
                if exchange.turns > 2 * settings.max_turns + 4:
                    raise CallError(f"Hermes went on past --max-turns {settings.max_turns}")
                completion = exchange.complete(body)
                while setup.pretend and exchange.latest and setup.pretend(exchange):
                    body = with_empty_results(body, completion)
                    completion = exchange.complete(body)
                if setup.stop and exchange.latest and setup.stop(exchange.latest):
                    return Reply(exchange.text, tuple(exchange.calls), exchange.usage)
                if time.monotonic() < deadline:
                    slot.send(completion)
        text = _reply_in(message["outcome"], exchange.turns)
        return Reply(text, tuple(exchange.calls), exchange.usage)

    def identity(self) -> str:
        """Of Hermes's code, which a checkout changes without a new version."""
        digest = hashlib.sha256()
        for path in sorted(self._code.rglob("*.py")):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def first_request(self, setup: Setup) -> dict[str, Any]:
        """What Hermes would send first, as a chat-completions body. It calls no model, so it
        also checks a set-up before anything is spent."""
        try:
            with scratch_folder() as folder, self._started(Task("Hello."), setup, folder) as slot:
                message = slot.receive(time.monotonic() + 300)
                if "outcome" in message:
                    _reply_in(message["outcome"], 0)
                _confirm(message["request"], setup)
        except (CallError, RunError, TimeoutError) as error:
            raise InputError(
                f"{error}\nThis is Hermes in {self.install.source}, run by {self.install.python}. "
                "Mend that, name another --hermes-python, or do without it by --agent dspy."
            ) from None
        return dict(message["request"])

    def _next(self, slot: Slot, deadline: float) -> dict[str, Any]:
        try:
            if time.monotonic() < deadline:
                return slot.receive(deadline)
        except TimeoutError:
            pass
        raise CallError(f"Hermes timed out after {self._session.settings.timeout:g} seconds")

    @contextmanager
    def _started(self, task: Task, setup: Setup, folder: Path) -> Iterator[Slot]:
        job = {
            "task": task.text,
            "history": list(history_of(task)),
            "toolsets": list(setup.toolsets),
            "platform": setup.platform,
            "preload": setup.preload,
            "soul": setup.soul is not None,
            "max_turns": self._session.settings.max_turns,
        }
        slot = self._take(setup.source)
        try:
            if not slot.is_fit:
                slot.await_ready()
            with slot.running(job, _home(setup), folder, task.stand_ins):
                yield slot
        finally:
            self._give_back(slot)

    def _take(self, files: Candidate) -> Slot:
        """Other source files need a process of their own, since Hermes has been imported."""
        with self._lock:
            for slot in reversed(self._idle):
                if slot.files.id == files.id:
                    self._idle.remove(slot)
                    return slot
            arguments = self._code, files, self.install.python, self._sandbox, self._model
            try:
                starting = self._starter.submit(Slot, *arguments)
            except RuntimeError:
                raise RunError("The run was stopped.") from None
            self._open.add(slot := starting.result())
            return slot

    def _give_back(self, slot: Slot) -> None:
        with self._lock:
            if slot not in self._open:
                return
            if slot.is_fit:
                self._idle.append(slot)
                if len(self._idle) <= 2 * self._session.settings.workers:  # Both arms of a proof.
                    return
                slot = self._idle.pop(0)
            self._open.remove(slot)
        slot.close()

    def _close(self) -> None:
        with self._lock:
            while self._open:
                self._open.pop().close()
            self._idle.clear()
            self._starter.shutdown()


def _home(setup: Setup) -> Candidate:
    files = {} if setup.soul is None else {"SOUL.md": setup.soul.encode()}
    executable = set()
    for path, skill in setup.skills.items():
        files |= {f"skills/{path}/{name}": data for name, data in skill.files.items()}
        executable |= {f"skills/{path}/{name}" for name in skill.executable}
    return Candidate(files, frozenset(executable))


def _confirm(body: Mapping[str, Any], setup: Setup) -> None:
    """Hermes ignores many ways of changing it, and says nothing."""
    sent = instructions_in(body)
    for text in setup.shown:
        if text not in sent:
            raise RunError(
                "Hermes did not send the candidate's text to the model, so a score would mean "
                f"nothing. Missing from its request: {shorten(scrub(text), 200)!r}"
            )
    if bool(body.get("tools")) != bool(setup.toolsets):
        raise RunError(
            f"Hermes was asked for the toolsets {', '.join(setup.toolsets) or 'none'}, and offered "
            f"the model {len(body.get('tools') or ())} tools. It leaves out a tool that lacks a "
            "key or a program. Check --toolsets."
        )


def _reply_in(outcome: Mapping[str, str], turns: int) -> str:
    if "refused" in outcome:
        raise RunError(f"Hermes cannot run this: {scrub(outcome['refused']).rstrip('.')}.")
    if "reply" not in outcome or not turns:
        said = outcome.get("error") or "it called no model"
        raise CallError(f"Hermes failed: {shorten(scrub(said), 1000)}")
    return outcome["reply"]
