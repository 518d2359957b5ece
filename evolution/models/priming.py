"""Send the first request with a new beginning alone, so that the others find it in the cache."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_KEPT_SECONDS = 280
"""Providers keep a beginning for five minutes after its last use, or longer."""
_LONGEST_WAIT_SECONDS = 15
"""It is in the cache once the reply has begun, which cannot be seen from here."""


class Primer:
    def __init__(self, timeout: float) -> None:
        self._patience = min(_LONGEST_WAIT_SECONDS, timeout / 4)
        self._lock = threading.Lock()
        self._known: dict[str, tuple[threading.Event, float]] = {}

    @contextmanager
    def turn(self, key: str) -> Iterator[bool]:
        """Says whether this request is the first."""
        with self._lock:
            now = time.monotonic()
            answered, last_used = self._known.get(key, (None, now))
            if is_first := answered is None or now - last_used > _KEPT_SECONDS:
                answered = threading.Event()
            assert answered
            self._known[key] = answered, now
        try:
            if not is_first:
                answered.wait(self._patience)
            yield is_first
        finally:
            answered.set()
