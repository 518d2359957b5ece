"""Single cases that went from passing to failing. A few cases can show this, and little else."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from evolution.core.proof import interval
from evolution.core.proof.paired import Pairing
from evolution.domain.errors import BudgetSpent
from evolution.domain.rollout import Pair, Rollout, mostly

_FURTHER_REPEATS = 3
_MOST_REPEATED = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Break:
    case: str
    """Its id, or where it is written."""
    runs: int
    passes_before: int
    passes_after: int
    is_sure: bool
    """Fisher's exact test rules out luck."""


def flipped(pairs: Sequence[Pair]) -> list[Pair]:
    return [p for p in pairs if _mostly_passes(p.before) and not _mostly_passes(p.after)]


def could_be_a_collapse(pairs: Sequence[Pair], broken: int) -> bool:
    """At least two cases and a third of those that passed are broken, and few were mended."""
    mended = sum(_mostly_passes(p.after) and not _mostly_passes(p.before) for p in pairs)
    return broken >= max(2, passing(pairs) / 3, 2 * mended)


def passing(pairs: Sequence[Pair]) -> int:
    return sum(_mostly_passes(pair.before) for pair in pairs)


def repeated(pairing: Pairing, pairs: Sequence[Pair]) -> list[Pair]:
    """With further rollouts, as far as the budget goes."""
    again, rest = list(pairs[:_MOST_REPEATED]), list(pairs[_MOST_REPEATED:])
    if not again:
        return []
    try:
        more = pairing.pairs([p.case for p in again], len(again[0].after) + _FURTHER_REPEATS)
    except BudgetSpent:
        return again + rest
    return flipped(more) + rest


def break_of(pair: Pair) -> Break:
    runs = len(pair.after)
    before, after = (sum(r.passed for r in arm) for arm in (pair.before, pair.after))
    passes = before + after
    ways = sum(comb(runs, n) * comb(runs, passes - n) for n in range(after + 1))
    return Break(
        case=pair.case.id or pair.case.where,
        runs=runs,
        passes_before=before,
        passes_after=after,
        is_sure=ways / comb(2 * runs, passes) <= interval.ALPHA,
    )


def _mostly_passes(rollouts: Sequence[Rollout]) -> bool:
    return mostly([rollout.passed for rollout in rollouts])
