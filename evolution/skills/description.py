"""A skill's description as a target: it decides when the skill is loaded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evolution.core.constraints import size_refusals
from evolution.domain.candidate import Candidate, Refusal, Traits
from evolution.domain.errors import InputError
from evolution.skills.find import FILE_NAME
from evolution.skills.target import SkillTarget, document, is_text
from evolution.text.frontmatter import BOM
from evolution.text.lines import with_line_feeds

DESCRIPTION = "description"
MAX_CHARS = 1024
ELLIPSIS = "..."


@dataclass
class DescriptionTarget(SkillTarget):
    shown_chars: int = MAX_CHARS
    """How much of a long description the agent is shown."""
    traits = Traits(is_loaded_by_name=True)

    @property
    def brief(self) -> str:
        cut = (
            f"- The agent is shown at most {self.shown_chars + len(ELLIPSIS)} characters: a longer "
            f"text is cut to its first {self.shown_chars}. Put what decides there.\n"
        )
        return (
            f"- The text is the `description` in the frontmatter of {FILE_NAME}. From it and the "
            f"name, {self.name}, an AI agent decides whether to load this skill or another. "
            "Nothing else may change.\n"
            f"{cut if self.shown_chars < MAX_CHARS else ''}"
            f"- It is one line of at most {MAX_CHARS:,} characters, and claims nothing that the "
            "skill cannot do."
        )

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {DESCRIPTION: description_of(candidate)}

    def supporting(self, candidate: Candidate) -> dict[str, str]:
        return {}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        old = description_of(candidate)
        new = changes.get(DESCRIPTION, old)
        if new.split() == old.split():
            return candidate
        return with_description(candidate, " ".join(new.split()))

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """The new description is written back afresh, so that it is valid YAML."""
        if not self._differs_only_in_description(parent, edited):
            return edited
        rewritten = self.with_parts(parent, self.parts(edited))
        return edited.with_files({FILE_NAME: rewritten.files[FILE_NAME]})

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        others = [name for name in candidate.changed_from(self.base) if name != FILE_NAME]
        if others or not self._differs_only_in_description(self.base, candidate):
            yield Refusal("boundary", f"only the description in {FILE_NAME} may change")
            return
        old, new = description_of(self.base), description_of(candidate)
        yield from size_refusals("", len(new), len(old), MAX_CHARS, "characters")
        if not new:
            yield Refusal("structure", "the description is empty")
        cut = self.shown_chars
        if new != old and len(new) >= len(old) > cut + len(ELLIPSIS) and new[:cut] == old[:cut]:
            yield Refusal("unseen", f"the first {cut} characters, all that is shown, are the same")

    def _differs_only_in_description(self, old: Candidate, new: Candidate) -> bool:
        if not is_text(new):
            return False
        first, second = (document(side).around(DESCRIPTION) for side in (old, new))
        return first is not None and second is not None and _plain(first) == _plain(second)


def describing(target: SkillTarget) -> DescriptionTarget:
    if not description_of(target.base) or not document(target.base).around(DESCRIPTION):
        raise InputError(
            f"{target.name} has no description to tune. Give its {FILE_NAME} frontmatter with "
            "a line that starts `description:`."
        )
    return DescriptionTarget(target.name, target.origin, target.base)


def description_of(candidate: Candidate) -> str:
    return document(candidate).fields()[0].get(DESCRIPTION, "") if is_text(candidate) else ""


def with_description(candidate: Candidate, description: str) -> Candidate:
    text = document(candidate).with_field(DESCRIPTION, description)
    return candidate.with_files({FILE_NAME: text.encode()})


def _plain(around: tuple[str, str]) -> tuple[str, str]:
    """Without what an editor may change by accident."""
    before, after = map(with_line_feeds, around)
    return before.removeprefix(BOM).rstrip(), after.rstrip("\n")
