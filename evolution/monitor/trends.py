"""The monitor's page: each target's success in real use by week, beside its runs."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evolution.core.changes.versions import versions_of
from evolution.monitor.metrics import DAY, Use, Uses, failures
from evolution.monitor.triage import Ranked
from evolution.report.outputs import render
from evolution.store.ledger import Ledger
from evolution.system.folders import state_home, write_atomically

WEEKS, MOST_TARGETS = 26, 20
_WEEK = 7 * DAY
_MEASURES = {"tools": "Requests whose first tool was the right one"}


def write(uses: Uses, ranked: Sequence[Ranked], news: Sequence[str]) -> Path:
    end = max([found[-1].at for found in uses.values() if found], default=time.time())
    first = min([found[0].at for found in uses.values() if found], default=end)
    weeks = min(WEEKS, max(4, int((end - first) // _WEEK) + 1))
    path = state_home() / "trends.html"
    page = render(
        "trends.html",
        title="Trends",
        news=news,
        ranked=ranked,
        targets=[
            _target(row.target, uses.get(row.target, []), end, weeks)
            for row in ranked[:MOST_TARGETS]
        ],
        first_day=_day(end - weeks * _WEEK),
        last_day=_day(end),
    )
    write_atomically(path, page)
    return path


def _target(label: str, uses: Sequence[Use], end: float, weeks: int) -> dict[str, Any]:
    by_week = defaultdict(list)
    for use in uses:
        by_week[int((end - use.at) // _WEEK)].append(use)
    states = {version.run.run: version for version in versions_of(label)}
    merges = [
        (v.number, 1 - (end - v.since) / (weeks * _WEEK))
        for v in states.values()
        if v.state == "merged"
    ]
    return {
        "label": label,
        "measure": _MEASURES.get(label.partition(":")[0], "Uses that went well"),
        "points": [
            {
                "x": 1 - (ago + 0.5) / weeks,
                "y": 1 - failures(found) / len(found),
                "uses": len(found),
            }
            for ago, found in sorted(by_week.items(), reverse=True)
            if ago < weeks
        ],
        "merges": [(number, min(1.0, x)) for number, x in merges if x >= 0],
        "runs": [
            (run, _day(run.at), states[run.run].state if run.run in states else "")
            for run in Ledger(label).runs()[-10:]
        ],
    }


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))
