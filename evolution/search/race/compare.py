"""Race two candidates on some cases, repeating a case only while its outcome is in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

from evolution.core.evaluator import Trial
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.domain.rollout import mean_score
from evolution.search.lab import Lab
from evolution.search.race.beliefs import Beliefs, surety


@dataclass(frozen=True, slots=True)
class Bar:
    """Both bounds are in standard deviations."""

    same: float = 1.0
    different: float = 2.0
    least: int = 1
    most: int = 5
    """Rollouts of a case by one side."""
    to_differ: int = 2
    """A single slip can look like several deviations, since scores are not bell-shaped."""


USUAL = Bar()
_FLIPPED = 0.9
_MANY_IDLE = 6
_ENOUGH_INHERITED = 1.5
"""With less weight than this from earlier heads, the old side is run itself."""
_OF_A_PATCHY_CASE = 4
"""Rollouts of an old side that has passed the case, before its failures are more than slips."""


def compare(
    lab: Lab, old: Candidate, new: Candidate, cases: Sequence[Case], bar: Bar = USUAL
) -> dict[str, float]:
    """New less old, by case key: 0 where they do not differ. A case with no score is left out.

    If the budget ends first, the cases that have been scored are judged as they stand.
    """
    found: dict[str, float] = {}
    spent = None
    while True:
        beliefs, trials, undecided = Beliefs.of(lab), [], []
        for case in cases:
            gap, more = _weigh(lab, beliefs, old, new, case, bar)
            if gap is not None:
                found[case.key] = gap
            if more:
                trials += more
                undecided.append(case)
        if spent and not found:
            raise spent
        if spent or not trials:
            return found
        cases = undecided
        try:
            lab.run(trials)
        except BudgetSpent as limit:
            spent = limit


def has_idle_workers(lab: Lab) -> bool:
    """With no limit to mind, a rollout that may prove needless is then worth the wait it saves."""
    return lab.adviser.retry.pace.free >= _MANY_IDLE and lab.budget.rollouts_to_spare is None


def _has_passed(lab: Lab, candidate: Candidate, case: Case) -> bool:
    return any(rollout.passed for rollout in lab.evaluator.known(candidate, case))


def _weigh(
    lab: Lab, beliefs: Beliefs, old: Candidate, new: Candidate, case: Case, bar: Bar
) -> tuple[float | None, list[Trial]]:
    """The difference as it stands, and the rollouts that would make it surer."""
    evaluator, noise = lab.evaluator, beliefs.noise
    rollouts, before = evaluator.known(new, case), beliefs.about(old, case)
    after = mean_score(rollouts)

    def more(*sides: Candidate, times: int = 1) -> list[Trial]:
        working = (side for side in sides if not evaluator.failures[side.id, case.key])
        firsts = (evaluator.another(side, case) for side in working)
        return [(side, case, repeat + n) for side, _, repeat in firsts for n in range(times)]

    if after is None and noise and bar.to_differ == 1 and has_idle_workers(lab):
        return None, more(new, times=2) + more(old, times=max(0, 2 - before.own))
    if after is None or before.seen is None:
        return None, more(*[new] * (after is None), *[old] * (before.seen is None))
    gap = after - before.seen
    if noise and len(rollouts) < bar.least:
        return 0.0, more(new, times=bar.least - len(rollouts))
    sure = surety(after - before.mean, noise / len(rollouts) + before.variance)
    if abs(gap) < 1e-9 or gap * sure < 0:
        return 0.0, []
    # A small difference that comes out the same every time is not noise.
    never_varies = len({r.score for r in rollouts}) == 1 and 0 < after < 1
    if abs(sure) < bar.same and abs(gap) < _FLIPPED and not never_varies:
        return 0.0, []
    # An earlier edit may have broken the case, and this one must not take the blame.
    is_open = abs(sure) < bar.different and len(rollouts) < bar.most - 1
    if is_open and has_idle_workers(lab):
        return gap, more(new, times=2) + more(*[old] * (before.own < 2))
    if not before.own and (gap < 0 or before.weight < _ENOUGH_INHERITED):
        return gap, more(old)
    if noise and gap > 0 and before.own < _OF_A_PATCHY_CASE and _has_passed(lab, old, case):
        return gap, more(old)
    if noise and len(rollouts) < max(bar.to_differ, 2 * beliefs.may_be_steady):
        return gap, more(new)
    if noise and before.own < max(2, bar.to_differ) and before.weight < max(2, bar.to_differ) - 0.5:
        return gap, more(old)
    if abs(sure) >= bar.different:
        return gap, []
    if len(rollouts) >= bar.most:
        return (gap if never_varies or abs(sure) > (bar.same + bar.different) / 2 else 0.0), []
    is_old_vaguer = before.weight < len(rollouts) and before.own < bar.most
    return gap, more(old if is_old_vaguer else new)
