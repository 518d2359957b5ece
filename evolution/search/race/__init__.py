"""`race`: try each edit first where it aims and where it might hurt, and drop losers early."""

import math

from evolution.search import seams
from evolution.search.lab import Lab
from evolution.search.loop import Seams
from evolution.search.race import aiming, heats

_GENERATIONS = 3
_ROLLOUTS_A_LANE = 20
"""Lanes that share fewer than this can use them all up before any has finished its race."""


def _lanes(lab: Lab) -> int:
    """Few enough that later edits can build on earlier ones. A cut builds on the last one."""
    if lab.settings.objective == "shorter":
        return 1
    lanes = min(lab.settings.workers, math.ceil(lab.settings.iterations / _GENERATIONS))
    spare = lab.budget.rollouts_to_spare
    return lanes if spare is None else max(1, min(lanes, spare // _ROLLOUTS_A_LANE))


RACE = Seams(
    select=seams.head,
    sample=aiming.sample,
    propose=aiming.propose,
    screen=heats.screen,
    combine=seams.rebase,
    accept=heats.accept,
    lanes=_lanes,
)


def rollouts(lab: Lab) -> int:
    """About how many the search spends if it uses all its iterations."""
    turns, train, val = lab.settings.iterations, len(lab.train), len(lab.val)
    if lab.settings.objective == "shorter":
        return round((train + val) * (1 + 0.6 * turns))
    return round(min(train, 4 + 2 * turns) + 5 * turns + 2 * min(val, 5))
