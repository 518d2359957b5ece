"""What an agent left in its folder. It may have left links and pipes, so none is followed."""

import difflib
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from evolution.domain.errors import CallError
from evolution.domain.world import FileChange
from evolution.system.folders import LITTER
from evolution.text.lines import shorten

MAX_READ_BYTES = 8 * 2**20
_MAX_FILES, _MAX_TEXT_BYTES, _MAX_ALL_TEXT_BYTES = 20_000, 2**18, 2**24
_MAX_CHANGES, _MAX_SHOWN_CHARS, _MAX_DIFFED_LINES = 200, 8000, 3000


@dataclass(frozen=True, slots=True)
class _Content:
    mark: bytes | tuple[int, int]
    text: str | None


Snapshot = Mapping[str, _Content]


def snapshot(folder: Path) -> Snapshot:
    found, room = {}, _MAX_ALL_TEXT_BYTES
    for name, path in islice(_files(folder), _MAX_FILES):
        try:
            size = (status := path.stat()).st_size
            if size > MAX_READ_BYTES:
                found[name] = _Content((size, int(status.st_mtime)), None)
                continue
            data = path.read_bytes()
        except OSError:
            continue
        is_kept = size <= min(room, _MAX_TEXT_BYTES) and b"\0" not in data
        room -= size * is_kept
        text = data.decode(errors="replace") if is_kept else None
        found[name] = _Content(hashlib.sha256(data).digest(), text)
    return found


def changes(before: Snapshot, folder: Path) -> tuple[FileChange, ...]:
    after = snapshot(folder)

    def change(name: str) -> FileChange:
        old, new = before.get(name), after.get(name)
        shown = name.encode(errors="replace").decode()
        if new is None:
            return FileChange(shown, "deleted")
        was = old.text if old else None
        text = _start_of(folder / name) if new.text is None else _shown(was, new.text)
        return FileChange(shown, "changed" if old else "made", text)

    marks = [{(name, content.mark) for name, content in side.items()} for side in (before, after)]
    names = sorted({name for name, _ in marks[0] ^ marks[1]}, key=lambda n: (n.count("/"), n))
    return tuple(map(change, names[:_MAX_CHANGES]))


def within(folder: Path, name: str) -> Path | None:
    """The file or folder of that name, unless it is missing or leads out."""
    try:
        path = (folder / name).resolve(strict=True)
    except (OSError, RuntimeError):
        return None
    return path if path.is_relative_to(folder.resolve()) else None


def matching(folder: Path, pattern: str) -> list[str]:
    """The name itself if it is there, else what it matches as a glob. `**` spans folders."""
    if within(folder, pattern) or not {"*", "?"} & set(pattern):
        return [pattern]
    parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.split("/")]
    found = folder.glob("/".join([*parts, "*"] if parts[-1] == "**" else parts))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def text_at(folder: Path, name: str) -> str | None:
    """None where there is no such file."""
    path = within(folder, name)
    if not (path and path.is_file() and os.access(path, os.R_OK)):
        return None
    if path.stat().st_size > MAX_READ_BYTES:
        raise CallError(f"{name} is over {MAX_READ_BYTES // 2**20} MB, the limit for an `assert`")
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def _shown(old: str | None, new: str) -> str:
    if old and len(new) > _MAX_SHOWN_CHARS and (old + new).count("\n") < 2 * _MAX_DIFFED_LINES:
        lines = difflib.unified_diff(old.splitlines(), new.splitlines(), "before", "after", n=2)
        new = "\n".join(line.rstrip("\n") for line in lines)
    return shorten(new, _MAX_SHOWN_CHARS)


def _start_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SHOWN_CHARS)
    except OSError:
        return None
    return None if b"\0" in data else f"{data.decode(errors='replace')} [... the rest is left out]"


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    waiting = [(folder, "")]
    while waiting:
        folder, prefix = waiting.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, Path(entry)
            elif entry.is_dir(follow_symlinks=False) and entry.name not in LITTER:
                waiting.append((Path(entry), f"{prefix}{entry.name}/"))
