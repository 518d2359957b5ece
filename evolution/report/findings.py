"""All that a run learned, with the means to look up any rollout. The result is drawn from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator
from evolution.core.proof.breaks import Break
from evolution.core.proof.paired import Proof
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.check import Check
from evolution.domain.rollout import Pair


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant:
    """One step of the search. A refused one has no id, score or size."""

    number: int
    id: str | None
    parents: tuple[str, ...]
    author: str
    rollouts: int
    val: float | None
    estimate: float | None
    """On the training cases, where the search keeps a running one."""
    growth_bytes: int | None
    refused: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Course:
    """What a search tried. A comparison's is empty."""

    optimizer: str | None = None
    proposer: str | None = None
    proposals: int = 0
    lineage: tuple[Variant, ...] = ()
    candidates: Mapping[str, Candidate] = field(default_factory=dict)
    """Those of the lineage, by id."""
    words: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """What the proposer said of each edit, by its number: `title`, `wrong` and `why`."""
    rejected: tuple[Refusal, ...] = ()


@dataclass(frozen=True, slots=True)
class Commands:
    """The skill's own, over all the run's rollouts."""

    answered: int
    unanswered: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    target: Target
    agent: str
    dataset: Dataset
    evaluator: Evaluator
    rows: Mapping[str, str]
    """What each split stands for, in a run that has no cases."""
    plan: Plan
    course: Course
    best: Candidate
    """The base, if no finalist was chosen."""
    chosen: str
    """The id of the variant that `best` is, or was made from."""
    stopped: str | None
    checks: tuple[Check, ...]
    rejected: tuple[Refusal, ...]
    verdict: Verdict
    proof: Proof | None
    pairs: tuple[Pair, ...]
    breaks: tuple[Break, ...]
    proof_text: str | None
    holdout_uses: int | None
    warnings: tuple[str, ...]
    """What the reviewer must read first."""
    commands: Commands | None = None
    over_none: Proof | None = None
    """The base against the target taken away: on the holdout after a proof, else on val."""

    @property
    def is_a_suggestion(self) -> bool:
        """A finalist passed the guardrails, and the holdout could not settle it."""
        has_an_edit = bool(self.course.optimizer) and self.best != self.target.base
        return has_an_edit and self.verdict.name == "unproven"

    def with_checks(self, *checks: Check) -> "Findings":
        return replace(self, checks=(*self.checks, *checks))

    def with_warnings(self, *warnings: str) -> "Findings":
        return replace(self, warnings=(*self.warnings, *warnings))

    def ancestry(self) -> list[Variant]:
        """The finalist and the edits that it was built on, oldest first."""
        first = {variant.id: variant for variant in reversed(self.course.lineage)}
        found: dict[str, Variant] = {}
        waiting = [self.chosen]
        while waiting:
            key = waiting.pop()
            if key in first and key not in found and key != self.target.base.id:
                found[key] = first[key]
                waiting += first[key].parents
        return sorted(found.values(), key=lambda variant: variant.number)
