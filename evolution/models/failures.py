"""What a provider's error, or its reason for ending a reply, means for the run and the bill."""

import re
from typing import Any, Literal

import dspy
from dspy._vendor.lm15.transports import ConnectError, ConnectTimeout
from dspy.lm15 import Response

from evolution.domain.errors import CallError, RateLimitError, RunError, ServerError, TooLongError
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

_TOO_LONG = re.compile(r"context (length|size|window)|prompt is too long", re.IGNORECASE)
_FLAGGED = re.compile(r"moderat|flagged|guardrail|content.(filter|policy)", re.IGNORECASE)
_OVERLOADED = (503, 529)
_BUSY = re.compile(r"\b(?:429|503|529)\b|rate.limit|overload")
_AFTER_THE_WORK = (408, 499, 502, 504, 520, 524)
"""A gateway's word that it gave up on the model, which may have gone on and been paid."""
_AT_THE_LIMIT = re.compile(r"length|max_\w*tokens|context_window")
_BROKEN_OFF = re.compile(
    r"error|abort|cancel|fail|timeout|insufficient|malformed|unexpected|incomplete|^other$"
)


def explained(error: Any, where: str, *, key_works: bool) -> Exception:
    """`key_works` says that this server has answered before."""
    # DSPy appends advice for programmers.
    message = error.message.partition("\n\n  To fix:")[0].strip() or type(error).__name__
    said = f"{scrub(where)}: {shorten(scrub(message), 400)}"
    codes = _codes(error)
    if isinstance(error, dspy.LMBillingError) or 402 in codes or "credit balance" in message:
        return RunError(f"No credit is left for {said}\nAdd credit, or name another model.")
    # First, since DSPy takes a limit on tokens a minute for a request that is too long.
    if isinstance(error, dspy.LMRateLimitError) or 429 in codes:
        return RateLimitError(f"rate limit from {said}", retry_after=error.retry_after)
    if codes.intersection(_OVERLOADED) or "overloaded" in message.lower():
        return RateLimitError(f"overload of {said}", retry_after=error.retry_after)
    # Compatible servers often send no error code, only words.
    if isinstance(error, dspy.ContextWindowExceededError) or _TOO_LONG.search(message):
        return TooLongError(f"the request is too long for {said}")
    is_of_input = key_works or "openrouter" in where or _FLAGGED.search(message)
    if 403 in codes and is_of_input and "expired" not in message.lower():
        return CallError(f"this input was refused by {said.splitlines()[0]}", may_pass=False)
    if isinstance(error, dspy.LMAuthError):
        return RunError(
            f"The key was refused (HTTP {error.status}) by {said.splitlines()[0]}\nSet a valid key."
        )
    if error.status == 404 or isinstance(error, dspy.LMConfigurationError):
        return RunError(f"Cannot use {said}\nCheck the model's name and the server's address.")
    if isinstance(error, dspy.LMUnsupportedFeatureError):
        return RunError(f"Cannot ask this of {said}\nDrop the flag, or name another model.")
    kind = ServerError if any(code >= 500 for code in codes) else CallError
    return kind(said, retry_after=error.retry_after)


def broken_off(model: str, reason: str) -> CallError:
    """A gateway that has sent its 200 can tell of a rate limit or an overload only in the reply."""
    kind = RateLimitError if _BUSY.search(reason) else CallError
    return kind(f"{model}'s reply was broken off: {reason}")


def may_be_billed(error: Any) -> bool:
    """False where the request never arrived, or the server turned it down."""
    cause = error
    while cause.__cause__ and not isinstance(cause, ConnectError | ConnectTimeout):
        cause = cause.__cause__
    unsent = ConnectError, ConnectTimeout, dspy.LMConfigurationError, dspy.LMUnsupportedFeatureError
    if isinstance(cause, unsent) or isinstance(error, (*unsent, dspy.LMRateLimitError)):
        return False
    return _codes(error) <= {200, *_AFTER_THE_WORK}


def _codes(error: Any) -> set[int]:
    """OpenRouter may put the real status in the body of a 200."""
    given = str(error.status), str(error.provider_code)
    return {int(code) for code in given if re.fullmatch(r"[2-5]\d\d", code)}


def ending_of(response: Response) -> tuple[Literal["whole", "limit", "broken"], str]:
    """With the provider's own word. DSPy takes an unknown one, or any with a tool call, as good."""
    raw = response.provider_data or {}
    first = next(iter(raw.get("choices") or raw.get("candidates") or ()), None)
    first = first if isinstance(first, dict) else {}
    reason = str(
        (first.get("error") and f"error: {first['error']}")
        or first.get("finish_reason")
        or first.get("finishReason")
        or raw.get("stop_reason")
        or raw.get("incomplete_details")
        or raw.get("status")
        or ""
    ).lower()
    if response.finish_reason == "content_filter" or reason in ("content_filter", "sensitive"):
        return "broken", "a content filter"
    if _BROKEN_OFF.search(reason):
        return "broken", shorten(scrub(reason), 200)
    native = str(first.get("native_finish_reason")).lower()
    is_at_limit = response.finish_reason == "length" or _AT_THE_LIMIT.search(f"{reason} {native}")
    return "limit" if is_at_limit else "whole", reason
