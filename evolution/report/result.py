"""The record of a run, format 1. The JSON, the pull request and the page are all drawn from it."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from evolution.core.evaluator import ERROR
from evolution.core.proof.breaks import Break
from evolution.core.proof.paired import Arm, Proof
from evolution.core.proof.verdict import Name, Reason, points
from evolution.domain.candidate import Origin, Refusal, label_of, text_bytes
from evolution.domain.case import SPLITS, Case
from evolution.domain.check import Check
from evolution.domain.errors import GUARD_FAILED
from evolution.domain.settings import Settings
from evolution.report.explanation import Explanation, explanation_of
from evolution.report.findings import Commands, Findings, Variant
from evolution.report.totals import total_of
from evolution.session import Session
from evolution.store.runs import seconds_worked
from evolution.text.lines import count
from evolution.text.secrets import scrub

T = TypeVar("T")

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Scores:
    cases: int
    before: float | None
    after: float | None
    no_skill: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProofFigures:
    """Those of a Proof, or None throughout where there was none."""

    gain: float | None = None
    low: float | None = None
    high: float | None = None
    alpha: float | None = None
    wins: int | None = None
    losses: int | None = None
    ties: int | None = None
    cases: int | None = None
    repeats: int | None = None
    failed_rollouts: int | None = None
    before: Arm | None = None
    after: Arm | None = None
    holdout_uses: int | None = None
    cases_needed: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Spending:
    rollouts: int
    proposals: int
    errors: int
    cost_usd: float | None
    cost_note: str | None
    """What `cost_usd` leaves out or, where that is unknown, the part that is known."""
    seconds: float
    by_role: Mapping[str, Mapping[str, float | None]]
    """Each role's calls, and the fields of its Usage."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """Each field is a key of result.json, which `docs/runs.md` explains."""

    format: int = FORMAT
    run: str
    target: str
    optimizer: str | None
    objective: str
    verdict: Name
    reason: Reason | None
    suggestion: bool
    summary: str
    next_step: str
    explanation: Explanation | None
    branch: str | None = None
    pull_request: str | None = None
    out: str
    origin: Origin
    base: str
    candidate: str
    chosen: str
    rows: Mapping[str, str]
    changed: tuple[str, ...]
    bytes: Mapping[str, int]
    agent: str
    proposer: str | None
    models: Mapping[str, str]
    seed: int
    case_sources: Mapping[str, int]
    scores: Mapping[str, Scores]
    scored_on: Mapping[str, int]
    """For each split whose scores rest on only some of its cases, how many."""
    proof: ProofFigures
    broken_cases: tuple[Break, ...]
    proof_text: str | None
    warnings: tuple[str, ...]
    without_skill: str | None
    usage: Spending
    least: Mapping[str, float]
    """The lowest `max_rollouts` and `max_cost` that allow a proof."""
    commands: Commands | None = None
    stopped: str | None
    checks: tuple[Check, ...]
    rejected: tuple[Refusal, ...]
    lineage: tuple[Variant, ...]
    notes: tuple[str, ...]
    apply: str | None = None

    def is_no_worse(self, margin: float) -> bool:
        return not self.changed or (self.proof.low is not None and self.proof.low >= -margin)

    def exit_status(self, settings: Settings) -> int:
        """A comparison guards a CI job, so it passes only if it ran to its end."""
        if self.optimizer:
            return 0
        if self.reason == "budget":
            return 1
        is_doubtful = settings.fail_on == "unproven" and not self.is_no_worse(settings.margin)
        return GUARD_FAILED if is_doubtful or self.verdict in ("regressed", "blocked") else 0

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = json.loads(json.dumps(asdict(self), default=str))
        for split in ("train", "val"):
            if stored["scores"][split]["no_skill"] is None:
                del stored["scores"][split]["no_skill"]
        return stored


def result_of(session: Session, findings: Findings) -> Result:
    target, settings, verdict = findings.target, session.settings, findings.verdict
    sizes = {"before": target.base, "after": findings.best}
    result = Result(
        run=session.id,
        target=label_of(target),
        optimizer=findings.course.optimizer,
        objective=settings.objective,
        verdict=verdict.name,
        reason=verdict.reason,
        suggestion=findings.is_a_suggestion,
        summary=verdict.summary,
        next_step=verdict.next_step,
        explanation=explanation_of(findings),
        out=str(session.out),
        origin=target.origin,
        base=target.base.id,
        candidate=findings.best.id,
        chosen=findings.chosen,
        rows=findings.rows,
        changed=tuple(findings.best.changed_from(target.base)),
        bytes={side: text_bytes(target, version) for side, version in sizes.items()},
        agent=findings.agent,
        proposer=findings.course.proposer,
        models={role: model.endpoint.model for role, model in session.models.in_use.items()},
        seed=settings.seed,
        case_sources=dict(sorted(Counter(c.source for c in findings.dataset.cases).items())),
        scores=_scores(findings),
        scored_on=_scored_on(findings),
        proof=_figures(findings),
        broken_cases=findings.breaks,
        proof_text=findings.proof_text,
        warnings=findings.warnings,
        without_skill=_without_skill(findings.over_none),
        usage=_spending(session, findings.course.proposals),
        least={"max_rollouts": findings.plan.least, "max_cost": findings.plan.least_usd},
        commands=findings.commands,
        stopped=findings.stopped,
        checks=findings.checks,
        rejected=findings.rejected,
        lineage=findings.course.lineage,
        notes=tuple(session.notes),
    )
    return replace(_tidy(result), out=result.out, origin=result.origin)


def _met_by_both(findings: Findings, split: str) -> list[Case]:
    """Of a practice split. No rollout is spent only to fill in the rest."""
    arms = findings.target.base, findings.best
    if split == "holdout" or arms[0] == arms[1]:
        return []
    cases = getattr(findings.dataset, split)
    met = findings.evaluator.met_by(arms, cases)
    # A search picks training cases for having failed, so a few would show a gain by selection.
    return [] if split == "train" and 2 * len(met) < len(cases) else met


def _scored_on(findings: Findings) -> dict[str, int]:
    met = {str(name): len(_met_by_both(findings, name)) for name in SPLITS}
    met["holdout"] = findings.proof.cases if findings.proof else 0
    return {name: n for name, n in met.items() if 0 < n < len(getattr(findings.dataset, name))}


def _scores(findings: Findings) -> dict[str, Scores]:
    base, best, proof = findings.target.base, findings.best, findings.proof
    mean, scores = findings.evaluator.mean, {}
    for name in SPLITS:
        cases = getattr(findings.dataset, name)
        met = _met_by_both(findings, name) or cases
        after = mean(best, met) if best.id != base.id else None
        scores[str(name)] = Scores(len(cases), mean(base, met), after)
    if proof:
        scores["holdout"] = Scores(scores["holdout"].cases, proof.before.score, proof.after.score)
    if findings.over_none:
        split = "holdout" if proof else "val"
        scores[split] = replace(scores[split], no_skill=findings.over_none.before.score)
    return scores


def _figures(findings: Findings) -> ProofFigures:
    shared = (item.name for item in fields(ProofFigures) if hasattr(findings.proof, item.name))
    return ProofFigures(
        **{name: getattr(findings.proof, name) for name in shared},
        holdout_uses=findings.holdout_uses,
        cases_needed=findings.verdict.cases_needed,
    )


def _without_skill(proof: Proof | None) -> str | None:
    if proof is None:
        return None
    ends = f"{points(proof.low)} to {points(proof.high)}"
    worth = f"{points(proof.gain)} points ({ends}, on {count(proof.cases, 'case')})"
    if proof.low > 0:
        return f"Against no skill at all, the original skill is worth {worth}."
    if proof.high < 0:
        return f"The original skill does harm: against no skill at all it scores {worth}."
    if proof.gain > 0:
        return f"Against no skill at all, the original skill scores {worth}, which may be luck."
    return f"The original skill adds nothing that these cases can show: {worth} against no skill."


def _spending(session: Session, proposals: int) -> Spending:
    assert session.out
    budget = session.budget
    cost_usd, cost_note = total_of(budget.paid, budget.lost_usd, session.settings)
    return Spending(
        rollouts=budget.rollouts,
        proposals=proposals,
        errors=len(ERROR.all(session.journal)),
        cost_usd=cost_usd,
        cost_note=cost_note,
        seconds=round(seconds_worked(session.out), 1),
        by_role={r: {"calls": budget.calls[r], **asdict(used)} for r, used in budget.usage.items()},
    )


def _tidy(value: T) -> T:
    """Without secrets, and without the noise in a float's last digits."""
    tidied: object = value
    if is_dataclass(value) and not isinstance(value, type):
        tidied = replace(value, **{f.name: _tidy(getattr(value, f.name)) for f in fields(value)})
    elif isinstance(value, Mapping):
        tidied = {name: _tidy(item) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        tidied = tuple(map(_tidy, value))
    elif isinstance(value, float):
        tidied = round(value, 9)
    elif isinstance(value, str):
        tidied = scrub(value)
    return cast(T, tidied)
