"""What the rollouts so far say about each training case: a fold over the history.

An edit changes few cases, so what was paid for on one head still counts on the next, at a
discount. The discount and the agent's noise are both learned during the run.
"""

import math
import threading
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from heapq import nlargest
from statistics import fmean

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.rollout import Rollout
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.relevance import Relevance

_FIRST_VARIANCE = 0.15
"""Of one rollout, until repeats show it to be less."""
_GRADED_VARIANCE = 0.02
"""The same, for a grader that gives part marks."""
_LEVEL, _BETWEEN_CASES = 0.5, 0.1
_STEADY_AFTER = 24
"""This many repeats that all agree show that the agent is deterministic."""
_REMEMBERED = 12
_MOST_KIN = 4
MOST_TRIES = 6
PAGE = 64
"""The most cases that one step looks at, to choose among them or to estimate a share."""


@dataclass(frozen=True, slots=True)
class Belief:
    seen: float | None = None
    """The weighted mean of the rollouts."""
    weight: float = 0.0
    mean: float = _LEVEL
    """Drawn toward the middle, since a case is often chosen for having failed."""
    variance: float = _BETWEEN_CASES
    latest: Rollout | None = None
    own: int = 0
    """How many of the rollouts are of this very candidate."""
    has_passed: bool = False


class Beliefs:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._lock = lab, threading.RLock()
        self.relevance = Relevance(lab.train)
        self.cases = {case.key: case for case in lab.train}
        self.heads = [lab.base]
        self.losing_streak = 0
        """Proposals that were raced and lost, since the last one that won."""
        self.tries: Counter[str] = Counter()
        """How often each case has led a turn since it was last fixed."""
        self.lost: dict[str, list[Node]] = defaultdict(list)
        """The last few edits that failed to help each case."""
        self.losses: Counter[tuple[str, ...]] = Counter()
        """How often an edit has failed a case, by the case's key and the edit's lines."""
        self.tally: Counter[str] = Counter()
        """The sums of the counts that outcomes note."""
        self._shown_in_vain: set[str] = set()
        self._versions = {lab.base.id: 0}
        self._merged: dict[str, tuple[int, int, set[str]]] = {}
        self._since: dict[str, list[int]] = defaultdict(lambda: [0])
        self._recent: dict[str, deque[tuple[int, Rollout]]] = {
            case.key: deque(maxlen=_REMEMBERED) for case in lab.train
        }
        self._aside: dict[str, list[Rollout]] = defaultdict(list)
        self._sums: dict[tuple[str, str], tuple[int, float]] = {}
        self._squares, self._repeats = 0.0, 0
        self._read = self._folded = 0
        self._graded_share = 0.0
        self._kin: dict[str, list[Case]] = {}

    @staticmethod
    def of(lab: Lab) -> "Beliefs":
        beliefs = lab.fold(Beliefs)
        beliefs.catch_up()
        return beliefs

    @property
    def has_varied(self) -> bool:
        return self._squares > 1e-12

    @property
    def is_steady(self) -> bool:
        return self._repeats >= _STEADY_AFTER and not self.has_varied

    @property
    def may_be_steady(self) -> bool:
        """No repeat has varied yet, but there have been too few to rely on that."""
        return self._repeats < _STEADY_AFTER and not self.has_varied

    @property
    def noise(self) -> float:
        """The variance of one rollout."""
        if self.is_steady:
            return 0.0
        # Surprises are what gets repeated, so this runs high. Unchecked, it would explain away
        # every difference, and no repeat would ever be asked for that could bring it down.
        first = _FIRST_VARIANCE - (_FIRST_VARIANCE - _GRADED_VARIANCE) * self._graded_share
        return min(_FIRST_VARIANCE, (4 * first + self._squares) / (4 + self._repeats))

    @property
    def side_effects(self) -> float:
        """The share of unrelated, passing cases that an edit breaks."""
        return (self.tally["moved"] + 0.5) / (self.tally["checked"] + 20)

    @property
    def has_spilled_over(self) -> bool:
        """An edit has been seen to fix a case that its words do not point to."""
        return bool(self.tally["spills"])

    def looks_hopeless(self, case: Case) -> bool:
        """An edit has failed it, in a run where a second edit for a case seldom does better."""
        retries_pay = self.tally["retries"] < 3 + 4 * self.tally["good_retries"]
        return case.key in self._shown_in_vain and not retries_pay

    def was_doubted(self, case: Case) -> bool:
        return len(self._since[case.key]) > 1

    def kin(self, key: str) -> list[Case]:
        """The cases that are most like this one."""
        if key not in self._kin:
            case = self.cases[key]
            weights = self.relevance.of(f"{case.task_input} {case.expected or ''}")
            weights.pop(key, None)
            top = nlargest(_MOST_KIN, weights, key=weights.__getitem__)
            self._kin[key] = [self.cases[k] for k in top if weights[k] >= 0.7 * weights[top[0]]]
        return self._kin[key]

    def about(self, candidate: Candidate, case: Case) -> Belief:
        """For a candidate that never was the head, or a validation case, its own rollouts alone."""
        version = self._versions.get(candidate.id)
        if version is None or case.key not in self._recent:
            weighted = [(1.0, rollout) for rollout in self._lab.evaluator.known(candidate, case)]
        else:
            with self._lock:
                since = next(n for n in reversed(self._since[case.key]) if n <= version)
                carry = max(0.5, 1 - 1.5 * self.side_effects)
                weighted = [
                    (carry ** (version - n), rollout)
                    for n, rollout in self._recent[case.key]
                    if since <= n <= version
                ]
            # Where edits reach further than their words, an old failure says little.
            inherited = (r for _, r in weighted if r.candidate_id != candidate.id)
            if self.has_spilled_over and not any(r.passed for r in inherited):
                weighted = [(share, r) for share, r in weighted if r.candidate_id == candidate.id]
        return self._summary(candidate, weighted)

    def catch_up(self) -> None:
        log, settled = self._lab.evaluator.log, self._lab.history.settled
        with self._lock:
            for rollout in log[self._read :]:
                self._read += 1
                self._count(rollout)
                self._place(rollout)
            for node, outcome in settled[self._folded :]:
                self._folded += 1
                self._learn(node, outcome)

    def _summary(self, candidate: Candidate, weighted: list[tuple[float, Rollout]]) -> Belief:
        if not weighted:
            return Belief()
        freshest, noise = max(reversed(weighted), key=lambda entry: entry[0]), self.noise
        if not noise:
            weighted = [freshest]
        elif freshest[1].candidate_id == candidate.id:
            weighted = _after_a_change(weighted, candidate)
        weight = total = 0.0
        own = 0
        for share, rollout in weighted:
            weight += share
            total += share * (rollout.score or 0.0)
            own += rollout.candidate_id == candidate.id
        pull = noise / _BETWEEN_CASES
        if not weight + pull:
            return Belief()
        mean = (total + pull * _LEVEL) / (weight + pull)
        seen = total / weight if weight else mean
        has_passed = any(rollout.passed for _, rollout in weighted)
        return Belief(seen, weight, mean, noise / (weight + pull), freshest[1], own, has_passed)

    def _count(self, rollout: Rollout) -> None:
        score, pair = rollout.score or 0.0, (rollout.candidate_id, rollout.case_key)
        self._graded_share += ((0 < score < 1) - self._graded_share) / self._read
        times, total = self._sums.get(pair, (0, 0.0))
        if times:
            self._repeats += 1
            self._squares += (score - total / times) ** 2 * times / (times + 1)
        self._sums[pair] = times + 1, total + score

    def _place(self, rollout: Rollout) -> None:
        name, key = rollout.candidate_id, rollout.case_key
        if key not in self._recent:
            return
        if name in self._versions:
            self._recent[key].append((self._versions[name], rollout))
        elif name in self._merged:
            written_for, merged_as, changed = self._merged[name]
            self._recent[key].append((merged_as if key in changed else written_for, rollout))
        else:
            self._aside[name].append(rollout)

    def _learn(self, node: Node, outcome: Outcome) -> None:
        notes = outcome.notes
        self.tally.update(notes.get("tally", {}))
        self.tries.update(node.evidence[:1])
        edit = self._lab.history.node(node.notes.get("edit", node.number))
        if "aims" in notes and self._shown_in_vain.intersection(edit.evidence[:1]):
            self.tally.update(retries=1, good_retries=outcome.accepted)
        if not outcome.accepted or not node.candidate:
            self.losing_streak += bool(node.request and "aims" in notes)
            self._shown_in_vain.update(set(node.evidence).intersection(notes.get("aims", ())))
            for key in notes.get("aims", ()):
                self.lost[key] = [*self.lost[key], node][-_REMEMBERED:]
                self.losses[key, *notes.get("parts", ()), *sorted(notes["lines"])] += 1
            self.tries.update(dict.fromkeys(notes.get("exhausted", ()), MOST_TRIES))
            return
        version, changed = len(self.heads), {*notes["fixed"], *notes["broken"]}
        self.heads.append(node.candidate)
        self.losing_streak = 0
        self._versions[node.candidate.id] = version
        for key in {*changed, *notes["doubted"]}:
            self._since[key].append(version)
            self.tries.pop(key, None)
            self._shown_in_vain.discard(key)
        assert edit.candidate
        if edit is not node:
            self._merged[edit.candidate.id] = self._versions[edit.parents[0]], version, changed
        for name in dict.fromkeys([edit.candidate.id, node.candidate.id]):
            for rollout in self._aside.pop(name, ()):
                self._place(rollout)


def _after_a_change(
    weighted: list[tuple[float, Rollout]], candidate: Candidate
) -> list[tuple[float, Rollout]]:
    """Where its own rollouts contradict the inherited ones, an edit has probably come between."""
    own = [entry for entry in weighted if entry[1].candidate_id == candidate.id]
    older = [entry for entry in weighted if entry[1].candidate_id != candidate.id]
    if not older:
        return weighted
    now, then = (fmean(rollout.score or 0.0 for _, rollout in some) for some in (own, older))
    if abs(now - then) <= 0.5:
        return weighted
    return [(min(share, 0.7 / len(older)), rollout) for share, rollout in older] + own


def surety(gap: float, variance: float) -> float:
    """The gap in standard deviations."""
    if abs(gap) < 1e-9:
        return 0.0
    return gap / math.sqrt(variance) if variance else math.copysign(math.inf, gap)
