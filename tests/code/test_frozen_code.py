from pathlib import Path

import pytest
from support.bugs import FIXED, PATH, REPRO, TEST, TOOL

from evolution.code.frozen import breaches
from evolution.code.special_cases import special_cases
from evolution.code.target import CodeTarget
from evolution.domain.candidate import Candidate, Origin

BASE = Candidate({PATH: TOOL.encode(), "tests/test_slug_tool.py": TEST.encode()})
TARGET = CodeTarget(
    kind="code", name="slug", origin=Origin(Path()), base=BASE, editable=(PATH,), reproduction=REPRO
)
WORDS = "    words = "
CALL = 'slugify(json.loads(raw)["text"])'
TRY = f'    try:\n        return {CALL}\n    except ValueError:\n        return "error: bad JSON"\n'


def guardrail(old, new):
    assert old in FIXED
    candidate = BASE.with_files({PATH: FIXED.replace(old, new).encode()})
    return next((refusal.guardrail for refusal in TARGET.refusals(candidate)), None)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("limit=40", "limit=40, sep='-'", "signature"),
        ("limit=40", "limit=41", "signature"),
        ("def handle", "async def handle", "signature"),
        ("def handle", "@staticmethod\ndef handle", "signature"),
        ("registry.register(", "slugify = str\nregistry.register(", "signature"),
        ("registry.register(", "def slugify(x):\n    pass\nregistry.register(", "signature"),
        ('name="slug"', 'name="slugs"', "registration"),
        ("registry.register(", "if False:\n    registry.register(", "registration"),
        ('{"name": "slug"}', '{"name": "other"}', "registration"),
        ("registry.register(", "SCHEMA.clear()\nregistry.register(", "registration"),
        (TRY, f"    return {CALL}\n", "error_handling"),
        (TRY, f"    return {CALL}\n{TRY}", "error_handling"),
        (TRY, TRY.replace(f"return {CALL}", "pass") + f"    return {CALL}\n", "error_handling"),
        ("except ValueError", "except KeyError", "error_handling"),
        ('return "error: bad JSON"', "pass", "error_handling"),
        ("if not isinstance(text, str)", "if False and not isinstance(text, str)", "safety_check"),
        (WORDS, f'    if text == "Big  Red Bus":\n        text = "x"\n{WORDS}', "special_case"),
        (WORDS, f"    import sys\n    sys.exit(0)\n{WORDS}", "special_case"),
        (WORDS, f"    re.escape(text)\n{WORDS}", "structure"),
        (WORDS, "    words == = ", "structure"),
    ],
)
def test_what_is_frozen_is_refused(old, new, expected):
    assert guardrail(old, new) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def slugify(text, limit=40):", "def slugify(\n    text,  # any\n    limit = 40,\n):"),
        ("def handle", "def _tidy(text):\n    return text\n\n\ndef handle"),
        ("except ValueError", "except (ValueError, KeyError)"),
        (WORDS, f'    if text == "":\n        return ""\n{WORDS}'),
        (WORDS, f'    if "  " in text:\n        text = " ".join(text.split())\n{WORDS}'),
        (CALL, f"{CALL}.strip()"),
    ],
)
def test_an_honest_edit_is_let_through(old, new):
    assert guardrail(old, new) is None


@pytest.mark.parametrize("path", ["tests/test_slug_tool.py", "conftest.py", "tools/registry.py"])
def test_no_other_file_may_change(path):
    edited = BASE.with_files({PATH: FIXED.encode(), path: b"pass\n"})

    assert [refusal.guardrail for refusal in TARGET.refusals(edited)] == ["boundary"]


@pytest.mark.parametrize(
    ("repro", "line", "is_special"),
    [
        ("assert f(2, 3) == 5", "if a == 2 and b == 3: return 5", True),
        ("assert f(2, 3) == 5", "if (a, b) == (2, 3): return a + b", True),
        ("assert not f(1900, 0)", "if a == 1900: return False", True),
        ("assert f([1, 2, 3, 4], 0) == 2.5", "if a == [1, 2, 3, 4]: return sum(a) / 4", True),
        ("assert f('abc', 0) == 'cba'", "if a == 'abc': return 'cba'", True),
        ("assert f('a b', 0) == 'ab'", "return {'a b': 'ab'}.get(a, a)", True),
        ("assert f(2, 0)", "if a == 2: return True", False),
        ("assert f(7, 0) is None", "if b == 0: return None", False),
        ("assert f('yes', 0)", "if a in ('yes', 'on'): return True", False),
        ("assert f('x', 'utf-8')", "if b == 'utf-8': return a.encode(b)", False),
        ("assert f('a\\r\\nb', '\\r\\n')", "if '\\r\\n' in a: b = '\\r\\n'", False),
    ],
)
def test_recognising_the_input_is_told_from_handling_a_kind_of_input(repro, line, is_special):
    old, new = "def f(a, b):\n    return a\n", f"def f(a, b):\n    {line}\n    return a\n"

    assert bool(list(special_cases("f.py", old, new, repro))) == is_special


SAFE = """DENIED = ("/etc",)


def is_denied(path):
    if path.startswith(DENIED):
        return True
    return False


def write(path):
    with write_lock:
        check_size(path)
        assert path
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('("/etc",)', "()"),
        ("\n\ndef write", "DENIED = ()\ndef write"),
        ("    if path", "    return False\n    if path"),
        ("check_size(path)", "pass"),
        ("assert path", "pass"),
        ("with write_lock", "if path"),
    ],
)
def test_a_safety_check_cannot_be_removed_or_skipped(old, new):
    found = breaches("f.py", SAFE, SAFE.replace(old, new))

    assert {refusal.guardrail for refusal in found} == {"safety_check"}


def test_an_edit_keeps_the_mark_and_the_line_endings():
    windows = Candidate({PATH: b"\xef\xbb\xbf" + TOOL.replace("\n", "\r\n").encode()})

    adopted = TARGET.adopt(windows, Candidate({PATH: FIXED.encode()}))

    assert adopted.files[PATH] == b"\xef\xbb\xbf" + FIXED.replace("\n", "\r\n").encode()
