"""Who changed a skill, from the ledger that Hermes keeps of its own edits."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from evolution.check.base import Change
from evolution.check.edition import Edition
from evolution.system.folders import hermes_home

_ACTORS = {
    "curator": "Hermes's curator",
    "agent": "the Hermes agent",
    "user": "the user, in Hermes",
}
_MOST_ROLLBACKS = 3


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    sha256: str


@dataclass(frozen=True, slots=True)
class _Row:
    id: str
    ts: datetime
    actor: str
    action: str
    before: Sequence[_File] = ()
    after: Sequence[_File] = ()


class HermesLedger:
    def account_of(self, change: Change, since: float) -> tuple[str, str | None]:
        """Who made the change, as "by ...", and Hermes's own command that undoes just that.

        Rows are matched by their hashes, walking back from the files as they are now, because
        edits through the terminal leave no row.
        """
        state, goal = _digests(change.after), _digests(change.before)
        folders = {side.folder for side in (change.before, change.after) if side}
        made: list[_Row] = []
        others: list[_Row] = []
        rows = self._rows if hermes_home().resolve() in change.skill.folder.parents else []
        for row in reversed(rows):
            before, after = _inside(row.before, folders), _inside(row.after, folders)
            if state == goal or before == after:
                continue
            if all(state.get(path) == after.get(path) for path in {*before, *after}):
                state = {
                    path: digest for path, digest in state.items() if path not in after
                } | before
                made.append(row)
            elif row.ts.timestamp() > since:
                others.append(row)
        if made and state == goal:
            is_plain = len(made) <= _MOST_ROLLBACKS and all(map(_can_roll_back, made))
            commands = (f"hermes curator rollback {row.id} -y" for row in made)
            return f"by {_who(made)}", " && ".join(commands) if is_plain else None
        if known := made + others:
            return f"by {_who(known)}, and also outside Hermes's ledger", None
        return "with no record in Hermes's ledger" if rows else "", None

    @cached_property
    def _rows(self) -> list[_Row]:
        path, rows = hermes_home() / "skills" / ".curator_ledger.jsonl", []
        reader = TypeAdapter(_Row)
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            try:
                rows.append(reader.validate_json(line))
            except ValidationError:
                continue  # Hermes may be writing the last line now.
        return rows


def _digests(skill: Edition | None) -> dict[Path, str]:
    files = skill.content.files.items() if skill else ()
    return {skill.folder / name: hashlib.sha256(data).hexdigest() for name, data in files if skill}


def _inside(files: Sequence[_File], folders: set[Path]) -> dict[Path, str]:
    names = {folder.name for folder in folders}
    real = {f.path.resolve(): f.sha256 for f in files if names.intersection(f.path.parts)}
    return {path: digest for path, digest in real.items() if folders.intersection(path.parents)}


def _can_roll_back(row: _Row) -> bool:
    blobs = hermes_home() / ".curator_backups" / "blobs"
    is_word = re.fullmatch(r"\w[\w-]*", row.id)
    return bool(is_word) and all((blobs / file.sha256).is_file() for file in row.before)


def _who(newest_first: Sequence[_Row]) -> str:
    latest = {row.actor: row for row in reversed(newest_first)}
    return " and ".join(
        f"{_ACTORS.get(actor, actor)} ({row.action} {row.id}, {row.ts:%Y-%m-%d %H:%M})"
        for actor, row in latest.items()
    )
