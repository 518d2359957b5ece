"""What a run would spend, worked out without a model call."""

from collections.abc import Mapping
from dataclasses import dataclass

from evolution.core.dataset_builder import Dataset
from evolution.core.proof.plan import Plan, reach
from evolution.domain.candidate import Target, label_of
from evolution.domain.rollout import Agent
from evolution.models.estimates import unit_costs
from evolution.report.totals import summed
from evolution.session import Session


@dataclass(frozen=True, slots=True)
class RoleQuote:
    calls: int
    tokens: float | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Quote:
    target: str
    agent: str
    rollouts: Mapping[str, int]
    """By what they are for. Empty if the limits allow no proof."""
    proposals: int
    least_rollouts: int
    by_role: Mapping[str, RoleQuote]
    cost_usd: float | None
    cost_note: str | None
    provable_gain: float | None


def quote_of(session: Session, target: Target, agent: Agent, dataset: Dataset, plan: Plan) -> Quote:
    # The plan sets aside the most that each stage can take. This is what it is likely to take.
    rollouts = {"search": plan.search, "proof": plan.likely_proof, "report": plan.extras}
    each = unit_costs(
        session.models, session.settings, target, agent, dataset.cases, extra_calls=plan.extra_calls
    )
    work = session.budget.foreseen | each.by_role(sum(rollouts.values()), plan.proposals)
    roles = {
        role: RoleQuote(round(w.calls), w.tokens and round(w.tokens), w.cost_usd)
        for role, w in work.items()
    }
    unknown = {role: round(w.calls) for role, w in work.items() if w.cost_usd is None}
    known = [w.cost_usd for w in work.values() if w.cost_usd is not None]
    cost_usd, cost_note = summed(known, unknown, session.settings)
    if plan.shortfall:
        rollouts, cost_usd, cost_note = {}, 0.0, reach(session.settings, plan)
    return Quote(
        target=label_of(target),
        agent=agent.name,
        rollouts=rollouts,
        proposals=plan.proposals if rollouts else 0,
        least_rollouts=plan.least,
        by_role=roles,
        cost_usd=cost_usd and round(cost_usd, 6),
        cost_note=cost_note,
        provable_gain=plan.smallest_gain and round(plan.smallest_gain, 4),
    )
