"""The one retry layer. DSPy's own is off: it obeys any Retry-After, even an hour's."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

from tenacity import Retrying, wait_exponential, wait_random_exponential

from evolution.domain.errors import CallError, RateLimitError, RunError, ServerError, TooLongError
from evolution.models.pace import Pace

T = TypeVar("T")

ATTEMPTS = 3
BAD_SPELL_ATTEMPTS = 8
"""For a 5xx, while no other call works either. Their waits add up to about half a minute."""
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
        self._sits_out_spells = True
        """Until one did not end. The request may be the cause, and there may be more like it."""
        self._worked_at = 0.0
        """When the newest call that worked began."""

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
        self._has_waited_in_vain, self._worked_at = False, max(self._worked_at, started)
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
        first_failure = vars(state).setdefault("first_failure", state.outcome_timestamp)
        is_spell = isinstance(error, ServerError) and self._worked_at < first_failure
        self._sits_out_spells &= not (is_spell and state.attempt_number >= BAD_SPELL_ATTEMPTS)
        if is_spell and self._sits_out_spells and error.retry_after != 0:
            return True
        return bool(error.may_pass and state.attempt_number < ATTEMPTS)


def _wait(state: Any) -> float:
    asked = state.outcome.exception().retry_after
    # A server that has named a short wait several times is in a longer spell than it says.
    is_trusted = asked == 0 or (asked and state.attempt_number <= ATTEMPTS)
    return float(min(MAX_WAIT_SECONDS, asked if is_trusted else max(asked or 0, _BACKOFF(state))))
