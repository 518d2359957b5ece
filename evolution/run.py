"""The run. Whatever differs between phases and methods is a value in the job."""

from evolution.flow.choosing import first_to_pass, recall_choice, record_choice
from evolution.flow.job import Job
from evolution.flow.proving import prove
from evolution.flow.record import findings_of
from evolution.report.findings import Findings
from evolution.store.journal import Journal


def decide(job: Job, journal: Journal) -> Findings:
    # Once a candidate has met the holdout, a resumed run never returns to the search.
    choice = recall_choice(journal, job.search)
    if choice is None:
        choice = first_to_pass(job.search, job.guardrails)
        record_choice(journal, choice)
    decision = prove(choice, job.prover, job.guardrails)
    findings = findings_of(job, choice, decision)
    for remark in job.remarks:
        findings = remark(findings)
    return findings
