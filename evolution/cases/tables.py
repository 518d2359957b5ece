"""Turn a file, however it was saved, into rows of text. Values are never converted."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from evolution.cases import hub
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system.folders import CASE_SUFFIXES
from evolution.system.user_files import read_text
from evolution.text.lines import with_line_feeds
from evolution.text.nested import TOO_DEEP, AsTyped, shallow, unique, yaml_fault
from evolution.text.saved import hint
from evolution.text.yaml_documents import YamlDocuments

MAX_FILE_BYTES = 200 * 2**20

Row = tuple[str, Any]
"""Where it is in the file, and what it holds."""

_FENCE_START = re.compile(r"(\s*)```\w*(?= *\n)")
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*+")
_MOST_NOTES = 5
_LIST_NAMES = ("cases", "evals", "tests", "test_cases", "examples", "data")


def read_rows(path: Path, is_header: Callable[[list[str]], bool], note: Note) -> Iterable[Row]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return hub.parquet_rows(path)
    text = _without_fence(with_line_feeds(read_text(path, MAX_FILE_BYTES, note)))
    if text.count("task_input") > hub.MAX_ROWS:  # Parsing them all could take minutes.
        raise hub.too_many(path)
    if suffix in (".yaml", ".yml"):
        return _yaml_rows(path, text, note)
    if suffix not in (".csv", ".tsv") and (
        suffix in CASE_SUFFIXES or text.lstrip().startswith(("{", "["))
    ):
        return _json_rows(path, text)
    return _csv_rows(path, text, is_header)


def _without_fence(text: str) -> str:
    """Cases that were copied from a chat come in one. Line numbers stay as they were."""
    opening, body = _FENCE_START.match(text), text.rstrip()
    if opening and body.endswith("\n```"):
        return opening[1] + body[opening.end() : -3]
    return text


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """One value a line, one list, or indented objects one after another."""
    decoder = json.JSONDecoder(
        parse_float=AsTyped,
        parse_int=AsTyped,
        parse_constant=lambda _: None,
        object_pairs_hook=unique,
    )
    position, line = 0, 1
    while (start := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            shallow(value)
        except RecursionError:
            raise InputError(f"{path}, line {line}: {TOO_DEEP}. Cases are a flat list.") from None
        except ValueError as error:
            first_line = text[start:].partition("\n")[0]
            spans_lines = first_line.rstrip().endswith(("[", "{"))
            at = getattr(error, "lineno", line) if spans_lines else line
            cause = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
            raise InputError(
                f"{path}, line {at}: not valid JSON ({cause}{hint(text, at)}). Mend or remove it."
            ) from None
        listed = _listed(value)
        if listed is None:
            yield f"{path}, line {line}", value
        else:
            yield from ((f"{path}, case {n}", item) for n, item in enumerate(listed, 1))
        line += text.count("\n", start, position)


def _listed(value: Any) -> list[Any] | None:
    # promptfoo's tests mean nothing without the rest of their file.
    if isinstance(value, dict) and not {"task_input", "prompts", "defaultTest"} & value.keys():
        lists = [v for k, v in value.items() if k.lower() in _LIST_NAMES and isinstance(v, list)]
        return lists[0] if len(lists) == 1 else None
    return value if isinstance(value, list) else None


def _yaml_rows(path: Path, text: str, note: Note) -> Iterator[Row]:
    try:
        documents = YamlDocuments(text)
    except yaml.YAMLError as error:
        line, cause = yaml_fault(error, text)
        raise InputError(
            f"{path}, line {line}: not valid YAML ({cause}). Quote the value, or mend the line."
        ) from None
    for document in documents.values:
        listed = _listed(document)
        for number, value in enumerate([document] if listed is None else listed, 1):
            if isinstance(value, dict):
                yield f"{path}, line {documents.line_of(value)}", value
            elif value is not None:
                yield f"{path}, case {number}", value
    for line in documents.cut_lines[:_MOST_NOTES]:
        note(f"{path}, line {line}: YAML drops all from ` #` on. To keep it, quote the value.")


def _csv_rows(path: Path, text: str, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    rest = io.StringIO(text)
    top = list(islice(rest, 30))
    skipped, delimiter = _find_header(path, top, is_header)
    lines, padded = chain(top[skipped:], rest), f"{delimiter} " in top[skipped]
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=padded)
    line = skipped + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        unique([(name, None) for name in header if name])
        line = skipped + reader.line_num + 1
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise csv.Error(f"{len(cells)} cells under {len(header)} headers")
            if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != header:
                yield (
                    f"{path}, line {line}",
                    {k: v for k, v in zip(header, cells, strict=False) if k},
                )
            line = skipped + reader.line_num + 1
    except (csv.Error, ValueError) as error:
        raise InputError(
            f"{path}, line {line}: {error}. Give each column one header, and put a cell that "
            f"holds {delimiter!r} or a quote in double quotes."
        ) from None


def _find_header(
    path: Path, lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str]:
    """The header's line and delimiter. Titles and blank rows may stand above it."""
    for number, line in enumerate(lines):
        split = {
            d: next(csv.reader([line], delimiter=d, skipinitialspace=True), []) for d in ",;\t|"
        }
        fitting = [d for d, cells in split.items() if is_header(cells)]
        if fitting:
            return number, max(fitting, key=lambda d: len(split[d]))
    first = next((line.strip() for line in lines if line.strip()), "")
    raise InputError(
        f"{path}: no header names a `task_input` column (the file starts {first[:60]!r}). "
        "Start the table with a line such as: task_input,expected"
    )
