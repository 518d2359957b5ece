"""Other people's text, made harmless to a terminal."""

import re

_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without colours, and with every other control code spelt out, as JSON would."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", _STYLE.sub("", text))
