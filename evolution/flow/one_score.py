"""A search for one score, such as a bug's or an objective's, where there are no cases to split."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails
from evolution.core.proof.plan import Plan
from evolution.core.proof.verdict import Verdict
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import Grade, Reply
from evolution.domain.settings import FOR_CASES_ONLY, Settings, flag_name
from evolution.flow.groundwork import open_lab
from evolution.flow.searching import MethodSearch, Stop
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


def plan_for(lab: Lab, method: Method, *, repeats: int, proof: int, alpha: float) -> Plan:
    search = method.rollouts(lab)
    if limit := lab.settings.max_rollouts:
        search = max(0, min(search, limit - proof))
    return Plan(
        repeats=repeats,
        search=search,
        proof=proof,
        likely_proof=proof,
        extras=0,
        least=proof + 2,
        alpha=alpha,
        proposals=method.proposals_within(lab, search),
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
