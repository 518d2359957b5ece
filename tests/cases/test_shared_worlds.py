"""Written cases that share a world."""

from hypothesis import given
from hypothesis import strategies as st

from evolution.cases.shared_worlds import kept_apart
from evolution.domain.case import Case


def written(sizes):
    return [
        Case(task_input=f"review {world}-{number}", setup=f"touch {world}")
        for world, size in enumerate(sizes)
        for number in range(size)
    ]


@given(st.lists(st.integers(4, 6), min_size=4, max_size=12))
def test_no_world_is_both_practised_and_held_out_and_more_cases_move_none(sizes):
    cases = kept_apart(written(sizes))
    held = [case for case in cases if case.split == "holdout"]
    practised = {case.setup for case in cases if case.split in ("train", "val")}
    assert all(case.split for case in cases) and not practised & {case.setup for case in held}
    assert abs(len(held) - 0.45 * len(cases)) <= max(sizes) / 2 + 1e-9
    assert kept_apart(written([*sizes, 5, 5]))[: len(cases)] == cases


def test_one_world_for_all_is_split_like_any_other_cases():
    assert {case.split for case in kept_apart(written([20]))} == {None}
