"""A skill as a target: the body of its SKILL.md may change, and nothing else."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from evolution.core.constraints import MAX_SKILL_BYTES, size_refusals
from evolution.domain.candidate import Candidate, Origin, Refusal, Traits
from evolution.domain.errors import InputError
from evolution.skills.find import FILE_NAME, Skill, why_unusable
from evolution.system import checkout, stored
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
    traits = Traits(is_loaded_by_name=True, main_part=BODY)

    @property
    def brief(self) -> str:
        limit = max(MAX_SKILL_BYTES, len(self.base.files[FILE_NAME]))
        return (
            f"- The text is the body of {FILE_NAME}, which instructs an AI agent. Its frontmatter "
            "and the skill's other files must not change.\n"
            f"- The file may have at most {limit:,} bytes. It started with "
            f"{len(self.base.files[FILE_NAME]):,}.\n"
            "- Keep its purpose, and the sections, tables and code that no evidence touches."
        )

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {BODY: with_line_feeds(document(candidate).body)}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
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
        old, new = document(parent), document(edited)
        if _plain(new.head) != _plain(old.head):
            return edited
        restored = self.with_parts(parent, {BODY: new.body}).files[FILE_NAME]
        return edited.with_files({FILE_NAME: restored})

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        if others := [name for name in candidate.changed_from(self.base) if name != FILE_NAME]:
            yield Refusal("boundary", f"only {FILE_NAME} may change, not {', '.join(others[:5])}")
        if not is_text(candidate):
            yield Refusal("structure", f"{FILE_NAME} is missing, or is not UTF-8 text")
            return
        yield from _size_refusals(self.base, candidate)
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


class ComparedSkill(SkillTarget):
    """A person may change any file and field. Only the size limit holds, and not against `none`."""

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {FILE_NAME: instructions(candidate)}

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        if self.base != NO_SKILL:
            yield from _size_refusals(self.base, candidate)


def load(skill: Skill, note: Callable[[str], None]) -> SkillTarget:
    """In git, the committed version: that is what the branch will differ from."""
    folder = skill.path.resolve().parent
    origin = checkout.repository_of(folder)
    base = checkout.read_committed(origin) if origin else None
    if origin and base and FILE_NAME in base.files and stored.is_indirect(origin, FILE_NAME):
        origin, base = Origin(folder), read_candidate(folder)
        note(
            f"Git keeps {skill.name} through a filter, so a result comes as a patch, not a branch."
        )
    elif origin and base and FILE_NAME in base.files:
        if checkout.has_uncommitted_changes(origin, ["."]):
            note(f"{skill.name} has uncommitted changes. They are left out until you commit them.")
    else:
        origin, base = Origin(folder), read_candidate(folder)
        note(f"{skill.name} is not committed to git, so a result comes as a patch, not a branch.")
    require_text(base, skill)
    if skill.warning:
        note(skill.warning)
    if (size := len(base.files[FILE_NAME])) > MAX_SKILL_BYTES:
        note(
            f"{FILE_NAME} has {size:,} bytes, over the limit of {MAX_SKILL_BYTES:,}, "
            "so it may not grow."
        )
    return SkillTarget(skill.name, origin, base)


def require_text(candidate: Candidate, skill: Skill) -> Candidate:
    if why := why_unusable(candidate.files[FILE_NAME]):
        raise InputError(f"{skill.path} {why}.")
    return stored.require_fetched(candidate, skill.path.parent)


def document(candidate: Candidate) -> Document:
    return Document.of(candidate.files[FILE_NAME].decode())


def instructions(candidate: Candidate) -> str:
    """The whole file as a model is shown it: every byte but a byte-order mark."""
    return candidate.files[FILE_NAME].decode().removeprefix(BOM)


def _size_refusals(base: Candidate, candidate: Candidate) -> Iterator[Refusal]:
    return size_refusals(
        "", len(candidate.files[FILE_NAME]), len(base.files[FILE_NAME]), MAX_SKILL_BYTES, "bytes"
    )


def is_text(candidate: Candidate) -> bool:
    return text_of(candidate, FILE_NAME) is not None


def _plain(head: str) -> str:
    return with_line_feeds(head.removeprefix(BOM)).rstrip("\n")
