"""What the agents that work in several steps share: their own prompts, and the metering."""

import threading
import time
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError
from evolution.domain.rollout import NO_USAGE, Agent, Reply
from evolution.session import Session

Instructions = Callable[[Candidate], str]

_SLOTS: WeakKeyDictionary[Session, threading.Semaphore] = WeakKeyDictionary()
"""Not on the agent, which must be fit to send to a cluster."""


def own_prompt(candidate: Candidate, file_name: str) -> tuple[str, Candidate]:
    """The candidate's file of that name, else the built-in one, and the candidate without it."""
    found = sorted(path for path in candidate.files if PurePosixPath(path).name == file_name)
    built_in = files(__package__) / "prompts" / file_name
    data = candidate.files[found[0]] if found else built_in.read_bytes()
    return data.decode(errors="replace"), candidate.without(found[:1])


class Steps:
    """The calls of one rollout. Each is retried alone, so that a failure repeats no other."""

    def __init__(self, session: Session, worker: Agent, folder: Path) -> None:
        self._session, self._worker, self._folder = session, worker, folder
        self._deadline = time.monotonic() + session.settings.timeout
        self._slots = _SLOTS.setdefault(session, threading.Semaphore(session.settings.workers))
        self._replies: list[Reply] = []

    def work(self, task: Task, candidate: Candidate) -> str:
        """By the worker, which may have tools."""
        return self._step(lambda: self._worker(task, candidate, self._folder))

    def ask(self, system: Sequence[str], request: str) -> str:
        """One request, with no tools."""
        session = self._session

        def call() -> Reply:
            answer = session.models["agent"].ask(
                request,
                system="\n\n".join(filter(None, system)),
                max_tokens=session.settings.max_tokens,
                temperature=session.models.temperature(),
            )
            return Reply(answer.text, usage=answer.usage)

        return self._step(call)

    def reply(self, text: str) -> Reply:
        calls = tuple(call for reply in self._replies for call in reply.tool_calls)
        return Reply(text, calls, sum((reply.usage for reply in self._replies), NO_USAGE))

    def _step(self, call: Callable[[], Reply]) -> str:
        def in_a_slot() -> Reply:
            # A slot is never held while waiting for another step, so none can block for ever.
            with self._slots:
                return call()

        self._check_time()
        # A first call that fails is the whole rollout's failure, which is retried as such.
        reply = self._session.retry(in_a_slot) if self._replies else in_a_slot()
        self._replies.append(reply)
        self._check_time()
        return reply.text

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise CallError(f"the agent timed out after {self._session.settings.timeout:g} seconds")
