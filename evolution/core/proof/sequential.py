"""The paired proof, which buys rollouts only until the answer is known."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evolution.core.proof import interval
from evolution.core.proof.looks import Look, is_hopeless, level, looks_up_to
from evolution.core.proof.paired import Pairing, Proof, too_many_failures
from evolution.domain.case import Case
from evolution.domain.rollout import Pair, Rollout

STEADINESS_CASES = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Design:
    """Fixed before the first rollout, and journalled."""

    most: Look
    alpha: float
    loss_alpha: float = interval.ALPHA
    margin: float | None = None
    """The loss that is tolerated, where "no worse" is what must be shown."""
    repeats_are_fixed: bool = False
    meets_every_case: bool = False
    seeks_a_loss: bool = False
    """A comparison goes on while it may yet prove a loss. A search has no use for that."""
    stops_early: bool = True

    @property
    def looks(self) -> list[Look]:
        if not self.stops_early:
            return [self.most]
        return looks_up_to(
            self.most,
            repeats_are_fixed=self.repeats_are_fixed,
            meets_every_case=self.meets_every_case,
        )

    def levels(self, taken: Sequence[Look], *, is_last: bool) -> tuple[float, float]:
        """Of the lower and the upper end.

        "No worse" needs nearly every case anyway, so it is tested once, with the whole of alpha.
        """
        for_low = level(taken, self.most, self.alpha, is_last=is_last)
        for_high = level(taken, self.most, self.loss_alpha, is_last=is_last)
        return self.alpha if self.margin is not None and is_last else for_low, for_high


def units_of(cases: Sequence[Case], pairing: Pairing) -> list[list[Case]]:
    """The independent cases or groups, in random order."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.unit].append(case)
    return pairing.coin().sample(list(groups.values()), len(groups))


def run_proof(
    pairing: Pairing, holdout: Sequence[Case], design: Design
) -> tuple[Proof, list[Pair]]:
    units = units_of(holdout, pairing) if design.stops_early else [[case] for case in holdout]
    taken: list[Look] = []
    for look in design.looks:
        cases = [case for unit in units[: look.units] for case in unit]
        is_last = look == design.most
        if look.repeats > 1 and not design.repeats_are_fixed and _is_steady(pairing, cases):
            look, is_last = Look(look.units, 1), True
        taken = [*(earlier for earlier in taken if earlier != look), look]
        pairs = pairing.pairs(cases, look.repeats)
        if error := too_many_failures(pairs):
            if look.units < design.most.units:
                continue  # A few failures among the first cases may be all that there are.
            raise error
        proof = Proof.of(pairs, design.alpha, design.levels(taken, is_last=is_last))
        if is_last or _is_known(proof, design, look.size / design.most.size):
            return proof, pairs
    raise AssertionError("The last look always decides.")


def _is_known(proof: Proof, design: Design, share: float) -> bool:
    if (proof.low > 0 and design.margin is None) or proof.high < -(design.margin or 0):
        return True
    over_the_bar = [difference + (design.margin or 0) for difference in proof.differences]
    if proof.low >= -(design.margin or 0) or not is_hopeless(over_the_bar, share, design.alpha):
        return False
    if design.margin is not None and not _is_clearly_negative(over_the_bar):
        return False  # Most such changes lose nothing, so a poor start is mostly bad luck.
    losses = [-difference for difference in proof.differences]
    return (
        proof.high < 0 or not design.seeks_a_loss or is_hopeless(losses, share, design.loss_alpha)
    )


def _is_clearly_negative(values: Sequence[float]) -> bool:
    """By a standard error."""
    return sum(values) < -math.hypot(*values)


def _is_steady(pairing: Pairing, cases: Sequence[Case]) -> bool:
    """Whether replies never vary, so that repeats would buy nothing."""
    if len(cases) <= STEADINESS_CASES:
        return False
    sample = pairing.pairs(cases[:STEADINESS_CASES], 2)
    return all(_is_alike(pair.before) and _is_alike(pair.after) for pair in sample)


def _is_alike(rollouts: Sequence[Rollout]) -> bool:
    return len({(r.reply.text, r.score) for r in rollouts}) == 1 and rollouts[0].score is not None
