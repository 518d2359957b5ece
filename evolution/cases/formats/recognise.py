"""Tell which tool a file is written for, and hand its rows to that tool's mapping."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from evolution.cases.formats import (
    dotnet,
    inspect_ai,
    plugin_eval,
    promptfoo,
    skill_creator,
    skill_up,
)
from evolution.cases.formats.draft import Draft, Fields, Suite
from evolution.cases.tables import Row, read_rows
from evolution.domain.case import SCORING_FIELDS
from evolution.domain.errors import InputError

Mapper = Callable[[Suite, Fields], Iterator[Draft]]

# In this order: promptfoo has `scenarios` too.
_FORMATS: dict[Callable[[Fields], bool], Mapper] = {
    promptfoo.fits: promptfoo.drafts,
    dotnet.fits: dotnet.drafts,
    skill_up.fits: skill_up.drafts,
    plugin_eval.fits: plugin_eval.drafts,
    skill_creator.fits: skill_creator.drafts,
    inspect_ai.fits: inspect_ai.drafts,
}
_OTHERS = {
    "a waza suite": {"tasks"},
    "a waza task": {"inputs", "id"},
    "waza's trigger tests": {"should_trigger_prompts"},
    "a Vally suite": {"stimuli"},
    "an OpenAI Evals sample": {"input", "ideal"},
    "the results of a skill-creator run": {"run_summary"},
}
_HARBOR = ("task.toml", "instruction.md")
_INSTEAD = (
    "Write its requests as cases, each with `task_input` and `expected`, `assert` or `check`."
)
_SCORING = {*SCORING_FIELDS, "assert"}
_UNSCORED = {"task_input", "id", "group", "files", "setup", "follow_ups"}
"""Other tools allow a case with only these, whose reply a person reads."""


def is_header(cells: list[str]) -> bool:
    return promptfoo.is_header(cells) or {"input", "target"} <= {
        cell.strip().lower() for cell in cells
    }


def rows_of(suite: Suite, is_ours: Callable[[list[str]], bool]) -> Iterator[Row]:
    """The file's cases, with our fields. `is_ours` knows our own cases by their fields' names."""
    file = suite.file
    refuse_harbor(file.parent if file.name in _HARBOR else file)
    if file.name == plugin_eval.PROMPT:
        if (whole := file.with_name(plugin_eval.CASE)).is_file():
            suite.file = whole
            return rows_of(suite, is_ours)
        return _mapped(suite, [(str(file), {"execution": {}})], is_ours)
    rows = read_rows(file, lambda cells: is_ours(cells) or is_header(cells), suite.note)
    return _mapped(suite, rows, is_ours)


def could_be_a_case(row: Any, is_ours: Callable[[list[str]], bool]) -> bool:
    if not isinstance(row, dict):
        return False
    hints = [*_OTHERS.values(), {"prompt"}, {"input"}, {"question"}, {"expected"}]
    is_near = any(fields <= row.keys() for fields in hints)
    return is_near or is_ours(list(row)) or any(fits(row) for fits in _FORMATS)


def refuse_harbor(folder: Path) -> None:
    if all((folder / name).is_file() for name in _HARBOR):
        raise InputError(
            f"{folder} is a Harbor task, which needs its container, so it is not read. {_INSTEAD}"
        )


def _mapped(
    suite: Suite, rows: Iterable[Row], is_ours: Callable[[list[str]], bool]
) -> Iterator[Row]:
    for where, row in rows:
        if not (mapper := _mapper(where, row, is_ours)):
            yield where, row
            continue
        try:
            for draft in mapper(suite, row):
                made = draft.row()
                given = {name for name, value in made.items() if value is not None}
                if draft.lost and given.isdisjoint(_SCORING):
                    draft.left_out = "none of its assertions can be run"
                elif "task_input" in given and given <= _UNSCORED:
                    draft.left_out = draft.left_out or "nothing says how to score it"
                if draft.left_out:
                    suite.left_out[draft.left_out] += 1
                else:
                    yield (f"{suite.file}, {draft.label}" if draft.label else where), made
        except (ValueError, OSError) as error:
            raise InputError(f"{where}: {error}") from None


def _mapper(where: str, row: Any, is_ours: Callable[[list[str]], bool]) -> Mapper | None:
    if not isinstance(row, dict):
        return None
    if "task_input" in row and not promptfoo.is_header(list(row)):
        return None
    if mapper := next((mapper for fits, mapper in _FORMATS.items() if fits(row)), None):
        return mapper
    for name, fields in _OTHERS.items():
        if fields <= row.keys() and not is_ours(list(row)):
            raise InputError(f"{where}: this is {name}, a format that is not read. {_INSTEAD}")
    return None
