"""The skills of one place as they stood at the last good check, kept under EVOLUTION_HOME."""

import hashlib
import json
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from evolution.check.base import Base, Change
from evolution.check.edition import Edition
from evolution.check.finding import Finding
from evolution.check.hermes_ledger import HermesLedger
from evolution.domain.candidate import Candidate
from evolution.domain.case import fingerprint
from evolution.domain.errors import InputError
from evolution.system.folders import (
    require_state_home,
    scratch_folder,
    write_atomically,
    write_candidate,
)

FORMAT = 1


@dataclass(frozen=True, slots=True)
class _Kept:
    files: dict[str, str]
    """Each name's SHA-256. The bytes are in `blobs/` under that name."""
    executable: list[str]
    at: float = field(compare=False)


@dataclass(frozen=True, slots=True)
class Compared:
    """What a comparison found, so that the finding stays and is not paid for again."""

    key: str
    """Of the version and the agent. Empty if nothing was run."""
    findings: list[Finding]
    is_no_worse: bool


@dataclass(slots=True)
class _Manifest:
    format: int
    place: str
    skills: dict[str, _Kept]
    """By folder."""
    compared: dict[str, Compared]


class Snapshot:
    def __init__(self, place: Path, folder: Path, scratch: Path) -> None:
        self._place, self._folder, self._scratch = place, folder, scratch
        self._path, self._blobs = folder / "snapshot.json", folder / "blobs"
        self.is_new = not self._path.exists()
        self._manifest = _Manifest(FORMAT, str(place), {}, {}) if self.is_new else self._read()
        self._ledger = HermesLedger()

    @property
    def compared(self) -> dict[str, Compared]:
        return self._manifest.compared

    def base_of(self, skills: Sequence[Edition]) -> Base:
        now = {str(skill.folder): skill for skill in skills}
        kept = self._manifest.skills
        held = {os.path.join(at, name) for at in kept for name in kept[at].files}  # noqa: PTH118

        def existed(path: str) -> bool:
            """Only of the skills' own files is it known."""
            if not any(str(f) in kept or str(f) in now for f in (Path(path), *Path(path).parents)):
                return os.path.exists(path)  # noqa: PTH110 - Path's raises for a long name
            return path in held or any(name.startswith(f"{path}/") for name in held)

        earlier = [Edition(Path(at), self._content(kept[at], now.get(at)), existed) for at in kept]
        return Base(
            earlier,
            self._way_back,
            self._folder_of,
            is_reviewed=False,
            author=lambda change: self._account_of(change)[0],
        )

    def keep(self, changes: Collection[Change]) -> None:
        """Make these part of the base, and save it."""
        skills = self._manifest.skills
        for change in changes:
            self.compared.pop(str(change.skill.folder), None)
            if change.before:
                del skills[str(change.before.folder)]
            if change.after:
                content = change.after.content
                files = {name: self._stored(data) for name, data in content.files.items()}
                kept = _Kept(files, sorted(content.executable), time.time())
                skills[str(change.after.folder)] = kept
        for folder in [at for at in self.compared if not Path(at).exists()]:
            del self.compared[folder]
        plain = asdict(self._manifest)
        write_atomically(self._path, json.dumps(plain, default=_as_json).encode())
        wanted = {digest for kept in skills.values() for digest in kept.files.values()}
        for blob in self._blobs.iterdir():
            if blob.name not in wanted:
                blob.unlink()

    def undo(self, old: Edition, new: Edition | None) -> Path:
        """Put the skill back. Returns the folder that keeps what this replaced."""
        aside = Path(tempfile.mkdtemp(prefix="undone-", dir=self._folder))
        if not new and old.folder.exists():
            new = Edition.on_disk(old.folder)
        same: set[str] = set()
        if new:
            shutil.copytree(new.folder, aside / new.folder.name, symlinks=True)
            stay = set(old.content.files) if old.folder == new.folder else set()
            for name in new.content.files.keys() - stay:
                (new.folder / name).unlink()
            same = stay.difference(old.content.changed_from(new.content))
        write_candidate(old.content.without(same), old.folder)
        return aside

    def _folder_of(self, skill: Edition) -> Path:
        folder = self._scratch / skill.content.id / skill.folder.name
        if not folder.exists():
            write_candidate(skill.content, folder)
        return folder

    def _way_back(self, change: Change) -> str:
        command = shlex.join(["evolve", "check", "--repo", str(self._place)])
        name = change.skill.as_argument
        own = f"{command} --undo {name}" if change.before else "delete its folder."
        undo = self._account_of(change)[1] or own
        return f"To keep it: {command} --accept {name} ; to undo it: {undo}"

    def _account_of(self, change: Change) -> tuple[str, str | None]:
        kept = change.before and self._manifest.skills[str(change.before.folder)]
        return self._ledger.account_of(change, since=kept.at if kept else 0)

    def _read(self) -> _Manifest:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"{self._path} is from a newer release of evolution. Upgrade it.")
            return TypeAdapter(_Manifest).validate_python(stored)
        except (ValueError, LookupError, TypeError):
            raise self._damaged() from None

    def _content(self, kept: _Kept, now: Edition | None) -> Candidate:
        files = {}
        for name, digest in kept.files.items():
            data = now.content.files.get(name) if now else None
            if data is None or hashlib.sha256(data).hexdigest() != digest:
                try:
                    data = (self._blobs / digest).read_bytes()
                except OSError:
                    raise self._damaged() from None
                if hashlib.sha256(data).hexdigest() != digest:
                    raise self._damaged()
            files[name] = data
        return Candidate(files, frozenset(kept.executable))

    def _stored(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if not (self._blobs / digest).exists():
            write_atomically(self._blobs / digest, data)
        return digest

    def _damaged(self) -> InputError:
        return InputError(
            f"The snapshot in {self._folder} is damaged. Delete that folder, and the next check "
            "starts a new one."
        )


@contextmanager
def snapshot_of(place: Path) -> Iterator[Snapshot]:
    folder = require_state_home() / "checks" / fingerprint(str(place))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "blobs").mkdir(exist_ok=True)
    with FileLock(folder / "lock"), scratch_folder() as scratch:
        yield Snapshot(place, folder, scratch)


def _as_json(value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else str(value)
