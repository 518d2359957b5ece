"""What a model's tokens cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evolution.domain.errors import InputError

_MILLION = 1e6


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for one token."""

    input_usd: float
    output_usd: float
    cached_usd: float
    cache_write_usd: float

    def of(self, read: float, written: float, cached: float = 0, stored: float = 0) -> float:
        """`read` includes the tokens that came from the cache, and those stored in it."""
        fresh = max(0.0, read - cached - stored)
        on_cache = self.cached_usd * cached + self.cache_write_usd * stored
        return self.input_usd * fresh + on_cache + self.output_usd * written


FREE = Price(0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class Work:
    """Some calls of one role. None is unknown."""

    calls: float = 0
    tokens: float | None = 0
    cost_usd: float | None = 0

    def __add__(self, other: "Work") -> "Work":
        tokens, cost = (
            _known_sum(self.tokens, other.tokens),
            _known_sum(self.cost_usd, other.cost_usd),
        )
        return Work(self.calls + other.calls, tokens, cost)

    def __mul__(self, times: float) -> "Work":
        if not times:
            return Work()
        tokens, cost = (None if n is None else n * times for n in (self.tokens, self.cost_usd))
        return Work(self.calls * times, tokens, cost)


def read_prices(given: Sequence[str]) -> dict[str, Price]:
    """The values of --price, by model. The last for a model counts."""
    prices = {}
    for text in given:
        model, _, figures = text.rpartition("=")
        try:
            usd = [float(word.strip().removeprefix("$")) / _MILLION for word in figures.split(",")]
        except ValueError:
            usd = []
        if not model.strip() or len(usd) not in (2, 3) or not all(0 <= n < math.inf for n in usd):
            raise InputError(
                f"--price is {text!r}. Write MODEL=IN,OUT or MODEL=IN,OUT,CACHED, in US dollars "
                "for a million tokens, such as openai/my-model=3,15,0.3"
            )
        prices[model.strip()] = Price(usd[0], usd[1], usd[2] if usd[2:] else usd[0], usd[0])
    return prices


def _known_sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
