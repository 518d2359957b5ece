"""A new value goes into one string, and no other byte moves."""

import ast
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evolution.text.json_strings import json_strings, rewritten_json
from evolution.text.literals import NotLiteral, PythonSource, rewritten, surroundings

AWKWARD = [
    '"',
    "'",
    '"""',
    "'''",
    "\\",
    "\n",
    "\r\n",
    "\0",
    "#",
    "{x}",
    "é",
    "\u2028",
    "\ud83d",
    " ",
]
TEXTS = st.lists(
    st.one_of(st.sampled_from([*AWKWARD, "one ", "two ", "three "]), st.text(max_size=40)),
    max_size=12,
).map("".join)
STYLES = [
    '"one two three "',
    "'one # two '",
    '"""one\n  two \\\nthree """',
    "r'''one \\d two '''",
    '"one ""two " u\'three \'',
    '(\n    "one "\n    "two "\n    "three "\n)',
    '(  # first\n  "one "  # it\'s "two"\n  # alone\n\n  r"two "\n  # last\n  """three\n"""\n)',
    '("" # empty\n "one")',
    '"one " \\\n    "two "',
    '""',
]
PLACES = [
    ("# é\nX = {}  # tail\nY = 'one '\n", ()),
    ("\ufeffX: dict = {{'é': 1, 'k': {}, 'z': 'one '}}\n", ("k",)),
    ("\x0c\nNAMED = {}\nX = {{'a': {{'b': NAMED}}}}\n", ("a", "b")),
]


def value_of(data, keys):
    names = {}
    exec(compile(data, "module", "exec"), names)
    value = names["X"]
    for key in keys:
        value = value[key]
    return value


@pytest.mark.parametrize("style", STYLES)
@given(text=TEXTS, place=st.sampled_from(PLACES), ending=st.sampled_from(["\n", "\r\n"]))
@settings(max_examples=60)
@example(text="", place=PLACES[0], ending="\n")
def test_any_text_goes_into_any_literal(style, text, place, ending):
    template, keys = place
    data = template.format(style).replace("\n", ending).encode()
    old = PythonSource(data).constant("X", *keys)
    assert old.value == value_of(data, keys)

    edited = rewritten(data, {old: text})

    assert value_of(edited, keys) == text
    new = PythonSource(edited).constant("X", *keys)
    assert surroundings(edited, {"X": new}) == surroundings(data, {"X": old})
    assert (edited[: new.start], edited[new.end :]) == (data[: old.start], data[old.end :])
    assert edited.count(b"\r\n") == (edited.count(b"\n") if ending == "\r\n" else 0)
    assert rewritten(data, {old: old.value}) == data


def test_only_the_pieces_that_change_are_rewritten():
    data = (
        b"X = (\n    'Read a file. '\n    # Why.\n    'Use it often. '\n    'Never\\x20guess.'\n)\n"
    )
    old = PythonSource(data).constant("X")

    assert rewritten(data, {old: old.value.replace("often", "rarely")}) == data.replace(
        b"often", b"rarely"
    )
    assert rewritten(data, {old: old.value + " Ask."}) == data.replace(
        b"'\n)", b"'\n    ' Ask.'\n)"
    )
    assert rewritten(data, {old: "Read a file. Never guess."}) == data.replace(
        b"    'Use it often. '\n", b""
    )


def test_a_long_text_is_wrapped_like_its_neighbours():
    data = b'X = (\n    "a "\n    "b"\n)\n'
    edited = rewritten(data, {PythonSource(data).constant("X"): "word " * 100})
    assert max(map(len, edited.splitlines())) < 80
    assert ast.literal_eval(edited.decode()[4:]) == "word " * 100


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("X = f'{1}'", "f-string"),
        ("X = build()", "build"),
        ("X = 'a'\nX += 'b'", "variable X"),
        ("X = 'a' + 'b'", "computed"),
        ("X = X", "variable X"),
    ],
)
def test_text_that_is_made_at_run_time_is_no_literal(source, reason):
    with pytest.raises(NotLiteral, match=reason):
        PythonSource(source.encode()).constant("X")


@given(text=TEXTS, key=TEXTS, indent=st.sampled_from([None, 2, "\t"]))
def test_any_text_goes_into_a_json_string(text, key, indent):
    def holding(value):
        return {"a": [1, {}, [], "x,]}", {key: value}], "z": "\\"}

    data = json.dumps(holding("old"), indent=indent).encode()
    old = json_strings(data)["a", 4, json.loads(json.dumps(key))]

    edited = rewritten_json(data, {old: text})

    assert json.loads(edited) == json.loads(json.dumps(holding(text)))
    assert edited.startswith(data[: old.start]) and edited.endswith(data[old.end :])
