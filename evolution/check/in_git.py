"""A git commit as the base. The working tree is the other side, committed or not."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evolution.check.base import Base, Change
from evolution.check.edition import Edition
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.skills.find import FILE_NAME, is_searched
from evolution.system.checkout import repository_of, scratch_checkout
from evolution.system.folders import LITTER
from evolution.system.git import EXECUTABLE, LINK, git, git_text, try_git

TRAILER = "Evolve-Accept"


class Commit:
    def __init__(self, place: Path, ref: str, note: Note, cleanup: ExitStack) -> None:
        origin = repository_of(place)
        if not origin:
            raise InputError(
                f"--base {ref} needs git, and {place} is not in a repository with a commit. "
                "Point --repo at one, or use --base last."
            )
        self._place, self._root = place, origin.root.resolve()
        self._cleanup = cleanup
        self.id = _fork_point(self._root, ref, note)
        rows = (line.split("\t", 1) for line in self._listed("ls-tree", "-rz", self.id))
        self._entries = {self._root / path: facts.split() for facts, path in rows}
        self._paths = _with_folders(self._entries)
        now = self._listed("ls-files", "-zco", "--exclude-standard")
        self._seen_now = _with_folders(self._root / path for path in now)

    def seen_by_git(self, skills: Sequence[Edition]) -> list[Edition]:
        """Without what it ignores, which no commit could hold."""

        def unseen(skill: Edition) -> list[str]:
            return [
                name for name in skill.content.files if skill.folder / name not in self._seen_now
            ]

        return [
            replace(skill, content=skill.content.without(unseen(skill)))
            for skill in skills
            if skill.folder / FILE_NAME in self._seen_now
        ]

    def base_of(self, skills: Sequence[Edition]) -> Base:
        now = {skill.folder: skill for skill in skills}
        held: dict[Path, list[Path]] = {
            path.parent: []
            for path in self._entries
            if path.name == FILE_NAME and (path.parent in now or self._was_a_skill(path))
        }
        for path in self._entries:
            for folder in (folder for folder in path.parents if folder in held):
                held[folder].append(path)
        earlier = [self._edition(folder, paths, now.get(folder)) for folder, paths in held.items()]
        return Base(earlier, self._way_back, self._folder_of, is_reviewed=True)

    def accepted(self) -> list[str]:
        """The skills that the commits since name in a trailer."""
        messages = git_text(self._root, "log", "--format=%B", f"{self.id}..HEAD", "--")
        fields = (line.partition(":") for line in messages.splitlines())
        named = (value for key, _, value in fields if key.strip().lower() == TRAILER.lower())
        return [name.strip() for value in named for name in value.split(",")]

    def _folder_of(self, skill: Edition) -> Path:
        return self._checkout / skill.folder.relative_to(self._root)

    @cached_property
    def _checkout(self) -> Path:
        origin, nothing = Origin(self._root, self.id), Candidate({})
        return self._cleanup.enter_context(scratch_checkout(origin, nothing, nothing))

    def _was_a_skill(self, path: Path) -> bool:
        if path.is_file() or not path.is_relative_to(self._place):
            return False  # If it is still there and was not found, it never counted.
        inside = [f for f in path.parents if f.is_relative_to(self._place) and f != self._place]
        return all(is_searched(f, self._paths.__contains__) for f in inside) and not any(
            folder / FILE_NAME in self._entries for folder in inside[1:]
        )

    def _edition(self, folder: Path, paths: Sequence[Path], now: Edition | None) -> Edition:
        if now and now.unread:
            return now
        files, executable = {}, set()
        for path in paths:
            name, (mode, kind, blob) = path.relative_to(folder).as_posix(), self._entries[path]
            data = now.content.files.get(name) if now else None
            if kind != "blob" or LITTER.intersection(name.split("/")):
                continue
            if mode != LINK and (data is None or _blob_id(data, len(blob)) != blob):
                stored = git(self._root, "cat-file", "blob", blob)
                data = data if data is not None and _is_checkout_of(stored, data) else stored
            if data is not None:
                files[name] = data
                is_on_now = now and name in now.content.executable
                executable |= (
                    {name} if (is_on_now if mode == LINK else mode == EXECUTABLE) else set()
                )
        return Edition(folder, Candidate(files, frozenset(executable)), self._existed)

    def _existed(self, name: str) -> bool:
        path = Path(os.path.realpath(name))
        return path in self._paths or (path not in self._seen_now and os.path.exists(name))  # noqa: PTH110 - Path's raises for a long name

    def _way_back(self, change: Change) -> str:
        old, new, steps = change.before, change.after, []
        if new and not (old and old.folder == new.folder):
            steps.append(f"delete {new.folder.relative_to(self._root)}")
        if old:
            at = [] if self._root == Path.cwd().resolve() else ["-C", str(self._root)]
            source, folder = f"--source={self.id[:12]}", str(old.folder.relative_to(self._root))
            steps.append(shlex.join(["git", *at, "restore", source, "--", folder]))
        return (
            f"If it is meant, add `{TRAILER}: {change.skill.name}` to a commit message, or give "
            f"--accept {change.skill.as_argument}. To undo it: {', then run: '.join(steps)}"
        )

    def _listed(self, *arguments: str) -> list[str]:
        return os.fsdecode(git(self._root, *arguments)).split("\0")[:-1]


def _fork_point(root: Path, ref: str, note: Note) -> str:
    """What a branch has gained since this one left it is not this one's loss."""
    status, named, _ = try_git(
        root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
    )
    if status:
        raise InputError(
            f"--base {ref} is no commit in {root}. Check the name, or fetch it: in GitHub Actions, "
            "give actions/checkout `fetch-depth: 0`."
        )
    status, common, _ = try_git(root, "merge-base", named.decode().strip(), "HEAD")
    if status:
        note(f"{ref} shares no history with HEAD here, so all that differs from it counts.")
    return (named if status else common).decode().strip()


def _with_folders(paths: Iterable[Path]) -> set[Path]:
    found: set[Path] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.parent
    return found


def _blob_id(data: bytes, digits: int) -> str:
    return hashlib.new(
        "sha1" if digits == 40 else "sha256", b"blob %d\0%b" % (len(data), data)
    ).hexdigest()


def _is_checkout_of(stored: bytes, data: bytes) -> bool:
    """With other line ends, or fetched from Git LFS."""
    pointer = b"\noid sha256:" + hashlib.sha256(data).hexdigest().encode()
    return stored == data.replace(b"\r\n", b"\n") or pointer in stored[:200]
