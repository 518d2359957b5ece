"""Read a commit's files as the user has them: behind links, in submodules and through filters."""

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.system.folders import LITTER, read_candidate
from evolution.system.git import EXECUTABLE, LINK, SUBMODULE, git, git_text, try_git

_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:(\w{64})\r?\n"
)
_UNCONVERTED = ":(exclude,attr:!filter !working-tree-encoding)"


class _Entry(NamedTuple):
    path: str
    mode: str
    id: str


def read_committed(origin: Origin, paths: Sequence[str] = ()) -> Candidate:
    """The committed files below the origin's prefix, or only those below `paths`."""
    wanted = [origin.prefix + path for path in paths] or [origin.prefix or "."]
    entries = _entries(origin, wanted)
    _require_checked_out(origin, entries)
    return require_fetched(_read(origin, entries, origin.prefix), origin.root / origin.prefix)


def require_submodules(origin: Origin) -> None:
    """For a folder that is read from disk. A new worktree or clone has them empty."""
    entries = _entries(origin, [origin.prefix or "."])
    _require_checked_out(origin, [e for e in entries if _is_empty_folder(origin.root / e.path)])


def require_fetched(candidate: Candidate, folder: Path) -> Candidate:
    """An edit that restates a missing file would seem a gain."""
    for name, data in candidate.files.items():
        if _LFS_POINTER.match(data):
            raise InputError(
                f"{folder / name} is a Git LFS pointer, so the run would lack the file itself. "
                f"Run: git -C {shlex.quote(str(folder))} lfs pull"
            )
    return candidate


def indirect_files(origin: Origin) -> Candidate:
    """From the repository's top: those in filters and submodules, as far as the user has them."""
    filtered = _filtered(origin)
    entries = [
        entry
        for entry in _entries(origin, ["."])
        if (_is_fetched(origin, entry) if entry.mode == SUBMODULE else entry.path in filtered)
        and entry.mode != LINK
    ]
    return _read(origin, entries, "")


@lru_cache(maxsize=1024)
def is_indirect(origin: Origin, name: str) -> bool:
    """Whether the commit lacks the file's own bytes, as it is in a submodule or a filter."""
    path = origin.prefix + name
    if _in_submodule(origin, path):
        return True
    for entry in _entries(origin, [path]) if path in _filtered(origin) else ():
        blob = git(origin.root, "cat-file", "blob", entry.id)
        return bool(_LFS_POINTER.match(blob)) or _through_filter(origin, entry, blob) != blob
    return False


@lru_cache(maxsize=1024)
def holds(origin: Origin, path: str) -> bool:
    """Whether the commit has a file or folder at this path from the repository's top."""
    if _in_submodule(origin, path):
        return (origin.root / path).exists()
    return bool(try_git(origin.root, "ls-tree", str(origin.commit), "--", path)[1])


def _require_checked_out(origin: Origin, entries: Sequence[_Entry]) -> None:
    for entry in entries:
        if entry.mode == SUBMODULE and not _is_fetched(origin, entry):
            raise InputError(
                f"{origin.root / entry.path} is a submodule that is not checked out, so the run "
                f"would lack its files. Run: git -C {shlex.quote(str(origin.root))} submodule "
                "update --init --recursive"
            )


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _entries(origin: Origin, paths: Sequence[str]) -> list[_Entry]:
    assert origin.commit
    listing = git(origin.root, "ls-tree", "-r", "-z", origin.commit, "--", *paths)
    lines = (line.split("\t", 1) for line in os.fsdecode(listing).split("\0") if line)
    return [_Entry(path, *facts.split()[::2]) for facts, path in lines]


def _read(origin: Origin, entries: Sequence[_Entry], prefix: str) -> Candidate:
    files: dict[str, bytes] = {}
    executable = set()
    kept = [e for e in entries if not LITTER.intersection(e.path.removeprefix(prefix).split("/"))]
    for entry, found in _contents(origin, kept):
        name = entry.path.removeprefix(prefix)
        if isinstance(found, Candidate):
            files |= {posixpath.join(name, k): v for k, v in found.files.items()}
            executable |= {posixpath.join(name, k) for k in found.executable}
        else:
            files[name] = found
            executable |= {name} if entry.mode == EXECUTABLE else set()
    return Candidate(files, frozenset(executable))


def _contents(
    origin: Origin, entries: Sequence[_Entry]
) -> Iterator[tuple[_Entry, bytes | Candidate]]:
    from git import Git

    reader = Git(origin.root)
    if "GIT_DIR" in os.environ:  # This reader cannot unset it.
        reader.update_environment(GIT_DIR=git_text(origin.root, "rev-parse", "--absolute-git-dir"))
    for entry in entries:
        on_disk = origin.root / entry.path
        if entry.mode == SUBMODULE:
            inner = Origin(on_disk, entry.id)
            within = _entries(inner, ["."])
            fetched = [e for e in within if e.mode != SUBMODULE or _is_fetched(inner, e)]
            yield entry, _read(inner, fetched, "")
        elif entry.mode != LINK:
            blob = reader.get_object_data(entry.id)[3]
            is_filtered = entry.path in _filtered(origin)
            yield entry, _through_filter(origin, entry, blob) if is_filtered else blob
        elif on_disk.is_dir():
            yield entry, Candidate(read_candidate(on_disk).files)
        elif on_disk.is_file():
            yield entry, on_disk.read_bytes()
    reader.clear_cache()


def _through_filter(origin: Origin, entry: _Entry, blob: bytes) -> bytes:
    on_disk = origin.root / entry.path
    if pointer := _LFS_POINTER.match(blob):  # Its filter would download what the user has not.
        data = on_disk.read_bytes() if on_disk.is_file() else blob
        if _LFS_POINTER.match(data) or hashlib.sha256(data).hexdigest() == pointer[1].decode():
            return data
    checked_out = "cat-file", "--filters", f"--path={entry.path}", entry.id
    return git(origin.root, "-c", "core.autocrlf=false", *checked_out)


@lru_cache(maxsize=16)
def _filtered(origin: Origin) -> frozenset[str]:
    listing = "ls-files", "-z", f"--with-tree={origin.commit}", "--", _UNCONVERTED
    names = git(origin.root, *listing, env={"GIT_LITERAL_PATHSPECS": "0"})
    return frozenset(os.fsdecode(names).split("\0")[:-1])


@lru_cache(maxsize=16)
def _submodules(origin: Origin) -> tuple[str, ...]:
    return tuple(f"{e.path}/" for e in _entries(origin, ["."]) if e.mode == SUBMODULE)


def _in_submodule(origin: Origin, path: str) -> bool:
    return path.startswith(_submodules(origin))


def _is_fetched(origin: Origin, submodule: _Entry) -> bool:
    folder = origin.root / submodule.path
    return (folder / ".git").exists() and not try_git(folder, "cat-file", "-e", submodule.id)[0]
