"""Several resources in one run: which one the gain came from."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from evolution.core.proof.verdict import points
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent, RunError
from evolution.domain.progress import Progress
from evolution.domain.rollout import mean_score
from evolution.models.budget import Budget
from evolution.report.findings import Findings
from evolution.report.formats import percent
from evolution.text.lines import count

NAME = "resources (reported only)"
_HEADER = ("Resource", "Growth in bytes", "Score without its change", "Points that it adds")


def owner(path: str, resources: Sequence[str]) -> str | None:
    """The innermost of the resources that is this file, or holds it."""
    holders = [name for name in resources if PurePosixPath(path).is_relative_to(name)]
    return max(holders, key=lambda name: len(PurePosixPath(name).parts), default=None)


def credit(
    resources: Sequence[str], budget: Budget, progress: Progress, findings: Findings
) -> Findings:
    if findings.verdict.ships and len(resources) > 1:
        return findings.with_checks(_credit(findings, resources, budget, progress))
    return findings


def _credit(
    findings: Findings, resources: Sequence[str], budget: Budget, progress: Progress
) -> Check:
    """Takes each resource's change out in turn. On practice cases, so the holdout is met once."""
    base, best, dataset = findings.target.base, findings.best, findings.dataset
    changed: dict[str, list[str]] = {}
    for path in best.changed_from(base):
        changed.setdefault(owner(path, resources) or path, []).append(path)
    if len(changed) == 1:
        return Check(NAME, "passed", f"only {min(changed)} changed, so the result comes from it")
    arms = {name: best.taking(paths, base) for name, paths in changed.items()}
    cases, spare = dataset.train + dataset.val, budget.rollouts_to_spare
    if spare is not None and spare < (1 + len(arms)) * len(cases):
        cases = dataset.val or cases
    progress.stage("Taking out each resource's change")
    try:
        whole, *others = _scores(findings, [best, *arms.values()], cases)
    except (BudgetSpent, RunError) as error:
        return Check(NAME, "not run", f"{', '.join(changed)} changed, and {error}")
    without = dict(sorted(zip(arms, others, strict=True), key=lambda entry: entry[1]))
    rows = [
        (name, f"{best.size_bytes - arms[name].size_bytes:+,}", percent(left), points(whole - left))
        for name, left in without.items()
    ]
    needed = [f"{name} ({points(whole - left)})" for name, left in without.items() if left < whole]
    found = f"the gain comes from {', '.join(needed)}" if needed else "no one resource is needed"
    basis = f"with every change, {count(len(cases), 'practice case')} score {percent(whole)}"
    return Check(NAME, "passed", f"{found}; {basis}", (_HEADER, *rows))


def _scores(findings: Findings, arms: Sequence[Candidate], cases: Sequence[Case]) -> list[float]:
    """Over the same cases for every arm: those on which none of them failed to get a score."""
    by_arm = [findings.evaluator.measure(arm, cases) for arm in arms]
    shared = [row for row in zip(*by_arm, strict=True) if all(r.score is not None for r in row)]
    if len(shared) < 0.8 * len(cases):
        raise RunError("too many rollouts failed once one of them was taken out")
    return [round(mean_score(rollouts) or 0.0, 9) for rollouts in zip(*shared, strict=True)]
