"""One attempt at a case: what the agent gave, and what it was worth."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Task, Turn
from evolution.domain.world import FileChange, StandInCall

PASS_MARK = 0.999
SKILL_READER = "read_skill_file"
"""The tool by which an agent with no others reads the supporting files of a skill."""
_SHELL_TOOL = re.compile(r"terminal|shell|bash|exec|command|^(?:sh|run)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Usage:
    """What some calls used. None is unknown, never zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    """These two are part of the input."""
    reasoning_tokens: int | None = None
    """Part of the output."""

    def __add__(self, other: "Usage") -> "Usage":
        def both(first: Any, second: Any) -> Any:
            return None if first is None or second is None else first + second

        return Usage(*(both(getattr(self, n), getattr(other, n)) for n in self.__slots__))

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens


NO_USAGE = Usage(0, 0, 0.0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    result: str | None = None
    """What the tool gave back. None if it did not run, or the agent does not say."""

    @property
    def command(self) -> str | None:
        """The command line, if this is a call of some agent's shell tool."""
        given = self.arguments.get("command") or self.arguments.get("cmd")
        if not given or not _SHELL_TOOL.search(self.name):
            return None
        if not isinstance(given, list):
            return str(given)
        words = list(map(str, given))
        return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    triggered: bool | None = None
    """Whether the agent chose to load the skill. None where it had no such choice."""
    score: float | None = None
    """From an agent that scores its own work, as where there are no cases."""
    earlier: tuple[Turn, ...] = ()
    """The turns before the last, in a case with follow-ups. `tool_calls` spans them all."""
    stand_in_calls: tuple[StandInCall, ...] = ()
    watched: tuple[str, ...] = ()
    """Calls of the real programs that an `assert` asks about, for an agent with no trace."""
    not_found: tuple[str, ...] = ()
    """The programs that such an agent's shell missed, by its standard error."""
    files: tuple[FileChange, ...] = ()
    """What the agent made, changed or deleted in its folder."""
    account: str = ""
    """All of this as a judge is told it, with nothing of the candidate. It is not stored."""

    @property
    def commands(self) -> list[str]:
        """What the agent gave to its shell."""
        return [call.command for call in self.tool_calls if call.command] or list(self.watched)


def identity_of(agent: object) -> str | None:
    """An agent whose code we can vouch for has an `identity`, which changes with that code."""
    return getattr(agent, "identity", None)


class Agent(Protocol):
    name: str
    """What a reviewer should know ran the cases. Holds no key."""

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        """Attempt the task in `folder`, which holds its files. Called from several threads.

        A wrong answer is a Reply. Raise CallError only when there is no answer to grade.
        """


@dataclass(frozen=True, slots=True)
class Grade:
    score: float
    feedback: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout:
    candidate_id: str
    case_key: str
    repeat: int
    reply: Reply
    score: float | None
    """From 0 to 1. None if the agent or the judge failed, which says nothing about the text."""
    feedback: str
    seconds: float

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score >= PASS_MARK


def mostly(passes: Sequence[bool]) -> bool:
    return 2 * sum(passes) > len(passes)


def mean_score(rollouts: Iterable[Rollout]) -> float | None:
    scores = [rollout.score for rollout in rollouts if rollout.score is not None]
    return fmean(scores) if scores else None


@dataclass(frozen=True, slots=True)
class Pair:
    """Both arms' rollouts of one case."""

    case: Case
    before: tuple[Rollout, ...]
    after: tuple[Rollout, ...]

    def difference(self, missing: float) -> float:
        """After less before, if each failed rollout had gone `missing`'s way for the candidate."""
        after = fmean(missing if r.score is None else r.score for r in self.after)
        before = fmean(1 - missing if r.score is None else r.score for r in self.before)
        return after - before

    @property
    def scores(self) -> tuple[float, float] | None:
        """Before and after. The candidate's failures beyond the baseline's count as misses."""
        if (before := mean_score(self.before)) is None:
            return None
        scored = [rollout.score for rollout in self.after if rollout.score is not None]
        could_be = sum(rollout.score is not None for rollout in self.before)
        return before, sum(scored) / max(len(scored), could_be)

    @property
    def is_scored(self) -> bool:
        return mean_score(self.before) is not None and mean_score(self.after) is not None
