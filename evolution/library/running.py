"""A run for the library, and what it returns."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import RunError
from evolution.domain.progress import Note, Progress
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup, search_job
from evolution.library import seams
from evolution.library.cases import GivenCases
from evolution.library.functions import FunctionProposer, name_of
from evolution.library.options import Options, check_texts
from evolution.library.target import text_of
from evolution.models.budget import Budget
from evolution.phases import RunRequest
from evolution.session import Session
from evolution.start import start
from evolution.system.folders import write_candidate

_LOG = logging.getLogger("evolution")


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    text: str
    """The proven text or, if nothing was proven, the one that was given."""
    verdict: str
    summary: str
    record: Mapping[str, Any] = field(repr=False)
    """The run's result.json."""


def run(
    options: Options,
    name: str,
    base: Candidate,
    set_up: Callable[[Origin, Budget, Note], tuple[Setup, GivenCases]],
) -> tuple[Candidate, Result]:
    """The candidate is the proven one, or else `base`."""
    check_texts(name=name)
    propose, own = options.functions.get("propose"), options.seams

    def prepare(session: Session, **_: str) -> Job:
        assert session.out
        setup, cases = set_up(Origin(session.out / "original"), session.budget, session.note)
        timeout = session.settings.timeout
        setup = replace(
            setup,
            proposer=propose and FunctionProposer(propose, setup.target, session.budget, timeout),
            is_proposer_named=propose is not None,
            method=seams.OwnSeams(own, cases).method() if own else None,
        )
        return search_job(session, setup)

    names = {role: name_of(function) for role, function in options.functions.items()}
    try:
        request = RunRequest("library", name, names, prepare)
        record = start(request, options.settings, _Logged()).to_json()
    except (RunError, KeyboardInterrupt) as stop:
        advice = "evolve resume ", f"call {options.caller}() again, with `out` set to "
        stop.__notes__ = [note.replace(*advice) for note in getattr(stop, "__notes__", ())]
        raise
    out, verdict, kept = Path(record["out"]), record["verdict"], base
    write_candidate(base, out / "original")  # What change.patch applies to.
    if verdict in ("improved", "shorter"):
        kept = Candidate({path: (out / "candidate" / path).read_bytes() for path in base.files})
    result = Result(text=text_of(kept), verdict=verdict, summary=record["summary"], record=record)
    return kept, result


class _Logged(Progress):
    def note(self, text: str) -> None:
        _LOG.info(text)

    def stage(self, name: str) -> None:
        _LOG.info(name)
