"""How often a failed call is repeated, and that a stop ends the waiting."""

import threading
from unittest.mock import Mock

import pytest

from evolution.domain.errors import CallError, RateLimitError, RunError, ServerError, TooLongError
from evolution.models.retry import ATTEMPTS, BAD_SPELL_ATTEMPTS, RATE_LIMITED_ATTEMPTS, Retrier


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


@pytest.fixture
def hurried():
    """Notes its waits, and skips them."""
    retry = Retrier()
    retry.waits = []
    retry._stopped.wait = retry.waits.append
    return retry


def test_a_bad_spell_is_waited_out_until_one_does_not_end(hurried):
    assert hurried(Mock(side_effect=[*[ServerError("502")] * 6, "south"])) == "south"
    for attempts in (BAD_SPELL_ATTEMPTS, ATTEMPTS):
        with pytest.raises(ServerError):
            hurried(call := Mock(side_effect=ServerError("502")))
        assert call.call_count == attempts


def test_a_request_that_fails_while_others_work_is_not_waited_for(hurried):
    def fail():
        hurried(lambda: "south")
        raise ServerError("500")

    with pytest.raises(ServerError):
        hurried(call := Mock(side_effect=fail))
    assert call.call_count == ATTEMPTS


def test_a_rate_limit_gets_its_minute_however_short_a_wait_it_names(hurried):
    with pytest.raises(RateLimitError):
        hurried(Mock(side_effect=RateLimitError("slower", retry_after=1)))
    assert hurried.waits[:3] == [1, 1, 1] and sum(hurried.waits) > 60
