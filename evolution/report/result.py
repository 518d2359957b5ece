"""The record of a run, format 1. The JSON, the pull request and the page are all drawn from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from evolution.core.dataset_builder import Dataset
from evolution.core.evaluator import Evaluator
from evolution.core.proof.paired import Proof
from evolution.core.proof.verdict import Verdict, points
from evolution.domain.candidate import Candidate, Refusal, Target, label_of, text_bytes
from evolution.domain.case import SPLITS, Case
from evolution.domain.check import Check
from evolution.domain.rollout import mean_score
from evolution.session import Session
from evolution.text.secrets import scrub

FORMAT = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant:
    """One step of the search. A refused one has no id, score or size."""

    number: int
    id: str | None
    parents: Sequence[str]
    author: str
    rollouts: int
    val: float | None
    estimate: float | None
    """On the training cases, where the search keeps a running one."""
    growth_bytes: int | None
    refused: str | None


@dataclass(kw_only=True)
class Findings:
    """What a run has learned so far."""

    target: Target
    agent: str
    dataset: Dataset
    evaluator: Evaluator
    best: Candidate
    """The base, until a finalist is chosen."""
    optimizer: str | None = None
    proposer: str | None = None
    proposals: int = 0
    stopped: str | None = None
    lineage: list[Variant] = field(default_factory=list)
    candidates: dict[str, Candidate] = field(default_factory=dict)
    """Those of the lineage, by id."""
    checks: list[Check] = field(default_factory=list)
    rejected: list[Refusal] = field(default_factory=list)
    proof: Proof | None = None
    proof_text: str | None = None
    """How it was proved, where that was not by the paired test on held-out cases."""
    rows: dict[str, str] = field(default_factory=dict)
    """What each split stands for, in a run that has no cases."""
    chosen: str | None = None
    """The id of the variant that `best` was made from, if it is none of them."""
    warnings: list[str] = field(default_factory=list)
    """What the reviewer must read first."""
    holdout_uses: int | None = None
    over_none: Proof | None = None
    """The base against the target taken away: on the holdout after a proof, else on val."""
    seconds: float = 0.0

    def ancestry(self) -> list[Variant]:
        """The finalist and the edits that it was built on, oldest first."""
        first = {variant.id: variant for variant in reversed(self.lineage)}
        found: dict[str, Variant] = {}
        waiting = [self.chosen or self.best.id]
        while waiting:
            key = waiting.pop()
            if key in first and key not in found and key != self.target.base.id:
                found[key] = first[key]
                waiting += first[key].parents
        return sorted(found.values(), key=lambda variant: variant.number)

    def mean(self, candidate: Candidate, cases: Sequence[Case]) -> float | None:
        """None unless nearly all the cases were scored: a few are no measure of a split."""
        scores = [mean_score(self.evaluator.known(candidate, case)) for case in cases]
        known = [score for score in scores if score is not None]
        return fmean(known) if known and len(known) >= 0.8 * len(cases) else None


def record_of(session: Session, findings: Findings, verdict: Verdict) -> dict[str, Any]:
    target, settings = findings.target, session.settings
    record = {
        "format": FORMAT,
        "run": session.id,
        "target": label_of(target),
        "optimizer": findings.optimizer,
        "objective": settings.objective,
        "verdict": verdict.name,
        "reason": verdict.reason,
        "summary": verdict.summary,
        "next_step": verdict.next_step,
        "branch": None,
        "pull_request": None,
        "out": str(session.out),
        "origin": asdict(target.origin) | {"root": str(target.origin.root)},
        "base": target.base.id,
        "candidate": findings.best.id,
        "chosen": findings.chosen or findings.best.id,
        "rows": findings.rows,
        "changed": findings.best.changed_from(target.base),
        "bytes": {
            "before": text_bytes(target, target.base),
            "after": text_bytes(target, findings.best),
        },
        "agent": findings.agent,
        "proposer": findings.proposer,
        "models": {role: model.endpoint.model for role, model in session.models.in_use.items()},
        "seed": settings.seed,
        "case_sources": _sources(findings.dataset.cases),
        "scores": _scores(findings),
        "proof": _proof(findings, verdict),
        "proof_text": findings.proof_text,
        "warnings": findings.warnings,
        "without_skill": _without_skill(findings.over_none),
        "usage": _usage(session, findings),
        "stopped": findings.stopped,
        "checks": [asdict(check) for check in findings.checks],
        "rejected": [asdict(refusal) for refusal in findings.rejected],
        "lineage": [asdict(variant) for variant in findings.lineage],
        "notes": session.notes,
    }
    return {
        name: value if name in ("out", "origin") else _tidy(value) for name, value in record.items()
    }


def _sources(cases: Sequence[Case]) -> dict[str, int]:
    return {
        name: sum(case.source == name for case in cases)
        for name in sorted({c.source for c in cases})
    }


def _scores(findings: Findings) -> dict[str, dict[str, Any]]:
    base, best, proof = findings.target.base, findings.best, findings.proof
    scores: dict[str, dict[str, Any]] = {}
    for name in SPLITS:
        cases = getattr(findings.dataset, name)
        after = findings.mean(best, cases) if best.id != base.id else None
        scores[name] = {"cases": len(cases), "before": findings.mean(base, cases), "after": after}
    scores["holdout"]["no_skill"] = None
    if proof:
        scores["holdout"] |= {"before": proof.before.score, "after": proof.after.score}
    if findings.over_none:
        scores["holdout" if proof else "val"]["no_skill"] = findings.over_none.before.score
    return scores


def _proof(findings: Findings, verdict: Verdict) -> dict[str, Any]:
    names = (name for name in Proof.__slots__ if name != "differences")
    measured = asdict(findings.proof) if findings.proof else {}
    return {name: measured.get(name) for name in names} | {
        "holdout_uses": findings.holdout_uses,
        "cases_needed": verdict.cases_needed,
    }


def _without_skill(proof: Proof | None) -> str | None:
    if proof is None:
        return None
    worth = f"{points(proof.gain)} points ({points(proof.low)} to {points(proof.high)})"
    if proof.low > 0:
        return f"Against no skill at all, the original skill is worth {worth}."
    if proof.high < 0:
        return f"The original skill does harm: against no skill at all it scores {worth}."
    return f"The original skill adds nothing that these cases can show: {worth} against no skill."


def _usage(session: Session, findings: Findings) -> dict[str, Any]:
    budget = session.budget
    by_role = {
        role: {"calls": budget.calls[role], **asdict(usage)} for role, usage in budget.usage.items()
    }
    costs = {role: usage.cost_usd for role, usage in budget.usage.items()}
    if session.settings.proposer_cmd and costs.get("proposer") is None:
        costs.pop("proposer", None)  # A script that reports no cost leaves the others' known.
    known = [cost for cost in costs.values() if cost is not None]
    return {
        "rollouts": budget.rollouts,
        "proposals": findings.proposals,
        "errors": len(session.journal.rows("error")),
        "cost_usd": sum(known) if known and len(known) == len(costs) else None,
        "seconds": round(findings.seconds, 1),
        "by_role": by_role,
    }


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tidy(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tidy(item) for item in value]
    if isinstance(value, float):
        return round(value, 9)
    return scrub(value) if isinstance(value, str) else value
