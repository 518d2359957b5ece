"""Around the run: open its session, prepare its job, and ship what it decides."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evolution.agents.built_in import IN_STEPS
from evolution.agents.coding.as_model import stand_by
from evolution.core.evaluator import ROLLOUT
from evolution.core.pr_builder import slug
from evolution.domain.candidate import label_of
from evolution.domain.errors import BudgetSpent, InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import CODING_AGENTS, Settings
from evolution.flow.job import Job
from evolution.flow.proving import WEEKLY_RUNS
from evolution.flow.shipping import ship
from evolution.phases import PHASES, RunRequest
from evolution.report.quote import Quote, quote_of
from evolution.report.result import Result
from evolution.run import decide
from evolution.session import Session, open_session
from evolution.store.ledger import Ledger
from evolution.store.runs import REQUEST, StoredRequest
from evolution.system.folders import require_state_home
from evolution.system.nesting import refuse_nested_runs
from evolution.text.secrets import scrub

FREE_TO_CHANGE = (
    "out",
    "workers",
    "timeout",
    "max_rollouts",
    "max_cost",
    "price",
    "open_pr",
    "cluster",
)
"""The settings that may differ when a run is resumed."""


def start(request: RunRequest, settings: Settings, progress: Progress) -> Result:
    """Carry out a run, or go on with the one in the settings' folder."""
    require_state_home()
    with _prepared(request, settings, progress) as (session, job):
        Ledger(label_of(job.target)).record_run(session.id, out=str(session.out))
        return ship(session, decide(job, session.journal), job.publisher)


def quote(request: RunRequest, settings: Settings, progress: Progress) -> Quote:
    """What the run would spend. The settings are a dry run's."""
    with _prepared(request, settings, progress) as (session, job):
        return quote_of(session, job.target, job.agent, job.dataset, job.plan)


@contextmanager
def _prepared(
    request: RunRequest, settings: Settings, progress: Progress
) -> Iterator[tuple[Session, Job]]:
    phase = PHASES.get(request.runs_like or request.kind)
    if settings.agent in IN_STEPS and not (phase and phase.runs_in_steps):
        raise InputError(
            f"--agent {settings.agent} runs only a skill's body or `evolve files`. Drop it."
        )
    if settings.agent in CODING_AGENTS and not (phase and phase.has_skill):
        raise InputError(
            f"--agent {settings.agent} runs only a skill's cases. Drop it, or give --agent-cmd."
        )
    with open_session(settings, progress, slug(request.name)) as session:
        refuse_nested_runs(session.cleanup)
        _record(session, request)
        stand_by(session)
        try:
            yield session, request.job(session)
        except BudgetSpent as limit:
            raise InputError(f"{limit}, even before the search. Raise the limit.") from None
        except (RunError, KeyboardInterrupt) as stop:
            if session.out:
                command = shlex.join(["evolve", "resume", str(session.out)])
                stop.add_note(f"To go on, paying for nothing twice: {command}")
            if session.out and isinstance(stop, RunError) and not ROLLOUT.all(session.journal):
                stop.add_note("If a model's name or a command is wrong, start a new run instead.")
            raise


def _record(session: Session, request: RunRequest) -> None:
    stored = session.settings.to_json()
    stored = {name: scrub(v) if isinstance(v, str) else v for name, v in stored.items()}
    default, arguments = Settings().to_json(), dict(request.arguments)
    chosen = {k: v for k, v in stored.items() if k not in FREE_TO_CHANGE and v != default[k]}
    session.pin("settings", [request.kind, arguments, chosen])
    if session.has_spent:
        session.progress.note(f"Going on with the run in {session.out}. Finished calls are free.")
    row = StoredRequest(request.kind, request.name, arguments, stored, str(Path.cwd()), os.getpid())
    REQUEST.add(session.journal, row)
    if request.weekly_runs is not None:
        WEEKLY_RUNS.add(session.journal, request.weekly_runs)
