"""A skill as it stands at one time: on the disk, in a commit, or in a snapshot."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evolution.check.finding import Finding, Level
from evolution.domain.candidate import Candidate
from evolution.domain.errors import InputError
from evolution.skills.find import FILE_NAME, MAX_FILE_BYTES
from evolution.system.folders import read_candidate
from evolution.text.frontmatter import Document
from evolution.text.lines import with_line_feeds
from evolution.text.secrets import scrub


@dataclass(frozen=True, eq=False)
class Edition:
    folder: Path
    content: Candidate
    exists: Callable[[str], bool] = os.path.exists
    """Whether an absolute path led anywhere at that time."""
    unread: str | None = None
    """Why some of its files are missing from `content`."""

    @classmethod
    def on_disk(cls, folder: Path) -> "Edition":
        """One skill that cannot be read must not hide the others."""
        try:
            return cls(folder, read_candidate(folder))
        except (InputError, OSError) as error:
            why = str(error)
        try:
            with (folder / FILE_NAME).open("rb") as file:
                return cls(
                    folder, Candidate({FILE_NAME: file.read(MAX_FILE_BYTES + 1)}), unread=why
                )
        except OSError as error:
            return cls(folder, Candidate({}), unread=str(error))

    @cached_property
    def document(self) -> Document:
        data = self.content.files.get(FILE_NAME, b"")
        return Document.of(data[:MAX_FILE_BYTES].decode(errors="replace"))

    @cached_property
    def fields(self) -> dict[str, str]:
        return self.document.fields()[0]

    @property
    def name(self) -> str:
        return self.fields.get("name") or self.folder.name

    @property
    def description(self) -> str:
        return self.fields.get("description", "")

    @property
    def as_argument(self) -> str:
        return shlex.quote(self.name)

    def text(self, name: str) -> str:
        """Empty for a file that is missing or is not text."""
        data = self.content.files.get(name, b"")
        return "" if b"\0" in data else with_line_feeds(data.decode(errors="replace"))

    def read_by_agent(self) -> Iterator[str]:
        """The names of its files, less its cases."""
        return (name for name in self.content.files if not holds_cases(name))

    def found(
        self,
        finding: str,
        level: Level,
        detail: str,
        *,
        file: str = FILE_NAME,
        at: str = "",
        marks: Iterable[str] = ("",),
    ) -> Finding:
        """`at` is some text on the line that is meant."""
        text = self.text(file) if at else ""
        return Finding(
            skill=self.name,
            finding=finding,
            level=level,
            detail=scrub(detail),
            folder=self.folder,
            file=file,
            line=text.count("\n", 0, text.find(at) + 1) + 1,
            marks=frozenset(marks),
        )


def holds_cases(name: str) -> bool:
    return name.startswith("evals/") or name == "evals.json"
