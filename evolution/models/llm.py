"""Every model call goes through here, to DSPy, with its cache and its retries off."""

import copy
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evolution.domain.errors import (
    CallError,
    CutOffError,
    InputError,
    RateLimitError,
    RunError,
    TooLongError,
)
from evolution.domain.rollout import NO_USAGE, ToolCall, Usage
from evolution.models.budget import Budget
from evolution.models.terms import Terms
from evolution.text.lines import shorten
from evolution.text.replies import Unreadable, without_thinking
from evolution.text.secrets import scrub

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_TOO_LONG = re.compile(r"context (length|size|window)|prompt is too long", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str
    """As DSPy names it."""
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    """Without the model's thinking."""
    tool_calls: tuple[ToolCall, ...]
    cut_off: bool
    usage: Usage


class Model:
    """One role's model. Each method makes one metered attempt; the caller retries."""

    def __init__(
        self, endpoint: Endpoint, role: str, budget: Budget, timeout: float, terms: Terms
    ) -> None:
        from evolution.models import providers

        self.endpoint, self.role = endpoint, role
        self.terms, self.price = terms, terms.price
        self._budget, self._timeout = budget, timeout
        self._lm = providers.connect(endpoint, timeout)
        if budget.max_cost is not None and self.price is None:
            raise InputError(
                f"--max-cost cannot be kept: no price is known for {endpoint.model}. "
                f"Give one with --price {endpoint.model}=IN,OUT (US dollars for a million "
                "tokens), or limit the run with --max-rollouts."
            )

    def billed_as(self, role: str) -> "Model":
        other = copy.copy(self)
        other.role = role
        return other

    def ask(
        self,
        prompt: str,
        *,
        system: str = "",
        max_tokens: int = 4096,
        temperature: float | None = None,
        tools: tuple[Any, ...] = (),
    ) -> Answer:
        """Raises CallError for a reply that holds nothing. `system` is sent byte for byte."""
        from dspy.lm15 import Config, Message, Request

        request = Request(
            model=self.endpoint.model,
            system=system or None,
            messages=[Message.user(prompt.encode(errors="replace").decode())],
            tools=tools,
            config=Config(max_tokens=max_tokens, temperature=temperature),
        )
        return self.answer_in(self.complete(request))

    def answer_in(self, response: "Response", *, may_be_empty: bool = False) -> Answer:
        parts = response.message.parts
        calls = tuple(ToolCall(call.name, dict(call.input)) for call in response.tool_calls)
        cut_off = response.finish_reason == "length"
        try:
            text = without_thinking("".join(part.text for part in parts if part.type == "text"))
        except Unreadable:
            text, cut_off = "", True
        if response.finish_reason == "content_filter":
            raise CallError(f"{self.endpoint.model}'s reply was stopped by a content filter")
        if not text.strip() and not calls and (cut_off or not may_be_empty):
            advice = "; its tokens went on reasoning, so raise the token limit" if cut_off else ""
            kind = CutOffError if cut_off else CallError
            raise kind(f"{self.endpoint.model} gave an empty reply{advice}")
        return Answer(text, calls, cut_off, self._usage_of(response))

    def complete(self, request: "Request") -> "Response":
        """DSPy's engine protocol, so that a DSPy program can be metered too."""
        import dspy

        # A token is never less than a byte, so the request's size bounds its cost.
        size = len(repr((request.system, request.messages, request.tools)).encode())
        worst_usd = self.price.of(size, request.config.max_tokens or 4096) if self.price else 0.0
        with self._budget.call(self.role, worst_usd) as bill:
            try:
                response = self._within_deadline(request)
            except dspy.LMError as error:
                if error.status is not None:  # The server turned it down, free of charge.
                    bill.usage = NO_USAGE
                raise self._explained(error) from error
            bill.usage = self._usage_of(response)
        return response

    def _within_deadline(self, request: "Request") -> "Response":
        # DSPy's timeout bounds each wait for bytes, so a trickling reply would never end.
        outcome: Future[Response] = Future()

        def call() -> None:
            try:
                outcome.set_result(self._lm(request))
            except Exception as error:  # noqa: BLE001 - raised again by the waiting thread
                outcome.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        try:
            return outcome.result(self._timeout)
        except TimeoutError:
            message = f"{self.endpoint.model} timed out after {self._timeout:g} seconds"
            raise CallError(message) from None

    def _usage_of(self, response: "Response") -> Usage:
        read, written = response.usage.input_tokens, response.usage.output_tokens
        if self.price is None or read is None or written is None:
            return Usage(read, written)
        return Usage(read, written, self.price.of(read, written))

    def _explained(self, error: Any) -> Exception:
        import dspy

        where = f"{self.endpoint.model} at {self.endpoint.api_base or 'its provider'}"
        said = f"{scrub(where)}: {shorten(scrub(error.message or type(error).__name__), 400)}"
        if isinstance(error, dspy.LMRateLimitError):
            return RateLimitError(f"rate limit from {said}", retry_after=error.retry_after)
        # Compatible servers often send no error code, only words.
        if isinstance(error, dspy.ContextWindowExceededError) or _TOO_LONG.search(error.message):
            return TooLongError(f"the request is too long for {said}")
        if isinstance(error, dspy.LMAuthError):
            return RunError(
                f"The key was refused (HTTP {error.status}) by {said.splitlines()[0]}\n"
                "Set a valid key."
            )
        if isinstance(error, dspy.LMBillingError):
            return RunError(f"No credit is left for {said}\nAdd credit, or name another model.")
        if error.status == 404 or isinstance(error, dspy.LMConfigurationError):
            return RunError(f"Cannot use {said}\nCheck the model's name and the server's address.")
        return CallError(said, retry_after=error.retry_after)
