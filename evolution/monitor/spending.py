"""The weekly budget, kept in the ledger so that it holds however often the monitor is started."""

import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from evolution.cases.history.exchange import Exchange
from evolution.domain.errors import BudgetSpent, CallError, InputError
from evolution.domain.progress import Progress
from evolution.domain.settings import MonitorSettings, Settings
from evolution.models.budget import Budget
from evolution.monitor.metrics import DAY
from evolution.programs.judging import grade
from evolution.session import Session
from evolution.store.journal import JOURNAL_NAME, Journal
from evolution.store.ledger import Ledger
from evolution.store.rows import Row
from evolution.text.lines import count

Number = TypeVar("Number", int, float)

# Short of seven days, so that last week's job has left the window when this week's starts.
_WEEK_SECONDS = 6.5 * DAY
MOST_JUDGED = 200
_RUBRIC = "The reply does what the person asked, and is complete and correct as far as can be seen."


@dataclass(slots=True, kw_only=True)
class Outlay:
    """What one run, check or judging of the history spent. The last row with an id counts."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    at: float = field(default_factory=time.time)
    rollouts: int = 0
    usd: float = 0.0
    out: str = ""
    """The folder of a run. This and the rest are empty for anything else."""
    evidence: str = ""
    seen_until: float = 0.0
    resumable: bool = False
    verdict: str | None = None

    def record(self, label: str = "") -> None:
        Ledger(label).add(_OUTLAY, self)


_OUTLAY = Row[Outlay]("monitor_run")


def outlays(label: str | None = None) -> list[Outlay]:
    """Of one target, or of all. Oldest first."""
    return Ledger(label).rows(_OUTLAY)


class WeeklyBudget:
    def __init__(self, monitor: MonitorSettings) -> None:
        self._monitor, self._is_default = monitor, monitor.weekly_cost is None
        limit = monitor.default_weekly_cost if self._is_default else monitor.weekly_cost
        self.limit_usd = None if limit == math.inf else limit

    @property
    def rollouts_left(self) -> int:
        return max(0, self._monitor.weekly_rollouts - sum(row.rollouts for row in _this_week()))

    @property
    def usd_left(self) -> float | None:
        return None if self.limit_usd is None else max(0.0, self.limit_usd - self.spent_usd)

    @property
    def spent_usd(self) -> float:
        return sum(row.usd for row in _this_week())

    def account(self) -> str:
        rollouts = count(sum(row.rollouts for row in _this_week()), "rollout")
        limit = "" if self.limit_usd is None else f" of ${self.limit_usd:g}"
        return f"${self.spent_usd:.2f}{limit} at known prices, and {rollouts}, this week."

    def why_spent(self) -> str | None:
        if sum(bool(row.out and row.rollouts) for row in _this_week()) >= self._monitor.weekly_runs:
            return f"--weekly-runs {self._monitor.weekly_runs} is used up"
        if not self.rollouts_left:
            return f"--weekly-rollouts {self._monitor.weekly_rollouts} is used up"
        return f"--weekly-cost {self.limit_usd:g} is used up" if self.usd_left == 0 else None

    def limited(self, settings: Settings) -> Settings:
        """To what is left, on top of what the run in their folder has spent."""
        (had_rollouts, had_usd), usd = _spent_in(settings), self.usd_left
        # A limit that the user did not choose must not stop their own agent from running.
        is_ours = self._is_default and usd is not None and settings.max_cost is None
        return replace(
            settings,
            max_rollouts=_least([settings.max_rollouts, max(1, had_rollouts + self.rollouts_left)]),
            max_cost=_least([settings.max_cost, None if usd is None else had_usd + usd]),
            allow_unpriced_cmd=settings.allow_unpriced_cmd or bool(is_ours and settings.agent_cmd),
        )

    def reserve(self, outlay: Outlay, label: str = "") -> None:
        """All that is left counts as spent until the outlay is recorded, should we be killed."""
        replace(outlay, rollouts=self.rollouts_left, usd=self.usd_left or 0.0).record(label)

    @contextmanager
    def share(self, label: str, settings: Settings, outlay: Outlay) -> Iterator[Settings]:
        """The settings for one run, whose cost is then recorded."""
        limited, (had_rollouts, had_usd) = self.limited(settings), _spent_in(settings)
        outlay.resumable = True
        self.reserve(outlay, label)
        try:
            yield limited
            outlay.resumable = False
        except InputError:
            outlay.resumable = False
            raise
        finally:
            has_rollouts, has_usd = _spent_in(settings)
            outlay.rollouts, outlay.usd = has_rollouts - had_rollouts, has_usd - had_usd
            outlay.record(label)


def with_way_forward(error: str) -> str:
    """A run speaks of --max-cost, which the user of a weekly limit never typed."""
    if "--max-cost cannot be kept" not in error:
        return error
    return (
        f"{error} Here that limit is the weekly one. In the settings file, give "
        'price = ["MODEL=IN,OUT"] (0,0 for your own server), or weekly_cost = inf under [monitor].'
    )


@contextmanager
def history_judge(
    settings: Settings, usd_left: float | None, progress: Progress
) -> Iterator[Callable[[Exchange], float | None]]:
    """Scores an exchange. One that it cannot score, or has no budget for, stays unjudged."""
    with ExitStack() as cleanup:
        session = Session(replace(settings, max_cost=usd_left), progress, None, cleanup)
        try:
            model = session.models["judge"]
        except InputError as error:
            raise InputError(with_way_forward(str(error))) from None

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
            Outlay(usd=session.budget.spent_usd).record()


def _this_week() -> list[Outlay]:
    rows = {row.id: row for row in outlays()}
    return [row for row in rows.values() if time.time() - row.at < _WEEK_SECONDS]


def _spent_in(settings: Settings) -> tuple[int, float]:
    if not settings.out or not (settings.out / JOURNAL_NAME).exists():
        return 0, 0.0
    with closing(Journal(settings.out / JOURNAL_NAME)) as journal:
        budget = Budget(journal, None, None)
        return budget.rollouts, budget.spent_usd


def _least(limits: Iterable[Number | None]) -> Number | None:
    return min((limit for limit in limits if limit is not None), default=None)
