"""What a rollout is taken to cost, which decides how much of a limit the search may use."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from evolution.domain.rollout import Usage
from evolution.models.budget import Budget
from evolution.store.journal import Journal


def pay(budget, usd, once_usd=0.0):
    with budget.call("agent", usd) as bill:
        bill.usage, bill.once_usd = Usage(cost_usd=usd), once_usd


def roll_out(budget, *usd):
    with budget.rollout():
        pay(budget, *usd)


def test_neither_filling_the_cache_nor_a_rollout_under_way_makes_rollouts_look_dear():
    budget = Budget(journal := Journal(), None, 10.0)
    budget.set_aside(100)
    with budget.rollout(), ThreadPoolExecutor(1) as other:
        pay(budget, 0.5, 0.48)
        other.submit(roll_out, budget, 0.02).result()
        assert budget.rollout_usd == pytest.approx(0.02)

    assert Budget(journal, None, 10.0).rollout_usd == pytest.approx(0.02)
    assert budget.spent_usd == pytest.approx(0.52)


def test_rollouts_that_turn_out_dearer_leave_the_search_its_dollars():
    budget = Budget(Journal(), None, 10.0)
    roll_out(budget, 0.02)
    budget.set_aside(250)

    for _ in range(95):
        roll_out(budget, 0.04)

    assert 0 < budget.rollouts_to_spare < 5
