"""One thing that is wrong with one skill."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Level = Literal["error", "warning"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    skill: str
    finding: str
    level: Level
    """An error surely breaks something. Whatever may be meant, or harmless, is a warning."""
    detail: str
    """What was found, and then what to do."""
    folder: Path
    file: str
    line: int = 1
    marks: frozenset[str] = frozenset()
    """What it is about, such as a link's target. By these it is known in another version."""

    @property
    def path(self) -> Path:
        return self.folder / self.file

    def to_json(self) -> dict[str, str | int]:
        told = {name: getattr(self, name) for name in ("skill", "finding", "level", "detail")}
        return told | {"path": str(self.path), "line": self.line}


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "error"]


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
