"""Every way a run can fail. Each message names the cause and the fix."""

GUARD_FAILED = 3
"""The exit status of a comparison or a check that finds harm."""


class EvolveError(Exception):
    exit_code = 1


class InputError(EvolveError):
    """Something that the user gave is wrong or missing."""

    exit_code = 2


class RunError(EvolveError):
    """The run cannot go on. What it has paid for is in its journal."""


class CallError(EvolveError):
    """One call gave nothing to grade. That says nothing about the candidate."""

    def __init__(
        self, message: str, *, retry_after: float | None = None, may_pass: bool = True
    ) -> None:
        super().__init__(message)
        self.retry_after, self.may_pass = retry_after, may_pass


class RateLimitError(CallError):
    """The server asks for fewer calls, or is overloaded."""


class ServerError(CallError):
    """The server failed, because of this request or in a bad spell."""


class TooLongError(CallError):
    """The request does not fit the model's context, so sending it again cannot help."""


class CutOffError(CallError):
    """The reply ended at the token limit, or while the model was still reasoning."""


class BudgetSpent(EvolveError):
    """The next call would pass a limit. This ends a search in good order."""
