"""`race`: try each edit first where it aims and where it might hurt, and drop losers early."""

import math

from evolution.search import seams
from evolution.search.lab import Lab
from evolution.search.loop import Seams
from evolution.search.method import Method
from evolution.search.race import aiming, finish, heats

_GENERATIONS, _FEW_WORKERS, _CASES_A_LANE = 3, 4, 3
_ROLLOUTS_A_LANE = 15
"""Lanes that share fewer than this can use them all up before any has finished its race."""


def _lanes(lab: Lab) -> int:
    """Few enough that later edits can build on earlier ones. A cut builds on the last one."""
    if lab.settings.objective == "shorter":
        return 1
    workers, turns = lab.settings.workers, lab.settings.iterations
    # Many workers ask for speed. Each lane still needs failures of its own.
    in_haste = min(workers - _FEW_WORKERS, turns, len(lab.train) // _CASES_A_LANE)
    lanes = min(workers, max(math.ceil(turns / _GENERATIONS), in_haste, 1))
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
    per_edit = 3 if lab.adviser.models.is_greedy else 6  # A steady agent needs no repeats.
    return min(train, 4 + 2 * turns) + per_edit * turns + 2 * min(val, 5)


def least(lab: Lab) -> int:
    """To find a failure, race one edit on it, and validate that."""
    if lab.settings.objective == "shorter":
        return 2 * (len(lab.train) + len(lab.val))
    return min(len(lab.train), 4) + 4 + 2 * min(len(lab.val), 4)


METHOD = Method(
    name="race",
    summary="Races small edits on the cases they aim at, merges winners, prunes the rest.",
    search=RACE,
    finalists=finish.finalists,
    rollouts=rollouts,
    least=least,
    thrift=0.62,
    validates_last=True,
)
