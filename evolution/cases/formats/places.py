"""Which files of a folder hold cases."""

from collections.abc import Callable, Iterator
from pathlib import Path

from evolution.cases.formats import plugin_eval, recognise
from evolution.cases.tables import read_rows
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.system.folders import CASE_SUFFIXES

_SUITES = ("evals.json", "eval.yaml", plugin_eval.CASE, plugin_eval.PROMPT)
_NO_CASE_FOLDERS = ("results", "mocks", "fixtures", "files", "node_modules")
_MAX_DEPTH = 3


def case_files(path: Path, is_ours: Callable[[list[str]], bool], note: Note) -> Iterator[Path]:
    """`is_ours` knows our own cases by their fields' names."""
    if not path.is_dir():
        yield path
        return
    if entry := plugin_eval.entry_of(path):
        yield entry
        return
    files = [
        p for p in path.iterdir() if p.suffix.lower() in CASE_SUFFIXES and p.name[0] not in ".~"
    ]
    if not files and (path / "SKILL.md").is_file() and (path / "evals").is_dir():
        yield from case_files(path / "evals", is_ours, note)
        return
    entries = list(_case_folders(path, may_refuse=not files))
    # Beside a suite lie fixtures and settings too. In any other folder, each file must be read.
    is_mixed = path.name == "evals" or entries or any(map(is_suite, files))
    others = [f for f in files if is_mixed and not is_suite(f) and not _holds_a_case(f, is_ours)]
    if others:
        names = ", ".join(sorted(file.name for file in others))
        note(f"{path}: passed over, as holding nothing like a case: {names}.")
    yield from (file for file in [*files, *entries] if file not in others)


def is_suite(file: Path) -> bool:
    return file.name in _SUITES or file.name.startswith("promptfoo")


def _case_folders(folder: Path, *, may_refuse: bool) -> Iterator[Path]:
    level = [folder]
    for _ in range(_MAX_DEPTH):
        entries = {place: plugin_eval.entry_of(place) for place in level}
        yield from filter(None, entries.values())
        for place in level if may_refuse else ():
            recognise.refuse_harbor(place)
        below = (p for place, entry in entries.items() if not entry for p in place.glob("[!.]*/"))
        level = sorted(p for p in below if p.is_dir() and p.name not in _NO_CASE_FOLDERS)


def _holds_a_case(file: Path, is_ours: Callable[[list[str]], bool]) -> bool:
    try:
        rows = read_rows(file, lambda cells: is_ours(cells) or recognise.is_header(cells), _unsaid)
        return any(recognise.could_be_a_case(row, is_ours) for _, row in rows)
    except InputError as error:  # A damaged file may be the user's cases, so the reader reports it.
        return "no header names" not in str(error)


def _unsaid(_: str) -> None:
    """The reader will say it."""
