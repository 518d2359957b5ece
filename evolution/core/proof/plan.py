"""Share out a run's rollouts before any is spent, the proof's first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolution.core.dataset_builder import Dataset
from evolution.core.proof import interval
from evolution.core.proof.paired import DEFAULT_REPEATS
from evolution.core.proof.verdict import Verdict, unproven
from evolution.domain.case import Case
from evolution.domain.settings import Settings
from evolution.text.lines import count

_RETRY_SHARE = 0.03


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """All but `repeats` are numbers of rollouts."""

    repeats: int
    search: int
    proof: int
    extras: int
    """For the report alone, such as the arm with no skill, or a transfer."""
    least: int
    """Below this limit there is no room for both one proposal and the proof."""
    after_the_choice: int = 0
    """What the finalists' checks must leave: the holdout's rollouts, and a transfer."""
    alpha: float = interval.ALPHA
    proposals: int = 0
    extra_calls: float = 0
    """To the proposer's model for each proposal, besides the one that writes the edit."""

    def refusal(self, max_rollouts: int | None) -> Verdict | None:
        """The verdict of a run that has too little to start."""
        if max_rollouts and max_rollouts < self.least:
            return unproven(
                "budget", f"this run needs {self.least:,} rollouts, not {max_rollouts:,}"
            )
        return None

    @property
    def total(self) -> int:
        return self.search + self.proof + self.extras


def plan_run(
    settings: Settings,
    dataset: Dataset,
    limit: int | None,
    search: int = 0,
    extras: int = 0,
    *,
    transfer: int = 0,
    resources: int = 0,
) -> Plan:
    """`search` and `extras` are what those would like to have. A comparison has neither.

    A `transfer`, and crediting each of several `resources`, come after the proof. They are paid for
    by the other extras and then by the search, never by the proof.
    """
    plan = _up_to_the_proof(settings, dataset, limit, search, extras)
    credit = resources * len(dataset.train + dataset.val) if resources > 1 else 0
    after = transfer + min(credit, plan.search // 4)
    short = max(0, plan.total + after - limit) if limit else 0
    dropped = min(short, plan.extras)
    return replace(
        plan,
        search=max(0, plan.search - short + dropped),
        extras=plan.extras - dropped + after,
        least=plan.least + transfer,
        after_the_choice=2 * plan.repeats * len(dataset.holdout) + transfer,
    )


def _up_to_the_proof(
    settings: Settings, dataset: Dataset, limit: int | None, search: int, extras: int
) -> Plan:
    held = len(dataset.holdout)
    repeats = settings.repeats or DEFAULT_REPEATS
    if limit and held and not settings.repeats:
        repeats = max(1, min(repeats, limit // ((4 if search else 2) * held)))
    proof = 2 * repeats * held
    if not search:
        return Plan(repeats=repeats, search=0, proof=proof, extras=0, least=proof)
    proof += 2 * DEFAULT_REPEATS * sum(case.must_pass for case in dataset.train + dataset.val)
    least = proof + 2 * len(dataset.val) + 2 * min(6, len(dataset.train))
    if limit:
        proof += min(math.ceil(_RETRY_SHARE * proof), max(0, limit - least))
        room = max(0, limit - proof)
        if room - extras < min(search, 3 * extras):
            extras = 0  # They are measured only if the search leaves enough.
        search = min(search, room - extras)
    return Plan(repeats=repeats, search=search, proof=proof, extras=extras, least=least)


def reach(settings: Settings, holdout: Sequence[Case], repeats: int, alpha: float) -> str:
    """What a holdout of this size can prove, in a sentence."""
    units = len({case.group for case in holdout})
    these = count(units, "independent held-out case")
    if settings.objective == "shorter":
        needed = interval.fewest_cases_for_margin(settings.margin, alpha)
        enough = "Enough" if needed and units >= needed else "Too few, unless the cut also helps"
        return (
            f"{these}. {enough}: if every case ties, proving a loss of at most "
            f"{100 * settings.margin:g} points takes {needed or 'endlessly many'}."
        )
    gain = interval.provable_gain(units, repeats, alpha)
    if gain is None:
        fewest = interval.fewest_cases(alpha)
        return f"{these} can prove nothing: that takes {fewest}, and 40 or more is better."
    return (
        f"{these} can prove a gain of about {100 * gain:.0f} points or more (four times in five)."
    )
