"""Keep the baseline's rollouts on practice cases, so that a later search need not buy them.

Only the search draws on them. The proof's cases, and those that a guardrail pairs, are always run.
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from evolution.core.evaluator import Evaluator
from evolution.core.reach import Reach, words_of
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, fingerprint
from evolution.domain.rollout import Rollout
from evolution.models.local_model import LOCAL
from evolution.session import Session
from evolution.system.folders import state_home, write_atomically
from evolution.text.lines import count

FORMAT = 1
KEPT_DAYS = 30
"""A provider may change a model and keep its name."""
_SHAPING = (
    "agent toolsets max_turns max_tokens temperature timeout allow_network cluster "
    "reasoning_effort judge_reasoning_effort"
)


@dataclass(frozen=True, slots=True)
class _Kept:
    format: int
    since: float
    rollouts: list[Rollout]


def reuse_baseline(
    session: Session, evaluator: Evaluator, base: Candidate, practice: Sequence[Case], agent: str
) -> None:
    """`agent` tells the agent's code from any other. Its model and settings are added here."""
    # A `check` may call a script that has changed since.
    cases = {case.key: case for case in practice if not (case.must_pass or case.check)}
    path = _path(session, base, agent)
    kept = _read(path)
    known = [rollout for rollout in kept.rollouts if rollout.case_key in cases]
    if known and not (session.has_spent or evaluator.log):
        evaluator.adopt(known)
        session.note(f"Earlier searches had paid for {count(len(known), 'baseline rollout')}.")

    def keep() -> None:
        named, found = words_of(base), {(r.case_key, r.repeat): r for r in kept.rollouts}
        for case in cases.values():
            key = evaluator.as_run(case).key
            for rollout in evaluator.known(base, case):
                # What was missing may be installed by next time.
                if not Reach.of([rollout.reply], named).unanswered:
                    found[key, rollout.repeat] = replace(rollout, case_key=key)
        if len(found) > len(kept.rollouts):
            _write(path, replace(kept, rollouts=list(found.values())))

    session.cleanup.callback(keep)


def _path(session: Session, base: Candidate, agent: str) -> Path:
    settings = [getattr(session.settings, name) for name in _SHAPING.split()]
    models = {
        # The local model's port is new in each run.
        role: [model.endpoint.model, session.models.name(role) == LOCAL or model.endpoint.api_base]
        for role, model in session.models.in_use.items()
        if role in ("agent", "judge")
    }
    name = fingerprint(FORMAT, version("evolution"), base.id, agent, settings, models)
    return state_home() / "baselines" / f"{name}.json"


def _read(path: Path) -> _Kept:
    """A damaged file costs only the price of its rollouts."""
    with suppress(FileNotFoundError, ValidationError):
        kept = TypeAdapter(_Kept).validate_json(path.read_bytes())
        if kept.format == FORMAT and not _is_old(kept.since):
            return kept
    return _Kept(FORMAT, time.time(), [])


def _write(path: Path, kept: _Kept) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    stored = TypeAdapter(_Kept).dump_python(kept, warnings=False)
    write_atomically(path, json.dumps(stored).encode())
    for other in path.parent.glob("*.json"):
        with suppress(FileNotFoundError):
            if _is_old(other.stat().st_mtime):
                other.unlink()


def _is_old(since: float) -> bool:
    return time.time() - since > KEPT_DAYS * 86_400
