"""The proof of the chosen candidate, and the guardrails that need its rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails, refusals_in
from evolution.core.proof import allowance, breaks, interval, verdict
from evolution.core.proof.looks import DEFAULT_REPEATS, Look
from evolution.core.proof.paired import FailsWithTheChange, Pairing
from evolution.core.proof.plan import ProofSize
from evolution.core.proof.sequential import Design, run_proof
from evolution.domain.candidate import Candidate, Refusal, Target, label_of, text_bytes
from evolution.domain.errors import BudgetSpent
from evolution.domain.rollout import Pair, Rollout
from evolution.flow.job import Choice, Decision, Prover
from evolution.session import Session
from evolution.store.journal import Journal
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.text.lines import count

WEEKLY_RUNS = Row[int]("weekly_runs")
_FIXED_ALPHA = Row[float]("alpha")
"""Only in a run that began before proofs could stop early. It goes on as it began."""
_DESIGN = Row[Design]("proof_design")
_FAILED = Row[list[Rollout]]("proof_failures")
_HOLDOUT_USES = Row[int]("holdout_uses")


def prove(best: Candidate, choice: Choice, prover: Prover, guardrails: Guardrails) -> Decision:
    if choice.verdict:
        return Decision(choice.verdict)
    try:
        decision = prover(best, choice)
    except BudgetSpent as limit:
        return Decision(verdict.cut_short(limit))
    if not decision.pairs:
        return decision
    checks = tuple(guardrails.checks("holdout", best, pairs=decision.pairs))
    decision = replace(decision, checks=(*decision.checks, *checks))
    if (refusal := next(refusals_in(checks), None)) and decision.verdict.name != "regressed":
        return replace(decision, verdict=verdict.blocked(refusal))
    return decision


def has_a_fixed_proof(journal: Journal) -> bool:
    return _FIXED_ALPHA.get(journal) is not None


@dataclass(frozen=True, slots=True)
class PairedProver:
    """Both versions on held-out cases."""

    session: Session
    evaluator: Evaluator
    target: Target
    size: ProofSize
    kept_for_later: int
    compared: str | None = None
    """In a comparison, what names its two versions. Its cases are not sealed."""

    def alpha(self) -> float:
        """What is left to a proof on this holdout now."""
        journal, ledger = self.session.journal, Ledger(label_of(self.target))
        if design := _DESIGN.get(journal):
            return design.alpha
        if fixed := _FIXED_ALPHA.get(journal):
            return fixed
        if (weekly_runs := WEEKLY_RUNS.get(journal)) is not None:
            return allowance.unattended_alpha(ledger, self._questions, weekly_runs)
        return allowance.attended_alpha(ledger, self._questions, self.compared)

    def __call__(self, best: Candidate, choice: Choice) -> Decision:
        session, target, holdout = self.session, self.target, self.size.holdout
        if not holdout:
            fewest = interval.fewest_cases(self.alpha())
            return Decision(verdict.unproven("too_few_cases", "no case is held out", fewest))
        design = _DESIGN.once(session.journal, lambda: self._design(choice))
        session.budget.set_aside(0)
        planned = session.budget.rollouts + self.size.rollouts(design.most)
        session.progress.update(planned=planned, for_the_proof=0)
        session.progress.stage(f"Proving it on up to {count(len(holdout), 'held-out case')}")
        uses = _HOLDOUT_USES.once(session.journal, lambda: self._count_use(design.alpha))
        failed = _FAILED.get(session.journal) or ()
        pairing = Pairing(self.evaluator, target.base, best, failed)
        try:
            proof, pairs = run_proof(pairing, holdout, design)
        except FailsWithTheChange as error:  # A resume would try them until they had all worked.
            _FAILED.once(session.journal, lambda: pairing.failed)
            return Decision(verdict.blocked(Refusal("failures", error.counts)), holdout_uses=uses)
        margin = session.settings.margin if session.settings.objective == "shorter" else None
        saved = text_bytes(target, target.base) - text_bytes(target, best)
        decided = verdict.from_proof(proof, margin=margin, saved_bytes=saved)
        decision = Decision(decided, proof, self._guarded(pairing, pairs, design, decided.ships))
        decision = self._with_breaks(decision, pairing, pairs)
        _FAILED.once(session.journal, lambda: pairing.failed)
        return replace(decision, holdout_uses=uses)

    @property
    def _questions(self) -> list[str]:
        return [case.question for case in self.size.holdout]

    def _design(self, choice: Choice) -> Design:
        settings, budget, alpha = self.session.settings, self.session.budget, self.alpha()
        is_fixed = bool(settings.repeats)
        if has_a_fixed_proof(self.session.journal):
            most = Look(len(self.size.holdout), choice.repeats)
            return Design(
                most=most,
                alpha=alpha,
                loss_alpha=alpha,
                repeats_are_fixed=is_fixed,
                stops_early=False,
            )
        marked = 0 if self.compared else sum(case.must_pass for case in self.size.holdout)
        budget.set_aside(self.kept_for_later + 2 * DEFAULT_REPEATS * marked)
        needs_no_worse = settings.objective == "shorter" or settings.fail_on == "unproven"
        return Design(
            most=self.size.within(budget.rollouts_to_spare),
            alpha=alpha,
            margin=settings.margin if needs_no_worse else None,
            repeats_are_fixed=is_fixed,
            meets_every_case=self.size.meets_every_case,
            seeks_a_loss=bool(self.compared),
        )

    def _guarded(
        self, pairing: Pairing, pairs: Sequence[Pair], design: Design, ships: bool
    ) -> list[Pair]:
        """A proof that stops early lets no must-pass case off with fewer repeats, or none."""
        marked = [case for case in self.size.holdout if case.must_pass]
        if not (design.stops_early and marked and (ships or self.compared)):
            return list(pairs)
        repeats = design.most.repeats if self.compared else self.size.repeats or DEFAULT_REPEATS
        return [*(p for p in pairs if not p.case.must_pass), *pairing.pairs(marked, repeats)]

    def _with_breaks(self, decision: Decision, pairing: Pairing, pairs: Sequence[Pair]) -> Decision:
        """A search only looks for a collapse, as its held-out cases must stay unnamed."""
        assert decision.proof
        decided, flipped = decision.verdict, breaks.flipped(pairs)
        may_collapse = decided.name == "unproven" and breaks.could_be_a_collapse(
            pairs, len(flipped)
        )
        if may_collapse or (self.compared and decided.name != "regressed"):
            flipped = breaks.repeated(pairing, flipped)
        found = [breaks.break_of(pair) for pair in flipped]
        sure = sum(one.is_sure for one in found)
        if may_collapse and breaks.could_be_a_collapse(pairs, sure):
            decided = verdict.collapse(sure, breaks.passing(pairs))
        if not self.compared:
            return replace(decision, verdict=decided)
        decided = verdict.of_a_comparison(decided, decision.proof, sure)
        return replace(decision, verdict=decided, breaks=found)

    def _count_use(self, alpha: float) -> int:
        ledger = Ledger(label_of(self.target))
        return ledger.use_holdout(self.session.id, self._questions, alpha, self.compared)
