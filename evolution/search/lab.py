"""All that a search may touch: it measures, proposes, records, and asks what is left to spend.

It is built from the practice cases, so it holds no holdout.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TypeVar

from evolution.core.evaluator import Evaluator, Trial
from evolution.domain.candidate import Candidate, Target, text_bytes
from evolution.domain.case import Case
from evolution.domain.progress import Progress
from evolution.domain.rollout import Rollout, mean_score
from evolution.domain.settings import Settings
from evolution.models.budget import Budget
from evolution.search.adviser import Adviser
from evolution.search.brief import Proposer
from evolution.search.history import History
from evolution.search.proposals import Proposals
from evolution.store.rows import Row

T = TypeVar("T")

_BATCH = Row[list[tuple[str, str, int]]]("batch")


@dataclass(kw_only=True, eq=False)
class Lab:
    settings: Settings
    target: Target
    train: Sequence[Case]
    val: Sequence[Case]
    evaluator: Evaluator
    proposals: Proposals
    adviser: Adviser
    history: History
    budget: Budget
    progress: Progress
    _best_shown: float = -1.0
    _sizes: dict[str, int] = field(default_factory=dict)
    _folds: dict[Callable[["Lab"], Any], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.base = self.target.base
        self.measure, self.propose = self.evaluator.measure, self.proposals.ask
        self.derive = self.history.derive

    @property
    def proposer(self) -> Proposer:
        return self.proposals.proposer

    def fold(self, make: Callable[["Lab"], T]) -> T:
        """The run's one instance of something that is worked out from the history."""
        if make not in self._folds:
            self._folds.setdefault(make, make(self))
        made: T = self._folds[make]
        return made

    def run(self, trials: Iterable[Trial]) -> list[Rollout]:
        """For a search that chooses by what it knows: a resumed run first finishes the batch."""
        trials = list(trials)
        _BATCH.add(self.history.journal, [(c.id, case.key, n) for c, case, n in trials])
        return self.evaluator.run(trials)

    def go_on(self, lanes: int) -> None:
        """For a search that resumes from its history, and does not replay its requests."""
        self.proposals.count_earlier()
        cases = {case.key: case for case in (*self.train, *self.val)}
        for batch in _BATCH.all(self.history.journal)[-lanes:]:
            self.evaluator.run((self.history.candidate(c), cases[key], n) for c, key, n in batch)

    def score(self, candidate: Candidate, case: Case) -> float | None:
        """The mean of what has been paid for so far. Costs nothing."""
        return mean_score(self.evaluator.known(candidate, case))

    def gain(
        self, candidate: Candidate, cases: Sequence[Case], over: Candidate | None = None
    ) -> tuple[float, int]:
        """Over the base, on those cases that both have been scored on, and how many those are."""
        scores = (
            (self.score(over or self.base, case), self.score(candidate, case)) for case in cases
        )
        gains = [new - old for old, new in scores if old is not None and new is not None]
        return (round(fmean(gains), 9) if gains else 0.0), len(gains)

    def growth_bytes(self, candidate: Candidate) -> int:
        for version in (self.base, candidate):
            if version.id not in self._sizes:
                self._sizes[version.id] = text_bytes(self.target, version)
        return self._sizes[candidate.id] - self._sizes[self.base.id]

    def fitness(self, case: Case, rollout: Rollout) -> float:
        """A number for engines that cannot take "unknown". It steers, and is never reported.

        A failed rollout is taken to have gone as the baseline's did: neither a gain nor a loss.
        """
        score = rollout.score if rollout.score is not None else self.score(self.base, case)
        return 0.5 if score is None else score

    def show_best(self, candidate: Candidate) -> None:
        """Tell the user if this candidate has the best validation score so far."""
        if self.score(candidate, self.val[0]) is None:
            return
        scores = [self.score(candidate, case) for case in self.val]
        if None not in scores and (mean := fmean(s or 0.0 for s in scores)) > self._best_shown:
            self._best_shown = mean
            self.progress.update(best=mean)
