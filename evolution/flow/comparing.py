"""The proof alone, for a version that a person wrote."""

from evolution.core import dataset_builder
from evolution.core.constraints import secret_refusals
from evolution.core.proof import verdict
from evolution.core.proof.verdict import Verdict
from evolution.domain.check import Check
from evolution.flow.job import Job
from evolution.flow.proving import Run
from evolution.session import Session


class Comparison(Run):
    def __init__(self, session: Session, job: Job) -> None:
        super().__init__(session, job, dataset_builder.all_held_out(job.cases, session.note))
        assert job.rival
        self.findings.best = job.rival
        self._announce()

    def _decide(self) -> Verdict:
        rival = self.findings.best
        if rival.id == self.base.id:
            return verdict.unproven("no_gain", "the two versions are the same, byte for byte")
        refusals = [*secret_refusals(self.base, rival), *self.target.refusals(rival)]
        checks = [Check(refusal.guardrail, "failed", refusal.detail) for refusal in refusals]
        self.findings.checks = checks or [gate(rival) for gate in self.gates]
        if refusal := self._refusal_in(self.findings.checks):
            return verdict.blocked(refusal)
        return self._prove(rival, self.plan.repeats)
