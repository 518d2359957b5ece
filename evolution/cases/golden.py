"""The user's own cases: where they are named, or where they are kept by default."""

import shlex
from dataclasses import replace
from pathlib import Path

from evolution.cases import hub, store
from evolution.cases.read import cases_from, holds_cases, read_cases, split_named
from evolution.domain.candidate import Target, label_of
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system.folders import CASE_SUFFIXES, state_home


def named_cases(place: str, note: Note) -> list[Case]:
    """A file, a folder or a set on the Hugging Face hub."""
    if not place.startswith(hub.PREFIX):
        return read_cases(Path(place).expanduser(), note)
    cases, splits = [], hub.hub_rows(place)
    for name, rows in splits.items():  # The hub calls a set that is not split at all "train".
        cases += cases_from(rows, note, split_named(name) if len(splits) > 1 else None)
    if not cases:
        raise InputError(f"{place} holds no cases. Check its name.")
    return _without_checks(cases, "Put the cases in a file of your own")


def default_place(target: Target) -> Path:
    """A folder, or a file with this name and one of the usual endings."""
    return state_home() / "cases" / store.file_name(label_of(target).removeprefix("skill:"))


def saved_cases(target: Target, note: Note) -> list[Case]:
    """Those under the state folder."""
    place = default_place(target)
    paths = [path for end in ("", *CASE_SUFFIXES) if (path := Path(f"{place}{end}")).exists()]
    return [case for path in paths for case in read_cases(path, note)]


def bundled_cases(folder: Path, note: Note) -> list[Case]:
    """The evals that come with the skill in this folder."""
    own = evals_of(folder)
    return (
        _without_checks(read_cases(own, note), f"Give --dataset-path {shlex.quote(str(own))}")
        if own
        else []
    )


def evals_of(skill: Path) -> Path | None:
    """Where the skill in this folder keeps its cases. The last place is that of dotnet/skills."""
    plugin = skill.parent.parent
    apart = plugin.parent.parent / "tests" / plugin.name / skill.name / "eval.yaml"
    return next(filter(holds_cases, (skill / "evals", skill / "evals.json", apart)), None)


def _without_checks(cases: list[Case], to_approve: str) -> list[Case]:
    """A stranger or a model may have written these, and nobody has said that they may run."""
    if case := next((case for case in cases if case.check), None):
        raise InputError(
            f"{case.where} has a `check`, which would run on this "
            f"machine. Read the commands first. {to_approve} to approve them."
        )
    return [replace(case, is_approved=False) if case.setup else case for case in cases]
