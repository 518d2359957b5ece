"""The caller's functions as an agent, a grader and a proposer."""

import asyncio
import inspect
import itertools
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from evolution.agents.request import request_of
from evolution.domain.candidate import Candidate, Target
from evolution.domain.case import Case, Task
from evolution.domain.errors import CallError, InputError
from evolution.domain.rollout import Grade, Reply, Usage
from evolution.library.cases import GivenCases
from evolution.library.target import text_of
from evolution.models.budget import Budget
from evolution.search.brief import Brief, NoCandidate, Proposal
from evolution.search.proposers import PROPOSAL_TIMEOUT_SECONDS
from evolution.search.room import room_left
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

Function = Callable[..., Any]


def name_of(function: Function) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


def takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # Some built-in functions have no signature to read.
        return True
    return True


def wrong_return(role: str, value: object, wanted: str) -> InputError:
    return InputError(f"`{role}` returned {shorten(scrub(repr(value)), 80)}. Return {wanted}.")


def result_of(function: Function, *arguments: Any) -> Any:
    value = function(*arguments)
    return _event_loop().finish(value) if inspect.isawaitable(value) else value


class Guarded:
    """Calls a function with a time limit. What it raises is a failed call, and never a score."""

    def __init__(self, role: str, function: Function, timeout: float) -> None:
        self._role, self._function, self._timeout = role, function, timeout

    def __call__(self, *arguments: Any) -> Any:
        outcome: Future[Any] = Future()

        def call() -> None:
            try:
                outcome.set_result(result_of(self._function, *arguments))
            except BaseException as error:  # noqa: BLE001 - raised again by the waiting thread
                outcome.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        if not wait([outcome], self._timeout).done:
            raise CallError(f"`{self._role}` timed out after {self._timeout:g} seconds")
        if error := outcome.exception():
            raise CallError(f"`{self._role}` raised {scrub(repr(error))}") from error
        return outcome.result()


class _EventLoop:
    """One for every call, since an async client belongs to the loop that first used it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def finish(self, due: Awaitable[Any]) -> Any:
        async def awaited() -> Any:
            return await due

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()


_loops: list[_EventLoop] = []
_starting = threading.Lock()


def _event_loop() -> _EventLoop:
    with _starting:
        if not _loops:
            _loops.append(_EventLoop())
        return _loops[0]


class FunctionAgent:
    def __init__(self, function: Function, budget: Budget, timeout: float) -> None:
        self.name, self._budget = f"function: {name_of(function)}", budget
        self._call = Guarded("agent", function, timeout)

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        with self._budget.call("agent") as bill:
            bill.usage = Usage()
            reply = self._call(text_of(candidate), request_of(task))
        if not isinstance(reply, str):
            raise wrong_return("agent", reply, "the reply as a string")
        return Reply(reply)


class FunctionGrader:
    def __init__(self, function: Function, cases: GivenCases, timeout: float) -> None:
        self._call, self._cases = Guarded("scorer", function, timeout), cases

    def __call__(self, case: Case, reply: Reply, folder: Path) -> Grade:
        given = self._call(self._cases.row(case), reply.text)
        told = f"Expected reply: {case.expected}" if case.expected else ""
        score, feedback = given if isinstance(given, tuple) and len(given) == 2 else (given, told)
        if not (hasattr(score, "__float__") and 0 <= score <= 1 and isinstance(feedback, str)):
            raise wrong_return("scorer", given, "a score from 0 to 1, or (score, feedback)")
        return Grade(float(score), feedback)


class FunctionProposer:
    """Of several texts, it is given one at a time."""

    batch_size = 6

    def __init__(self, function: Function, target: Target, budget: Budget, timeout: float) -> None:
        self.name, self._target, self._budget = f"function: {name_of(function)}", target, budget
        self._call = Guarded("propose", function, max(timeout, PROPOSAL_TIMEOUT_SECONDS))
        self._turns = itertools.count()

    def __call__(self, brief: Brief) -> Proposal:
        """Each text has its turn. Then all are edited at once, as some only pay off together."""
        parts, edited = list(brief.parts), brief.parent
        turn = next(self._turns) % (len(parts) + 1)
        for part in parts[turn:] + parts[:turn]:
            edited = self._target.adopt(edited, edited.with_files(self._edit(brief, part)))
            if edited != brief.parent and turn < len(parts):
                break
        if edited == brief.parent:
            raise NoCandidate("the proposer had no edit")
        return Proposal(edited)

    def _edit(self, brief: Brief, part: str) -> dict[str, bytes]:
        evidence = [item.as_json() for item in brief.evidence]
        context = brief.context + room_left(self._target, brief.parent, [part])
        if len(brief.parent.files) > 1:
            context += f"\n# The text\n\nIt is {part}.\n"
        with self._budget.call("proposer") as bill:
            bill.usage = Usage()
            text = self._call(brief.parent.files[part].decode(), evidence, context)
        if not isinstance(text, str | None):
            raise wrong_return("propose", text, "the new text, or None")
        return {} if text is None else {part: text.encode(errors="replace")}
