import inspect
from pathlib import Path

from evolution.run import decide


def test_the_design_page_shows_the_run_as_it_stands_in_the_code():
    assert inspect.getsource(decide) in (Path(__file__).parents[2] / "PLAN.md").read_text()
