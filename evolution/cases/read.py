"""Read the user's cases, or say exactly what is wrong with them."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, get_args
from unicodedata import normalize

from evolution.cases import hub
from evolution.cases.formats import places, recognise
from evolution.cases.formats.draft import Suite
from evolution.cases.read_world import READERS, Beside, read_files
from evolution.cases.tables import Row
from evolution.cases.values import as_json, as_mapping, as_text
from evolution.domain.case import FILE_FIELDS, SCORING_FIELDS, SPLITS, Case, Source, Split
from evolution.domain.errors import InputError
from evolution.domain.progress import Note

MAX_CASES = hub.MAX_ROWS

_SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("holdout", "heldout", "test"), "holdout"),
}
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "x"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}
_SPELLINGS = {name.replace("_", ""): name for name in FILE_FIELDS}


def read_cases(path: Path, note: Note) -> list[Case]:
    """A file, or every case file in a folder. There, train.jsonl and the like set the split."""
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Give the path of a case file or a folder of them."
        )
    cases: list[Case] = []
    files = sorted(places.case_files(path, _is_header, note), key=_reading_order)
    beside = Beside(path if path.is_dir() else path.parent, files)
    used, account = set[Path](), []
    for file in files:
        if file.resolve() in used:
            continue
        split = split_named(file.stem) if path.is_dir() else None
        suite = Suite(file, note, used)
        rows = list(islice(recognise.rows_of(suite, _is_header), MAX_CASES + 1 - len(cases)))
        if len(cases) + len(rows) > MAX_CASES:
            raise hub.too_many(path)
        cases += cases_from(rows, note, split, beside)
        account += suite.account()
    if account and not cases:
        raise InputError("\n".join([f"{path} holds no case that can be run here.", *account]))
    for line in account:
        note(line)
    if not cases:
        raise InputError(
            f"{path} holds no cases. Write one a line, such as: "
            '{"task_input": "Dock for glass?", "expected": "south"}'
        )
    return cases


def cases_from(
    rows: Iterable[Row], note: Note, split: Split | None = None, beside: Beside | None = None
) -> list[Case]:
    cases, ignored = [], dict[str, str]()
    for where, row in rows:
        try:
            known, unknown = _sorted_fields(row)
            cases.append(_case(known, unknown, where, split, beside))
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        for name in unknown:
            ignored.setdefault(name, where)
    for name, where in ignored.items():
        note(f"{where}: {name!r} is no case field, so it is ignored.{_suggestion([name])}")
    return cases


def split_named(name: str) -> Split | None:
    """Also for a shard's name, such as train-00000-of-00002."""
    return _SPLIT_NAMES.get(_bare(re.sub(r"-\d+-of-\d+.*", "", name)))


def holds_cases(path: Path) -> bool:
    return path.exists() and any(places.case_files(path, _is_header, lambda _: None))


def _reading_order(file: Path) -> tuple[bool, int, Path]:
    """Suites come first, since they may refer to other files in the folder."""
    return not places.is_suite(file), (None, *SPLITS).index(split_named(file.stem)), file


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize("NFKC", name).lower()).replace("behaviour", "behavior")


def _is_header(cells: list[str]) -> bool:
    return "taskinput" in map(_bare, cells)


def _sorted_fields(row: Any) -> tuple[dict[str, Any], list[str]]:
    if not isinstance(row, dict):
        raise ValueError(f"a case is a mapping of fields, and this is {str(row)[:40]!r}.")
    known: dict[str, Any] = {}
    unknown = []
    for name, value in row.items():
        field = _SPELLINGS.get(_bare(name))
        if field is None:
            unknown.append(name)
        elif field in known:
            raise ValueError(f"`{field}` is given twice, once as {name!r}. Keep one.")
        elif value is not None and not (isinstance(value, str) and not value.strip()):
            known[field] = value
    return known, unknown


def _case(
    known: dict[str, Any],
    unknown: list[str],
    where: str,
    split: Split | None,
    beside: Beside | None,
) -> Case:
    if "task_input" not in known:
        raise ValueError(f"there is no `task_input`: what the user asks.{_suggestion(unknown)}")
    values = {name: read(name, known[name]) for name, read in _READERS.items() if name in known}
    values["asserts"] = values.pop("assert", None)
    values["files"], values["copies"] = read_files(known.get("files"), beside)
    if all(values.get(name) is None for name in SCORING_FIELDS):
        raise ValueError(
            f"nothing says how to score this case.{_suggestion(unknown)} "
            f"Give one of: {', '.join(SCORING_FIELDS).replace('asserts', 'assert')}."
        )
    own = values.setdefault("split", split)
    if split not in (None, own):
        raise ValueError(f"`split` is {own}, but the file's name says {split}. Change one.")
    if (source := _bare(str(known.get("source")))) in get_args(Source):
        values["source"] = source
    return Case(**values, where=where)


def _suggestion(unknown: list[str]) -> str:
    usual = {"input": "task_input", "prompt": "task_input", "question": "task_input"}
    usual |= {"answer": "expected", "label": "expected", "rubric": "expected_behavior"}
    for name in unknown:
        near = get_close_matches(name.lower(), FILE_FIELDS, 1, 0.75)
        if meant := usual.get(name.lower()) or next(iter(near), None):
            return f" Should {name!r} be `{meant}`?"
    return ""


def _truth(name: str, value: Any) -> bool:
    truth = _TRUTH.get(normalize("NFKC", str(value)).strip().lower())
    if truth is None:
        raise ValueError(f"`{name}` is {value!r}. Write true or false.")
    return truth


def _split(name: str, value: Any) -> Split:
    split = _SPLIT_NAMES.get(_bare(str(value)))
    if split is None:
        raise ValueError(f"`{name}` is {value!r}. Write train, val or holdout, or leave it out.")
    return split


_READERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("task_input", "expected", "expected_behavior", "check"), as_text),
    **dict.fromkeys(("expected_tool", "id", "group"), lambda name, v: as_text(name, v).strip()),
    **dict.fromkeys(("should_trigger", "must_pass"), _truth),
    "split": _split,
    "expected_arguments": lambda name, value: as_json(as_mapping(name, value)),
    **READERS,
}
