"""The per-tool guard tells a theft from noise. benchmarks/per_tool_guard.py has the full table."""

import runpy
from pathlib import Path

import pytest

from evolution.tools.guards import harmed_tools

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "per_tool_guard.py"))


@pytest.mark.parametrize("world", SIMULATION["WORLDS"].values(), ids=list(SIMULATION["WORLDS"]))
def test_noise_passes_nine_times_in_ten_and_a_theft_does_not(world):
    assert SIMULATION["blocked_share"](world, 4, 20, 1, stolen=0, runs=400) < 0.1
    assert SIMULATION["blocked_share"](world, 4, 20, 1, stolen=1, runs=50) > 0.9


def test_a_few_lost_cases_count_where_nothing_else_moves():
    robbed = [-1] * 3 + [0] * 5
    assert harmed_tools({"thief": [1] * 9, "robbed": robbed, "other": [0] * 9}) == ["robbed"]
    assert harmed_tools({"thief": [1] * 9, "robbed": robbed, "other": [1, -1] * 5}) == []
