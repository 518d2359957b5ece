"""What a pass of the weekly loop has to say, in a few lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evolution.monitor.triage import Ranked

_MOST_A_HEADING = 3


@dataclass(slots=True)
class Digest:
    ranked: list[Ranked] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    spent: str = ""
    waiting: list[str] = field(default_factory=list)
    """What only the user can settle."""
    errors: list[str] = field(default_factory=list)
    has_news: bool = False
    """Whether it is worth a message that nobody asked for."""
    page: Path | None = None

    def tell(self, heading: list[str], *lines: str) -> None:
        heading += lines
        self.has_news |= bool(lines)

    def message(self) -> list[str]:
        return [
            *_under("Changed", self.changed or ["nothing."]),
            *_under("Found", self.found or ["nothing."]),
            f"Spent: {self.spent}",
            *_under("Waiting for you", self.waiting or ["nothing."]),
            *self.errors,
        ]

    def in_full(self) -> list[str]:
        return [*self.changed, *self.found, *self.waiting, *self.errors]


def _under(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield f"{heading}: {lines[0]}"
    yield from (f"  {line}" for line in lines[1:_MOST_A_HEADING])
    if more := lines[_MOST_A_HEADING:]:
        yield f"  And {len(more)} more, on the trends page."
