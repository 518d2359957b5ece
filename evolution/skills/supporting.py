"""Which of a skill's other files may be edited: its Markdown, unless that is kept elsewhere."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evolution.core.constraints import size_refusals
from evolution.domain.candidate import Candidate, Origin, Refusal
from evolution.domain.progress import Note
from evolution.domain.settings import Settings
from evolution.skills.find import FILE_NAME
from evolution.system import committed
from evolution.system.folders import LITTER, case_files
from evolution.system.git import git
from evolution.system.text_files import TextFiles, text_of
from evolution.text.markdown import has_open_fence
from evolution.text.secrets import find_secrets

_SUFFIXES = (".md", ".markdown")
_MAX_LOCAL_BYTES = 10 * 2**20
_NEVER = ("scripts", "evals")


@dataclass(kw_only=True)
class SupportingFiles(TextFiles):
    frozen: frozenset[str]
    """Files and folders. With "." among them, nothing is editable."""

    @classmethod
    def none(cls, origin: Origin, base: Candidate) -> "SupportingFiles":
        return cls(kind="skill", name="", origin=origin, base=base, frozen=frozenset("."))

    @classmethod
    def of(cls, origin: Origin, base: Candidate, settings: Settings) -> "SupportingFiles":
        folder = origin.root / origin.prefix
        markdown = [name for name in base.files if name.lower().endswith(_SUFFIXES)]
        frozen = {
            *_NEVER,
            *base.executable,
            *case_files(base.files, folder, settings),
            *_links(folder, base),
            *(name for name in markdown if text_of(base, name) is None),
            *(name for name in markdown if origin.commit and not _can_commit(origin, name)),
        }
        return cls(kind="skill", name="", origin=origin, base=base, frozen=frozenset(frozen))

    def is_editable(self, path: str) -> bool:
        file = PurePosixPath(path)
        # A second SKILL.md would be a new skill to the agent.
        is_markdown = file.suffix.lower() in _SUFFIXES and file.name != FILE_NAME
        return is_markdown and self.frozen.isdisjoint(map(str, (file, *file.parents)))

    def refusals(self, candidate: Candidate, max_bytes: int) -> Iterator[Refusal]:
        changed = [name for name in candidate.changed_from(self.base) if name != FILE_NAME]
        if stray := [name for name in changed if not self._may_become(name, candidate)]:
            also = "" if "." in self.frozen else " and the Markdown that it leads to"
            yield Refusal(
                "boundary", f"only {FILE_NAME}{also} may be edited, not {', '.join(stray[:5])}"
            )
            return
        for name in changed:
            old, new = text_of(self.base, name) or "", text_of(candidate, name)
            sizes = len(candidate.files[name]), len(old.encode())
            yield from size_refusals(f"{name} has ", *sizes, max_bytes, "bytes")
            if not (new and new.strip()):
                yield Refusal("structure", f"{name} is empty, or is not UTF-8 text")
            elif has_open_fence(new) and not has_open_fence(old):
                yield Refusal("structure", f"a code fence is not closed in {name}")

    def _may_become(self, name: str, candidate: Candidate) -> bool:
        """None may go. A new one that no text names is a proposer's litter."""
        if not self.is_editable(name) or name not in candidate.files.keys() - candidate.executable:
            return False
        known = (FILE_NAME, *self.parts(self.base))
        mention = PurePosixPath(name).name.encode()
        return name in self.base.files or any(mention in candidate.files.get(n, b"") for n in known)


def with_local_files(origin: Origin, base: Candidate, note: Note) -> Candidate:
    """Adds the files that the skill names and the user has, but git ignores or has not been given.

    Without them, an edit that restates one would seem a gain. Hidden files and keys stay out.
    """
    if not origin.commit:
        return base
    folder = origin.root / origin.prefix
    texts = b"\n".join(data for name, data in base.files.items() if name.endswith(_SUFFIXES))
    listed = os.fsdecode(git(folder, "ls-files", "-z", "--others")).split("\0")
    found = {}
    for path in (Path(name) for name in listed if name and name not in base.files):
        is_plain = not any(part.startswith(".") or part in LITTER for part in path.parts)
        is_named = is_plain and os.fsencode(path.name) in texts and (folder / path).is_file()
        if is_named and (folder / path).stat().st_size <= _MAX_LOCAL_BYTES:
            data = (folder / path).read_bytes()
            if not find_secrets(data.decode(errors="replace")):
                found[path.as_posix()] = data
    if found:
        note(f"Not in git, but named by the skill, so both arms get it: {', '.join(found)}.")
    executable = {name for name in found if os.access(folder / name, os.X_OK)}
    return Candidate({**base.files, **found}, base.executable | executable)


def _can_commit(origin: Origin, name: str) -> bool:
    return committed.holds(origin, origin.prefix + name) and not committed.is_indirect(origin, name)


def _links(folder: Path, base: Candidate) -> Iterator[str]:
    """What lies behind one may be shared with other skills."""
    places = {place for name in map(Path, base.files) for place in (name, *name.parents[:-1])}
    return (place.as_posix() for place in places if (folder / place).is_symlink())
