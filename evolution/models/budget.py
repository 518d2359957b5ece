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
"""1, and then -1 for one that --max-cost kept from starting."""


@dataclass(slots=True)
class Bill:
    """Filled in by the caller once the call's usage is known."""

    usage: Usage | None = None
    once_usd: float = 0.0
    least_usd: float = 0.0
    """What a call that was stopped is known to have cost by then."""


class Budget:
    """Totals come from the journal, so the limits hold across a resume."""

    def __init__(self, journal: Journal, max_rollouts: int | None, max_cost: float | None) -> None:
        self.max_rollouts, self.max_cost = max_rollouts, None if max_cost == math.inf else max_cost
        self.rollouts = sum(_ATTEMPT.all(journal))
        self._rollouts_ended = self.rollouts
        self.calls: Counter[str] = Counter()
        self.usage: dict[str, Usage] = {}
        self.foreseen: dict[str, Work] = {}
        self._journal = journal
        self._changed = threading.Condition()
        self._on_rollouts_usd = 0.0
        self._unended_usd: dict[int, list[float]] = {}
        """What each call of each thread's rollout has cost."""
        self._set_aside, self._set_aside_at_usd = 0, math.inf
        self._kept_back = 0
        self._spent_usd: dict[str, float] = {}
        self._under_way: list[tuple[str, float]] = []
        self._dearest_usd: dict[str, float] = {}
        """Of a role's calls that cost more than was reserved. 0 once one has ended well."""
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
            calls = self._unended_usd[threading.get_ident()] = []
        has_ended = False
        try:
            yield
            has_ended = True
        except BudgetSpent:
            if not calls:
                with self._changed:
                    self.rollouts += _ATTEMPT.add(self._journal, -1)
            raise
        finally:
            with self._changed:
                # One that a server turned down for free says nothing of what rollouts cost.
                self._rollouts_ended += has_ended or any(calls)
                self._on_rollouts_usd += sum(self._unended_usd.pop(threading.get_ident(), ()))

    @contextmanager
    def call(self, role: str, worst_usd: float = 0.0) -> Iterator[Bill]:
        """Meter one call. One that ends with no known cost is counted at its worst.

        A command has no worst price, and a server may bill more than it. So a role's first call
        goes alone, and later ones are taken to cost as much as any that was dearer than foreseen.
        """
        worst_usd, held_usd = self._reserve(role, worst_usd)
        bill, has_ended = Bill(), False
        try:
            yield bill
            has_ended = True
        finally:
            known = bill.usage.cost_usd if bill.usage else None
            counted = max(worst_usd, bill.least_usd) if known is None else known
            paid = Paid(role, bill.usage or NO_USAGE, counted, worst_usd, bill.once_usd)
            with self._changed:
                self._under_way.remove((role, held_usd))
                self._settle(paid)
                if has_ended:
                    self._dearest_usd.setdefault(role, 0.0)
                self._changed.notify_all()
                PAID.add(self._journal, paid)

    def has_worked(self, role: str) -> bool:
        return role in self._dearest_usd

    def _dearest(self, role: str) -> float:
        return self._dearest_usd.get(role, 0.0)

    def _spent(self, limit: str) -> BudgetSpent:
        kept = " beside what is kept for the proof" if self._set_aside else ""
        return BudgetSpent(f"{limit} allows no more{kept}")

    def _reserve(self, role: str, worst_usd: float) -> tuple[float, float]:
        """The call's worst cost, and what is held back from other calls while it runs."""
        with self._changed:
            while not self._may_start(role, reserved := max(worst_usd, self._dearest(role))):
                if not self._under_way:
                    raise self._spent(f"--max-cost {self.max_cost:g}")
                self._changed.wait()  # Calls under way usually settle far below their worst.
            if reserved:
                _RESERVED.add(self._journal, reserved)
            held_usd = max(worst_usd, _MOST_RISE * self._dearest(role))
            self._under_way.append((role, held_usd))
            return reserved, held_usd

    def _may_start(self, role: str, worst_usd: float) -> bool:
        if self.max_cost is None:
            return True
        if not self.has_worked(role) and role in dict(self._under_way):
            return False
        held_usd = sum(usd for _, usd in self._under_way)
        return self.spent_usd + held_usd + worst_usd + self._kept_usd <= self.max_cost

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
        if paid.counted_usd > paid.reserved_usd:
            self._dearest_usd[paid.role] = max(paid.counted_usd, self._dearest(paid.role))
        if paid.role in ("agent", "judge"):
            recurring_usd = max(0.0, paid.counted_usd - paid.once_usd)
            if threading.get_ident() in self._unended_usd:
                self._unended_usd[threading.get_ident()].append(recurring_usd)
            else:
                self._on_rollouts_usd += recurring_usd
