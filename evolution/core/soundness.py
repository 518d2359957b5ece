"""Whether a case can measure anything, known without running an agent."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evolution.agents.world import BrokenCase, Scene, lay_out, set_up
from evolution.core.fitness import Grader
from evolution.domain.case import SCORING_FIELDS, Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import PASS_MARK, Reply
from evolution.session import Session
from evolution.system.folders import scratch_folder
from evolution.text.lines import count


def why_unsound(session: Session, case: Case) -> str | None:
    """None for a written case whose set-up runs and that an empty reply fails.

    No model is called: doing nothing never meets the rubric of a written case.
    """
    rubrics = [a for a in case.asserts or () if a.kind == "rubric"]
    others = tuple(a for a in case.asserts or () if a.kind != "rubric")
    unjudged = replace(case, expected_behavior=None, asserts=others or None)
    with scratch_folder() as folder:
        if fault := _set_up_fault(session, case, folder):
            return fault
        if case.expected_behavior or any(not rubric.is_negated for rubric in rubrics):
            return None
        if any(getattr(unjudged, name) is not None for name in SCORING_FIELDS):
            grade = Grader(session, [unjudged])(unjudged, Reply("", triggered=False), folder)
            if grade.score < PASS_MARK or case.should_trigger is False:
                return None
    return "An agent that does nothing and gives an empty reply passes it."


def require_working_setups(session: Session, cases: Sequence[Case]) -> None:
    """Before anything is spent. On a cluster they run on the workers, which may have more."""

    def fault(case: Case) -> str | None:
        with scratch_folder() as folder:
            return _set_up_fault(session, case, folder)

    if session.has_spent or session.settings.cluster:
        return
    distinct = {
        (case.setup, *case.files.items(), *case.copies.items()): case
        for case in reversed(cases)
        if case.setup
    }
    if faults := list(filter(None, session.workers.map(fault, reversed(distinct.values())))):
        more = f"\nThe set-up also fails in {count(len(faults) - 1, 'other')}." * (len(faults) > 1)
        raise InputError(f"{faults[0]}{more}\nMend the command, or remove the case.")


def _set_up_fault(session: Session, case: Case, folder: Path) -> str | None:
    lay_out(case, folder)
    try:
        set_up(session, Scene.of(case), folder)
    except BrokenCase as error:
        return str(error)
    return None
