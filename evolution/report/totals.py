"""A run's whole cost, and what that figure leaves out."""

from collections import Counter
from collections.abc import Collection, Sequence

from evolution.models.budget import Paid
from evolution.report.formats import dollars
from evolution.text.lines import count


def total_of(
    paid: Sequence[Paid], lost_usd: float, optional: Collection[str] = ()
) -> tuple[float | None, str | None]:
    """The total is None unless each call's cost is known, but for those of the `optional` roles.

    `lost_usd` is the most that calls can have cost which were under way when a run was stopped.
    """
    unknown = Counter(call.role for call in paid if call.usage.cost_usd is None)
    known = [call.usage.cost_usd for call in paid if call.usage.cost_usd is not None]
    total = sum(known) if known and unknown.keys() <= set(optional) else None
    missing = [f"{count(calls, 'call')} of the {role}" for role, calls in unknown.items()]
    if lost_usd > 0:
        missing.append(f"calls that a stop cut short (at most {dollars(lost_usd)})")
    if not missing or not (any(known) or total is not None):
        return total, None
    if total is None:
        return None, f"At least {dollars(sum(known))}: no bill is known for {', '.join(missing)}."
    return total, f"That leaves out what has no known bill: {', '.join(missing)}."
