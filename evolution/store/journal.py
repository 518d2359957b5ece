"""An append-only record in SQLite. Each run has one, and the ledger is another."""

import json
import os
import sqlite3
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError, RunError

FORMAT = 1
JOURNAL_NAME = "journal.sqlite"
"""In a run's folder."""
_NOT_THE_FILES_FAULT = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN),
)


class Journal:
    """Rows of (kind, key, JSON value), read once on opening. Safe across threads."""

    def __init__(self, path: Path | None = None) -> None:
        """With no path, nothing is stored."""
        self.path = path
        self._lock = threading.Lock()
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._latest: dict[tuple[str, str], Any] = {}
        with explained(self.path):
            self._db = sqlite3.connect(
                path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            self._prepare()
            stored = self._db.execute("SELECT * FROM log ORDER BY id")
            # The first release wrote no checksums.
            self._columns = [column[0] for column in stored.description][1:]
            for position, (number, at, kind, key, value, *checksum) in enumerate(stored, 1):
                if number != position or not isinstance(at, float):
                    raise ValueError("a row is missing")
                if checksum not in ([], [None], [_checksum(kind, key, value)]):
                    raise ValueError("a row is not as it was written")
                self._remember(kind, key, json.loads(value))

    def add(self, kind: str, value: Any, key: str = "") -> Any:
        """Returns the value as it will be read back."""
        text = json.dumps(value, default=os.fspath)
        with self._lock, explained(self.path):
            row = (time.time(), kind, key, text, _checksum(kind, key, text))[: len(self._columns)]
            self._db.execute(f"INSERT INTO log VALUES (NULL{', ?' * len(row)})", row)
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
                f"{self.path} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade evolution."
            )
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._db.executescript(
                "PRAGMA journal_mode = WAL;"
                "CREATE TABLE IF NOT EXISTS log "
                "(id INTEGER PRIMARY KEY, at REAL, kind TEXT, key TEXT, value TEXT, "
                "checksum INTEGER);"
                f"PRAGMA user_version = {FORMAT};"
            )


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Around whatever reads or writes a journal's rows."""
    try:
        yield
    except (sqlite3.Error, ValueError, TypeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _NOT_THE_FILES_FAULT or isinstance(error, sqlite3.ProgrammingError):
            raise RunError(
                f"Cannot use {path}: {error}. Check that the disk has room and that the folder "
                "can be written to."
            ) from error
        raise RunError(
            f"{path} is damaged: {' '.join(str(error).split())[:100]}. Restore it "
            "from a backup. Or move it away and start afresh, without what it recorded."
        ) from error


def _checksum(kind: str, key: str, value: str) -> int:
    return zlib.crc32(f"{kind} {key} {value}".encode(errors="replace"))
