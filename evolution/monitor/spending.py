"""The weekly budget, kept in the ledger so that it holds however often the monitor is started."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from evolution.cases.history.exchange import Exchange
from evolution.domain.errors import BudgetSpent, CallError, InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import MonitorSettings, Settings
from evolution.models.budget import Budget
from evolution.monitor.metrics import DAY
from evolution.programs.judging import grade
from evolution.session import JOURNAL_NAME, Session
from evolution.store.journal import Journal
from evolution.store.ledger import Ledger, all_rows

# Short of seven days, so that last week's job has left the window when this week's starts.
_WEEK_SECONDS = 6.5 * DAY
MOST_JUDGED = 200
_RUBRIC = "The reply does what the person asked, and is complete and correct as far as can be seen."


class WeeklyBudget:
    def __init__(self, monitor: MonitorSettings) -> None:
        self._monitor = monitor

    @property
    def rollouts_left(self) -> int:
        return self._monitor.weekly_rollouts - sum(row["rollouts"] for row in _this_week())

    @property
    def usd_left(self) -> float | None:
        limit = self._monitor.weekly_cost
        return None if limit is None else max(0.0, limit - sum(row["usd"] for row in _this_week()))

    def why_spent(self) -> str | None:
        if sum(row["rollouts"] > 0 for row in _this_week()) >= self._monitor.weekly_runs:
            return f"--weekly-runs {self._monitor.weekly_runs} is used up"
        if self.rollouts_left <= 0:
            return f"--weekly-rollouts {self._monitor.weekly_rollouts} is used up"
        return (
            f"--weekly-cost {self._monitor.weekly_cost:g} is used up"
            if self.usd_left == 0
            else None
        )

    @contextmanager
    def share(
        self, ledger: Ledger, settings: Settings, facts: dict[str, Any]
    ) -> Iterator[tuple[Settings, dict[str, Any]]]:
        """Settings limited to what is left, all of which counts as spent until the run ends."""
        rollouts, usd, (had_rollouts, had_usd) = (
            self.rollouts_left,
            self.usd_left,
            _spent_in(settings),
        )
        limited = replace(
            settings,
            max_rollouts=_least(settings.max_rollouts, had_rollouts + rollouts),
            max_cost=_least(settings.max_cost, None if usd is None else had_usd + usd),
        )
        row = facts | {"id": uuid.uuid4().hex, "resumable": True}
        ledger.add("monitor_run", **row, rollouts=rollouts, usd=usd or 0.0)
        try:
            yield limited, row
            row["resumable"] = False
        except InputError:
            row["resumable"] = False
            raise
        finally:
            has_rollouts, has_usd = _spent_in(settings)
            ledger.add(
                "monitor_run", **row, rollouts=has_rollouts - had_rollouts, usd=has_usd - had_usd
            )


@contextmanager
def history_judge(
    settings: Settings, budget: WeeklyBudget, progress: Progress
) -> Iterator[Callable[[Exchange], float | None]]:
    """Scores an exchange. One that it cannot score, or has no budget for, stays unjudged."""
    with ExitStack() as cleanup:
        session = Session(replace(settings, max_cost=budget.usd_left), progress, None, cleanup)
        model = session.models["judge"]

        def score(exchange: Exchange) -> float | None:
            if session.budget.calls["judge"] >= MOST_JUDGED or not exchange.request:
                return None
            try:
                return grade(session.retry, model, exchange.request, _RUBRIC, exchange.reply).score
            except (CallError, BudgetSpent) as error:
                session.note(f"Some uses were not judged: {error}")
                return None

        try:
            yield score
        finally:
            Ledger("").add("monitor_run", id=session.id, rollouts=0, usd=session.budget.spent_usd)


def _this_week() -> list[dict[str, Any]]:
    rows = {row["id"]: row for row in all_rows("monitor_run")}
    return [row for row in rows.values() if time.time() - row["at"] < _WEEK_SECONDS]


def _spent_in(settings: Settings) -> tuple[int, float]:
    if not settings.out or not (settings.out / JOURNAL_NAME).exists():
        return 0, 0.0
    with closing(Journal(settings.out / JOURNAL_NAME)) as journal:
        budget = Budget(journal, None, None)
        return budget.rollouts, budget.spent_usd


def _least(*limits: Any) -> Any:
    return min((limit for limit in limits if limit is not None), default=None)
