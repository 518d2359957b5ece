"""A total that leaves out an unknown part says so."""

import pytest

from evolution.domain.rollout import Usage
from evolution.domain.settings import Settings
from evolution.models.budget import Paid
from evolution.report.totals import total_of

KNOWN = Paid("agent", Usage(cost_usd=2.0), 2.0, 3.0)


@pytest.mark.parametrize(
    ("role", "lost_usd", "total", "said"),
    [
        ("judge", 0, None, "At least $2.00: no cost is known for 1 call of the judge."),
        ("proposer", 0, 2.0, "leaves out what has no known cost: 1 call of the proposer."),
        (None, 0.5, 2.0, "calls that a stop cut short (at most $0.50)."),
    ],
)
def test_an_unknown_part_is_named(role, lost_usd, total, said):
    paid = [KNOWN, *([Paid(role, Usage(), 0, 0)] if role else [])]
    found, note = total_of(paid, lost_usd, Settings(proposer_cmd="true"))
    assert found == total and note.endswith(said)
    assert total_of([KNOWN], 0, Settings()) == (2.0, None)
