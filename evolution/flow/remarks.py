"""The one figure that is bought for the reviewer alone."""

from dataclasses import replace

from evolution.core.proof.paired import Proof, run_pairs
from evolution.core.proof.plan import NO_SKILL_SAMPLE
from evolution.domain.candidate import Candidate
from evolution.domain.errors import BudgetSpent, RunError
from evolution.report.findings import Findings
from evolution.session import Session

_FEWEST = 4


def sample_without(session: Session, absent: Candidate | None, findings: Findings) -> Findings:
    """A few cases with the target taken away, among those that the baseline has already run."""
    dataset, evaluator, base = findings.dataset, findings.evaluator, findings.target.base
    met = [pair.case for pair in findings.pairs] or dataset.val or dataset.train
    cases = [case for case in met if evaluator.known(base, case)][:NO_SKILL_SAMPLE]
    if absent is None or not cases or findings.verdict.reason == "budget":
        return findings
    if findings.verdict.reason == "no_headroom" and evaluator.mean(base, dataset.train) is None:
        return findings  # It ended at a first look, which is meant to be cheap.
    if not findings.pairs and len(cases) < min(_FEWEST, len(met)):
        return findings  # The search hardly ran them, and so few could show nothing.
    session.budget.set_aside(0)
    session.progress.stage("Trying a few cases with no skill")
    try:
        return replace(findings, over_none=Proof.of(run_pairs(evaluator, absent, base, cases, 1)))
    except (BudgetSpent, RunError) as error:
        session.note("The sample with no skill was not measured.")
        session.progress.note(f"The cause: {error}")  # It may quote a case, so no report gets it.
        return findings
