"""The end of every run: the proof, the verdict and the record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evolution.core import benchmark_gate, dataset_builder
from evolution.core.changes import versions
from evolution.core.evaluator import Evaluator
from evolution.core.fitness import Grader
from evolution.core.proof import allowance, interval, verdict
from evolution.core.proof.paired import Pair, Proof, must_pass_check, run_pairs
from evolution.core.proof.plan import Plan, plan_run, reach
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal, label_of, text_bytes
from evolution.domain.case import Case
from evolution.domain.check import Check, Gate
from evolution.domain.errors import BudgetSpent
from evolution.flow import resources
from evolution.flow.job import Job
from evolution.flow.shipping import Shipper
from evolution.flow.transfer import Transfer
from evolution.report import quote
from evolution.report.result import Findings
from evolution.session import Session
from evolution.store.ledger import Ledger
from evolution.store.runs import seconds_worked
from evolution.text.secrets import scrub


class Run:
    """What a search and a comparison share: the proof, and the record."""

    def __init__(self, session: Session, job: Job, dataset: dataset_builder.Dataset) -> None:
        self.session, self.settings, self.job = session, session.settings, job
        self.target, self.base = job.target, job.target.base
        self.ledger = Ledger(label_of(job.target))
        self.dataset = dataset
        session.pin("cases", dataset.fingerprint)
        grader = job.grader or Grader(session, job.cases)
        self.evaluator = Evaluator(session, job.agent, grader)
        self._shipper = Shipper(session, job.target)
        self.alpha: float = session.journal.once("alpha", "", self._alpha)
        self.findings = Findings(
            target=job.target,
            agent=job.agent.name,
            dataset=dataset,
            evaluator=self.evaluator,
            best=self.base,
        )
        self._transfer = Transfer(session, job, self.findings, grader)
        self.plan = self._planned(self.settings.max_rollouts)
        self.review = [] if job.rival else versions.review_gates(job.target)
        # Last, since a baseline can take hours, and any other mistake should show before it.
        gates = [*self.review, *job.gates, *benchmark_gate.gates(session, job.target)]
        self.gates = list(map(_scrubbing, gates))

    def quote(self) -> dict[str, Any]:
        return quote.quote_of(self.session, self.findings, self.plan, self.alpha)

    def decide(self) -> Verdict:
        if (limit := self.settings.max_rollouts) and limit < self.plan.least:
            return verdict.unproven(
                "budget", f"this run needs {self.plan.least:,} rollouts, not {limit:,}"
            )
        try:
            return self._decide()
        except BudgetSpent as spent:
            return verdict.unproven("budget", f"{spent}, and the proof is not finished")

    def finish(self, decided: Verdict) -> dict[str, Any]:
        assert self.session.out
        self.findings.seconds = seconds_worked(self.session.out)
        self._transfer.skip()
        return self._shipper.ship(self.findings, decided)

    def _decide(self) -> Verdict:
        raise NotImplementedError

    def _planned(self, limit: int | None, search: int = 0, extras: int = 0) -> Plan:
        later = {"transfer": self._transfer.rollouts, "resources": len(self.job.resources)}
        return plan_run(self.settings, self.dataset, limit, search, extras, **later)

    def _alpha(self) -> float:
        if (weekly_runs := self.job.weekly_runs) is None:
            return interval.ALPHA
        questions = [case.question for case in self.dataset.holdout]
        return allowance.unattended_alpha(self.ledger, questions, weekly_runs)

    def _announce(self) -> None:
        self.session.progress.note(
            reach(self.settings, self.dataset.holdout, self.plan.repeats, self.alpha)
        )
        self.session.progress.update(planned=self.plan.total)

    def _prove(self, candidate: Candidate, repeats: int) -> Verdict:
        session, findings, holdout = self.session, self.findings, self.dataset.holdout
        fewest = interval.fewest_cases(self.alpha)
        if not holdout:
            return verdict.unproven("too_few_cases", "no case is held out", fewest)
        session.progress.stage(f"Proving it on {len(holdout)} held-out cases")
        session.budget.set_aside(0)
        findings.holdout_uses = session.journal.once(
            "holdout_uses",
            "",
            lambda: self.ledger.use_holdout(session.id, [c.question for c in holdout], self.alpha),
        )
        pairs = self._pairs(candidate, holdout, repeats, stop_if_steady=not self.settings.repeats)
        findings.proof = proof = Proof.of(pairs, self.alpha)
        margin = self.settings.margin if self.settings.objective == "shorter" else None
        saved = text_bytes(self.target, self.base) - text_bytes(self.target, candidate)
        decided = verdict.from_proof(proof, margin=margin, saved_bytes=saved)
        guards = [must_pass_check] if any(case.must_pass for case in holdout) else []
        checks = [guard(pairs) for guard in (*guards, *self.job.guards)]
        findings.checks += checks
        if (refusal := self._refusal_in(checks)) and decided.name != "regressed":
            return verdict.blocked(refusal)
        if decided.ships or self.job.rival:
            self._transfer.report(proof)
        if decided.ships and len(self.job.resources) > 1:
            findings.checks.append(resources.credit(session, findings, self.job.resources))
        return decided

    def _pairs(
        self, candidate: Candidate, cases: Sequence[Case], repeats: int, **options: bool
    ) -> list[Pair]:
        return run_pairs(self.evaluator, self.base, candidate, cases, repeats, **options)

    def _refusal_in(self, checks: Sequence[Check]) -> Refusal | None:
        failed = [Refusal(c.guardrail, scrub(c.detail)) for c in checks if c.status == "failed"]
        self.findings.rejected += failed
        return next(iter(failed), None)


def _scrubbing(gate: Gate) -> Gate:
    """A check is journalled, and may quote a command that holds a key."""

    def scrubbed(candidate: Candidate) -> Check:
        check = gate(candidate)
        return replace(check, detail=scrub(check.detail))

    return scrubbed
