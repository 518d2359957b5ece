"""The run for an objective with no cases. Its proof is fresh, paired, repeated measurements."""

import random
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from evolution.core.dataset_builder import Dataset
from evolution.core.proof import interval, verdict
from evolution.core.proof.paired import Pair, Proof
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Split
from evolution.domain.errors import BudgetSpent, InputError, RunError
from evolution.files.objective import Objective
from evolution.files.steps import FRESH
from evolution.files.target import review_warnings
from evolution.flow.climbing import Climb
from evolution.flow.job import Job
from evolution.search.finalists import MOST_FINALISTS
from evolution.session import Session

MEASUREMENTS = 10
_TO_CHOOSE = 3
_DRAWS = 20_000


def measurements(repeats: int | None) -> list[Case]:
    """One steers the search, a few choose among the finalists, and the rest are the proof."""
    if repeats and repeats < (fewest := interval.fewest_cases()):
        raise InputError(
            f"--repeats is {repeats}, and fewer than {fewest} measurements can prove nothing."
        )
    kinds: list[tuple[str, Split, int]] = [
        ("Score", "train", 1),
        ("Remeasure", "val", _TO_CHOOSE),
        (FRESH, "holdout", repeats or MEASUREMENTS),
    ]
    return [
        Case(task_input=f"{name} {n}", group=f"{name} {n}", split=split)
        for name, split, number in kinds
        for n in range(1, number + 1)
    ]


def lower_bound(differences: Sequence[float], alpha: float) -> float:
    """The one-sided sign-flip test, inverted: a quantile of the means of subsets (Hartigan).

    Unlike the bound for cases it allows nothing for rare outcomes that were never seen, which
    would take hundreds of measurements to prove a gain of a few points.
    """
    size, rng = len(differences), random.Random(0)
    masks = range(2**size) if 2**size <= _DRAWS else [rng.getrandbits(size) for _ in range(_DRAWS)]
    subsets = ([d for n, d in enumerate(differences) if mask >> n & 1] for mask in masks)
    means = sorted(fmean(subset) if subset else -1.0 for subset in subsets)
    return round(means[int(alpha * len(means))], 12)


class Measuring(Climb):
    def __init__(self, session: Session, job: Job, *, objective: Objective) -> None:
        first, *rest = job.cases
        dataset = Dataset((first,), tuple(rest[:_TO_CHOOSE]), tuple(rest[_TO_CHOOSE:]))
        scale = f"The score runs from {objective.worst:g} (worst) to {objective.best:g} (best)."
        super().__init__(session, job, dataset, fitness=first, goal=f"{objective.goal}\n{scale}")
        self.objective = objective
        self.findings.rows = {"train": "search", "val": "finalists", "holdout": "fresh proof"}
        self.plan_for(repeats=1, proof=2 * len(dataset.holdout))

    def _decide(self) -> Verdict:
        session = self.session
        session.progress.stage("Measuring the baseline")
        (baseline,) = self.lab.measure(self.base, [self.fitness])
        if baseline.score == 1:
            done = verdict.unproven("no_headroom", "the baseline has the best score there is")
            return replace(done, next_step="Raise `best`, or make the steps harder.")
        if not baseline.score:
            session.note(f"The baseline has the worst score. {baseline.feedback[:300]}")
        # Once a candidate has met the proof, a resumed run never returns to the search.
        if not session.journal.get("chosen") and not self._choose_finalist():
            return self.why_none("no edit scored better than the baseline")
        best = self._recall_choice()
        self.findings.warnings = review_warnings(self.base, best)
        return self._proved(best)

    def _choose_finalist(self) -> bool:
        """The search's best score is the luckiest, so the finalists are measured again."""
        val, room = self.dataset.val, (MOST_FINALISTS + 1) * _TO_CHOOSE
        if (limit := self.settings.max_rollouts) and limit < self.plan.proof + 3 * room:
            room = 0
        finalists = self.climb(set_aside=self.plan.proof + room)[:MOST_FINALISTS]
        self.session.budget.set_aside(self.plan.proof)
        self.session.progress.stage("Measuring the finalists again")
        try:
            self.evaluator.run((c, case, 0) for c in finalists for case in val)
            self.evaluator.measure(self.base, val if finalists else ())
            finalists.sort(key=lambda c: -(self.findings.mean(c, val) or 0.0))
        except BudgetSpent as spent:
            self.session.note(f"One measurement chose the finalist: {spent}.")
        for finalist in finalists:
            checks = [gate(finalist) for gate in self.gates]
            if not self._refusal_in(checks):
                self._record_choice(finalist, checks)
                return True
        return False

    def _proved(self, best: Candidate) -> Verdict:
        findings, objective, alpha = self.findings, self.objective, self.alpha
        self.session.budget.set_aside(0)
        self.session.progress.stage("Proving it on fresh measurements")
        proof = Proof.of(self._fresh_pairs(best), alpha)
        low, high = (s * lower_bound([s * d for d in proof.differences], alpha) for s in (1, -1))
        findings.proof = replace(proof, low=low, high=high, repeats=len(proof.differences))
        before, after = (objective.value(arm.score or 0.0) for arm in (proof.before, proof.after))
        ends = sorted(objective.value(end) - objective.worst for end in (low, high))
        measured = (
            f"over {len(proof.differences)} fresh measurements of each version, the score goes "
            f"from {before:.6g} to {after:.6g}"
        )
        findings.proof_text = (
            f"The change in the score is {after - before:+.4g}, with an interval of {ends[0]:+.4g} "
            f"to {ends[1]:+.4g}, each end one-sided at {alpha:.0%}. The table counts measurements, "
            f"on a scale from {objective.worst:g} (0%) to {objective.best:g} (100%)."
        )
        if low > 0:
            review = "Read the diff, and merge it if it makes sense."
            return Verdict("improved", f"The gain is proven: {measured}.", review)
        if high < 0:
            return Verdict("regressed", f"The loss is proven: {measured}.", "Do not use it.")
        needed = interval.cases_needed(proof.differences, alpha=alpha)
        found = verdict.unproven(
            "too_few_cases" if needed else "no_gain", f"{measured}, which may be noise", needed
        )
        return replace(found, next_step=f"Try --repeats {needed}." if needed else found.next_step)

    def _fresh_pairs(self, best: Candidate) -> list[Pair]:
        """A coin says which arm goes first, so that a drifting machine favours neither."""
        coin, fresh = random.Random(self.session.id), self.dataset.holdout
        trials = [(arm, case, 0) for case in fresh for arm in coin.sample([self.base, best], 2)]
        if failed := [r for r in self.evaluator.run(trials) if r.score is None]:
            raise RunError(f"A measurement for the proof failed: {failed[-1].feedback}")
        known = self.evaluator.known
        return [Pair(c, tuple(known(self.base, c)), tuple(known(best, c))) for c in fresh]
