"""Start or resume a run of any phase."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolution.agents.built_in import IN_STEPS
from evolution.core import pr_builder
from evolution.domain.errors import BudgetSpent, InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.flow.comparing import Comparison
from evolution.flow.job import Order
from evolution.flow.proving import Run
from evolution.flow.searching import Search
from evolution.session import Session, open_session
from evolution.system.folders import require_state_home
from evolution.system.nesting import refuse_nested_runs
from evolution.text.secrets import scrub

FREE_TO_CHANGE = ("out", "workers", "timeout", "max_rollouts", "max_cost", "open_pr", "cluster")
"""The settings that may differ when a run is resumed."""


def evolve(order: Order, settings: Settings, progress: Progress) -> dict[str, Any]:
    """Carry out a run and return its result, or for a dry run its quote."""
    if settings.agent in IN_STEPS and order.kind not in ("skill", "compare", "files"):
        raise InputError(
            f"--agent {settings.agent} runs only a skill's body or `evolve files`. Drop it."
        )
    if not settings.dry_run:
        require_state_home()
    name = pr_builder.slug(order.name)
    with open_session(settings, progress, name) as session:
        refuse_nested_runs(session)
        _record_order(session, order)
        try:
            job = replace(order.prepare(session, **order.arguments), weekly_runs=order.weekly_runs)
            session.pin("text to start from", [job.target.base.id, job.rival and job.rival.id])
            run: Run = (job.flow or (Comparison if job.rival else Search))(session, job)
            if settings.dry_run:
                return run.quote()
            run.ledger.record_run(session.id, out=str(session.out))
            return run.finish(run.decide())
        except BudgetSpent as limit:
            raise InputError(f"{limit}, even before the search. Raise the limit.") from None
        except (RunError, KeyboardInterrupt) as stop:
            if session.out:
                stop.add_note(f"To go on, paying for nothing twice: evolve resume {session.out}")
            if session.out and isinstance(stop, RunError) and not session.journal.rows("rollout"):
                stop.add_note("If a model's name or a command is wrong, start a new run instead.")
            raise


def _record_order(session: Session, order: Order) -> None:
    stored = session.settings.to_json()
    stored = {name: scrub(v) if isinstance(v, str) else v for name, v in stored.items()}
    default = Settings().to_json()
    chosen = {k: v for k, v in stored.items() if k not in FREE_TO_CHANGE and v != default[k]}
    session.pin("settings", [order.kind, dict(order.arguments), chosen])
    if session.has_spent:
        session.progress.note(f"Going on with the run in {session.out}. Finished calls are free.")
    facts = {"kind": order.kind, "name": order.name, "arguments": dict(order.arguments)}
    session.journal.add(
        "order", facts | {"settings": stored, "cwd": str(Path.cwd()), "pid": os.getpid()}
    )
