"""Plain strings as a target."""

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
    """Several texts are each under a heading."""
    if len(candidate.files) == 1:
        return candidate.files[FILE_NAME].decode()
    return "\n".join(f"# {path}\n\n{data.decode()}\n" for path, data in candidate.files.items())


@dataclass
class TextTarget:
    name: str
    origin: Origin
    base: Candidate
    kind: str = "text"
    max_bytes: int = MAX_SKILL_BYTES
    traits = Traits()

    @property
    def brief(self) -> str:
        limit = max(self.max_bytes, *map(len, self.base.files.values()))
        return (
            "- The text instructs an AI agent. Keep its purpose, and whatever no evidence touches."
            f"\n- It may have at most {limit:,} bytes."
        )

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {path: with_line_feeds(data.decode()) for path, data in candidate.files.items()}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        files = {}
        for path, new in changes.items():
            old = candidate.files[path].decode()
            files[path] = restyle(old, new, line_ending(old)).encode(errors="replace")
        return candidate.with_files(files)

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        return edited

    def frame(self, path: str) -> str:
        """What is sent with this text, and counts towards its size."""
        return ""

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        for path in candidate.changed_from(self.base):
            old, new = (version.files[path].decode() for version in (self.base, candidate))
            size, before = (len((self.frame(path) + text).encode()) for text in (new, old))
            which = "" if len(candidate.files) == 1 else f"{path} has "
            yield from size_refusals(which, size, before, self.max_bytes, "bytes")
            if old.strip() and not new.strip():
                yield Refusal("structure", "the text is empty")
            if has_open_fence(new) and not has_open_fence(old):
                yield Refusal("structure", "a code fence is not closed")
