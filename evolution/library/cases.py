"""The caller's cases, and the way back from each to the mapping that the caller gave."""

import os
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolution.cases.golden import named_cases
from evolution.cases.read import MAX_CASES, cases_from
from evolution.cases.read_world import Beside
from evolution.domain.case import Case, fingerprint
from evolution.domain.errors import InputError
from evolution.domain.progress import Note

Row = Mapping[str, Any]
Cases = Iterable[Row] | str | os.PathLike[str]

PLACING = ("id", "group", "split", "must_pass")
_ASKING = ("task_input", "files", "follow_ups")


class GivenCases:
    def __init__(
        self, given: Cases, note: Note, *, has_scorer: bool, called: str = "cases"
    ) -> None:
        self._rows: dict[str, Row] = {}
        if isinstance(given, str | os.PathLike):
            self.cases = named_cases(os.fspath(given), note)
            return
        rows = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping) else []
        if not 0 < len(rows) <= MAX_CASES:
            raise InputError(
                f"`cases` must be a path, or a list of 1 to {MAX_CASES:,} cases such as: "
                '{"task_input": "Dock for glass?", "expected": "south"}'
            )
        placed = [(f"{called}[{n}]", _as_read(row, has_scorer)) for n, row in enumerate(rows)]
        self.cases = cases_from(placed, note, beside=Beside(Path.cwd()))
        if has_scorer:
            self.cases = [replace(case, check=_scoring(row)) for case, row in self._with(rows)]
        self._rows = {case.key: row for case, row in self._with(rows)}

    def row(self, case: Case) -> Row:
        return self._rows.get(case.key) or replace(case, group=None).as_written()

    def _with(self, rows: list[Row]) -> Iterable[tuple[Case, Row]]:
        return zip(self.cases, rows, strict=True)


def _as_read(row: Any, has_scorer: bool) -> Any:
    """A scorer's cases may hold any fields, and need none that says how to score."""
    if not isinstance(row, Mapping):
        return row
    if not has_scorer:
        return dict(row)
    read = {name: row[name] for name in (*_ASKING, *PLACING) if name in row}
    if isinstance(row.get("expected"), str):  # So that a copy of the answer is refused.
        read["expected"] = row["expected"]
    return read | {"check": "scorer"}


def _scoring(row: Row) -> str:
    """Makes the scorer's fields part of the case's key. As a `check`, it is never run."""
    fields = {name: value for name, value in row.items() if name not in (*_ASKING, *PLACING)}
    return f"scorer {fingerprint(_steady(fields))}"


def _steady(value: Any) -> Any:
    """Without what differs from one process to the next: a set's order, an object's address."""
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return sorted(map(_steady, items), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_steady, value))
    return value if isinstance(value, str) else [re.sub(r" at 0x[0-9a-f]+", "", repr(value))]
