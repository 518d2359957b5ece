"""A run of the product in this process, whose parts a benchmark can look at and swap."""

from dataclasses import replace

from evolution import run
from evolution.core.proof.verdict import Verdict
from evolution.flow.on_cases import Setup, search_job
from evolution.flow.searching import CaseSearch
from evolution.report.quote import Quote, quote_of
from evolution.session import Session


class Search:
    def __init__(self, session: Session, setup: Setup) -> None:
        self.session, self.job = session, search_job(session, setup)
        assert isinstance(self.job.search, CaseSearch)
        self._search = self.job.search
        self.lab, self.method = self._search.lab, self._search.method

    def decide(self) -> Verdict:
        job = replace(self.job, search=replace(self._search, method=self.method))
        self.findings = run.decide(job, self.session.journal)
        return self.findings.verdict

    def quote(self) -> Quote:
        job = self.job
        return quote_of(self.session, job.target, job.agent, job.dataset, job.plan)
