"""A whole run: search the practice cases, then prove one finalist."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from evolution.core import dataset_builder, meaning
from evolution.core.constraints import PastedCases
from evolution.core.proof import verdict
from evolution.core.proof.paired import DEFAULT_REPEATS, Proof, must_pass_check, run_pairs
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate, Refusal, label_of
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent, InputError, RunError
from evolution.flow.job import Job
from evolution.flow.proving import Run
from evolution.report.quote import quote_of
from evolution.report.result import Variant
from evolution.search.brief import Proposer
from evolution.search.cuts import Cutter
from evolution.search.finalists import Finalist
from evolution.search.history import NO_CANDIDATE, Node
from evolution.search.lab import PROBE, Lab
from evolution.search.methods import chosen_method
from evolution.search.proposers import chosen_proposer
from evolution.session import Session
from evolution.store.ledger import Ledger


class Search(Run):
    is_out_of_budget = False

    def __init__(self, session: Session, job: Job) -> None:
        self.method = job.method or chosen_method(session.settings)
        dataset = dataset_builder.split(
            job.cases, Ledger(label_of(job.target)).splits(), session.note
        )
        if not dataset.train:
            raise InputError(
                f"None of the {len(dataset.cases)} cases is left for training. Add cases, or give "
                "some `split: train`. Cases of one group, and near-duplicates, stay together."
            )
        proposer = self._proposer(session, job, dataset.train)
        super().__init__(session, job, dataset)
        if not dataset.val:
            session.note("No case is left for validation, so training cases choose the finalist.")
        repairs = session.settings.repairs
        val = dataset.val or dataset.train
        repairs = self.method.repairs if repairs is None else repairs
        self.lab = Lab(session, job.target, self.evaluator, proposer, dataset.train, val, repairs)
        self.findings.optimizer, self.findings.proposer = self.method.name, proposer.name
        self._share_out()
        sizes = len(dataset.train), len(dataset.val), len(dataset.holdout)
        session.progress.note("Cases: {} train, {} val, {} holdout.".format(*sizes))
        self._announce()

    def quote(self) -> dict[str, Any]:
        proposals = self._proposals_that_fit()
        return quote_of(
            self.session, self.findings, self.plan, self.alpha, proposals, self.method.thoughts
        )

    def _proposals_that_fit(self) -> int:
        """The first pass over the validation cases comes before any."""
        iterations, wanted = self.settings.iterations, self.method.rollouts(self.lab)
        if self.plan.search >= wanted:
            return iterations
        first = len(self.lab.val) * (1 + self.method.validates_last)
        share = (self.plan.search - first) / max(1, wanted - first)
        return min(iterations, max(1, round(share * iterations)))

    def finish(self, decided: Verdict) -> dict[str, Any]:
        lab, findings = self.lab, self.findings
        findings.proposals = lab.history.proposals
        findings.rejected[:0] = self._refusals()
        findings.lineage = [self._variant(node) for node in self._variants()]
        findings.candidates = {candidate.id: candidate for candidate in lab.history.candidates()}
        return super().finish(decided)

    def _proposer(self, session: Session, job: Job, train: Sequence[Case]) -> Proposer:
        settings = session.settings
        if settings.objective != "shorter" or not self.method.takes_proposer_cmd:
            return job.proposer or chosen_proposer(session, job.target)
        is_named = settings.proposer_cmd or settings.optimizer_model or job.is_proposer_named
        other = (job.proposer or chosen_proposer(session, job.target)) if is_named else None
        return Cutter(job.target, train, other)

    def _variants(self) -> list[Node]:
        best = self.findings.best
        return [n for n in self.lab.history.nodes if PROBE not in n.notes or n.candidate == best]

    def _refusals(self) -> list[Refusal]:
        """By the cheap guardrails, and by those that a method checks as it goes."""
        return [node.refusal for node in self._variants() if node.refusal] + [
            Refusal(outcome.notes["guardrail"], outcome.reason)
            for _, outcome in self.lab.history.settled
            if "guardrail" in outcome.notes
        ]

    def _share_out(self) -> None:
        dataset, budget = self.dataset, self.session.budget
        extras = 2 * len(dataset.train) + (len(dataset.holdout) if self.job.absent else 0)
        search = self.method.rollouts(self.lab)
        self.plan = self._planned(budget.rollout_limit, search, extras)

    def _variant(self, node: Node) -> Variant:
        candidate = node.candidate
        return Variant(
            number=node.number,
            id=candidate.id if candidate else None,
            parents=node.parents,
            author=node.author,
            rollouts=node.rollouts,
            val=self.findings.mean(candidate, self.lab.val) if candidate else None,
            estimate=self.lab.estimate(candidate) if candidate else None,
            growth_bytes=self.lab.growth_bytes(candidate) if candidate else None,
            refused=node.refusal.guardrail if node.refusal else None,
        )

    def _decide(self) -> Verdict:
        session = self.session
        self.ledger.record_splits({c.question: c.split for c in self.dataset.cases if c.split})
        # Once a candidate has met the holdout, a resumed run never returns to the search.
        if not session.journal.get("chosen") and (decided := self._choose()):
            self._measure_extras(self.lab.val)
            return decided
        decided = self._prove(self._recall_choice(), session.journal.get("chosen")["repeats"])
        self._measure_extras(self.dataset.holdout)
        return decided

    def _choose(self) -> Verdict | None:
        """Journal the one candidate that will meet the holdout, or say why there is none."""
        session, lab, findings = self.session, self.lab, self.findings
        session.budget.set_aside(2 * len(self.dataset.holdout))
        try:
            session.progress.stage("Measuring the baseline")
            if self._has_no_headroom():
                return verdict.unproven("no_headroom", "the baseline passes every practice case")
            self._share_out()  # Only now is it known what a rollout costs.
            session.budget.set_aside(self.plan.proof + self.plan.extras)
            session.progress.stage(f"Searching with {self.method.name}")
            self.method.search(lab)
            findings.stopped = (
                "nothing was left to try"
                if lab.proposals_left > 0 or lab.is_out_of_ideas
                else "it used all its iterations"
            )
        except BudgetSpent as limit:
            findings.stopped, self.is_out_of_budget = str(limit), True
        finally:
            session.budget.keep_back(0)
        session.progress.note(
            f"The search stopped after {lab.history.proposals} proposals: {findings.stopped}."
        )
        proof = 2 * self.plan.repeats * len(self.dataset.holdout)
        session.budget.set_aside(proof + self._transfer.rollouts)
        for finalist in self.method.finalists(lab):
            session.progress.stage("Checking a finalist")
            checks = list(_until_failure(self._finalist_checks(finalist)))
            if not self._refusal_in(checks):
                self._record_choice(finalist.candidate, checks)
                return None
        return self._why_none("no edit did well enough on validation to be worth a proof")

    def _record_choice(self, candidate: Candidate, checks: Sequence[Check]) -> None:
        chosen = {
            "id": candidate.id,
            "stopped": self.findings.stopped,
            "repeats": self.plan.repeats,
            "checks": [asdict(check) for check in checks],
            "rejected": [asdict(refusal) for refusal in self.findings.rejected],
        }
        self.session.journal.add("chosen", chosen)

    def _recall_choice(self) -> Candidate:
        findings, chosen = self.findings, self.session.journal.get("chosen")
        findings.best = self.lab.history.candidate(chosen["id"])
        findings.stopped = chosen["stopped"]
        findings.checks = [Check(**check) for check in chosen["checks"]]
        findings.rejected = [Refusal(**refusal) for refusal in chosen["rejected"]]
        return findings.best

    def _has_no_headroom(self) -> bool:
        def passes(cases: Sequence[Case]) -> bool:
            return all(rollout.passed for rollout in self.lab.measure(self.base, cases))

        if self.settings.max_rollouts is None and self.settings.max_cost is None:
            # With no limit to share out, the search can start at the first failure.
            first = self.lab.val[: self.settings.workers if self.method.validates_last else None]
            under_way = [self.evaluator.submit(self.base, case) for case in first]
            rollouts = (future.result() for future in under_way)
            if any(rollout.score is not None and not rollout.passed for rollout in rollouts):
                return False
        return (
            passes(self.lab.val) and self.settings.objective == "score" and passes(self.lab.train)
        )

    def _finalist_checks(self, finalist: Finalist) -> Iterator[Check]:
        """Cheapest first."""
        dataset, target, candidate = self.dataset, self.target, finalist.candidate
        practice = dataset.train + dataset.val
        # A proposer that has read the holdout spoils the proof, even if the copy was pruned.
        pasted = PastedCases(target, dataset.cases)
        if pasted.first_in(candidate) or pasted.first_in(finalist.unpruned or candidate):
            yield Check("pasted_case", "failed", "it holds the text of a held-out case")
        yield meaning.meaning_check(
            target, candidate, practice, self.settings.objective == "shorter"
        )
        yield meaning.purpose_check(self.session, target, candidate)
        if marked := [case for case in practice if case.must_pass]:
            yield must_pass_check(self._pairs(candidate, marked, DEFAULT_REPEATS))
        yield from (gate(candidate) for gate in self.gates)
        yield from finalist.checks

    def _why_none(self, no_gain: str) -> Verdict:
        history = self.lab.history
        refused = [refusal for refusal in self._refusals() if refusal.guardrail != NO_CANDIDATE]
        broke_one = any("guardrail" in outcome.notes for _, outcome in history.settled)
        if self.findings.rejected or broke_one or (refused and not history.candidates()):
            return verdict.blocked([*self.findings.rejected, *refused][0])
        if self.is_out_of_budget:
            return verdict.unproven(
                "budget", f"{self.findings.stopped}, and no edit had helped yet"
            )
        if not history.candidates():
            return verdict.unproven("no_candidate", "the proposer gave no usable edit")
        return verdict.unproven("no_gain", no_gain)

    def _measure_extras(self, cases: Sequence[Case]) -> None:
        """Figures for the reviewer that decide nothing, as far as the budget goes."""
        session, findings = self.session, self.findings
        session.budget.set_aside(0)
        session.progress.stage("Measuring the rest for the report")
        try:
            if findings.proof:
                arms = self.base, findings.best
                self.evaluator.run((arm, case, 0) for arm in arms for case in self.dataset.train)
            else:
                self.evaluator.measure(self.base, self.lab.val)
            if (absent := self.job.absent) and cases:
                pairs = run_pairs(self.evaluator, absent, self.base, cases, 1)
                findings.over_none = Proof.of(pairs)
        except (BudgetSpent, RunError) as error:
            session.note("Some figures for the report were not measured.")
            session.progress.note(str(error))  # It may quote a case, so no report gets it.


def _until_failure(checks: Iterator[Check]) -> Iterator[Check]:
    for check in checks:
        yield check
        if check.status == "failed":
            return
