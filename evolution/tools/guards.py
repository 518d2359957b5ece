"""No tool may gain by taking another's calls."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist, fmean

from evolution.domain.check import Check
from evolution.domain.rollout import Pair, Rollout, mean_score
from evolution.report.formats import percent
from evolution.text.lines import count

NONE = "none"
FALSE_ALARMS = 0.03
"""Shared among all the tools, so that a large set is blocked no more often than a small one."""
_HEADER = ("Expected tool", "Cases", "Before", "After", "Called before", "Called after")


def first_call(rollout: Rollout) -> str:
    return rollout.reply.tool_calls[0].name if rollout.reply.tool_calls else NONE


def per_tool_check(pairs: Sequence[Pair]) -> Check:
    """Requests that need no tool are guarded like one more tool's."""
    by_tool = defaultdict(list)
    for pair in pairs:
        if (wanted := pair.case.expected_tool) and pair.is_scored:
            by_tool[NONE if wanted.lower() == NONE else wanted].append(pair)
    if not by_tool:
        return Check("per_tool", "not run", "no held-out case has an `expected_tool`")
    changes = {tool: _changes(held) for tool, held in by_tool.items()}
    rows = {
        tool: _row(tool, by_tool[tool]) for tool in sorted(changes, key=lambda t: fmean(changes[t]))
    }
    table = (_HEADER, *rows.values())
    if harmed := harmed_tools(changes):
        falls = (f"{tool} falls from {rows[tool][2]} to {rows[tool][3]}" for tool in harmed)
        return Check("per_tool", "failed", f"{'; '.join(falls)}, which is more than noise", table)
    lower = sum(sum(values) < -1e-9 for values in changes.values())
    detail = (
        f"no rate falls by more than noise; {lower} of {count(len(changes), 'rate')} fell at all. "
        "The confusion table shows every tool that has held-out cases; no other is guarded"
    )
    return Check("per_tool", "passed", detail, table)


def harmed_tools(changes: Mapping[str, Sequence[float]]) -> list[str]:
    """`changes` holds, for each tool, after less before for each of its independent cases.

    Noise is as likely to win a case as to lose one. So its size shows in the tool's own wins and
    in the other tools' losses, neither of which a theft from this tool adds to. That finds a
    theft among a handful of cases, where a sign test on the tool alone could find nothing.
    """
    bar = NormalDist().inv_cdf(1 - FALSE_ALARMS / len(changes))
    harmed = []
    for tool, own in changes.items():
        others = [change for name, values in changes.items() if name != tool for change in values]
        by_others = 2 * len(own) * fmean([min(0, change) ** 2 for change in others] or [1])
        by_own_wins = 2 * sum(max(0, change) ** 2 for change in own)
        at_most = sum(change**2 for change in own)
        variance = 1 + min(at_most, max(by_others, by_own_wins))
        if -sum(own) > bar * math.sqrt(variance):
            harmed.append(tool)
    return harmed


def _changes(pairs: Sequence[Pair]) -> list[float]:
    groups = defaultdict(list)
    for pair in pairs:
        change = (mean_score(pair.after) or 0.0) - (mean_score(pair.before) or 0.0)
        groups[pair.case.unit].append(change)
    return [fmean(changes) for changes in groups.values()]


def _row(tool: str, pairs: Sequence[Pair]) -> tuple[str, ...]:
    arms = [r for p in pairs for r in p.before], [r for p in pairs for r in p.after]
    return (tool, str(len(pairs)), *(percent(mean_score(arm)) for arm in arms), *map(_calls, arms))


def _calls(rollouts: Iterable[Rollout]) -> str:
    calls = Counter(first_call(rollout) for rollout in rollouts if rollout.score is not None)
    return ", ".join(f"{name} {n / calls.total():.0%}" for name, n in calls.most_common(5))
