"""What must outlive a run: which cases are sealed, how often they were met, and every result."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from filelock import FileLock

from evolution.domain.case import Split
from evolution.store.journal import Journal
from evolution.system.folders import state_home

Entry = dict[str, Any]


class Ledger:
    """One target's rows. Cases are stored as fingerprints, never as text."""

    def __init__(self, target: str) -> None:
        self.target = target

    def splits(self) -> dict[str, Split]:
        """The split that each question was last given."""
        known: dict[str, Split] = {}
        for row in self.rows("splits"):
            known |= row["splits"]
        return known

    def record_splits(self, splits: Mapping[str, Split]) -> None:
        known = self.splits()
        if new := {key: split for key, split in splits.items() if known.get(key) != split}:
            self.add("splits", splits=new)

    def holdout_users(self, questions: Collection[str]) -> set[str]:
        """The runs that have met most of these cases, or most of whose cases are among them."""
        asked = set(questions)
        return {
            use["run"]
            for use in self.rows("holdout_use")
            if 2 * len(asked.intersection(use["questions"]))
            > min(len(asked), len(use["questions"]))
        }

    def use_holdout(
        self, run_id: str, questions: Collection[str], alpha: float, compared: str | None = None
    ) -> int:
        """Count this run's use, and return how many runs have now met these cases."""
        runs = self.holdout_users(questions)
        if run_id not in runs:
            asked = sorted(set(questions))
            self.add("holdout_use", run=run_id, questions=asked, alpha=alpha, compared=compared)
        return len(runs | {run_id})

    def record_run(self, run_id: str, **facts: Any) -> None:
        """Add to what is known of a run. Later facts replace earlier ones."""
        self.add("run", run=run_id, **facts)

    def runs(self) -> list[Entry]:
        """Those that reached a verdict, oldest first."""
        return [run for run in fold_runs(self.rows("run")) if run.get("verdict")]

    def rows(self, kind: str) -> list[Entry]:
        return [row for row in all_rows(kind) if row["target"] == self.target]

    def add(self, kind: str, **row: Any) -> None:
        with _opened() as journal:
            journal.add(kind, {"target": self.target, "at": time.time(), **row})


def all_rows(kind: str) -> list[Entry]:
    if not (state_home() / "ledger.sqlite").exists():
        return []
    with _opened() as journal:
        return journal.rows(kind)


def fold_runs(rows: list[Entry]) -> list[Entry]:
    """One row for each run, with the time of its first."""
    runs: dict[str, Entry] = {}
    for row in rows:
        earlier = runs.get(row["run"], row)
        runs[row["run"]] = earlier | row | {"at": earlier["at"]}
    return list(runs.values())


@contextmanager
def _opened() -> Iterator[Journal]:
    home = state_home()
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "ledger.lock"), closing(Journal(home / "ledger.sqlite")) as journal:
        yield journal
