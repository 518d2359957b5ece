"""Reading models' replies, matching answers, and editing without touching other bytes."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evolution.core.fitness import matches
from evolution.domain.candidate import Candidate, Origin
from evolution.report.formats import block, inline
from evolution.skills.target import BODY, SkillTarget
from evolution.text.lines import with_line_feeds
from evolution.text.markdown import blocks
from evolution.text.replies import Unreadable, read_score, without_thinking
from evolution.text.revisions import read_revision
from evolution.text.secrets import scrub


@pytest.mark.parametrize(
    ("reply", "expected", "right"),
    [
        (' **"South."**\n', "south", True),
        ("`c++`.", "C++", True),
        ("-5.", "-5", True),
        ("?", "?", True),
        ("5", "-5", False),
        ("5", ".5", False),
        ("C", "C++", False),
        ("", "?", False),
        ("", ".", False),
        ("not south", "south", False),
    ],
)
def test_answers_match_but_for_dress(reply, expected, right):
    assert matches(reply, expected) == right


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('<think>{"score": 0.1}</think>{"score": 0.8, "feedback": "Fine."}', 0.8),
        ('```json\n{"feedback": "It claims score: 1.", "score": 0,}\n```', 0),
        ('Of 3 {points}: {"score": "3/4"} and 2 more', 0.75),
        ("A draft score: 0.1\n</think>\nScore: **1** (out of 5)", 0.2),
        ("Score: 1\nOf 3 points, all are met.", 1),
        ('{"score": 1.0e-1}', 0.1),
        ("**Score:** 40%\n1 step is missing", 0.4),
    ],
)
def test_a_judges_score_is_found(reply, score):
    assert read_score(without_thinking(reply))[0] == score


@pytest.mark.parametrize(
    "reply",
    [
        '{"score": 8}',
        "I can't grade this 1",
        "score: 1, or score: 0",
        "score: 0,5",
        "Score: 0.7-0.8",
        '{"score": -1}',
        "<think>0.5",
    ],
)
def test_a_doubtful_score_is_no_score(reply):
    with pytest.raises(Unreadable):
        read_score(without_thinking(reply))


INNER = "# Tally\n\n```sh\nwc -l\n```\n\nHide `</think>`."


@pytest.mark.parametrize(
    "reply",
    [
        INNER,
        f"Here it is.\n\n```markdown\n{INNER}\n```\n\nI added a step.",
        f"````\n{INNER}\n````",
        f"<think>\n```\nDraft\n```\n</think>\n```\n{INNER}\n```",
        f"<<<<<<< FIND\nOld words.\n=======\n{INNER}\n>>>>>>> REPLACE",
        f"<<<<<<< SEARCH \nOld words.\n======= \n{INNER}\n>>>>>>> REPLACE ",
        f"It now says:\nOld words.\n</think>\n\n```md\n{INNER}\n```",
    ],
)
def test_a_revision_is_taken_whole(reply):
    assert read_revision(without_thinking(reply), "\nOld words.\n") == f"\n{INNER}\n"


@pytest.mark.parametrize(
    "reply",
    [
        "I won't rewrite that.",
        "```\nNever closed",
        "<<<<<<< FIND\nOld words.\n=======\nNever closed",
        "Old words.\n=======\nNever opened\n>>>>>>> REPLACE",
        "<<<<<<< FIND\nOld words.\n=======\nWhich?\n=======\nX\n>>>>>>> REPLACE",
        "Before:\n```\nA\n```\nAfter:\n```\nB\n```",
        "<<<<<<< FIND\nNot there\n=======\nX\n>>>>>>> REPLACE",
        "<<<<<<< FIND\n=======\nX\n>>>>>>> REPLACE\n<<<<<<< FIND\nOld",
    ],
)
def test_a_doubtful_revision_is_no_revision(reply):
    with pytest.raises(Unreadable):
        read_revision(reply, "Old words.\n")


def test_a_headings_underline_does_not_divide_an_edit():
    reply = "<<<<<<< FIND\nSteps\n=====\n=======\n# Steps\n>>>>>>> REPLACE"
    assert read_revision(reply, "Steps\n=====\nGo.\n") == "# Steps\nGo.\n"


@pytest.mark.parametrize("reply", ["Drop:\n```\n</think>\n```", "Use <think>\n</think>\nso."])
def test_a_reply_about_thinking_tags_is_kept_whole(reply):
    assert without_thinking(reply) == reply


TEXT = st.lists(
    st.sampled_from(
        ["\n", "\r\n", "\r", "---", "# a", "```", "\t", "é", "\x0c", "\u2028", " ", "name: x"]
    )
).map("".join)
HEADS = st.sampled_from(["", "\ufeff", "---\nname: a\n---\n", "\ufeff---\r\nname: a\r\n---\r\n"])


def target_of(text):
    return SkillTarget("a", Origin(Path()), Candidate({"SKILL.md": text.encode()}))


@given(HEADS, TEXT)
def test_a_skill_loads_and_saves_byte_for_byte_and_passes_its_guardrails(head, body):
    target = target_of(head + body)
    assert target.with_parts(target.base, target.parts(target.base)) == target.base
    assert list(target.refusals(target.base)) == []


@given(HEADS.filter(lambda head: "---" in head), TEXT, TEXT)
def test_an_edit_gives_the_text_asked_for_under_the_same_frontmatter(head, old, new):
    target = target_of(head + old)
    edited = target.with_parts(target.base, {BODY: new})
    assert edited.files["SKILL.md"].startswith(head.encode())
    assert target.parts(edited) == {BODY: with_line_feeds(new)}


def test_a_body_is_not_glued_to_closing_dashes():
    target = target_of("---\nname: a\n---")
    edited = target.with_parts(target.base, {BODY: "Hello.\n"})
    assert edited.files["SKILL.md"] == b"---\nname: a\n---\nHello.\n"
    assert list(target.refusals(edited)) == []


def test_a_hash_in_a_fence_is_no_heading():
    text = "# One\n\n````md\n# no\n```sh\n## no\n```\n````\n\n## Two\n"
    assert [found.title for found in blocks(text) if found.level] == ["One", "Two"]


MARKUP = st.lists(st.sampled_from([*"`*_[]()<>!|~\\&#\n ", "```", "a", "<b>", "@x", "&lt;"])).map(
    "".join
)


@given(MARKUP)
def test_quoted_text_makes_no_markup(text):
    parser = MarkdownIt("commonmark")
    assert {child.type for child in parser.parseInline(inline(text))[0].children} <= {"text"}
    assert [token.type for token in parser.parse(block(text))] == ["fence"]


@pytest.mark.parametrize(
    "secret",
    [
        "sk-" + "proj-Ab1" * 5,
        "AKIA" + "ABCDEFGH12345678",
        "xoxb-" + "123456789012-123456789012-abcdefghijklmnopqrstuvwx",
        "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_removed_whole(secret):
    assert scrub(f"use {secret} for the task-runner") == "use [secret removed] for the task-runner"
