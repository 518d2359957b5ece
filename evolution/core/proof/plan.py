"""Share out a run's rollouts before any is spent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evolution.core.dataset_builder import Dataset
from evolution.core.proof import interval
from evolution.core.proof.looks import DEFAULT_REPEATS, FEWEST_FOR_LOOKS, Look, looks_up_to
from evolution.core.proof.verdict import Verdict, unproven
from evolution.domain.case import Case
from evolution.domain.settings import Settings
from evolution.text.lines import count

NO_SKILL_SAMPLE = 10
_WITH_RETRIES = 1.03
UNITS_FOR_25_POINTS = 46
FEWEST_UNITS = 12
"""A proof that a limit cuts below this could show hardly any gain."""
MOST_FOR_ONE_PASS = 0.6
_MOST_FOR_A_THIRD_PASS = 40
"""With no limit and no price to plan by, this keeps a run on 120 cases within 350 rollouts."""
_LIKELY_SHARE = 0.5
"""Of the rollouts between a proof's first look and its last, those that it usually takes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """In rollouts, but where a name says otherwise."""

    repeats: int
    search: int
    proof: int
    """The most that it may take."""
    likely_proof: int
    extras: int
    """For the report alone: the sample with no skill, a transfer, or credit to resources."""
    least: int
    """Below this limit there is no room for both one proposal and the proof."""
    least_usd: float = 0
    """The --max-cost that buys as many. 0 where no price is known."""
    after_the_choice: int = 0
    """What the finalists' checks must leave: the holdout's rollouts, and a transfer."""
    shortfall: str | None = None
    """Why the limits allow no proof."""
    units: int = 0
    """The independent held-out cases that the proof can afford."""
    alpha: float = interval.ALPHA
    proposals: int = 0
    extra_calls: float = 0
    """To the proposer's model for each proposal, besides the one that writes the edit."""

    @property
    def total(self) -> int:
        return self.search + self.proof + self.extras

    @property
    def smallest_gain(self) -> float | None:
        if self.shortfall:
            return None
        return interval.provable_gain(self.units, self.repeats, self.alpha)

    @property
    def refusal(self) -> Verdict | None:
        """The verdict of a run that has too little to start."""
        return unproven("budget", self.shortfall) if self.shortfall else None

    def under(self, limit: int | None) -> "Plan":
        if limit is None or limit >= self.least:
            return self
        return replace(self, shortfall=f"this run needs {self.least:,} rollouts, not {limit:,}")


@dataclass(frozen=True, slots=True)
class ProofSize:
    """How much of a holdout a proof can take."""

    holdout: Sequence[Case]
    repeats: int | None
    """Those that the user asked for."""
    meets_every_case: bool
    is_steady: bool = field(default=False, kw_only=True)
    """The agent's replies should never vary, so the proof is likely to drop its repeats."""
    seeks_no_worse: bool = field(default=False, kw_only=True)
    usual: float | None = None
    """With no limit: the rollouts that the usual budget leaves it. A gain of 25 points can still
    be proved, whatever that is."""
    most_repeats: int = DEFAULT_REPEATS

    @property
    def units(self) -> int:
        return len({case.unit for case in self.holdout})

    @property
    def least(self) -> Look:
        units = self.units if self.meets_every_case else min(self.units, FEWEST_UNITS)
        return Look(units, self.repeats or 1)

    def rollouts(self, look: Look) -> int:
        return math.ceil(2 * look.size * len(self.holdout) / max(1, self.units))

    def within(self, rollouts: float | None) -> Look:
        """More cases come before more repeats, as they tell more."""
        if rollouts is None and self.usual is not None and not self.repeats:
            enough = self.rollouts(Look(min(self.units, UNITS_FOR_25_POINTS), 1))
            rollouts = max(self.usual, _WITH_RETRIES * enough)
        if rollouts is None or not self.holdout:
            is_fine = self.meets_every_case or self.seeks_no_worse
            is_thrifty = self.units > _MOST_FOR_A_THIRD_PASS and not is_fine
            return Look(self.units, self.repeats or (2 if is_thrifty else DEFAULT_REPEATS))
        passes = rollouts / _WITH_RETRIES / (2 * len(self.holdout))
        repeats = self.repeats or max(1, min(self.most_repeats, int(passes)))
        units = min(self.units, int(self.units * passes / repeats + 1e-9))
        return Look(max(units, self.least.units), repeats)

    def likely(self, most: Look) -> int:
        if self.is_steady and not self.repeats and most.units >= FEWEST_FOR_LOOKS:
            most = Look(most.units, 1)
        first = looks_up_to(
            most, repeats_are_fixed=bool(self.repeats), meets_every_case=self.meets_every_case
        )[0]
        return round(
            (1 - _LIKELY_SHARE) * self.rollouts(first) + _LIKELY_SHARE * self.rollouts(most)
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Wants:
    """The rollouts that each other stage would like. A comparison has no search."""

    search: int = 0
    least_search: int = 0
    no_skill: int = 0
    transfer: int = 0
    resources: int = 0
    """How many there are to credit."""


def plan_run(dataset: Dataset, size: ProofSize, wants: Wants, limit: int | None) -> Plan:
    """The proof gets half of a tight limit, or somewhat more if every case then runs once."""
    marked = 2 * DEFAULT_REPEATS * sum(case.must_pass for case in dataset.cases)
    marked = marked if wants.search else 0
    room = None if limit is None else limit - marked - wants.transfer
    share: float | None = None
    if room is not None:
        one_pass = _WITH_RETRIES * size.rollouts(Look(size.units, size.least.repeats))
        fair = max(room / 2, min(one_pass, MOST_FOR_ONE_PASS * room))
        share = max(room - wants.search - wants.no_skill, min(fair, room - wants.least_search))
    most = size.within(share)
    proof, search, no_skill = size.rollouts(most), wants.search, wants.no_skill
    if room is not None:
        proof = max(proof, min(math.ceil(_WITH_RETRIES * proof), room - wants.least_search))
        # The sample is then taken only if the search and the proof leave enough.
        no_skill = no_skill if room - proof >= search + no_skill else 0
        search = max(0, min(search, room - proof))
    several = wants.resources > 1
    credit = min(several * wants.resources * len(dataset.train + dataset.val), search // 4)
    return Plan(
        repeats=most.repeats,
        units=most.units,
        search=search if room is None else min(search, max(0, room - proof - credit)),
        proof=proof + marked,
        likely_proof=size.likely(most) + marked,
        extras=no_skill + wants.transfer + credit,
        least=size.rollouts(size.least) + marked + wants.least_search + wants.transfer,
        after_the_choice=size.rollouts(most) + wants.transfer,
    )


def reach(settings: Settings, plan: Plan) -> str:
    """What the planned proof can show, in a sentence."""
    if plan.shortfall:
        return f"The limit allows no proof: {plan.shortfall}."
    these = count(plan.units, "independent held-out case")
    if settings.objective == "shorter":
        needed = interval.fewest_cases_for_margin(settings.margin, plan.alpha)
        is_enough = needed and plan.units >= needed
        enough = "Enough" if is_enough else "Too few, unless the cut also helps"
        return (
            f"{these}. {enough}: if every case ties, proving a loss of at most "
            f"{100 * settings.margin:g} points takes {needed or 'endlessly many'}."
        )
    if (gain := plan.smallest_gain) is None:
        fewest = interval.fewest_cases(plan.alpha)
        return f"{these} can prove nothing: that takes {fewest}, and 40 or more is better."
    return (
        f"{these} can prove a gain of about {100 * gain:.0f} points or more (four times in five)."
    )
