"""Candidates on disk, and the folders that the product uses."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import platformdirs

from evolution.domain.candidate import Candidate
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings

MAX_FOLDER_BYTES = 100 * 2**20
CASE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".yaml", ".yml", ".parquet")
LITTER = frozenset({".git", "__pycache__", ".DS_Store", "node_modules", ".venv", ".pytest_cache"})
_scratch_folders: set[str] = set()


def state_home() -> Path:
    """Where everything that outlives a run is kept."""
    named = os.environ.get("EVOLUTION_HOME")
    return Path(named).expanduser().resolve() if named else platformdirs.user_data_path("evolution")


def require_state_home() -> Path:
    home = state_home()
    try:
        nearest = next(folder for folder in (home, *home.parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {home}: {error.strerror}. Set EVOLUTION_HOME to another folder."
        ) from None
    return home


def hermes_home() -> Path:
    if named := os.environ.get("HERMES_HOME"):
        return Path(named).expanduser()
    home = Path.home() / ".hermes"
    with contextlib.suppress(OSError, ValueError):
        profile = (home / "active_profile").read_text(encoding="utf-8").strip()
        if profile and (home / "profiles" / profile).is_dir():
            return home / "profiles" / profile
    return home


def hermes_root(home: Path) -> Path:
    """The folder that a profile's home shares with the other profiles."""
    return home.parent.parent if home.parent.name == "profiles" else home


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="evolve-", ignore_cleanup_errors=True) as folder:
        _scratch_folders.add(folder)
        try:
            yield Path(folder).resolve()
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # While an exit would still finish the job.
            _scratch_folders.discard(folder)


def remove_scratch_folders() -> None:
    """Before an exit that waits for no thread. They hold cases, and copies of logins."""
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)


def write_candidate(candidate: Candidate, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in candidate.files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # Never write through a link.
        path.write_bytes(data)
        if name in candidate.executable:
            path.chmod(0o755)


def read_candidate(folder: Path) -> Candidate:
    """Every file below `folder`. A link is read as a copy of what it points to."""
    files, executable, total_bytes = {}, set(), 0
    for path in _files_below(folder, frozenset()):
        status = path.stat()
        total_bytes += status.st_size
        if total_bytes > MAX_FOLDER_BYTES:
            raise InputError(
                f"{folder} holds more than {MAX_FOLDER_BYTES // 2**20} MB, and every rollout gets "
                "a copy of it. Move the large files elsewhere."
            )
        name = path.relative_to(folder).as_posix()
        files[name] = path.read_bytes()
        if status.st_mode & 0o100:
            executable.add(name)
    return Candidate(files, frozenset(executable))


def case_files(names: Iterable[str], folder: Path, settings: Settings) -> set[str]:
    """Those of a target's own files, below `folder`, that hold cases and so answers."""
    folder, names = folder.resolve(), set(names)
    named = filter(None, (settings.dataset_path, settings.transfer_dataset))
    places = [Path(place).expanduser().resolve() for place in named]
    if "SKILL.md" in names:  # Where skill-creator keeps a skill's cases.
        places += [folder / "evals", folder / "evals.json"]
    # A dataset may be the target's whole folder, of which only the case files are meant.
    return {
        name
        for name in names
        for place in places
        if (folder in place.parents and (folder / name).is_relative_to(place))
        or (place == folder and "/" not in name and name.lower().endswith(CASE_SUFFIXES))
    }


def write_script(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n", encoding="utf-8")
    path.chmod(0o555)


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name in LITTER:
            continue
        if path.is_dir():
            yield from _files_below(path, above | {real})
        elif path.is_file():
            yield path
