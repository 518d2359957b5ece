"""From the race's heads to finalists. Only they are scored on validation."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.search.finalists import LEAST_VALIDATED, MOST_FINALISTS, Finalist
from evolution.search.lab import Lab
from evolution.search.race.beliefs import Beliefs
from evolution.search.race.compare import compare
from evolution.search.race.prune import Pruning
from evolution.search.relevance import Relevance


def finalists(lab: Lab) -> Iterator[Finalist]:
    """The newest head, pruned. An older one is paid for only if the newer ones fall."""
    heads, budget = Beliefs.of(lab).heads[1:], lab.session.budget
    chosen = sorted({len(heads) - 1, len(heads) - 2, (len(heads) - 1) // 2, 0}, reverse=True)
    for whole in [heads[n] for n in chosen if 0 <= n < len(heads)][:MOST_FINALISTS]:
        if lab.settings.objective == "shorter":
            yield Finalist(whole)  # Each cut was raced on the validation cases too.
            continue
        lab.session.progress.stage("Taking out the edits that do not earn their place")
        pruning = Pruning(lab, whole)
        budget.keep_back(len(lab.val))
        try:
            with _measuring_the_baseline(lab):
                smallest = pruning.smallest()
        finally:
            budget.keep_back(0)
        with contextlib.suppress(BudgetSpent):
            lab.evaluator.run((arm, case, 0) for arm in (lab.base, smallest) for case in lab.val)
            if smallest != whole and _lost_something(lab, smallest, whole, pruning):
                lab.measure(whole, lab.val)
        versions = [v for v in ([smallest, whole]) if _gain(lab, v) >= 0]
        if best := max(versions, key=lambda version: _gain(lab, version), default=None):
            lab.show_best(best)
            yield Finalist(best, (pruning.evidence(best),), whole)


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
