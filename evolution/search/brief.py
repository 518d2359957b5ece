"""All that a proposer is told, and what it gives back."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol, TypeVar

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.rollout import Rollout
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

T = TypeVar("T")

MAX_FIELD_CHARS = 3000
_STEPS_AT_EACH_END = 12


@dataclass(frozen=True, slots=True)
class Evidence:
    case: Case
    rollout: Rollout

    def as_json(self, max_chars: int = MAX_FIELD_CHARS) -> dict[str, Any]:
        """The trace is there where the agent left one, and is longer for a failure."""
        reply = self.rollout.reply
        calls, files = _both_ends(reply.tool_calls), _both_ends(reply.files)
        trace_chars = max_chars // 2 if self.rollout.passed else 3 * max_chars
        each = max(max_chars // 20, trace_chars // max(1, len(calls) + len(files)))
        trace = {
            "follow_ups": [shorten(scrub(text), max_chars // 4) for text in self.case.follow_ups],
            "earlier_turns": [
                _shortened(max_chars // 4, request=turn.request, reply=turn.reply)
                for turn in _both_ends(reply.earlier)
            ],
            "tool_calls": [
                {"name": call.name, "arguments": shorten(str(call.arguments), max_chars // 6)}
                | _shortened(each, result=call.result, error=call.error)
                for call in calls
            ],
            "stand_in_calls": [asdict(call) for call in _both_ends(reply.stand_in_calls)],
            "files": [
                {"path": file.path, "change": file.change} | _shortened(each, text=file.text)
                for file in files
            ],
        }
        return {
            "task_input": shorten(scrub(self.case.task_input), max_chars),
            "reply": shorten(reply.text, max_chars),
            "score": self.rollout.score,
            "feedback": shorten(self.rollout.feedback, max_chars),
            **{name: steps for name, steps in trace.items() if steps},
        }


def _both_ends(steps: Sequence[T]) -> list[T]:
    """A long trace most often goes wrong at its start or its end."""
    return [*steps[:_STEPS_AT_EACH_END], *steps[_STEPS_AT_EACH_END:][-_STEPS_AT_EACH_END:]]


def _shortened(max_chars: int, **texts: str | None) -> dict[str, str]:
    return {name: shorten(text, max_chars) for name, text in texts.items() if text}


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    parent: Candidate
    evidence: Sequence[Evidence]
    """Scored rollouts of training cases."""
    context: str
    """Markdown: the goal, the limits, guidance, lessons and what to repair."""
    parts: Sequence[str]
    """The names of the parts to work on."""
    rng: random.Random
    earlier: Sequence[Mapping[str, Any]] = ()
    """The notes of the run's earlier proposals, oldest first."""


@dataclass(frozen=True, slots=True)
class Proposal:
    candidate: Candidate
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Kept with the node. `title`, `wrong` and `why` are a line each, for the pull request."""


class NoCandidate(Exception):
    """The proposer answered, but with nothing usable: it was cut off, or it declined."""


class OutOfIdeas(NoCandidate):
    """The proposer has tried all that it can. This uses up no iteration, and ends the search."""


class Proposer(Protocol):
    name: str
    batch_size: int
    """How many training cases it is best shown at once."""

    def __call__(self, brief: Brief) -> Proposal:
        """Raise NoCandidate for an unusable answer, and CallError for no answer."""
