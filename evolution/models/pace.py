"""How many calls may be under way: halved at a rate limit, and raised slowly while none comes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    def __init__(self, most: int) -> None:
        self._most = most
        self.limit = float(most)
        self._under_way = 0
        self._lowered_at = self._paused_until = 0.0
        self._is_stopped = False
        self._changed = threading.Condition()

    @property
    def free(self) -> int:
        return int(self.limit) - self._under_way

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            while not self._is_stopped:
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._under_way < int(self.limit):
                    break
                self._changed.wait(pause if pause > 0 else None)
            self._under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()

    def went_well(self) -> None:
        """About one more slot after four rounds of calls."""
        with self._changed:
            self.limit = min(self._most, self.limit + 0.25 / self.limit)

    def was_limited(self, started: float, pause_seconds: float) -> None:
        """Calls that started before the last lowering met the same limit, and lower nothing."""
        with self._changed:
            now = time.monotonic()
            self._paused_until = max(self._paused_until, now + pause_seconds)
            if started >= self._lowered_at:
                self.limit, self._lowered_at = max(1.0, self.limit / 2), now

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
