"""What must outlive a run: which cases are sealed, how often they were met, and every result."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock

from evolution.domain.candidate import Origin
from evolution.domain.case import Split
from evolution.domain.check import Check
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.system.folders import state_home

T = TypeVar("T")
State = Literal["proposed", "merged", "refused", "rolled back"]


@dataclass(frozen=True, slots=True)
class Sides:
    """A changed file's digests, which are None where there is no file."""

    before: str | None
    after: str | None
    executable: bool | None = None
    """Whether it became so, if its mode changed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """What is known of one run. As far as `checks`, the fields are those of its result.json."""

    run: str
    target: str
    out: str = ""
    verdict: str | None = None
    suggestion: bool = False
    summary: str | None = None
    optimizer: str | None = None
    proposer: str | None = None
    branch: str | None = None
    pull_request: str | None = None
    origin: Origin = Origin(Path())
    base: str = ""
    candidate: str = ""
    proof: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()

    at: float = 0.0
    cases_needed: int | None = None
    benchmarks: tuple[str, ...] = ()
    commit: str | None = None
    pull_number: int | None = None
    files: Mapping[str, Sides] = field(default_factory=dict)
    change: str = ""
    """Equal for two runs that add and remove the same lines."""

    state: State = "proposed"
    since: float | None = None
    seen_here: bool = False
    """The change has been in the files on this machine."""
    installed_at: float | None = None
    """Of a suggestion, which becomes a version only then."""
    comments: tuple[str, ...] = ()
    undone: tuple[str, ...] = ()
    """The files that were rolled back alone."""
    revert: str | None = None
    reverts: Mapping[str, str] = field(default_factory=dict)
    """The commit that takes it all back, and those that take back one file."""

    @property
    def found_a_gain(self) -> bool:
        """A comparison finds nothing, whatever its verdict."""
        return self.verdict in ("improved", "shorter") and bool(self.optimizer)


@dataclass(frozen=True, slots=True)
class HoldoutUse:
    run: str
    questions: list[str]
    alpha: float
    compared: str | None = None
    at: float = 0.0


@dataclass(frozen=True, slots=True)
class _Sealed:
    splits: Mapping[str, Split]


RUN, HOLDOUT_USE, _SEALED = Row[Run]("run"), Row[HoldoutUse]("holdout_use"), Row[_Sealed]("splits")


class Ledger:
    """One target's rows or, to read, those of all. Cases are fingerprints here, never text."""

    def __init__(self, target: str | None = None) -> None:
        self.target = target

    def splits(self) -> dict[str, Split]:
        """The split that each question was last given."""
        return {key: split for row in self.rows(_SEALED) for key, split in row.splits.items()}

    def record_splits(self, splits: Mapping[str, Split]) -> None:
        known = self.splits()
        if new := {key: split for key, split in splits.items() if known.get(key) != split}:
            self.add(_SEALED, _Sealed(new))

    def holdout_users(self, questions: Collection[str]) -> set[str]:
        """The runs that have met most of these cases, or most of whose cases are among them."""
        asked = set(questions)
        return {
            use.run
            for use in self.rows(HOLDOUT_USE)
            if 2 * len(asked.intersection(use.questions)) > min(len(asked), len(use.questions))
        }

    def use_holdout(
        self, run_id: str, questions: Collection[str], alpha: float, compared: str | None = None
    ) -> int:
        """Count this run's use, and return how many runs have now met these cases."""
        runs = self.holdout_users(questions)
        if run_id not in runs:
            self.add(HOLDOUT_USE, HoldoutUse(run_id, sorted(set(questions)), alpha, compared))
        return len(runs | {run_id})

    def record_run(self, run_id: str, **facts: Any) -> None:
        """Add to what is known of a run. Later facts replace earlier ones."""
        stored = RUN.dump(Run(run=run_id, target="", **facts))
        self._add(RUN.kind, {name: stored[name] for name in ("run", *facts)})

    def runs(self, *, unfinished: bool = False) -> list[Run]:
        """Oldest first, each with the time at which it began."""
        folded: dict[str, Mapping[str, object]] = {}
        for row in self._stored(RUN.kind):
            earlier = folded.get(row["run"], row)
            folded[row["run"]] = {**earlier, **row, "at": earlier["at"]}
        runs = (RUN.load(row, _path()) for row in folded.values())
        return [run for run in runs if run.verdict or unfinished]

    def rows(self, kind: Row[T]) -> list[T]:
        """A row's type may have the fields `target` and `at`, which the ledger fills in."""
        return [kind.load(row, _path()) for row in self._stored(kind.kind)]

    def add(self, kind: Row[T], value: T) -> None:
        self._add(kind.kind, kind.dump(value))

    def _add(self, kind: str, row: Mapping[str, object]) -> None:
        with _opened() as journal:
            journal.add(kind, {**row, "target": self.target or "", "at": time.time()})

    def _stored(self, kind: str) -> list[Any]:
        if not _path().exists():
            return []
        with _opened() as journal:
            return [row for row in journal.rows(kind) if self.target in (None, row["target"])]


def _path() -> Path:
    return state_home() / "ledger.sqlite"


@contextmanager
def _opened() -> Iterator[Journal]:
    path = _path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), closing(Journal(path)) as journal:
        yield journal
