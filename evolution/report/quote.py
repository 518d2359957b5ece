"""What a run would spend, worked out without a model call."""

from statistics import fmean
from typing import Any

from evolution.core.dataset_builder import Dataset
from evolution.core.proof import interval
from evolution.core.proof.plan import Plan
from evolution.domain.candidate import Target, label_of, text_bytes
from evolution.models.roles import Role
from evolution.session import Session

BYTES_PER_TOKEN = 4
_REPLY_TOKENS = 300
"""A guess, for a case that gives no expected reply to measure."""
_SAMPLED_CASES = 10
"""The proof repeats these, to see whether replies vary."""
_FRAMING_TOKENS = 10, 2
"""What a chat template adds to a request, and to a reply."""
_JUDGE_TOKENS = 120, 60
_PROPOSER_TOKENS = 300, 500


def quote_of(
    session: Session, target: Target, agent: str, dataset: Dataset, plan: Plan
) -> dict[str, Any]:
    roles, rollouts = {}, _rollouts(session, dataset, plan)
    by_role = _calls(session, target, dataset, sum(rollouts.values()), plan)
    for role, (calls, read, written) in by_role.items():
        model = session.models.in_use.get(role)
        roles[role] = {
            "calls": round(calls),
            "tokens": round(calls * (read + written)) if model else None,
            "cost_usd": calls * model.price.of(read, written) if model and model.price else None,
        }
    costs = [role["cost_usd"] for role in roles.values()]
    units = len({case.group for case in dataset.holdout})
    return {
        "target": label_of(target),
        "dry_run": True,
        "agent": agent,
        "rollouts": rollouts,
        "proposals": plan.proposals,
        "least_rollouts": plan.least,
        "by_role": roles,
        "cost_usd": None if None in costs else sum(filter(None, costs)),
        "provable_gain": interval.provable_gain(units, plan.repeats, plan.alpha),
    }


def _rollouts(session: Session, dataset: Dataset, plan: Plan) -> dict[str, int]:
    """The plan sets aside the most that each stage can take. This is what it is likely to take."""
    proof = plan.proof
    is_steady = session.models.is_greedy
    if is_steady and not session.settings.repeats and len(dataset.holdout) > _SAMPLED_CASES:
        proof = min(proof, 2 * (len(dataset.holdout) + _SAMPLED_CASES))
    # The search has already run the baseline on many of the training cases.
    report = max(0, plan.extras - min(len(dataset.train), 4 * session.settings.iterations))
    return {"search": plan.search, "proof": proof, "report": report}


def _calls(
    session: Session, target: Target, dataset: Dataset, rollouts: int, plan: Plan
) -> dict[Role, tuple[float, float, float]]:
    """For each role: calls, and the tokens that one call reads and writes."""
    cases, models = dataset.cases, session.models.in_use
    text = text_bytes(target, target.base) / BYTES_PER_TOKEN
    request = fmean(_tokens(case.task_input + "".join(case.files.values())) for case in cases)
    reply = fmean(_tokens(case.expected) if case.expected else _REPLY_TOKENS for case in cases)
    request, reply = request + _FRAMING_TOKENS[0], reply + _FRAMING_TOKENS[1]
    calls: dict[Role, tuple[float, float, float]] = {"agent": (rollouts, text + request, reply)}
    if size := session.journal.get("agent_size"):
        calls["agent"] = rollouts * size["calls"], size["bytes"] / BYTES_PER_TOKEN + request, reply
    if steps := session.journal.get("agent_steps"):
        made, read, written = calls["agent"]
        calls["agent"] = made * steps, read + written, written
    if "judge" in models:
        rubrics = [_tokens(case.expected_behavior) for case in cases if case.expected_behavior]
        read = _JUDGE_TOKENS[0] + request + reply + fmean(rubrics or [0])
        calls["judge"] = rollouts * len(rubrics) / len(cases), read, _JUDGE_TOKENS[1]
    if "proposer" in models or session.settings.proposer_cmd:
        read = _PROPOSER_TOKENS[0] + text + 6 * (request + 2 * reply + 20)
        each = 1 if session.settings.proposer_cmd else 1 + plan.extra_calls
        calls["proposer"] = (
            each * plan.proposals,
            read,
            min(text + 20, _PROPOSER_TOKENS[1]),
        )
    return calls


def _tokens(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN
