"""Find Hermes: a source root, and an interpreter that has its dependencies."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evolution.agents.hermes.record import record_folder, recorded_python
from evolution.domain.errors import CallError, InputError
from evolution.domain.settings import Settings
from evolution.system import process
from evolution.system.folders import hermes_home

ENTRY = "run_agent.py"
_VENVS = ("venv", ".venv")
_PROBE = """
from importlib.util import find_spec
missing = [name for name in ("openai", "dotenv") if not find_spec(name)]
if missing:
    raise SystemExit("it lacks " + ", ".join(missing))
print(getattr(find_spec("run_agent"), "origin", ""))
"""


@dataclass(frozen=True, slots=True)
class Install:
    source: Path
    python: Path


def find_install(settings: Settings) -> Install:
    """Raises InputError, which says what is missing."""
    source = find_source(settings)
    named = settings.hermes_python
    problem = None
    for python in [_named_python(named)] if named else _usual_pythons(settings):
        try:
            own_source = _source_known_to(python)
        except CallError as error:
            problem = problem or f"{python} will not do, as {error}"
            continue
        if root := source or own_source:
            return Install(root, python)
    if source or (named and problem):
        raise InputError(
            f"Hermes{f' in {source}' if source else ''} needs an interpreter with its "
            f"dependencies, and {problem or 'none was found'}. Name one with --hermes-python."
        )
    raise InputError(
        f"Hermes was not found. Point --repo or HERMES_AGENT_REPO at the folder that holds {ENTRY}."
    )


def find_source(settings: Settings) -> Path | None:
    return next(_sources(settings), None)


def is_installed(settings: Settings) -> bool:
    """Whether some Hermes was set up to run here. A bare clone of its source was not."""
    usual = [place.resolve() for place in usual_checkouts()]
    return any(
        source in usual or record_folder(source) or any((source / v).is_dir() for v in _VENVS)
        for source in _sources(settings)
    )


def usual_checkouts() -> list[Path]:
    """Where Hermes's installer puts its source."""
    return [hermes_home() / "hermes-agent", Path.home() / ".hermes" / "hermes-agent"]


def _sources(settings: Settings) -> Iterator[Path]:
    def with_parents(given: str | Path | None) -> list[Path]:
        folder = Path(given).expanduser().resolve() if given else None
        return [folder, *folder.parents] if folder else []

    places = [
        *with_parents(settings.repo),
        *with_parents(os.environ.get("HERMES_AGENT_REPO")),
        *usual_checkouts(),
        *with_parents(Path.cwd()),
    ]
    for place in places:
        # Other projects have a run_agent.py too.
        if os.access(place / ENTRY, os.R_OK) and (place / "hermes_cli").is_dir():
            yield place.resolve()


def _named_python(named: str) -> Path:
    found = shutil.which(Path(named).expanduser())
    if not found:
        raise InputError(
            f"--hermes-python is {named}, which is not a program. "
            "Give the interpreter of Hermes's virtual environment, such as venv/bin/python."
        )
    return _in_real_folder(Path(found))


def _usual_pythons(settings: Settings) -> Iterator[Path]:
    """One at a time, so that a broken install matters only if no earlier one works."""
    for root in dict.fromkeys(_sources(settings)):
        if recorded := recorded_python(root):  # A venv in the tree is then a stale one.
            yield recorded
        else:
            yield from _present(root / name / "bin" / "python" for name in (*_VENVS, "../venv"))
    if command := shutil.which("hermes"):
        yield from _present([Path(command).resolve().with_name("python")])
    if Path(sys.executable).with_name("hermes").exists():
        yield from _present([Path(sys.executable)])


def _present(pythons: Iterable[Path]) -> list[Path]:
    """Also a link to an interpreter that has gone, so that the error names it."""
    return [_in_real_folder(python) for python in pythons if os.path.lexists(python)]


def _in_real_folder(python: Path) -> Path:
    """A venv's interpreter is a link, and following it would leave the venv."""
    return python.absolute().parent.resolve() / python.name


def _source_known_to(python: Path) -> Path | None:
    try:
        done = process.run([str(python), "-I", "-B", "-c", _PROBE], cwd=Path("/"), timeout=60)
    except OSError as error:
        raise CallError(f"it cannot be started ({error.strerror})") from None
    if done.status:
        raise CallError(done.tail() or "it is not Python")
    entry = Path(done.stdout.strip())
    return entry.parent if entry.name == ENTRY else None
