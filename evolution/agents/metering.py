"""Keep to --max-cost with a program whose cost is known only once it has run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from evolution.models.budget import Bill, Budget


class Meter:
    """Takes each call to cost as much as the dearest so far."""

    def __init__(self, budget: Budget, role: str) -> None:
        self._budget, self._role = budget, role
        bills = [paid.counted_usd for paid in budget.paid if paid.role == role]
        self.dearest_usd = max(bills, default=0) or None
        self._first_call = threading.Lock()

    @contextmanager
    def call(self) -> Iterator[Bill]:
        # Under a cost limit the first call runs alone, since nothing yet says what one costs.
        unpriced = self._budget.max_cost is not None and self.dearest_usd is None
        with (
            self._first_call if unpriced else nullcontext(),
            self._budget.call(self._role, self.dearest_usd or 0.0, is_guess=True) as bill,
        ):
            try:
                yield bill
            except BaseException:
                self._saw(bill.usage.cost_usd if bill.usage else None)
                raise
            self._saw((bill.usage.cost_usd if bill.usage else None) or 0.0)

    def _saw(self, cost_usd: float | None) -> None:
        if cost_usd is not None:
            self.dearest_usd = max(self.dearest_usd or 0.0, cost_usd)
