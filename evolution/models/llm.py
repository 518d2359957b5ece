"""Every model call goes through here, to DSPy, with its cache and its retries off."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from evolution.domain.errors import (
    CallError,
    CutOffError,
    InputError,
    TooLongError,
)
from evolution.domain.progress import Note
from evolution.domain.rollout import NO_USAGE, ToolCall, Usage
from evolution.models.budget import Budget
from evolution.models.priming import Primer
from evolution.models.terms import Terms
from evolution.text.replies import Unreadable, without_thinking

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_MOST_TOKENS = 65_536
"""A thinking model that runs out of room gets four times as much, up to this."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str
    """As DSPy names it."""
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    current_key: Callable[[], str | None] | None = field(default=None, repr=False, compare=False)
    """For a login that its owner renews: asked when the server refuses the key."""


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
        self,
        endpoint: Endpoint,
        role: str,
        budget: Budget,
        timeout: float,
        terms: Terms,
        note: Note,
    ) -> None:
        from evolution.models.dialects import Dialect
        from evolution.models.providers import Server

        self.endpoint, self.role, self.terms, self.price = endpoint, role, terms, terms.price
        self._budget, self._timeout, self._note = budget, timeout, note
        self._server, self._primer = Server(endpoint, timeout), Primer(timeout)
        self._dialect = Dialect(endpoint.model, self._server, terms)
        self._room_to_think, self._has_answered = 0, False
        if budget.max_cost is not None and self.price is None:
            raise InputError(
                f"--max-cost cannot be kept: no price is known for {endpoint.model}. "
                f"Give one with --price {endpoint.model}=IN,OUT (US dollars for a million "
                "tokens), or limit the run with --max-rollouts."
            )
        if warning := self._server.warning():
            note(warning)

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
        may_be_cut_off: bool = False,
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
        return self.answer_in(self.complete(request), may_be_cut_off=may_be_cut_off)

    def answer_in(
        self, response: "Response", *, may_be_empty: bool = False, may_be_cut_off: bool = False
    ) -> Answer:
        """An agent's reply that was cut off is an error. Other roles decide for themselves."""
        from evolution.models.bills import usage_of

        name, (text, cut_off) = self.endpoint.model, _text_in(response)
        calls = tuple(ToolCall(call.name, dict(call.input)) for call in response.tool_calls)
        if not text.strip() and not calls and (cut_off or not may_be_empty):
            if cut_off:
                advice = "its tokens went on reasoning, so lower its reasoning effort"
                raise CutOffError(f"{name} gave an empty reply; {advice}", may_pass=False)
            raise CallError(f"{name} gave an empty reply")
        if cut_off and self.role == "agent" and not may_be_cut_off:
            if not self.terms.rambles:
                raise CutOffError(f"{name}'s reply was cut off at the token limit (--max-tokens)")
            self._note(f"A reply of {name} that is cut off at the token limit is scored as it is.")
        return Answer(text, calls, cut_off, usage_of(response, self.terms, self._server.route))

    def complete(self, request: "Request") -> "Response":
        """DSPy's engine protocol, so that a DSPy program can be metered too."""
        from evolution.models.bills import DEFAULT_MAX_TOKENS

        most = min(_MOST_TOKENS, self.terms.max_output_tokens or _MOST_TOKENS)
        limit = max(request.config.max_tokens or DEFAULT_MAX_TOKENS, self._room_to_think)
        response = self._metered(request, limit)
        while limit < most and _ran_out_thinking(response) and not self.terms.rambles:
            limit = min(most, max(4 * limit, DEFAULT_MAX_TOKENS))
            try:
                response = self._metered(request, limit)
            except TooLongError:  # The server has no more room to give.
                break
            self._room_to_think = max(self._room_to_think, limit)
            self._note(
                f"The {self.role}'s model ran out of room to think, and gets {limit:,} tokens."
            )
        return response

    def _metered(self, asked: "Request", max_tokens: int) -> "Response":
        import dspy

        from evolution.models import bills, dialects, failures

        name, dialect = self.endpoint.model, self._dialect
        request = dialect.fitted(
            replace(asked, config=replace(asked.config, max_tokens=max_tokens))
        )
        is_cached = self.terms.caches(dialects.prefix_tokens(request))
        with (
            self._primer.turn(dialects.prefix_key(request))
            if is_cached
            else nullcontext() as is_first,
            self._budget.call(self.role, bills.worst_usd(request, self.terms)) as bill,
        ):
            bill.usage = bills.unknown_usage(self.terms)
            try:
                response = self._server.send(
                    request, partial(dialect.amend, thoughts=dialect.thoughts)
                )
            except TimeoutError:
                raise CallError(f"{name} timed out after {self._timeout:g} seconds") from None
            except dspy.LMError as error:
                if not failures.may_be_billed(error):
                    bill.usage = NO_USAGE
                where = f"{name} at {self._server.address or 'its provider'}"
                raise failures.explained(error, where, key_works=self._has_answered) from error
            bill.usage = bills.usage_of(response, self.terms, self._server.route)
            bill.once_usd = bills.priming_usd(bill.usage, self.terms) if is_first else 0.0
        self._has_answered = True
        ending, reason = failures.ending_of(response)
        if ending == "broken":
            raise failures.broken_off(name, reason)
        if ending == "limit":
            response = replace(response, finish_reason="length")
        return dialect.received(response, asked)


def _text_in(response: "Response") -> tuple[str, bool]:
    """Without the thinking, and whether it was cut off."""
    whole = "".join(part.text for part in response.message.parts if part.type == "text")
    try:
        return without_thinking(whole), response.finish_reason == "length"
    except Unreadable:
        return "", True


def _ran_out_thinking(response: "Response") -> bool:
    text, cut_off = _text_in(response)
    parts = response.message.parts
    has_thought = any(p.type == "thinking" or "</think>" in getattr(p, "text", "") for p in parts)
    is_silent = not (text.strip() or response.tool_calls)
    return cut_off and bool(is_silent or has_thought or response.usage.reasoning_tokens)
