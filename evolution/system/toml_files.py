"""Read a TOML file that a person wrote, or say exactly what is wrong with it."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError
from evolution.text.lines import shorten, with_line_feeds
from evolution.text.nested import TOO_DEEP, shallow
from evolution.text.saved import decoded, hint, line_of

FORMAT = 1
MAX_FILE_BYTES = 2**20
_MAX_NUMBER = 2**63
# tomllib takes memory in the square of the number of a key's parts.
_LONG_KEY = re.compile(r"^[ \t\[]*+(?:[\w \t\"'-]++\.){50}[^\n]*[=\]]", re.MULTILINE)
_KINDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    tuple: "text in quotes, or a list of such",
    dict: "a table, such as [{}]",
    list: "written as [[{}]]",
}


def read_toml(path: Path, kinds: Mapping[str, type]) -> dict[str, Any]:
    """Its top-level fields, as `fields_in` gives them. Every such file may state its `format`."""
    table = _parsed(path)
    version = next((value for key, value in table.items() if key.lower() == "format"), None)
    if type(version) is int and version != FORMAT:  # Another format may have other fields.
        raise InputError(
            f"{path} has format {version}, and this release reads {FORMAT}. Upgrade evolution."
        )
    found = fields_in(table, {**kinds, "format": int}, str(path))
    found.pop("format", None)
    return found


def fields_in(table: Any, kinds: Mapping[str, type], where: str) -> dict[str, Any]:
    """Each field as its kind. In a name, letter case and hyphens for underscores do not count."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table, with lines such as: name = value")
    found = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in kinds:
            near = get_close_matches(name[:100], kinds, 1)
            advice = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(kinds)}."
            raise InputError(f"{where}: unknown field `{shorten(key, 100)}`. {advice}")
        if name in found:
            raise InputError(f"{where}: `{name}` is given twice, once as `{key}`. Keep one.")
        found[name] = _as(kinds[name], value)
        if found[name] is None:
            wanted, given = _KINDS[kinds[name]].format(name), shorten(repr(value), 60)
            raise InputError(f"{where}: `{key}` must be {wanted}, not {given}.")
    return found


def _as(kind: type, value: Any) -> Any:
    """None if it is of another kind."""
    if kind is tuple:  # As on the command line, commas part several values.
        items = [word.strip() for word in value.split(",")] if isinstance(value, str) else value
        is_texts = isinstance(items, list) and all(isinstance(item, str) for item in items)
        return tuple(items) if is_texts else None
    if type(value) in (int, float):
        return kind(value) if kind in (float, type(value)) and abs(value) < _MAX_NUMBER else None
    has_nul = isinstance(value, str) and "\0" in value
    return value if type(value) is kind and not has_nul else None


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of 1 MB. Check that it is the right file.")
    try:
        text = with_line_feeds(decoded(data))
        if "\0" in text:
            raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
        if _LONG_KEY.search(text):
            raise ValueError(TOO_DEEP)
        return dict(shallow(tomllib.loads(text)))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}, line {line_of(error)}: the text is not UTF-8. Save the file as UTF-8."
        ) from None
    except RecursionError:
        cause = TOO_DEEP
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = f"{error}{hint(text, int(line[1])) if line else ''}"
    raise InputError(f'{path} is not TOML: {cause}. Mend it; a line is like: name = "text"')
