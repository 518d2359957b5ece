"""The thing that evolves, as the exact bytes that would ship."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from evolution.domain.case import fingerprint


@dataclass(frozen=True)
class Candidate:
    files: Mapping[str, bytes]
    """Relative POSIX path to content."""
    executable: frozenset[str] = frozenset()

    @cached_property
    def id(self) -> str:
        digests = {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()}
        return fingerprint(digests, sorted(self.executable))

    @cached_property
    def size_bytes(self) -> int:
        return sum(map(len, self.files.values()))

    def with_files(self, changes: Mapping[str, bytes]) -> "Candidate":
        return replace(self, files={**self.files, **changes})

    def without(self, names: Collection[str]) -> "Candidate":
        kept = {name: data for name, data in self.files.items() if name not in names}
        return Candidate(kept, self.executable.intersection(kept))

    def taking(self, paths: Collection[str], other: "Candidate") -> "Candidate":
        """With these paths as `other` has them: their bytes and mode, or their absence."""
        kept = {name: data for name, data in self.files.items() if name not in paths}
        taken = {name: data for name, data in other.files.items() if name in paths}
        executable = self.executable.difference(paths) | other.executable.intersection(paths)
        return Candidate(kept | taken, executable)

    def holds(self, path: str) -> bool:
        """Whether it has this file or folder."""
        return path == "." or any(n == path or n.startswith(f"{path}/") for n in self.files)

    def changed_from(self, other: "Candidate") -> list[str]:
        """The paths that were added, removed or edited, or whose mode differs."""
        return sorted(
            path
            for path in {*self.files, *other.files}
            if self.files.get(path) != other.files.get(path)
            or (path in self.executable) != (path in other.executable)
        )


@dataclass(frozen=True, slots=True)
class Refusal:
    guardrail: str
    detail: str


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a target's files live."""

    root: Path
    """The top of the git repository or, outside git, the folder that holds the files."""
    commit: str | None = None
    prefix: str = ""
    """From `root` to the candidate's paths: empty, or ending in a slash."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    """What a target says of itself, so that shared code need not know its kind."""

    is_loaded_by_name: bool = False
    """A folder that an agent reads now and then, and no file of the agent's own source."""
    holds_code: bool = False
    """An edit may change what a program does, and not only what a model reads."""
    is_sent_verbatim: bool = False
    """Each part that an agent uses is in its first request, word for word."""
    main_part: str | None = None
    """Of several parts, the one that is always read. The others are files that it leads to."""
    rewritable_bytes: int = 0
    """How much of each part an edit may write anew, whatever the cases exercise."""
    default_gates: tuple[str, ...] = ()
    """`tests`, and the benchmarks that apply unless --benchmark-gate is given."""
    unseen_by: Callable[[str], str | None] = lambda gate: None
    """Why a built-in benchmark would never meet the text, and so could only pass."""


class Target(Protocol):
    """All that differs between a skill, tool descriptions, a prompt section and code."""

    kind: str
    name: str
    origin: Origin
    base: Candidate

    @property
    def traits(self) -> Traits: ...

    @property
    def brief(self) -> str:
        """For a proposer, as Markdown bullets: what the text is for, and its limits."""

    def parts(self, candidate: Candidate) -> dict[str, str]:
        """The texts that may evolve, by name, with plain line feeds."""

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        """Replace some parts, and no other byte."""

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """Take in files that an outside command edited, undoing only its editor's accidents."""

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        """The target's own cheap guardrails. The base must pass them."""


def label_of(target: Target) -> str:
    return f"{target.kind}:{target.name}"


def text_bytes(target: Target, candidate: Candidate) -> int:
    """The size of the text that may evolve."""
    return sum(len(text.encode()) for text in target.parts(candidate).values())
