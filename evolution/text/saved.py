"""What editors and word processors do to a file, and how to tell its writer."""

import re
import unicodedata

from evolution.text.lines import with_line_feeds

_LOOK_ALIKE = re.compile("[\xa0\u2009\u200b\u202f\u3000\ufeff‘’“”„＝：]")


def line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1


def hint(text: str, line: int) -> str:
    """For a line that a parser refused, counted from 1: what the eye misses, as a clause or ""."""
    found = "".join(with_line_feeds(text).split("\n", line)[line - 1 : line])
    if found.lstrip().startswith("```"):
        return "; the line is a Markdown fence"
    if found.lstrip().startswith(("//", "/*")):
        return "; the line is a comment, which this format lacks"
    if char := _LOOK_ALIKE.search(found):
        return f"; the line holds a {unicodedata.name(char[0]).lower()}"
    return ""
