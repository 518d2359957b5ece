"""A target made of whole files, each of which is one part."""

from collections.abc import Mapping
from dataclasses import dataclass

from evolution.domain.candidate import Candidate, Origin, Traits
from evolution.text.frontmatter import BOM
from evolution.text.lines import line_ending, restyle, with_line_feeds


@dataclass(kw_only=True)
class TextFiles:
    kind: str
    name: str
    origin: Origin
    base: Candidate
    traits = Traits(holds_code=True)

    def is_editable(self, path: str) -> bool:
        raise NotImplementedError

    def parts(self, candidate: Candidate) -> dict[str, str]:
        texts = {
            path: text_of(candidate, path) for path in candidate.files if self.is_editable(path)
        }
        return {
            path: with_line_feeds(text.removeprefix(BOM))
            for path, text in texts.items()
            if text is not None
        }

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        """Lines that stay keep their endings, and the file its byte-order mark."""
        files = {}
        for path, new in changes.items():
            old = text_of(candidate, path) or ""
            mark, old = BOM if old.startswith(BOM) else "", old.removeprefix(BOM)
            text = restyle(old, new, line_ending(old)) if "\r" in old else new
            files[path] = (mark + text).encode(errors="replace")
        return candidate.with_files(files)

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        before, after = self.parts(parent), self.parts(edited)
        changes = {path: after[path] for path in edited.changed_from(parent) if path in after}
        restored = self.with_parts(parent, {k: v for k, v in changes.items() if k in before})
        return edited.with_files({path: restored.files[path] for path in changes if path in before})


def text_of(candidate: Candidate, path: str) -> str | None:
    """None for a file that is missing, or is not UTF-8 text."""
    try:
        text = candidate.files[path].decode()
    except (KeyError, UnicodeDecodeError):
        return None
    return None if "\0" in text else text
