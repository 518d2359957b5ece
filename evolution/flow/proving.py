"""The proof of the chosen candidate, and the guardrails that need its rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails, refusals_in
from evolution.core.proof import allowance, interval, verdict
from evolution.core.proof.paired import Proof, run_pairs
from evolution.domain.candidate import Target, label_of, text_bytes
from evolution.domain.case import Case
from evolution.domain.errors import BudgetSpent
from evolution.flow.job import Choice, Decision, Prover
from evolution.session import Session
from evolution.store.ledger import Ledger
from evolution.store.rows import Row

WEEKLY_RUNS = Row[int]("weekly_runs")
_ALPHA = Row[float]("alpha")
_HOLDOUT_USES = Row[int]("holdout_uses")


def prove(choice: Choice, prover: Prover, guardrails: Guardrails) -> Decision:
    if choice.verdict:
        return Decision(choice.verdict)
    try:
        decision = prover(choice)
    except BudgetSpent as limit:
        return Decision(verdict.cut_short(limit))
    if not decision.pairs:
        return decision
    checks = tuple(guardrails.checks("holdout", choice.candidate, pairs=decision.pairs))
    decision = replace(decision, checks=(*decision.checks, *checks))
    if (refusal := next(refusals_in(checks), None)) and decision.verdict.name != "regressed":
        return replace(decision, verdict=verdict.blocked(refusal))
    return decision


def alpha_of(session: Session, target: Target, holdout: Sequence[Case]) -> float:
    """The run's error rate, fixed when it starts."""

    def drawn() -> float:
        if (weekly_runs := WEEKLY_RUNS.get(session.journal)) is None:
            return interval.ALPHA
        questions = [case.question for case in holdout]
        return allowance.unattended_alpha(Ledger(label_of(target)), questions, weekly_runs)

    return _ALPHA.once(session.journal, drawn)


@dataclass(frozen=True, slots=True)
class PairedProver:
    """Both versions on held-out cases."""

    session: Session
    evaluator: Evaluator
    target: Target
    holdout: Sequence[Case]
    alpha: float

    def __call__(self, choice: Choice) -> Decision:
        session, settings, target = self.session, self.session.settings, self.target
        if not self.holdout:
            fewest = interval.fewest_cases(self.alpha)
            return Decision(verdict.unproven("too_few_cases", "no case is held out", fewest))
        session.progress.stage(f"Proving it on {len(self.holdout)} held-out cases")
        session.budget.set_aside(0)
        uses = _HOLDOUT_USES.once(session.journal, self._count_use)
        arms = target.base, choice.candidate
        pairs = run_pairs(
            self.evaluator, *arms, self.holdout, choice.repeats, stop_if_steady=not settings.repeats
        )
        proof = Proof.of(pairs, self.alpha)
        margin = settings.margin if settings.objective == "shorter" else None
        saved = text_bytes(target, target.base) - text_bytes(target, choice.candidate)
        decided = verdict.from_proof(proof, margin=margin, saved_bytes=saved)
        return Decision(decided, proof, pairs, holdout_uses=uses)

    def _count_use(self) -> int:
        questions = [case.question for case in self.holdout]
        return Ledger(label_of(self.target)).use_holdout(self.session.id, questions, self.alpha)
