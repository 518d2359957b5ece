"""A guardrail, the change that it looks at, and what it says."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.rollout import Pair


@dataclass(frozen=True, slots=True)
class Check:
    guardrail: str
    status: Literal["passed", "failed", "not run"]
    detail: str
    table: tuple[tuple[str, ...], ...] = ()
    """Rows for the reviewer, the header first."""


CandidateCheck = Callable[[Candidate], Check]

Stage = Literal["candidate", "finalist", "holdout"]
"""Before any edit costs a rollout; before a finalist meets the holdout; after the proof."""


@dataclass(frozen=True, slots=True)
class Change:
    """What a guardrail looks at."""

    target: Target
    candidate: Candidate
    unpruned: Candidate | None = None
    """What a finalist was cut down from."""
    pairs: Sequence[Pair] = ()
    """The proof's rollouts, at the holdout stage."""


@dataclass(frozen=True, slots=True)
class Guardrail:
    stage: Stage
    check: Callable[[Change], Iterable[Check | Refusal]]
    """A Refusal is short for a failed Check. With nothing to say, it yields nothing."""


def on_finalists(check: CandidateCheck) -> Guardrail:
    return Guardrail("finalist", lambda change: [check(change.candidate)])


def on_holdout(check: Callable[[Sequence[Pair]], Check]) -> Guardrail:
    return Guardrail("holdout", lambda change: [check(change.pairs)])
