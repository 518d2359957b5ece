"""A skill as a target: the body of its SKILL.md may change, and the Markdown beside it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evolution.core.constraints import MAX_SKILL_BYTES, size_refusals
from evolution.core.intact import new_dead_links
from evolution.domain.candidate import Candidate, Origin, Refusal, Traits
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.domain.settings import Settings
from evolution.skills.find import FILE_NAME, Skill, why_unusable
from evolution.skills.supporting import SupportingFiles
from evolution.system import checkout, committed
from evolution.system.committed import read_committed
from evolution.system.folders import read_candidate
from evolution.system.text_files import text_of
from evolution.text.frontmatter import BOM, Document
from evolution.text.lines import line_ending, restyle, with_line_feeds
from evolution.text.markdown import has_open_fence

BODY = "body"
NO_SKILL = Candidate({FILE_NAME: b""})
"""The file is there but empty, so that an agent command which reads it needs no special case."""

_OWN_FRONTMATTER = re.compile(r"\s*---\n(?:[^\n]+\n)*?(?:name|description):.*?\n---", re.DOTALL)


@dataclass
class SkillTarget:
    name: str
    origin: Origin
    base: Candidate
    kind: str = "skill"
    max_bytes: int = MAX_SKILL_BYTES
    editable: SupportingFiles | None = None
    """Default: the body alone."""
    traits = Traits(is_loaded_by_name=True, main_part=BODY)

    @property
    def others(self) -> SupportingFiles:
        return self.editable or SupportingFiles.none(self.origin, self.base)

    @property
    def brief(self) -> str:
        size = len(self.base.files[FILE_NAME])
        others = "- The skill's other files must not change.\n"
        if self.editable:
            others = (
                "- The Markdown files beside it may be edited too, each up to "
                f"{self.max_bytes:,} bytes or its former size. Mend a rule in the file that holds "
                "it. A new file needs a link. No file may go, and scripts must not change.\n"
            )
        return (
            f"- The text is the body of {FILE_NAME}, which instructs an AI agent. Its frontmatter "
            "must not change.\n"
            f"- The file may have at most {max(self.max_bytes, size):,} bytes. It started with "
            f"{size:,}.\n{others}"
            "- Keep its purpose, and the sections, tables and code that no evidence touches."
        )

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {BODY: with_line_feeds(document(candidate).body), **self.others.parts(candidate)}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        files = {name: text for name, text in changes.items() if name != BODY}
        candidate = self.others.with_parts(candidate, files)
        old = document(candidate)
        body = changes.get(BODY, old.body)
        ending = line_ending(old.head + old.body)
        # A file may end at its closing dashes.
        gap = ending if body and old.head.removeprefix(BOM) and not old.head.endswith("\n") else ""
        text = old.head + gap + restyle(old.body, body, ending)
        return candidate.with_files({FILE_NAME: text.encode(errors="replace")})

    def supporting(self, candidate: Candidate) -> dict[str, str]:
        texts = {path: text_of(candidate, path) for path in candidate.files if path != FILE_NAME}
        return {path: text for path, text in texts.items() if text}

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """Editors drop the byte-order mark and change line endings, so those are put back."""
        if not is_text(edited):
            return edited
        edited = self.others.adopt(parent, edited)
        old, new = document(parent), document(edited)
        if _plain(new.head) != _plain(old.head):
            return edited
        restored = self.with_parts(parent, {BODY: new.body}).files[FILE_NAME]
        return edited.with_files({FILE_NAME: restored})

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        yield from self.others.refusals(candidate, self.max_bytes)
        if not is_text(candidate):
            yield Refusal("structure", f"{FILE_NAME} is missing, or is not UTF-8 text")
            return
        yield from self._size_refusals(candidate)
        old, new = document(self.base), document(candidate)
        old_body, new_body = with_line_feeds(old.body), with_line_feeds(new.body)
        if new.head.rstrip("\r\n") != old.head.rstrip("\r\n"):
            yield Refusal("structure", "the frontmatter changed")
        if _OWN_FRONTMATTER.match(new_body) and not _OWN_FRONTMATTER.match(old_body):
            yield Refusal("structure", "the body starts with a second frontmatter block")
        if old_body.strip() and not new_body.strip():
            yield Refusal("structure", "the body is empty")
        if has_open_fence(new_body) and not has_open_fence(old_body):
            yield Refusal("structure", "a code fence is not closed")

    def _size_refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        sizes = len(candidate.files[FILE_NAME]), len(self.base.files[FILE_NAME])
        return size_refusals("", *sizes, self.max_bytes, "bytes")


@dataclass
class ComparedSkill(SkillTarget):
    """A person may change any file and field, short of breaking the skill."""

    after_folder: Path | None = None
    """Where the other version's links start, if not in the same folder."""

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {FILE_NAME: instructions(candidate)}

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        if NO_SKILL in (self.base, candidate):
            return
        if len(self.base.files[FILE_NAME]) <= self.max_bytes:
            yield from self._size_refusals(candidate)
        old, new = (document(side).fields()[0] for side in (self.base, candidate))
        if old.get("description") and not new.get("description"):
            yield Refusal("structure", "the description is gone, so no agent would load the skill")
        yield from self._new_dead_links(candidate)

    def warnings(self, candidate: Candidate) -> Iterator[str]:
        """The faults that do not block: one that was there before, and those of a new skill."""
        before, after = (len(side.files[FILE_NAME]) for side in (self.base, candidate))
        if after > max(before, self.max_bytes) and not 0 < before <= self.max_bytes:
            was = f", and had {before:,}" if before else ""
            yield f"{FILE_NAME} has {after:,} bytes{was}, over the limit of {self.max_bytes:,}."
        if self.base == NO_SKILL:
            yield from (f"{link.detail}." for link in self._new_dead_links(candidate))

    def _new_dead_links(self, candidate: Candidate) -> Iterator[Refusal]:
        folder = self.origin.root / self.origin.prefix

        def exists(version: Candidate, home: Path, path: str) -> bool:
            return (home / path).exists() if path.startswith("../") else version.holds(path)

        existed = partial(exists, self.base, folder)
        will_exist = partial(exists, candidate, self.after_folder or folder)
        for name in candidate.files:
            if name.lower().endswith(".md") and not name.startswith("evals/"):
                old, new = (text_of(side, name) or "" for side in (self.base, candidate))
                yield from new_dead_links(name, old, new, existed, will_exist)


class CheckedSkill(ComparedSkill):
    """`evolve check` reports a version's faults by itself, and still wants it measured."""

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        return iter(())


def load(skill: Skill, note: Note) -> SkillTarget:
    """In git, the committed version: that is what the branch will differ from."""
    folder = skill.path.resolve().parent
    origin = checkout.repository_of(folder)
    base = read_committed(origin) if origin else None
    if origin and base and FILE_NAME in base.files and committed.is_indirect(origin, FILE_NAME):
        origin, base = Origin(folder), read_candidate(folder)
        note(
            f"Git keeps {skill.name} through a filter, so a result comes as a patch, not a branch."
        )
    elif origin and base and FILE_NAME in base.files:
        if checkout.has_uncommitted_changes(origin, ["."]):
            note(f"{skill.name} has uncommitted changes. They are left out until you commit them.")
        if ignored := ", ".join(checkout.ignored_files(origin)[:5]):
            note(f"Git ignores {ignored}, so rollouts lack it. An edit may gain by restating it.")
    else:
        origin, base = Origin(folder), read_candidate(folder)
        note(f"{skill.name} is not committed to git, so a result comes as a patch, not a branch.")
    require_text(base, skill)
    if skill.warning:
        note(skill.warning)
    return SkillTarget(skill.name, origin, base)


def for_search(
    target: SkillTarget, settings: Settings, note: Note, *, with_markdown: bool
) -> SkillTarget:
    if (size := len(target.base.files[FILE_NAME])) > settings.max_bytes:
        note(
            f"{FILE_NAME} has {size:,} bytes, over the limit of {settings.max_bytes:,}, "
            "so it may not grow. --max-bytes sets the limit."
        )
    others = SupportingFiles.of(target.origin, target.base, settings) if with_markdown else None
    return replace(target, max_bytes=settings.max_bytes, editable=others)


def require_text(candidate: Candidate, skill: Skill) -> Candidate:
    if why := why_unusable(candidate.files[FILE_NAME]):
        raise InputError(f"{skill.path} {why}.")
    return committed.require_fetched(candidate, skill.path.parent)


def document(candidate: Candidate) -> Document:
    return Document.of(candidate.files[FILE_NAME].decode())


def instructions(candidate: Candidate) -> str:
    """The whole file as a model is shown it: every byte but a byte-order mark."""
    return candidate.files[FILE_NAME].decode().removeprefix(BOM)


def is_text(candidate: Candidate) -> bool:
    return text_of(candidate, FILE_NAME) is not None


def _plain(head: str) -> str:
    return with_line_feeds(head.removeprefix(BOM)).rstrip("\n")
