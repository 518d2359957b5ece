"""From dollars to rollouts: the plan of a run on cases, and how many cases are worth writing."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

from evolution.core.dataset_builder import Dataset
from evolution.core.proof.interval import ALPHA
from evolution.core.proof.plan import (
    FEWEST_UNITS,
    MOST_FOR_ONE_PASS,
    UNITS_FOR_25_POINTS,
    Plan,
    ProofSize,
    Wants,
    plan_run,
    reach,
)
from evolution.domain.candidate import Target
from evolution.domain.case import HOLDOUT_SHARE
from evolution.domain.errors import InputError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Agent
from evolution.domain.settings import Settings
from evolution.models.budget import COST_ALLOWANCE, Budget
from evolution.models.estimates import UnitCosts, unit_costs
from evolution.report.formats import dollars
from evolution.session import Session

USUAL_BUDGET_USD = 10.0
"""With no limit, a proof's repeats and cases are planned to fit this. Nothing stops at it."""
_MOST_FOR_PROPOSALS = 0.3
_LEAST_SEARCH = 12
_SPARE_CASES = 1.2
"""The split is by a hash, so the holdout may come out smaller than its share."""


@dataclass(frozen=True, slots=True)
class Purse:
    """What the limits will buy: at the estimates, until there are bills to go by."""

    budget: Budget
    each: UnitCosts
    proposals: int
    unwritten: int = 0
    """Cases that are still to be paid for."""

    @property
    def rollouts(self) -> int | None:
        """For the whole run, once the proposals and the cases are paid for."""
        budget = self.budget
        if budget.max_cost is None or not (each := budget.rollout_usd or self.each.rollout_usd):
            return budget.max_rollouts
        left = budget.max_cost - budget.spent_usd - self._besides(budget.max_cost)
        affordable = budget.rollouts + max(0, int(left / (each * COST_ALLOWANCE)))
        return min(affordable, budget.max_rollouts or affordable)

    @property
    def usual_rollouts(self) -> float | None:
        if self.rollouts is not None or not self.each.rollout_usd:
            return None
        left = USUAL_BUDGET_USD - self.budget.spent_usd - self._besides(USUAL_BUDGET_USD)
        return left / self.each.rollout_usd

    def shortfall(self, least: int) -> str | None:
        """Why the limits cannot buy `least` rollouts, with the lowest that could."""
        budget, limit = self.budget, self.rollouts
        if limit is None or limit >= least:
            return None
        if budget.max_rollouts and budget.max_rollouts < least:
            return f"this run needs {least:,} rollouts, not {budget.max_rollouts:,}"
        return too_little(self.usd_for(least), budget.max_cost)

    def usd_for(self, rollouts: int) -> float:
        """The --max-cost that buys them, with a little to spare."""
        budget = self.budget
        each = (budget.rollout_usd or self.each.rollout_usd or 0) * COST_ALLOWANCE
        needed = budget.spent_usd + (rollouts - budget.rollouts) * each + self._besides(0)
        return 1.05 * min(needed + self._proposing_usd, needed / (1 - _MOST_FOR_PROPOSALS))

    def proposals_paid_for(self) -> int:
        if self.budget.max_cost is None or not self.each.proposal_usd:
            return self.proposals
        affordable = _MOST_FOR_PROPOSALS * self.budget.max_cost / self.each.proposal_usd
        return min(self.proposals, max(1, int(affordable)))

    @property
    def _proposing_usd(self) -> float:
        return self.proposals * (self.each.proposal_usd or 0)

    def _besides(self, whole_usd: float) -> float:
        writing = self.unwritten * (self.each.written_case_usd or 0)
        return min(self._proposing_usd, _MOST_FOR_PROPOSALS * whole_usd) + writing


def too_little(needed_usd: float, max_cost: float | None) -> str:
    return f"this run needs a --max-cost of about {dollars(needed_usd)}, not {dollars(max_cost)}"


def planned(purse: Purse, dataset: Dataset, size: ProofSize, wants: Wants) -> Plan:
    plan = plan_run(dataset, size, wants, purse.rollouts)
    return replace(plan, shortfall=purse.shortfall(plan.least), least_usd=purse.usd_for(plan.least))


def announced(plan: Plan, settings: Settings, progress: Progress) -> Plan:
    if plan.alpha < ALPHA:
        progress.note(
            f"This proof shares an error allowance with others, so it is tested at {plan.alpha:.2%}"
            ". New held-out cases would allow more."
        )
    progress.note(reach(settings, plan))
    progress.update(planned=plan.total)
    return plan


def most_cases(
    session: Session, target: Target, agent: Agent | None, has_worlds: bool
) -> int | None:
    """How many written cases the limits can use. Raises InputError if they allow no proof."""
    settings = session.settings
    each = unit_costs(session.models, settings, target, agent, has_worlds=has_worlds)
    fewest = _cases_for(FEWEST_UNITS)
    purse = Purse(session.budget, each, settings.iterations, fewest)
    if (limit := purse.rollouts) is None:
        if (usual := purse.usual_rollouts) is None:
            return None
        return _cases_for(max(UNITS_FOR_25_POINTS, MOST_FOR_ONE_PASS * usual / 2))
    shortfall = purse.shortfall(2 * FEWEST_UNITS * (settings.repeats or 1) + _LEAST_SEARCH)
    if shortfall and not (settings.dry_run or session.has_spent):
        raise InputError(f"No case was written, as the limit allows no proof: {shortfall}.")

    def are_too_many(cases: int) -> bool:
        """Each one that is written leaves less to run them with."""
        left = replace(purse, unwritten=cases).rollouts or 0
        return cases > _cases_for(MOST_FOR_ONE_PASS * left / 2)

    return max(fewest, bisect_left(range(2 * limit), True, key=are_too_many) - 1)


def _cases_for(units: float) -> int:
    return math.ceil(_SPARE_CASES * units / HOLDOUT_SHARE)
