"""Figures for the reviewer that decide nothing."""

from dataclasses import replace

from evolution.core.proof.paired import Proof, run_pairs
from evolution.domain.candidate import Candidate
from evolution.domain.errors import BudgetSpent, RunError
from evolution.report.findings import Findings
from evolution.session import Session


def fill_in_scores(session: Session, absent: Candidate | None, findings: Findings) -> Findings:
    """As far as the budget goes. `absent` is the target taken away."""
    if findings.verdict.reason == "budget":
        return findings
    dataset, evaluator, base = findings.dataset, findings.evaluator, findings.target.base
    if findings.verdict.reason == "no_headroom" and evaluator.mean(base, dataset.train) is None:
        return findings  # It ended at a first look, which is meant to be cheap.
    session.budget.set_aside(0)
    session.progress.stage("Measuring the rest for the report")
    cases = dataset.holdout if findings.proof else dataset.val or dataset.train
    try:
        if findings.proof:
            arms = base, findings.best
            evaluator.run((arm, case, 0) for arm in arms for case in dataset.train)
        else:
            evaluator.measure(base, cases)
        if absent:
            pairs = run_pairs(evaluator, absent, base, cases, 1)
            return replace(findings, over_none=Proof.of(pairs))
    except (BudgetSpent, RunError) as error:
        session.note("Some figures for the report were not measured.")
        session.progress.note(str(error))  # It may quote a case, so no report gets it.
    return findings
