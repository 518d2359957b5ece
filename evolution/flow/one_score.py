"""A search for one score, such as a bug's or an objective's, where there are no cases to split."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path

from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent, Grade, Reply
from evolution.domain.settings import FOR_CASES_ONLY, Settings, flag_name
from evolution.flow.budgeting import too_little
from evolution.flow.groundwork import open_lab
from evolution.flow.searching import MethodSearch, Stop
from evolution.models.estimates import unit_costs
from evolution.models.roles import Models
from evolution.search.brief import Proposer
from evolution.search.lab import Lab
from evolution.search.methods import Method, chosen_method
from evolution.search.population import REPAIRS
from evolution.session import Session


@dataclass(frozen=True, slots=True)
class ScoreSearch(MethodSearch):
    """Its lab has one case, whose score is the candidate's. A phase says what it then offers."""

    plan: Plan

    def score(self, candidate: Candidate) -> float:
        return self.lab.score(candidate, self.lab.train[0]) or 0.0

    def improvements(self) -> list[Candidate]:
        """Those that beat the base: best first, and of equals the smallest."""
        lab = self.lab
        better = [c for c in lab.history.candidates() if lab.gain(c, lab.train)[0] > 0]
        return sorted(better, key=lambda c: (-self.score(c), abs(lab.growth_bytes(c))))

    def why_none(self, stop: Stop, no_gain: str) -> Verdict:
        found = MethodSearch.why_none(self, stop, no_gain)
        if found.reason not in ("no_gain", "no_candidate"):
            return found
        return replace(found, next_step="Try more --iterations, or a stronger proposer.")


def lab_for(
    session: Session,
    guardrails: Guardrails,
    evaluator: Evaluator,
    proposer: Proposer,
    *,
    fitness: Case,
    goal: str,
) -> Lab:
    cases = [fitness]
    return open_lab(
        session, guardrails, evaluator, proposer, cases, cases, repairs=REPAIRS, goal=goal
    )


def plan_for(
    lab: Lab, method: Method, models: Models, agent: Agent, *, repeats: int, proof: int
) -> Plan:
    settings, budget, least = lab.settings, lab.budget, proof + 2
    each = unit_costs(
        models, settings, lab.target, agent, lab.train, extra_calls=method.extra_calls
    )
    search, rollout_usd = method.rollouts(lab), each.rollout_usd or 0
    if limit := settings.max_rollouts:
        search = max(0, min(search, limit - proof))
    proposals, shortfall = method.proposals_within(lab, search), None
    turn_usd = (each.proposal_usd or 0) + rollout_usd * search / max(1, proposals)
    least_usd = budget.spent_usd + rollout_usd * least + turn_usd
    # A run that is resumed has paid for some of this already.
    if budget.max_cost is not None and turn_usd and not budget.rollouts:
        if (affordable := 1 + math.floor((budget.max_cost - least_usd) / turn_usd)) < 1:
            shortfall = too_little(least_usd, budget.max_cost)
        elif affordable < proposals:
            search, proposals = math.ceil(search * affordable / proposals), affordable
    return Plan(
        repeats=repeats,
        search=search,
        proof=proof,
        likely_proof=proof,
        extras=0,
        least=least,
        least_usd=least_usd,
        shortfall=shortfall,
        proposals=proposals,
        extra_calls=method.extra_calls,
    ).under(limit)


def method_for(settings: Settings) -> Method:
    """Raises InputError for settings that a run without cases cannot honour."""
    for item in fields(settings):
        value = getattr(settings, item.name)
        if value != item.default and {item.name, f"{item.name}={value}"} & {*FOR_CASES_ONLY}:
            flag = flag_name(item.name) + (f" {value}" if item.default else "")
            raise InputError(f"{flag} is for a run that is scored on cases. Leave it out here.")
    return chosen_method(settings)


def own_grade(case: Case, reply: Reply, folder: Path) -> Grade:
    """With no cases, what runs a candidate also scores it."""
    assert reply.score is not None
    return Grade(reply.score, reply.text)
