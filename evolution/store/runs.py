"""Every run on this install, whoever started it, and how far it has got."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evolution.domain.errors import EvolveError, InputError, RunError
from evolution.store.journal import JOURNAL_NAME, explained
from evolution.store.ledger import RUN, Ledger, Run
from evolution.store.rows import Row


@dataclass(frozen=True, slots=True)
class StoredRequest:
    """Written by each process that takes a run up."""

    kind: str
    name: str
    arguments: dict[str, Any]
    settings: dict[str, Any]
    cwd: str
    pid: int


REQUEST = Row[StoredRequest]("order")


def all_runs() -> list[dict[str, Any]]:
    """Oldest first. A run whose folder has been deleted is left out."""
    runs = {run.out: run for run in Ledger().runs(unfinished=True)}
    return [
        {"target": run.target, "started": run.at} | status_of(Path(out))
        for out, run in runs.items()
        if (Path(out) / JOURNAL_NAME).exists()
    ]


def status_of(out: Path) -> dict[str, Any]:
    """One damaged run says so, and does not keep the others from being listed."""
    try:
        run = result_in(out) if (out / "result.json").exists() else Run(run="", target="")
        with _journal(out) as db:
            (rollouts,) = db.execute(
                "SELECT total(value) FROM log WHERE kind = 'attempt'"
            ).fetchone()
    except EvolveError as error:
        run, rollouts = Run(run="", target="", verdict="damaged", summary=str(error)), 0
    state = "running" if is_running(out) else run.verdict or "stopped"
    shown = {"summary": run.summary, "branch": run.branch, "pull_request": run.pull_request}
    return {"out": str(out), "state": state, "rollouts": int(rollouts)} | shown


def result_in(out: Path) -> Run:
    try:
        return RUN.load(json.loads((out / "result.json").read_bytes()), None)
    except (OSError, ValueError, RunError):
        raise InputError(f"{out} holds no finished run. `evolve status` lists the runs.") from None


def is_running(out: Path) -> bool:
    try:
        with FileLock(out / "run.lock", timeout=0):
            return False
    except Timeout:
        return True


def process_of(out: Path) -> int:
    """The id of the process that last took the run up."""
    with _journal(out) as db:
        (order,) = db.execute(
            "SELECT value FROM log WHERE kind = 'order' ORDER BY id DESC"
        ).fetchone()
        return int(json.loads(order)["pid"])


def seconds_worked(out: Path) -> float:
    """By every process that has taken the run up. One that was killed counts to its last row."""
    with _journal(out) as db:
        # Each process starts with an order, and only a pin can come before that.
        rows = db.execute("SELECT at, kind FROM log WHERE kind != 'pin' ORDER BY id").fetchall()
    steps = pairwise([*rows, (time.time(), "now")])
    return sum(max(0.0, at - before) for (before, _), (at, kind) in steps if kind != "order")


@contextmanager
def _journal(out: Path) -> Iterator[sqlite3.Connection]:
    path = out / JOURNAL_NAME
    with (
        explained(path),
        closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as db,
    ):
        yield db
