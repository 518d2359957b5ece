"""The hard limits. Every call is reserved before it starts and settled when it ends."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from evolution.domain.errors import BudgetSpent
from evolution.domain.price import Work
from evolution.domain.rollout import NO_USAGE, Usage
from evolution.store.journal import Journal
from evolution.store.rows import Row

# The winner's text is often longer than what has been run so far, so its rollouts cost more.
COST_ALLOWANCE = 1.2
_MOST_RISE = 5
"""Calls with no known price may become this many times dearer, and still overshoot by only one."""


@dataclass(frozen=True, slots=True)
class Paid:
    role: str
    usage: Usage
    counted_usd: float
    """Against --max-cost: the call's cost or, where that is not known, its worst."""
    reserved_usd: float
    once_usd: float = 0.0
    """The part that put a new text in the provider's cache, which later calls are spared."""


PAID = Row[Paid]("bill")
_RESERVED = Row[float]("reserve")
_ATTEMPT = Row[int]("attempt")


@dataclass(slots=True)
class Bill:
    """Filled in by the caller once the call's usage is known."""

    usage: Usage | None = None
    once_usd: float = 0.0


class Budget:
    """Totals come from the journal, so the limits hold across a resume."""

    def __init__(self, journal: Journal, max_rollouts: int | None, max_cost: float | None) -> None:
        self.max_rollouts, self.max_cost = max_rollouts, max_cost
        self.rollouts = len(_ATTEMPT.all(journal))
        self._rollouts_ended = self.rollouts
        self.calls: Counter[str] = Counter()
        self.usage: dict[str, Usage] = {}
        self.foreseen: dict[str, Work] = {}
        self._journal = journal
        self._changed = threading.Condition()
        self._on_rollouts_usd = 0.0
        self._unended_usd: dict[int, float] = {}
        """What each thread's rollout has cost so far."""
        self._set_aside, self._set_aside_at_usd = 0, math.inf
        self._kept_back = 0
        self._spent_usd: dict[str, float] = {}
        self._under_way: list[float] = []
        self.paid: list[Paid] = []
        for paid in PAID.all(journal):
            self._settle(paid)
        # Calls that a kill cut short may have been charged in full.
        lost = sum(_RESERVED.all(journal)) - sum(paid.reserved_usd for paid in self.paid)
        self.lost_usd = self._spent_usd["lost"] = round(lost, 9)

    @property
    def rollouts_left(self) -> int | None:
        if self.max_rollouts is None:
            return None
        return max(0, self.max_rollouts - self.rollouts - self._set_aside - self._kept_back)

    @property
    def spent_usd(self) -> float:
        """What counts against --max-cost."""
        return sum(self._spent_usd.values())

    def foresee(self, role: str, work: Work) -> None:
        """What a dry run leaves undone counts as spent, so that it makes the real run's plan."""
        self.foreseen[role] = self.foreseen.get(role, Work()) + work
        self._spent_usd[role] = self._spent_usd.get(role, 0) + (work.cost_usd or 0)

    def set_aside(self, rollouts: int) -> None:
        """Keep this many rollouts, and their likely cost, for later stages.

        If rollouts then turn out dearer, those stages get fewer, and do not starve this one.
        """
        self._set_aside, self._set_aside_at_usd = rollouts, self.rollout_usd or math.inf

    def keep_back(self, rollouts: int) -> None:
        """Keep these as well, for the end of the search. It cannot touch what is set aside."""
        self._kept_back = rollouts

    @property
    def rollouts_to_spare(self) -> int | None:
        """About how many more the present stage can have, under both limits."""
        with self._changed:
            if self.max_cost is None or not self.rollout_usd:
                return self.rollouts_left
            left_usd = max(0, self.max_cost - self.spent_usd - self._kept_usd)
            affordable = int(left_usd / (self.rollout_usd * COST_ALLOWANCE))
        return affordable if self.rollouts_left is None else min(affordable, self.rollouts_left)

    @contextmanager
    def rollout(self) -> Iterator[None]:
        """Count one attempt at a case, whether or not it ends well."""
        with self._changed:
            if self.rollouts_left == 0:
                raise self._spent(f"--max-rollouts {self.max_rollouts}")
            _ATTEMPT.add(self._journal, 1)
            self.rollouts += 1
            self._unended_usd[threading.get_ident()] = 0.0
        try:
            yield
        finally:
            with self._changed:
                self._rollouts_ended += 1
                self._on_rollouts_usd += self._unended_usd.pop(threading.get_ident(), 0.0)

    @contextmanager
    def call(self, role: str, worst_usd: float, *, is_guess: bool = False) -> Iterator[Bill]:
        """Meter one call. One that ends with no known cost is counted at its worst."""
        held_usd = worst_usd * _MOST_RISE if is_guess else worst_usd
        self._reserve(worst_usd, held_usd)
        bill = Bill()
        try:
            yield bill
        finally:
            known = bill.usage.cost_usd if bill.usage else None
            counted = worst_usd if known is None else known
            paid = Paid(role, bill.usage or NO_USAGE, counted, worst_usd, bill.once_usd)
            with self._changed:
                self._under_way.remove(held_usd)
                self._settle(paid)
                self._changed.notify_all()
                PAID.add(self._journal, paid)

    def _spent(self, limit: str) -> BudgetSpent:
        kept = " beside what is kept for the proof" if self._set_aside else ""
        return BudgetSpent(f"{limit} allows no more{kept}")

    def _reserve(self, worst_usd: float, held_usd: float) -> None:
        with self._changed:
            while not self._affordable(worst_usd):
                if not self._under_way:
                    raise self._spent(f"--max-cost {self.max_cost:g}")
                self._changed.wait()  # Calls under way usually settle far below their worst.
            if worst_usd:
                _RESERVED.add(self._journal, worst_usd)
            self._under_way.append(held_usd)

    def _affordable(self, worst_usd: float) -> bool:
        if self.max_cost is None:
            return True
        return self.spent_usd + sum(self._under_way) + worst_usd + self._kept_usd <= self.max_cost

    @property
    def _kept_usd(self) -> float:
        aside = self._set_aside * min(self.rollout_usd, self._set_aside_at_usd)
        return (aside + self._kept_back * self.rollout_usd) * COST_ALLOWANCE

    @property
    def rollout_usd(self) -> float:
        """The mean of those that have ended, without what is paid once a text. 0 before any."""
        return self._on_rollouts_usd / self._rollouts_ended if self._rollouts_ended else 0.0

    def _settle(self, paid: Paid) -> None:
        self.paid.append(paid)
        self.calls[paid.role] += 1
        self.usage[paid.role] = self.usage.get(paid.role, NO_USAGE) + paid.usage
        self._spent_usd[paid.role] = self._spent_usd.get(paid.role, 0) + paid.counted_usd
        if paid.role in ("agent", "judge"):
            recurring_usd = max(0.0, paid.counted_usd - paid.once_usd)
            if threading.get_ident() in self._unended_usd:
                self._unended_usd[threading.get_ident()] += recurring_usd
            else:
                self._on_rollouts_usd += recurring_usd
