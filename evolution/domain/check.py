"""What a guardrail says of a change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from evolution.domain.candidate import Candidate


@dataclass(frozen=True, slots=True)
class Check:
    guardrail: str
    status: Literal["passed", "failed", "not run"]
    detail: str
    table: tuple[tuple[str, ...], ...] = ()
    """Rows for the reviewer, the header first."""


CandidateCheck = Callable[[Candidate], Check]
