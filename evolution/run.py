"""The run. Whatever differs between phases and methods is a value in the job."""

from evolution.flow.choosing import choose_once
from evolution.flow.job import Job
from evolution.flow.proving import prove
from evolution.flow.record import findings_of
from evolution.report.findings import Findings
from evolution.store.journal import Journal


def decide(job: Job, journal: Journal) -> Findings:
    # Once a candidate has met the holdout, a resumed run never returns to the search.
    choice = choose_once(job.search, job.guardrails, journal)
    best = job.search.candidate(choice.id)
    decision = prove(best, choice, job.prover, job.guardrails)
    findings = findings_of(job, best, choice, decision)
    for remark in job.remarks:
        findings = remark(findings)
    return findings
