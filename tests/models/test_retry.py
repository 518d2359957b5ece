"""How often a failed call is repeated, and that a stop ends the waiting."""

import threading
from unittest.mock import Mock

import pytest

from evolution.domain.errors import CallError, RateLimitError, RunError, TooLongError
from evolution.models.retry import ATTEMPTS, RATE_LIMITED_ATTEMPTS, Retrier


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (CallError("down", retry_after=0), ATTEMPTS),
        (RateLimitError("slower", retry_after=0), RATE_LIMITED_ATTEMPTS),
        (TooLongError("too long"), 1),
        (KeyboardInterrupt(), 1),
    ],
)
def test_the_last_error_is_raised_as_it_is(error, attempts):
    call = Mock(side_effect=error)
    with pytest.raises(type(error)) as raised:
        Retrier()(call, paced=True)
    assert raised.value is error and call.call_count == attempts


@pytest.mark.timeout(30)
def test_a_stop_wakes_a_call_that_waits_and_starts_no_other():
    retry = Retrier()

    def fail():
        threading.Timer(0.05, retry.stop).start()
        raise CallError("down", retry_after=60)

    call = Mock(side_effect=fail)
    with pytest.raises(RunError, match="stopped"):
        retry(call)
    assert call.call_count == 1
