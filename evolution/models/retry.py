"""The one retry layer. DSPy's own is off: it obeys any Retry-After, even an hour's."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from evolution.domain.errors import CallError, RateLimitError, RunError, TooLongError
from evolution.models.pace import Pace

T = TypeVar("T")

ATTEMPTS = 3
RATE_LIMITED_ATTEMPTS = 8
MAX_WAIT_SECONDS = 60.0
_FIRST_WAIT_SECONDS = 0.25


class Retrier:
    def __init__(self, workers: int = 1) -> None:
        self.pace = Pace(workers)
        self._stopped = threading.Event()

    def __call__(self, call: Callable[[], T], *, paced: bool = False) -> T:
        """The result of `call`, or its last CallError.

        A `paced` call, a whole rollout or proposal, waits for a slot. Those inside it must not.
        """
        attempt = 0
        while not self._stopped.is_set():
            attempt, started = attempt + 1, time.monotonic()
            try:
                with self.pace.slot() if paced else nullcontext():
                    if self._stopped.is_set():
                        break
                    started = time.monotonic()
                    result = call()
                if paced:
                    self.pace.went_well()
                return result
            except CallError as error:
                if isinstance(error, RateLimitError):
                    self.pace.was_limited(started, min(MAX_WAIT_SECONDS, error.retry_after or 0))
                allowed = RATE_LIMITED_ATTEMPTS if isinstance(error, RateLimitError) else ATTEMPTS
                if attempt >= allowed or isinstance(error, TooLongError):
                    raise
                backoff = _FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1.5)
                asked = error.retry_after
                self._stopped.wait(min(MAX_WAIT_SECONDS, backoff if asked is None else asked))
        raise RunError("The run was stopped.")

    def stop(self) -> None:
        """Start no more calls, and wake those that wait."""
        self._stopped.set()
        self.pace.stop()
