"""How figures and other people's text are shown."""

import re
from typing import Any

from evolution.text.controls import printable
from evolution.text.lines import shorten
from evolution.text.markdown import fenced

UNKNOWN = "–"
_ZERO_WIDTH_SPACE = "\u200b"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{100 * share:.1f}%"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost >= 0.1 or cost == 0:
        return f"${cost:,.2f}"
    return f"${cost:.2g}" if cost >= 1e-4 else "under $0.0001"


def number(value: float | None, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{digits}f}"


def defused(text: str) -> str:
    """Text that can mention nobody and close no issue. In e-mail, a code span is not enough."""
    text = re.sub(r"(?i)(@(?=\w)|#(?=\d)|\bGH-(?=\d))", rf"\1{_ZERO_WIDTH_SPACE}", printable(text))
    return re.sub(r"/(issues|pull)/(?=\d)", rf"/\1/{_ZERO_WIDTH_SPACE}", text)


def inline(value: Any) -> str:
    """One line of Markdown that reads as plain text, in a table cell too."""
    text = defused(shorten(" ".join(str(value).split()), 500))
    return (
        re.sub(r"([\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )


def block(text: str, language: str = "") -> str:
    return fenced(defused(text), language)
