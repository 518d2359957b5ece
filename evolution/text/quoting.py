"""Write any text as Python string literals, changing as few of the old ones as it can."""

import ast
import re
import warnings
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
    | (?P<prefix>[rRuUfF]{0,2})(?P<quote>"{3}|'{3}|"|')(?:\\.|[^\\])*?(?P=quote)""",
    re.DOTALL | re.VERBOSE,
)
_WORD = re.compile(r"\S+\s*|\s+")
_NARROWEST = 60


def comments_in(source: str) -> list[str]:
    """Those between the pieces of a run of literals."""
    return [token[0] for token in TOKEN.finditer(source) if token["comment"]]


def requoted(source: str, text: str, line_ending: str) -> str:
    """`source` is a run of adjacent literals. The result has the value `text`, and its comments."""
    pieces = [token for token in TOKEN.finditer(source) if token["quote"]]
    with warnings.catch_warnings(action="ignore"):
        values: list[str] = [ast.literal_eval(piece[0]) for piece in pieces]
    gaps = [source[left.end() : right.start()] for left, right in pairwise(pieces)]
    # Only a run that already breaks lines is sure to stand inside brackets.
    broken = [gap for gap in gaps if "\n" in gap and not gap.lstrip().startswith("\\")]
    new_line = line_ending + broken[-1].rpartition("\n")[2] if broken else ""
    width = max(_NARROWEST, *map(len, values))
    written = []
    for piece, old, new in zip(pieces, values, _shared_out(values, text), strict=True):
        quote = piece["quote"]
        if new_line and len(quote) == 1:
            kept = [piece[0]] if old and new.startswith(old) else []
            lines = _wrapped(new.removeprefix(old), width)
            written.append(new_line.join([*kept, *(_quoted(s, quote, line_ending) for s in lines)]))
        else:
            written.append(new and (piece[0] if new == old else _quoted(new, quote, line_ending)))
    return _joined(written, gaps, 2 * pieces[0]["quote"][0])


def _shared_out(values: list[str], text: str) -> list[str]:
    """The new text, cut where the old pieces ended."""
    old, new = _WORD.findall("".join(values)), _WORD.findall(text)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old, new))
    runs = [
        (old_at[a], old_at[a + size], new_at[b])
        for a, b, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    ]
    cuts = [
        next((to + max(0, end - start) for start, stop, to in runs if end <= stop), len(text))
        for end in accumulate(map(len, values[:-1]))
    ]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def _wrapped(text: str, width: int) -> list[str]:
    lines: list[str] = []
    for word in _WORD.findall(text):
        if lines and not lines[-1].endswith("\n") and len(lines[-1]) + len(word) <= width:
            lines[-1] += word
        else:
            lines.append(word)
    return lines


def _quoted(text: str, quote: str, line_ending: str) -> str:
    mark, is_triple = quote[0], len(quote) == 3

    def escaped(position: int, char: str) -> str:
        if char == mark:
            is_safe = is_triple and text[position + 1 : position + 2] not in ("", mark)
            return char if is_safe else "\\" + char
        if char == "\n" and is_triple:
            return line_ending
        return char if char.isprintable() and char != "\\" else repr(char)[1:-1]

    return quote + "".join(escaped(*item) for item in enumerate(text)) + quote


def _joined(written: list[str], gaps: list[str], empty: str) -> str:
    """A piece left with no text goes, unless a comment would go with it."""
    written, gaps = list(written), [gap or " " for gap in gaps]
    for position in reversed(range(len(written))):
        beside = [n for n in (position - 1, position) if 0 <= n < len(gaps) and "#" not in gaps[n]]
        if not written[position] and beside:
            del written[position], gaps[beside[0]]
    return "".join((piece or empty) + gap for piece, gap in zip(written, [*gaps, ""], strict=True))
