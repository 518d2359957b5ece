"""Differences that can be applied one by one, merged and split."""

from hypothesis import given
from hypothesis import strategies as st

from evolution.text.hunks import apply, diff, merge, split, statements

texts = st.lists(st.sampled_from(["a", "b", "- c", "", "  d", "# e", "```"]), max_size=9).map(
    "\n".join
)


@given(texts, texts)
def test_the_hunks_and_their_pieces_rebuild_the_new_text(old, new):
    hunks = diff(old, new)
    assert apply(old, hunks) == new
    assert apply(old, [piece for hunk in hunks for piece in split(hunk)]) == new


@given(texts, texts)
def test_merging_with_no_change_or_the_same_change_adds_nothing(old, new):
    assert merge(old, old, new) == merge(old, new, old) == merge(old, new, new) == (new, False)


def test_edits_to_different_places_of_a_long_file_merge():
    old = "".join(f"line {n}\n" for n in range(1800))
    ours, theirs = old.replace("line 7\n", "seven\n"), old.replace("line 1700\n", "")
    assert merge(old, ours, theirs) == (ours.replace("line 1700\n", ""), False)


def test_two_insertions_at_one_place_share_their_heading():
    added = "Start\n\n## Examples\n\n{}\nReply briefly.\n".format
    assert merge("Start\n", added("a -> 1\n"), added("b -> 2\n")) == (
        added("a -> 1\nb -> 2\n"),
        False,
    )


def test_a_clash_is_reported_and_spares_the_other_hunks():
    assert merge("a\nb\nc\n", "1\nb\n3\n", "one\nb\nc\n") == ("one\nb\n3\n", True)


def test_a_statement_is_never_cut_in_the_middle():
    wrapped = "A sentence that is so long that its writer had to carry it over to the"
    lines = [
        wrapped,
        "next line.",
        "- item",
        "  more",
        "",
        "```",
        "x",
        "",
        "y",
        "```",
        "|a|",
        "|-|",
    ]
    assert statements(lines) == [(0, 2), (2, 4), (4, 10), (10, 12)]
