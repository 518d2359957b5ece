"""An append-only record in SQLite. Each run has one, and the ledger is another."""

import json
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError, RunError

FORMAT = 1


class Journal:
    """Rows of (kind, key, JSON value), read once on opening. Safe across threads."""

    def __init__(self, path: Path | None = None) -> None:
        """With no path, nothing is stored."""
        self._path = path
        self._lock = threading.Lock()
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._latest: dict[tuple[str, str], Any] = {}
        with self._explained():
            self._db = sqlite3.connect(
                path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            self._prepare()
            for kind, key, value in self._db.execute(
                "SELECT kind, key, value FROM log ORDER BY id"
            ):
                self._remember(kind, key, json.loads(value))

    def add(self, kind: str, value: Any, key: str = "") -> Any:
        """Returns the value as it will be read back."""
        text = json.dumps(value)
        with self._lock, self._explained():
            self._db.execute(
                "INSERT INTO log (at, kind, key, value) VALUES (?, ?, ?, ?)",
                (time.time(), kind, key, text),
            )
            self._remember(kind, key, stored := json.loads(text))
        return stored

    def rows(self, kind: str) -> list[Any]:
        with self._lock:
            return list(self._rows[kind])

    def get(self, kind: str, key: str = "") -> Any:
        """The newest value under this key, or None."""
        return self._latest.get((kind, key))

    def once(self, kind: str, key: str, work: Callable[[], Any]) -> Any:
        """The stored result of `work`, which is done only if there is none."""
        if (kind, key) not in self._latest:
            self.add(kind, work(), key)
        return self._latest[kind, key]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _remember(self, kind: str, key: str, value: Any) -> None:
        self._rows[kind].append(value)
        self._latest[kind, key] = value

    def _prepare(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(
                f"{self._path} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade evolution."
            )
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._db.executescript(
                "PRAGMA journal_mode = WAL;"
                "CREATE TABLE IF NOT EXISTS log "
                "(id INTEGER PRIMARY KEY, at REAL, kind TEXT, key TEXT, value TEXT);"
                f"PRAGMA user_version = {FORMAT};"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise RunError(
                f"Cannot use {self._path}: {error}. Check that the disk has room and that the "
                "folder can be written to."
            ) from error
