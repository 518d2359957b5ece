"""The one figure that is bought for the reviewer alone."""

from dataclasses import replace

from evolution.core.proof.paired import Proof, run_pairs
from evolution.core.proof.plan import NO_SKILL_SAMPLE
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent, RunError
from evolution.domain.progress import Note, Progress
from evolution.models.budget import Budget
from evolution.report.findings import Findings

_FEWEST = 4


def sample_without(
    absent: Candidate, budget: Budget, progress: Progress, note: Note, findings: Findings
) -> Findings:
    """A few cases with the target taken away."""
    if not (cases := _worth_running(findings)):
        return findings
    budget.set_aside(0)
    progress.stage("Trying a few cases with no skill")
    try:
        pairs = run_pairs(findings.evaluator, absent, findings.target.base, cases, 1)
        return replace(findings, over_none=Proof.of(pairs))
    except (BudgetSpent, RunError) as error:
        note("The sample with no skill was not measured.")
        progress.note(f"The cause: {error}")  # It may quote a case, so no report gets it.
        return findings


def _worth_running(findings: Findings) -> list[Case]:
    """Those that the baseline has already run, unless so few could show nothing."""
    dataset, evaluator, base = findings.dataset, findings.evaluator, findings.target.base
    met = [pair.case for pair in findings.pairs] or dataset.val or dataset.train
    cases = evaluator.met_by([base], met)[:NO_SKILL_SAMPLE]
    reason = findings.verdict.reason
    # A run that ends at a first look is meant to be cheap.
    only_looked = reason == "no_headroom" and evaluator.mean(base, dataset.train) is None
    is_enough = findings.pairs or len(cases) >= min(_FEWEST, len(met))
    return cases if is_enough and not only_looked and reason != "budget" else []
