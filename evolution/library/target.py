"""A plain string as a target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evolution.core.constraints import MAX_SKILL_BYTES, size_refusals
from evolution.domain.candidate import Candidate, Origin, Refusal, Traits
from evolution.text.lines import line_ending, restyle, with_line_feeds
from evolution.text.markdown import has_open_fence

FILE_NAME = "text.md"


def candidate_of(text: str) -> Candidate:
    return Candidate({FILE_NAME: text.encode(errors="replace")})


def text_of(candidate: Candidate) -> str:
    return candidate.files[FILE_NAME].decode()


@dataclass
class TextTarget:
    name: str
    origin: Origin
    base: Candidate
    kind: str = "text"
    traits = Traits()

    @property
    def brief(self) -> str:
        return (
            "- The text instructs an AI agent. Keep its purpose, and whatever no evidence touches."
            f"\n- It may have at most {max(MAX_SKILL_BYTES, self.base.size_bytes):,} bytes."
        )

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {FILE_NAME: with_line_feeds(text_of(candidate))}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        old = text_of(candidate)
        return candidate_of(restyle(old, changes.get(FILE_NAME, old), line_ending(old)))

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        return edited

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        old, new = text_of(self.base), text_of(candidate)
        yield from size_refusals(
            "", candidate.size_bytes, self.base.size_bytes, MAX_SKILL_BYTES, "bytes"
        )
        if old.strip() and not new.strip():
            yield Refusal("structure", "the text is empty")
        if has_open_fence(new) and not has_open_fence(old):
            yield Refusal("structure", "a code fence is not closed")
