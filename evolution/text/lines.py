"""Line-level editing that leaves every untouched byte alone."""

import re
from difflib import SequenceMatcher

# Not str.splitlines, which also splits at form feeds and U+2028.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """The lines, each with its own ending."""
    return _LINE.findall(text)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def line_ending(text: str) -> str:
    """The ending that most of the lines have."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def restyle(old: str, new: str, ending: str) -> str:
    """`new`, in which lines kept from `old` keep their endings and others get `ending`."""
    old_lines, new_lines = split_lines(old), split_lines(with_line_feeds(new))
    result = [line.replace("\n", ending) for line in new_lines]
    matcher = SequenceMatcher(None, list(map(with_line_feeds, old_lines)), new_lines, False)
    for old_start, new_start, length in matcher.get_matching_blocks():
        result[new_start : new_start + length] = old_lines[old_start : old_start + length]
    restyled = "".join(result)
    # A kept lone CR before a new blank line would read as one ending.
    return restyled if with_line_feeds(restyled) == "".join(new_lines) else "".join(new_lines)


def in_margins_of(old: str, new: str) -> str:
    """`new` between the blank lines that `old` starts and ends with, which models drop."""
    core = old.strip("\n")
    if not core:
        return old + new.strip("\n") + "\n"
    start = old.index(core)
    return old[:start] + new.strip("\n") + old[start + len(core) :]


_GAP_CHARS = 30
"""Saying what is missing takes more than this, so a smaller cut would save nothing."""


def shorten(text: str, max_chars: int) -> str:
    """Keep both ends of a long text, and say how much is missing."""
    if len(text) <= max_chars + _GAP_CHARS:
        return text
    half = max_chars // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters left out ...] {text[-half:]}"


def words(text: str) -> list[str]:
    """Lower-case words. Chinese and Japanese have no spaces, so there a character is a word."""
    return re.findall(
        r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+", text.casefold()
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
