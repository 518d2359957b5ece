"""The split keeps look-alikes together, and never unseals a holdout case."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolution.core.dataset_builder import split
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.store.ledger import Ledger

SUBJECTS = ["bag", "lamp", "chair", "kettle", "mirror", "ladder", "pillow", "carpet"]
CASES = st.lists(
    st.builds(
        lambda subject, number, ending, group: Case(
            task_input=f"can I return the {subject} from order {number} that came broken{ending}",
            expected="yes",
            group=group,
        ),
        st.sampled_from(SUBJECTS[:3]),
        st.integers(0, 8),
        st.sampled_from(["", "?", " please"]),
        st.sampled_from([None, None, None, "a", "b", "c"]),
    ),
    min_size=1,
    max_size=30,
)


def splits(cases, remembered=None):
    return {c.question: c.split for c in split(cases, remembered or {}, lambda _: None).cases}


def held(placed):
    return {question for question, name in placed.items() if name == "holdout"}


@given(CASES)
def test_groups_and_near_duplicates_share_a_split(cases):
    placed = splits(cases)
    for tie in (lambda case: case.group, lambda case: case.task_input.split("broken")[0]):
        found = {(tie(case), placed[case.question]) for case in cases if tie(case)}
        assert len(found) == len(dict(found))


@given(CASES, CASES, st.randoms())
def test_added_or_reordered_cases_move_nothing_out_of_the_holdout(first, added, rng):
    grown = first + added
    rng.shuffle(grown)
    assert held(splits(first)) <= held(splits(grown))


@given(CASES, CASES)
def test_with_the_ledger_no_edit_of_the_file_moves_anything_out(first, second):
    before = splits(first)
    after = splits(second + first[::2], before)
    assert held(before) & after.keys() <= held(after)


def test_the_ledger_remembers_for_each_target():
    Ledger("skill:a").record_splits({"q": "holdout"})
    assert (Ledger("skill:a").splits(), Ledger("skill:b").splits()) == ({"q": "holdout"}, {})


def test_cases_from_one_template_do_not_collapse_into_one():
    words = [a + b for a in SUBJECTS for b in SUBJECTS]
    template = "please tell me which of our docks should take the {} that came in this morning"
    notes = []
    dataset = split(
        [Case(task_input=template.format(w), expected="x") for w in words], {}, notes.append
    )
    assert min(map(len, (dataset.train, dataset.val, dataset.holdout))) >= 8
    assert "template" in notes[0]


def test_a_template_whose_answers_differ_is_announced():
    asked = "Order {} arrived with a cracked screen, so which desk takes it?"
    notes = []
    split([Case(task_input=asked.format(n), expected=str(n)) for n in range(40)], {}, notes.append)
    assert "40 cases follow shared templates" in notes[0]


def test_near_duplicates_count_once_in_the_proof():
    texts = ["What is the refund policy?", "what is the refund polcy", "Where is my parcel?"]
    dataset = split([Case(task_input=t, expected="x", split="holdout") for t in texts], {}, print)
    assert len({case.group for case in dataset.holdout}) == 2


@pytest.mark.parametrize("shared", [{"task_input": "b", "group": "bag"}, {"task_input": "A "}])
def test_splits_that_would_leak_are_refused(shared):
    first = Case(task_input="a", expected="x", group="bag", split="train")
    with pytest.raises(InputError, match=r"in both train .* and holdout"):
        split([first, Case(expected="x", split="holdout", **shared)], {}, print)


@given(st.lists(st.booleans(), min_size=1, max_size=6), st.integers(0, 999))
def test_a_short_history_trains_on_a_failure_and_unseals_nothing(failed, start):
    cases = [
        Case(task_input=f"ask {n}", expected="x", source="sessiondb", past_failure="bad" * is_bad)
        for n, is_bad in enumerate(failed, start)
    ]
    first = split(cases, {}, print)
    assert first.train
    assert any(case.past_failure for case in first.train) == any(failed)
    assert split(cases, {case.question: case.split for case in first.cases}, print) == first
    assert not split(cases, {case.question: "holdout" for case in cases}, print).train
