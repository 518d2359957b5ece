"""A run's whole cost, and what that figure leaves out."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evolution.domain.settings import Settings
from evolution.models.budget import Paid
from evolution.report.formats import dollars
from evolution.text.lines import count

Total = tuple[float | None, str | None]


def total_of(paid: Sequence[Paid], lost_usd: float, settings: Settings) -> Total:
    """`lost_usd` is the most that the calls which a stop cut short can have cost."""
    unknown = Counter(call.role for call in paid if call.usage.cost_usd is None)
    known = [call.usage.cost_usd for call in paid if call.usage.cost_usd is not None]
    return summed(known, unknown, settings, lost_usd)


def summed(
    known_usd: Sequence[float], unknown: Mapping[str, int], settings: Settings, lost_usd: float = 0
) -> Total:
    """`unknown` counts the other calls, by role. Any of them makes the total None, except a
    proposer command's: that is often a script, which costs nothing."""
    optional = {"proposer"} if settings.proposer_cmd else set()
    total = sum(known_usd) if known_usd and unknown.keys() <= optional else None
    missing = [f"{count(calls, 'call')} of the {role}" for role, calls in unknown.items()]
    if lost_usd > 0:
        missing.append(f"calls that a stop cut short (at most {dollars(lost_usd)})")
    if total is not None and missing:
        return total, f"That leaves out what has no known cost: {', '.join(missing)}."
    if any(known_usd) and missing:
        least = dollars(sum(known_usd))
        return None, f"At least {least}: no cost is known for {', '.join(missing)}."
    return total, None
