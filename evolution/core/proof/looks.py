"""When a proof may stop: a group-sequential design, with Lan and DeMets's alpha spending.

The interval at each look is taken at that look's own level. Such repeated intervals (Jennison and
Turnbull) all hold at once, so the one at which the proof stops holds, whatever stopped it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

DEFAULT_REPEATS = 3
FEWEST_FOR_LOOKS = 16
"""With fewer independent cases, an early look would cost more power than it saves rollouts."""
_SMALLEST_LOOK = 10
_NORMAL = NormalDist()


@dataclass(frozen=True, slots=True)
class Look:
    units: int
    """Independent cases, or groups of cases."""
    repeats: int

    @property
    def size(self) -> int:
        return self.units * self.repeats


def looks_up_to(most: Look, *, repeats_are_fixed: bool, meets_every_case: bool) -> list[Look]:
    """After each quarter of the cases, and then after each further repeat."""
    if most.units < FEWEST_FOR_LOOKS:
        return [most]
    first = most.repeats if repeats_are_fixed else 1
    quarters = [] if meets_every_case else [math.ceil(most.units * n / 4) for n in (1, 2, 3)]
    early = [Look(units, first) for units in quarters if units >= _SMALLEST_LOOK]
    return early + [Look(most.units, repeats) for repeats in range(first, most.repeats + 1)]


def level(taken: Sequence[Look], most: Look, alpha: float, *, is_last: bool) -> float:
    """For the newest of the looks taken. The last one gets all that the others have not spent."""
    whole = most.units * max(most.repeats, DEFAULT_REPEATS * taken[0].repeats)
    spent = [alpha * look.size / whole for look in taken]
    if is_last:
        spent[-1] = alpha
    return _levels(tuple(look.size for look in taken), tuple(spent))[-1]


def is_hopeless(differences: Sequence[float], share: float, alpha: float) -> bool:
    """Whether the rest of the proof is unlikely to show a mean above zero: its predictive power.

    `share` of the proof is done. Giving up can never make a false win. Half a win is added, so
    that a run of ties is not taken for certainty.
    """
    z = (sum(differences) + 0.5) / math.sqrt(sum(d * d for d in differences) + 1)
    needed = _NORMAL.inv_cdf(1 - 0.7 * alpha)
    chance = _NORMAL.cdf((z - needed * math.sqrt(share)) / math.sqrt(1 - share))
    return chance < min(0.15, 0.4 * share)


@cache
def _levels(sizes: tuple[int, ...], spent: tuple[float, ...]) -> tuple[float, ...]:
    """By following the paths of a random walk that have crossed no earlier bound (Armitage)."""
    if len(sizes) == 1:
        return spent
    import numpy as np

    grid = np.linspace(-6, 6, 1201)
    alive = (grid == grid[len(grid) // 2]).astype(float)
    levels, before = [], (0, 0.0)
    for size, total in zip(sizes, spent, strict=True):
        step = np.exp(-(grid**2) * sizes[-1] / (2 * (size - before[0])))
        alive = np.convolve(alive, step / step.sum(), "same")
        crosses = np.cumsum(alive[::-1])[::-1] <= total - before[1]
        levels.append(1 - _NORMAL.cdf(grid[crosses][0] * math.sqrt(sizes[-1] / size)))
        alive, before = np.where(crosses, 0.0, alive), (size, total)
    return tuple(levels)
