"""What surrounds a case: the programs that answer in it, and what must hold afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

ASSERTION_TYPES = (
    "equals", "contains", "icontains", "regex", "is-json", "file-exists", "rubric", "ran"
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class StandIn:
    """What a program that needs a network or a login answers."""

    match: str
    """A shell pattern over the words of the command line, joined by spaces."""
    stdout: str = ""
    stderr: str = ""
    exit: int = 0

    @property
    def program(self) -> str:
        return self.match.split()[0].partition("*")[0]


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    """One of ASSERTION_TYPES, perhaps after `not-`."""
    value: str = ""
    path: str | None = None
    """A file that the rollout left, looked at in place of the reply."""
    complaint: bool = False
    """Its failure is the very thing that was complained of, and not some other slip."""

    @property
    def kind(self) -> str:
        return self.type.removeprefix("not-")

    @property
    def is_negated(self) -> bool:
        return self.type.startswith("not-")


@dataclass(frozen=True, slots=True)
class Recorded:
    """A tool's result from a real session, given again to an agent that makes the same call."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    result: str = ""


@dataclass(frozen=True, slots=True)
class Copied:
    """A file of any kind, or a folder, from beside the case file."""

    path: str
    """As the case has it."""
    source: str
    """Where it is on this machine."""
    digest: str
    """Of its content when the case was read."""


@dataclass(frozen=True, slots=True)
class StandInCall:
    line: str
    answered: bool
    output: str = ""


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    change: str
    """made, changed or deleted."""
    text: str | None = None
    """What it holds, or a long one's diff. None if it is gone, not text, or past the bound."""
