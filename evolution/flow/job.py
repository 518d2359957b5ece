"""What a phase hands to the run, and what the run's stages hand to one another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails
from evolution.core.pr_builder import Publisher
from evolution.core.proof.breaks import Break
from evolution.core.proof.paired import Proof
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.check import Check
from evolution.domain.rollout import Agent, Pair
from evolution.report.findings import Course, Findings
from evolution.search.finalists import Finalist


@dataclass(frozen=True, slots=True, kw_only=True)
class Found:
    """What a search offers."""

    finalists: Iterable[Finalist] = ()
    """Best first. The next is asked for only if a guardrail refuses the last."""
    why_none: Callable[[], Verdict]
    """Asked when there is no finalist, and no guardrail is to blame."""
    shown: Candidate
    """What the result shows if none is chosen."""
    stopped: str | None = None
    rejected: tuple[Refusal, ...] = ()
    repeats: int = 1
    """The most that the proof can afford, now that the cost of a rollout is known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """The one candidate that may meet the holdout or, with a `verdict`, why there is none."""

    id: str
    verdict: Verdict | None = None
    made_from: str | None = None
    stopped: str | None = None
    repeats: int = 1
    checks: tuple[Check, ...] = ()
    rejected: tuple[Refusal, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """What a prover found."""

    verdict: Verdict
    proof: Proof | None = None
    pairs: Sequence[Pair] = ()
    checks: Sequence[Check] = ()
    breaks: Sequence[Break] = ()
    holdout_uses: int | None = None
    proof_text: str | None = None
    """How it was proved, where that was not by the paired test on held-out cases."""
    warnings: Sequence[str] = ()


class Search(Protocol):
    def __call__(self) -> Found: ...

    def candidate(self, id: str) -> Candidate:
        """The base, or a finalist that it has offered, also before the run was resumed."""

    def course(self, best: Candidate) -> Course:
        """What it tried, for the report."""


Prover = Callable[[Candidate, Choice], Decision]
Remark = Callable[[Findings], Findings]
"""Adds what a reviewer should know. It comes after the verdict, and leaves that as it is."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    target: Target
    search: Search
    guardrails: Guardrails
    prover: Prover
    remarks: Sequence[Remark] = ()
    publisher: Publisher | None
    plan: Plan
    dataset: Dataset
    evaluator: Evaluator
    agent: Agent
    rows: Mapping[str, str] = field(default_factory=dict)
    """What each split stands for, in a run that has no cases."""
