"""From the race's heads to finalists. Only they meet the validation cases."""

import contextlib
import math
from collections.abc import Iterator
from statistics import fmean

from evolution.domain.candidate import Candidate
from evolution.domain.errors import BudgetSpent
from evolution.search import validation
from evolution.search.finalists import MOST_FINALISTS, Finalist
from evolution.search.lab import Lab
from evolution.search.race.beliefs import Beliefs
from evolution.search.race.compare import compare
from evolution.search.race.prune import Pruning
from evolution.search.relevance import Relevance
from evolution.search.seams import measured_gain

_BY_ROTE = 0.15
_MOST_NEAR = 8


def finalists(lab: Lab) -> Iterator[Finalist]:
    """The newest head, pruned. An older one is paid for only if the newer ones fall."""
    heads = Beliefs.of(lab).heads[1:]
    places = sorted({len(heads) - 1, len(heads) - 2, (len(heads) - 1) // 2, 0}, reverse=True)
    waiting = [heads[n] for n in places if 0 <= n < len(heads)][:MOST_FINALISTS]
    if lab.settings.objective == "shorter":
        yield from map(Finalist, waiting)  # Each cut was raced on the validation cases too.
        return
    while waiting:
        found = _pruned(lab, waiting.pop(0))
        halfway = heads[(len(heads) - 1) // 2]
        if found and halfway in waiting and _does_as_well(lab, halfway, found[0].candidate):
            waiting.remove(halfway)
            found = _pruned(lab, halfway) + found
        yield from found


def kept_back(lab: Lab) -> int:
    """Pruning gets a share only of a search that has had some room."""
    pruning = min(2 * (len(Beliefs.of(lab).heads) - 1), len(lab.evaluator.log) // 12)
    return validation.first_look(lab) + pruning


def _pruned(lab: Lab, whole: Candidate) -> list[Finalist]:
    """Empty if it loses on validation."""
    lab.progress.stage("Taking out the edits that do not earn their place")
    pruning, budget = Pruning(lab, whole), lab.budget
    budget.keep_back(validation.first_look(lab))
    try:
        best = pruning.smallest()
    finally:
        budget.keep_back(0)
    if best != whole and _lost_something(lab, best, whole, pruning):
        best = whole
    if not validation.holds_up(lab, best):
        return []
    return [Finalist(best, (pruning.evidence(best),), whole)]


def _does_as_well(lab: Lab, earlier: Candidate, latest: Candidate) -> bool:
    """Asked only of a text that does far better in training, whose late edits may be by rote."""
    estimates = [
        e for head in Beliefs.of(lab).heads if (e := lab.history.estimate(head)) is not None
    ]
    scores = [score for case in lab.val if (score := lab.score(latest, case)) is not None]
    if not estimates or not scores:
        return False
    if estimates[-1] - fmean(scores) < max(_BY_ROTE, 1 / math.sqrt(len(scores))):
        return False
    try:
        return measured_gain(lab, latest, earlier, lab.val) >= 0
    except BudgetSpent:
        return False


def _lost_something(lab: Lab, smallest: Candidate, whole: Candidate, pruning: Pruning) -> bool:
    """A hunk that no training case needs may still be needed by others."""
    beliefs, lines = Beliefs.of(lab), pruning.dropped_lines()
    if beliefs.is_steady or beliefs.has_spilled_over:
        cases = validation.in_order(lab, lines)[: _MOST_NEAR * (1 + beliefs.is_steady)]
    else:
        cases = Relevance(lab.val).nearest(lines, lab.val)[:_MOST_NEAR]
    with contextlib.suppress(BudgetSpent):
        rollouts = zip(cases, lab.measure(smallest, cases), strict=True)
        failed = [case for case, rollout in rollouts if not rollout.passed]
        return sum(compare(lab, smallest, whole, failed).values()) > 0
    return True
