"""From the race's heads to finalists. Only they are scored on validation."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search.finalists import LEAST_VALIDATED, MOST_FINALISTS, Finalist
from evolution.search.lab import Lab
from evolution.search.race.beliefs import Beliefs
from evolution.search.race.compare import compare
from evolution.search.race.prune import Pruning
from evolution.search.relevance import Relevance

_BY_ROTE = 0.15
_LONG_SEARCH = 6
"""In passes over the validation cases."""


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
        yield from sorted(found, key=lambda finalist: -_gain(lab, finalist.candidate))


def _pruned(lab: Lab, whole: Candidate) -> list[Finalist]:
    """Empty if it loses on validation."""
    lab.session.progress.stage("Taking out the edits that do not earn their place")
    pruning, budget = Pruning(lab, whole), lab.session.budget
    budget.keep_back(validations(lab) * len(lab.val))
    try:
        with _measuring_the_baseline(lab):
            smallest = pruning.smallest()
    finally:
        budget.keep_back(0)
    with contextlib.suppress(BudgetSpent):
        lab.evaluator.run((arm, case, 0) for arm in (lab.base, smallest) for case in lab.val)
        if smallest != whole and _lost_something(lab, smallest, whole, pruning):
            lab.measure(whole, lab.val)
    best = max(smallest, whole, key=lambda version: _gain(lab, version))
    if _gain(lab, best) < 0:
        return []
    lab.show_best(best)
    return [Finalist(best, (pruning.evidence(best),), whole)]


def validations(lab: Lab) -> int:
    """How many to leave room for. A second is worth its cost only after a long search."""
    return 1 + (lab.session.budget.rollouts >= _LONG_SEARCH * len(lab.val))


def _does_as_well(lab: Lab, earlier: Candidate, latest: Candidate) -> bool:
    """Asked only of a text that does far better in training, whose late edits may be by rote."""
    estimates = [e for head in Beliefs.of(lab).heads if (e := lab.estimate(head)) is not None]
    scores = [score for case in lab.val if (score := lab.score(latest, case)) is not None]
    if not estimates or estimates[-1] - fmean(scores) < _BY_ROTE:
        return False
    with contextlib.suppress(BudgetSpent):
        lab.measure(earlier, lab.val)
    return _gain(lab, earlier) >= _gain(lab, latest)


@contextlib.contextmanager
def _measuring_the_baseline(lab: Lab) -> Iterator[None]:
    """Pruning goes step by step, and leaves most workers free. Half of them validate meanwhile."""
    spare = lab.settings.workers // 2
    stop = threading.Event()

    def measure(cases: Sequence[Case]) -> None:
        for case in cases:
            if not stop.is_set():
                lab.measure(lab.base, [case])

    with ThreadPoolExecutor(max(1, spare), "lane") as lanes:
        shares = [lanes.submit(measure, lab.val[n::spare]) for n in range(spare)]
        try:
            yield
        finally:
            stop.set()
    with contextlib.suppress(BudgetSpent):
        for share in shares:
            share.result()


def _lost_something(lab: Lab, smallest: Candidate, whole: Candidate, pruning: Pruning) -> bool:
    """A hunk that no training case needs may still be needed by others."""
    failed = [case for case in lab.val if (lab.score(smallest, case) or 0) < 1]
    if not Beliefs.of(lab).is_steady:
        near = Relevance(lab.val).nearest(pruning.dropped_lines(), lab.val)
        failed = [case for case in failed if case in near]
    return sum(compare(lab, smallest, whole, failed).values()) > 0


def _gain(lab: Lab, candidate: Candidate) -> float:
    """A tie will do, since the candidate has won on training cases."""
    gain, scored = lab.gain(candidate, lab.val)
    return gain if scored >= LEAST_VALIDATED * len(lab.val) else -1.0
