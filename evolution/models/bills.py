"""What a reply cost, and the most that a request can."""

import math
from collections import ChainMap
from dataclasses import replace
from typing import Any

from dspy._vendor.lm15.types import EFFORT_THINKING_BUDGETS
from dspy.clients.costs import estimate_cost
from dspy.lm15 import Request, Response
from dspy.lm15 import Usage as Tokens

from evolution.domain.price import FREE
from evolution.domain.rollout import Usage
from evolution.models.terms import Terms, is_claude

DEFAULT_MAX_TOKENS = 4096


def worst_usd(request: Request, terms: Terms) -> float:
    if terms.price is None:
        return 0.0
    # A token is never less than a byte, so the request's size bounds its cost.
    size = len(repr((request.system, request.messages, request.tools)).encode())
    written = request.config.max_tokens or DEFAULT_MAX_TOKENS
    if is_claude(request.model):  # Its older models think on top of the limit.
        written += EFFORT_THINKING_BUDGETS.get(terms.effort or "", 0)
    return max(terms.price.of(size, written), terms.price.of(size, written, stored=size))


def priming_usd(usage: Usage, terms: Terms) -> float:
    """What the first request with a new beginning cost more than one that finds it cached."""
    if not (terms.price and usage.input_tokens):
        return 0.0
    cached, stored = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    read = usage.input_tokens
    return terms.price.of(read, 0, cached, stored) - terms.price.of(read, 0, read)


def unknown_usage(terms: Terms) -> Usage:
    return Usage(cost_usd=0.0 if terms.price == FREE else None)


def usage_of(response: Response, terms: Terms, route: Any) -> Usage:
    """The cost that the provider states, else that of the tokens at each kind's price."""
    raw = (response.provider_data or {}).get("usage")
    raw = raw if isinstance(raw, dict) else {}
    used, stated = _tokens(response.usage, raw), _stated_usd(raw)
    has_content = any(getattr(part, "text", True) for part in response.message.parts)
    # Some gateways report zero for what they did not count.
    if not used.input_tokens or (has_content and not used.output_tokens):
        return Usage(cost_usd=stated) if stated else unknown_usage(terms)
    cached, stored = used.cache_read_tokens, used.cache_write_tokens
    cost = None
    if terms.is_list_price and route:
        named = replace(response, model=route.model, usage=used)
        cost, _ = estimate_cost(named, provider=route.provider, requested_model=route.model)
    if cost is None and terms.price:
        cost = terms.price.of(used.input_tokens, used.output_tokens, cached, stored)
    return Usage(
        used.input_tokens,
        used.output_tokens,
        stated if stated or cost is None else cost,
        cached_tokens=cached,
        cache_write_tokens=stored,
        reasoning_tokens=used.reasoning_tokens,
    )


def _tokens(used: Tokens, raw: dict[str, Any]) -> Tokens:
    """DSPy drops counts that do not add up, or that are under another API's names."""
    inner = (part for part in raw.values() if isinstance(part, dict))
    given = ChainMap(raw, *inner)

    def number(*names: str) -> int:
        return next((n for name in names if isinstance(n := given.get(name), int) and n > 0), 0)

    hits = "cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens"
    cached = used.cache_read_tokens or number(*hits)
    stored = used.cache_write_tokens or number("cache_creation_input_tokens")
    read = used.input_tokens or number("prompt_tokens")
    written = used.output_tokens or number("completion_tokens", "output_tokens")
    thought = used.reasoning_tokens or number("reasoning_tokens")
    beyond = number("total_tokens") - read - written
    if not read or read < cached + stored or beyond == cached + stored:  # Only the fresh ones.
        read = (read or number("input_tokens")) + cached + stored
    elif written and beyond > 0:  # Gemini and Grok count their thinking only in the total.
        written, thought = written + beyond, beyond
    return Tokens(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=cached,
        cache_write_tokens=stored,
        reasoning_tokens=min(thought, written),
    )


def _stated_usd(usage: dict[str, Any]) -> float | None:
    parts = [usage.get("cost")]
    if usage.get("is_byok"):  # With the user's own key, OpenRouter's cost is only its fee.
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    figures = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(figures)) if len(figures) == len(parts) else None
