"""A section that is an f-string evolves in its literal parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prompts import BUILDER

from evolution.domain.candidate import Candidate, Origin
from evolution.prompts.target import SectionTarget

RUNS = [
    """(
    "You are on a phone, where a reply is read at a glance. "
    # Shared with the other platforms.
    f"{FILES}Images {{not text}} are sent as photos, {LIMIT:>{2}} at a time. \\N{BULLET} "
    "A {brace} here is text."
)""",
    "f'{FILES}Keep it short, at {LIMIT:>{2}} lines.'",
    '''rf"""Read C:\\temp. {FILES}
Then {LIMIT:>{2}} more."""''',
]
FIELDS = "{FILES}", "{LIMIT:>{2}}"


def section(run):
    source = f"FILES = 'Send files. '\nLIMIT = 3\nHINT = {run}\nLAST = 1\n"
    return SectionTarget("HINT", Origin(None), Candidate({BUILDER: source.encode()}))


def value(candidate):
    exec(candidate.files[BUILDER], names := {})
    return names["HINT"]


def guardrails(target, candidate):
    return [refusal.guardrail for refusal in target.refusals(candidate)]


ODD = st.lists(st.sampled_from([*"{}'\"\\\n é#", "{LAST}", "{{", "word ", "\U00020000"])).map(
    "".join
)


@given(st.sampled_from(RUNS), ODD, ODD, ODD, st.booleans())
def test_any_text_round_the_fields_reaches_the_model_as_text(run, first, second, third, is_added):
    target = section(run)
    text = first + target.original + third if is_added else first + second.join(FIELDS) + third

    edited = target.with_parts(target.base, {"HINT": text})

    assert target.text(edited) == text
    assert value(edited) == text.replace(FIELDS[0], "Send files. ").replace(FIELDS[1], " 3")
    assert all(passage in value(edited) for passage in target.hermes_setup(edited).shown)
    assert "boundary" not in guardrails(target, edited)


def test_an_edit_changes_only_its_own_line():
    target = section(RUNS[0])
    edited = target.with_parts(target.base, {"HINT": target.original.replace("phone", "watch")})
    assert edited.files[BUILDER] == target.base.files[BUILDER].replace(b"phone", b"watch")
    assert not guardrails(target, edited)
    assert "Send files. Images" in target.filled_in(edited) and "'Send files. '" in target.brief


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("short", "brief", []),
        ("{FILES}", "", ["placeholder"]),
        ("HINT = f", "HINT = ", ["placeholder"]),
        ("short", "{LAST}", ["caching"]),
        ("{FILES}", "{FILES.upper()}", ["caching"]),
        ("Send files", "Send more", ["boundary"]),
    ],
)
def test_an_outside_edit_must_keep_just_the_fields(old, new, refused):
    target = section(RUNS[1])
    source = target.base.files[BUILDER].replace(old.encode(), new.encode())
    assert guardrails(target, target.adopt(target.base, Candidate({BUILDER: source}))) == refused
