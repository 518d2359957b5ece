"""The run for an objective with no cases. Its proof is fresh, paired, repeated measurements."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from evolution.core import benchmark_gate
from evolution.core.changes.versions import review_gates
from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails
from evolution.core.proof import interval, verdict
from evolution.core.proof.paired import Proof
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Split
from evolution.domain.check import on_finalists
from evolution.domain.errors import BudgetSpent, InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Pair
from evolution.files.objective import Objective
from evolution.files.steps import FRESH, Steps
from evolution.files.target import FilesTarget, warn_the_reviewer
from evolution.flow.groundwork import evaluator_for, publisher_for
from evolution.flow.job import Choice, Decision, Found, Job
from evolution.flow.lineage import keep_lineage
from evolution.flow.one_score import ScoreSearch, lab_for, method_for, own_grade, plan_for
from evolution.flow.searching import ended
from evolution.models.budget import Budget
from evolution.search.finalists import MOST_FINALISTS, Finalist
from evolution.search.proposers import chosen_proposer
from evolution.session import Session

MEASUREMENTS = 10
_TO_CHOOSE = 3
_DRAWS = 20_000


def measuring_job(session: Session, target: FilesTarget, objective: Objective) -> Job:
    method, dataset = method_for(session.settings), _measurements(session.settings.repeats)
    steps, proposer = Steps(session, target, objective), chosen_proposer(session, target)
    evaluator = evaluator_for(session, target.base, dataset, steps, own_grade)
    publisher = publisher_for(session, target)
    costly = map(on_finalists, [*review_gates(target), *benchmark_gate.gates(session, target)])
    guardrails = Guardrails.for_search(target, dataset.train, list(costly))
    scale = f"The score runs from {objective.worst:g} (worst) to {objective.best:g} (best)."
    goal = f"{objective.goal}\n{scale}"
    lab = lab_for(session, guardrails, evaluator, proposer, fitness=dataset.train[0], goal=goal)
    plan = plan_for(lab, method, session.models, steps, repeats=1, proof=2 * len(dataset.holdout))
    return Job(
        target=target,
        search=_MeasuredSearch(lab, method, plan, dataset.val),
        guardrails=guardrails,
        prover=_Remeasuring(
            session.id,
            session.budget,
            session.progress,
            evaluator,
            target.base,
            dataset.holdout,
            objective,
        ),
        remarks=[partial(keep_lineage, session), warn_the_reviewer],
        publisher=publisher,
        plan=plan,
        dataset=dataset,
        evaluator=evaluator,
        agent=steps,
        rows={"train": "search", "val": "finalists", "holdout": "fresh proof"},
    )


def _measurements(repeats: int | None) -> Dataset:
    """One steers the search, a few choose among the finalists, and the rest are the proof."""
    if repeats and repeats < (fewest := interval.fewest_cases()):
        raise InputError(
            f"--repeats is {repeats}, and fewer than {fewest} measurements can prove nothing."
        )

    def numbered(name: str, split: Split, number: int) -> tuple[Case, ...]:
        names = (f"{name} {n}" for n in range(1, number + 1))
        return tuple(Case(task_input=name, group=name, split=split) for name in names)

    return Dataset(
        numbered("Score", "train", 1),
        numbered("Remeasure", "val", _TO_CHOOSE),
        numbered(FRESH, "holdout", repeats or MEASUREMENTS),
    )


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


@dataclass(frozen=True, slots=True)
class _MeasuredSearch(ScoreSearch):
    again: Sequence[Case]
    """The search's best score is the luckiest, so the finalists are measured again."""

    def __call__(self) -> Found:
        lab, limit = self.lab, self.lab.settings.max_rollouts
        if refusal := self.plan.refusal:
            return ended(lab.base, refusal)
        lab.progress.stage("Measuring the baseline")
        (baseline,) = lab.measure(lab.base, lab.train)
        if baseline.score == 1:
            done = verdict.unproven("no_headroom", "the baseline has the best score there is")
            next_step = "Raise `best`, or make the steps harder."
            return ended(lab.base, replace(done, next_step=next_step))
        if not baseline.score:
            lab.adviser.note(f"The baseline has the worst score. {baseline.feedback[:300]}")
        room = (MOST_FINALISTS + 1) * _TO_CHOOSE
        if limit and limit < self.plan.proof + 3 * room:
            room = 0
        stop = self.explore(set_aside=self.plan.proof + room)
        return Found(
            finalists=map(Finalist, self._ranked_again(self.improvements()[:MOST_FINALISTS])),
            why_none=lambda: self.why_none(stop, "no edit scored better than the baseline"),
            shown=lab.base,
            stopped=stop.reason,
        )

    def _ranked_again(self, best: list[Candidate]) -> list[Candidate]:
        lab, evaluator = self.lab, self.lab.evaluator
        lab.budget.set_aside(self.plan.proof)
        lab.progress.stage("Measuring the finalists again")
        try:
            evaluator.run((candidate, case, 0) for candidate in best for case in self.again)
            evaluator.measure(self.lab.base, self.again if best else ())
        except BudgetSpent as spent:
            lab.adviser.note(f"One measurement chose the finalist: {spent}.")
            return best
        return sorted(best, key=lambda c: -(evaluator.mean(c, self.again) or 0.0))


@dataclass(frozen=True, slots=True)
class _Remeasuring:
    """The prover."""

    run_id: str
    budget: Budget
    progress: Progress
    evaluator: Evaluator
    base: Candidate
    fresh: Sequence[Case]
    objective: Objective

    def __call__(self, best: Candidate, choice: Choice) -> Decision:
        objective, alpha = self.objective, interval.ALPHA
        self.budget.set_aside(0)
        self.progress.stage("Proving it on fresh measurements")
        proof = Proof.of(self._fresh_pairs(best), alpha)
        low, high = (s * lower_bound([s * d for d in proof.differences], alpha) for s in (1, -1))
        proof = replace(proof, low=low, high=high, repeats=len(proof.differences))
        before, after = (objective.value(arm.score or 0.0) for arm in (proof.before, proof.after))
        ends = sorted(objective.value(end) - objective.worst for end in (low, high))
        measured = (
            f"over {len(proof.differences)} fresh measurements of each version, the score goes "
            f"from {before:.6g} to {after:.6g}"
        )
        text = (
            f"The change in the score is {after - before:+.4g}, with an interval of {ends[0]:+.4g} "
            f"to {ends[1]:+.4g}, each end one-sided at {alpha:.0%}. The table counts measurements, "
            f"on a scale from {objective.worst:g} (0%) to {objective.best:g} (100%)."
        )
        return Decision(_verdict(proof, measured), proof, proof_text=text)

    def _fresh_pairs(self, best: Candidate) -> list[Pair]:
        """A coin says which arm goes first, so that a drifting machine favours neither."""
        coin, known = random.Random(self.run_id), self.evaluator.known
        trials = [(arm, c, 0) for c in self.fresh for arm in coin.sample([self.base, best], 2)]
        if failed := [r for r in self.evaluator.run(trials) if r.score is None]:
            raise RunError(f"A measurement for the proof failed: {failed[-1].feedback}")
        return [Pair(c, tuple(known(self.base, c)), tuple(known(best, c))) for c in self.fresh]


def _verdict(proof: Proof, measured: str) -> Verdict:
    if proof.low > 0:
        review = "Read the diff, and merge it if it makes sense."
        return Verdict("improved", f"The gain is proven: {measured}.", review)
    if proof.high < 0:
        return Verdict("regressed", f"The loss is proven: {measured}.", "Do not use it.")
    needed = interval.cases_needed(proof.differences, alpha=proof.alpha)
    found = verdict.unproven(
        "too_few_cases" if needed else "no_gain", f"{measured}, which may be noise", needed
    )
    return replace(found, next_step=f"Try --repeats {needed}." if needed else found.next_step)
