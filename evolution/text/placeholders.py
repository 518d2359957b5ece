"""Find the placeholders that are filled in when a text is used."""

import re
from itertools import count, takewhile

# An agent fills these in before the model reads the text, in code too.
_OF_THE_AGENT = re.compile(
    r"\$ARGUMENTS(?:\[\d+\])?|\$\{(?:HERMES_(?:SKILL_DIR|SESSION_ID)|CLAUDE_\w+)\}|\{baseDir\}"
    r"|(?<!\S)!`[^`\n]+`"
)
_OF_A_TEMPLATE = re.compile(
    r"\$?\{\{(?! ?[\"'])[^{}\n]{1,80}\}\}|\{%[^%\n]{1,80}%\}|<%=[^%\n]{1,80}%>"
    r"|\$\{\w+(?::?[-=?][^{}\n]{0,60})?\}|\$[A-Z][A-Z\d_]{2,}\b|\$[a-z]+_\w+"
    r"|\{(?:\d|[^\W\d][\w.\[\]-]{0,60})(?:![rsa])?(?::[<>^+,]?\d*\.?\d+[dfs%]?)?\}"
    r"|%\(\w+\)[sd]|(?<![\w%])%[sd]\b|<<[A-Za-z_]\w+>>|%[A-Z][A-Z_]{2,}%"
    r"|(?<!\w)__[A-Z]+_[A-Z_]+__"
)
_NUMBERED = re.compile(r"\$(\d)(?![\w]|[.,]\d)")
# In a program, braces and dollars are its own syntax. A fence of plain text may be a template.
_PROGRAM = re.compile(
    r"^[ \t]*(```+|~~~+)[ \t]*(?!(?:te?xt|markdown|md|jinja2?)\b)\w.*?(?:^[ \t]*\1|\Z)",
    re.MULTILINE | re.DOTALL,
)


def placeholders(text: str) -> set[str]:
    """Such as `$ARGUMENTS`, `${HERMES_SKILL_DIR}`, `{name}`, `{{ name }}` and `$1`."""
    prose = _PROGRAM.sub("", text)
    found = {*_OF_THE_AGENT.findall(text), *_OF_A_TEMPLATE.findall(prose)}
    # Arguments are numbered from 0 or 1 without a gap, which tells them from prices.
    numbers = set(map(int, _NUMBERED.findall(prose)))
    in_order = takewhile(numbers.__contains__, count(0 if 0 in numbers else 1))
    return found | {f"${number}" for number in in_order}


def lost_placeholders(old: str, new: str, moved: str = "") -> list[str]:
    """`moved` is what other files gained. An agent fills nothing in there."""
    gone = (mark for mark in placeholders(old) - placeholders(new) if not _holds(new, mark))
    return sorted(
        mark
        for mark in gone
        if _OF_THE_AGENT.fullmatch(mark) or _NUMBERED.fullmatch(mark) or not _holds(moved, mark)
    )


def _holds(text: str, mark: str) -> bool:
    """Also in code, to which an edit may have moved it, and with other spaces in its braces."""
    pattern = re.escape(mark.replace("{ ", "{").replace(" }", "}"))
    pattern = pattern.replace(r"\{\{", r"\{\{ ?").replace(r"\}\}", r" ?\}\}")
    return bool(re.search(pattern + r"(?!\w)" * mark[-1].isalnum(), text))
