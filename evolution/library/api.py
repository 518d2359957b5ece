"""`evolve`, and what it returns."""

import inspect
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from evolution.domain.candidate import Origin
from evolution.domain.errors import InputError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup, search_job
from evolution.library import functions, seams
from evolution.library.cases import Cases, GivenCases
from evolution.library.functions import Function
from evolution.library.target import FILE_NAME, TextTarget, candidate_of
from evolution.phases import RunRequest
from evolution.search.methods import chosen_method
from evolution.session import Session
from evolution.start import start
from evolution.system.folders import write_candidate
from evolution.system.user_files import typed

SETTINGS = (
    *("optimizer", "proposer", "objective", "margin", "iterations", "repairs", "schedule"),
    *("max_rollouts", "repeats", "timeout", "workers", "seed", "out", "transfer_dataset"),
    *("optimizer_model", "judge_model", "api_base", "optimizer_api_base", "judge_api_base"),
)
_PARAMETERS = {
    "agent": ("text", "request"),
    "scorer": ("case", "reply"),
    "select": ("scores",),
    "sample": ("cases",),
    "propose": ("text", "evidence", "context"),
    "combine": ("best", "edits"),
    "accept": ("before", "after"),
}
_LOG = logging.getLogger("evolution")


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    text: str
    """The proven text or, if nothing was proven, the one that was given."""
    verdict: str
    summary: str
    record: Mapping[str, Any] = field(repr=False)
    """The run's result.json."""


def evolve(
    text: str,
    cases: Cases,
    *,
    agent: Callable[[str, str], Any],
    scorer: Function | None = None,
    select: Function | None = None,
    sample: Function | None = None,
    propose: Function | None = None,
    combine: Function | None = None,
    accept: Function | None = None,
    name: str = "prompt",
    **settings: Any,
) -> Result:
    """Search for a better `text`, and prove it on cases that the search never saw.

    `agent(text, request)` returns a reply, and `scorer(case, reply)` a score from 0 to 1.
    `settings` are the command's flags, such as `optimizer_model` and `max_rollouts`.
    Raises InputError for bad arguments, and EvolveError when the run cannot go on.
    """
    given = {"select": select, "sample": sample, "combine": combine, "accept": accept}
    own = {seam: function for seam, function in given.items() if function is not None}
    every = own | {k: v for k, v in (("scorer", scorer), ("propose", propose)) if v is not None}
    every["agent"] = agent
    chosen = _settings(settings)
    _check_texts(text=text, name=name)
    _check_functions(every, chosen)
    if own and "optimizer" in settings:
        raise InputError(
            f"`{next(iter(own))}` replaces a step of the plain search, and {chosen.optimizer} has "
            "steps of its own. Leave out `optimizer`."
        )
    if propose and not own and not chosen_method(chosen).takes_proposer_cmd:
        raise InputError(f"{chosen.optimizer} writes its own edits, so it takes no `propose`.")

    def prepare(session: Session, **_: str) -> Job:
        assert session.out
        read = GivenCases(cases, session.note, has_scorer=scorer is not None)
        setup = Setup(
            target=TextTarget(name, Origin(session.out / "original"), candidate_of(text)),
            cases=read.cases,
            agent=functions.FunctionAgent(session, agent),
            grader=scorer and functions.FunctionGrader(session, scorer, read),
            proposer=propose and functions.FunctionProposer(session, propose),
            is_proposer_named=propose is not None,
            method=seams.OwnSeams(own, read).method() if own else None,
        )
        return search_job(session, setup)

    names = {role: functions.name_of(function) for role, function in every.items()}
    try:
        record = start(RunRequest("library", name, names, prepare), chosen, _Logged()).to_json()
    except (RunError, KeyboardInterrupt) as stop:
        advice = "evolve resume ", "call evolve() again, with `out` set to "
        stop.__notes__ = [note.replace(*advice) for note in getattr(stop, "__notes__", ())]
        raise
    return _result(text, record)


def _result(text: str, record: dict[str, Any]) -> Result:
    out = Path(record["out"])
    write_candidate(candidate_of(text), out / "original")  # What change.patch applies to.
    if record["verdict"] in ("improved", "shorter"):
        text = (out / "candidate" / FILE_NAME).read_bytes().decode()
    return Result(text=text, verdict=record["verdict"], summary=record["summary"], record=record)


def _check_texts(**texts: Any) -> None:
    for name, text in texts.items():
        if not isinstance(text, str):
            raise InputError(f"`{name}` must be a string, not {type(text).__name__}.")
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"`{name}` is not valid Unicode. Take its lone surrogates out.")


def _check_functions(given: Mapping[str, Any], settings: Settings) -> None:
    for role, function in given.items():
        if not _takes(function, _PARAMETERS[role]):
            raise InputError(f"`{role}` must be a function of ({', '.join(_PARAMETERS[role])}).")
    if "propose" in given and settings.proposer != "model":
        raise InputError("`propose` and `proposer` both say what writes the edits. Give one.")
    has_model = settings.optimizer_model or settings.judge_model
    needs_none = settings.proposer == "examples" or settings.objective == "shorter"
    if not (has_model or needs_none or "propose" in given):
        raise InputError(
            'Nothing can write edits. Give optimizer_model="openai/NAME", or a `propose` '
            'function, or proposer="examples", which needs no model.'
        )


def _takes(function: Any, parameters: tuple[str, ...]) -> bool:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        return False
    except ValueError:  # Some built-in functions have no signature to read.
        return True
    return True


def _settings(given: dict[str, Any]) -> Settings:
    if "max_cost" in given:
        raise InputError("`max_cost` cannot be kept: your agent has no price. Use `max_rollouts`.")
    for name in given.keys() - SETTINGS:
        near = get_close_matches(name, (*SETTINGS, *_PARAMETERS), 1)
        hint = f"Did you mean `{near[0]}`?" if near else f"It takes: {', '.join(SETTINGS)}."
        raise InputError(f"evolve() has no setting `{name}`. {hint}")
    if callable(given.get("proposer")):
        raise InputError("`proposer` takes a name. Give your function as `propose`.")
    return Settings(**{name: _typed(name, value) for name, value in given.items()})


def _typed(name: str, value: Any) -> Any:
    """What the command line's parser does for a flag."""
    if name in ("out", "transfer_dataset") and isinstance(value, str | os.PathLike):
        return Path(value) if name == "out" else os.fspath(value)
    return typed(value, get_type_hints(Settings)[name], f"`{name}`")


class _Logged(Progress):
    def note(self, text: str) -> None:
        _LOG.info(text)

    def stage(self, name: str) -> None:
        _LOG.info(name)
