"""The one retry layer. DSPy's own is off: it obeys any Retry-After, even an hour's."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

from tenacity import Retrying, wait_exponential, wait_random_exponential

from evolution.domain.errors import CallError, RateLimitError, RunError, TooLongError
from evolution.models.pace import Pace

T = TypeVar("T")

ATTEMPTS = 3
RATE_LIMITED_ATTEMPTS = 11
"""Their waits add up to more than the minute over which providers count tokens."""
MAX_WAIT_SECONDS = 60.0
_BACKOFF = wait_exponential(0.125, max=15) + wait_random_exponential(0.25, max=5)


class Retrier:
    def __init__(self, workers: int = 1) -> None:
        self.pace = Pace(workers)
        self._stopped = threading.Event()
        self._has_waited_in_vain = False
        """And no call has worked since. Then it is an outage, which others need not wait out."""

    def __call__(self, call: Callable[[], T], *, paced: bool = False) -> T:
        """The result of `call`, or its last CallError.

        A `paced` call, a whole rollout or proposal, waits for a slot. Those inside it must not.
        """
        sleep: Any = self._stopped.wait
        return Retrying(sleep, retry=self._is_worth_repeating, wait=_wait)(
            self._attempt, call, paced
        )

    def stop(self) -> None:
        """Start no more calls, and wake those that wait."""
        self._stopped.set()
        self.pace.stop()

    def _attempt(self, call: Callable[[], T], paced: bool) -> T:
        with self.pace.slot() if paced else nullcontext():
            if self._stopped.is_set():
                raise RunError("The run was stopped.")
            started = time.monotonic()
            try:
                result = call()
            except RateLimitError as error:
                self.pace.was_limited(started, min(MAX_WAIT_SECONDS, error.retry_after or 0))
                raise
        self._has_waited_in_vain = False
        if paced:
            self.pace.went_well()
        return result

    def _is_worth_repeating(self, state: Any) -> bool:
        error = state.outcome.exception()
        if not isinstance(error, CallError) or isinstance(error, TooLongError):
            return False
        if isinstance(error, RateLimitError):
            self._has_waited_in_vain |= state.attempt_number >= RATE_LIMITED_ATTEMPTS
            return not self._has_waited_in_vain
        return bool(error.may_pass and state.attempt_number < ATTEMPTS)


def _wait(state: Any) -> float:
    asked = state.outcome.exception().retry_after
    return min(MAX_WAIT_SECONDS, _BACKOFF(state) if asked is None else asked)
