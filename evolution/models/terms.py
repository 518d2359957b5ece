"""What is known of a model before any call: from DSPy's table, and from the user's flags."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

from evolution.domain.price import Price

# Otherwise DSPy downloads its table from GitHub.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")

_MAKERS = {"anthropic": "anthropic", "openai": "openai", "google": "gemini"}
_CLAUDE_WRITE_FACTOR = 1.25


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    price: Price | None = None
    is_list_price: bool = False
    """DSPy's table has this very model, and so also its rates for long requests."""
    effort: str | None = None
    """The level that is asked for. None leaves it to the provider."""
    usual_effort: str = "none"
    cache_min_tokens: int = 1024
    has_cache_marks: bool = False
    """Of OpenAI's newer kind."""
    rambles: bool = False
    """It often never stops, so that the token limit is how its replies end."""
    max_output_tokens: int | None = None
    retires_on: date | None = None
    successor: str | None = None

    def retirement(self, model: str) -> str | None:
        if self.retires_on is None:
            return None
        verb = "is retiring" if self.retires_on > datetime.now(UTC).date() else "was to be retired"
        advice = f"Its successor is {self.successor}." if self.successor else "Name a newer model."
        return f"{model} {verb} on {self.retires_on}, says DSPy's table. {advice}"

    def caches(self, tokens: float) -> bool:
        """Whether a shared beginning of this length costs less the second time."""
        is_cheaper = self.price is not None and self.price.cached_usd < self.price.input_usd
        return is_cheaper and tokens >= self.cache_min_tokens


def is_claude(model: str) -> bool:
    return model.startswith("anthropic/") or "claude" in model.lower()


def given_price(model: str, given: Mapping[str, Price]) -> Price | None:
    """`given` holds the prices from --price, under a name with or without its provider."""
    return given.get(model) or given.get(model.partition("/")[2])


def terms_of(model: str, given: Mapping[str, Price], effort: str | None = None) -> Terms:
    listed = _listed(model)
    info = listed if _price_in(listed) else listed | _at_its_maker(model)
    own = given_price(model, given)
    if own and is_claude(model):
        own = replace(own, cache_write_usd=_CLAUDE_WRITE_FACTOR * own.input_usd)
    retires = info.get("deprecation_date")
    return Terms(
        price=own or _price_in(info),
        is_list_price=bool(_price_in(listed)) and not own,
        effort=effort,
        usual_effort=_usual_effort(model, info),
        cache_min_tokens=int(info.get("prompt_cache_min_tokens") or Terms().cache_min_tokens),
        has_cache_marks=bool(info.get("supports_prompt_cache_breakpoint")),
        max_output_tokens=info.get("max_output_tokens"),
        retires_on=date.fromisoformat(retires) if retires else None,
        successor=info.get("successor_model"),
    )


def _listed(model: str) -> dict[str, Any]:
    from dspy.clients.model_metadata import model_info

    from evolution.models.providers import route_of

    route = route_of(model)
    return dict(model_info(route.provider, route.model)) if route else {}


def _at_its_maker(model: str) -> dict[str, Any]:
    """OpenRouter passes on the makers' list prices, and DSPy's table has few of its models."""
    from dspy.clients.model_metadata import model_info

    gateway, _, rest = model.partition("/")
    maker, _, name = rest.partition("/")
    if gateway != "openrouter" or maker not in _MAKERS:
        return {}
    return dict(model_info(_MAKERS[maker], name.replace(".", "-") if is_claude(name) else name))


def _price_in(info: Mapping[str, Any]) -> Price | None:
    read, written = info.get("input_cost_per_token"), info.get("output_cost_per_token")
    if read is None or written is None:
        return None
    cached = info.get("cache_read_input_token_cost") or read
    return Price(read, written, cached, info.get("cache_creation_input_token_cost") or read)


def _usual_effort(model: str, info: Mapping[str, Any]) -> str:
    if is_claude(model):
        thinks = info.get("thinking_always_on") or info.get("thinking_on_by_default")
    else:
        thinks = info.get("supports_reasoning")
    return str(info.get("default_reasoning_effort") or "medium") if thinks else "none"
