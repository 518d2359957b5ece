"""Read a file that a person wrote, or say exactly what is wrong with it."""

import json
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

import yaml

from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.text.lines import shorten, with_line_feeds
from evolution.text.nested import TOO_DEEP, bounded_yaml, shallow
from evolution.text.saved import hint, line_of

FORMAT = 1
# tomllib takes memory in the square of the number of a key's parts.
_LONG_KEY = re.compile(r"^[ \t\[]*+(?:[\w \t\"'-]++\.){50}[^\n]*[=\]]", re.MULTILINE)
# Western text has an accent here and there. Runs of high bytes, or some valid UTF-8 among them,
# mean another code page or a mixture, which Windows-1252 would silently garble.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\xc2\xc3][\x80-\xbf]")
_WANTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "bool_type": "true or false",
    "tuple_type": "text in quotes, or a list of such",
    "dict_type": "a table, with lines such as name = value under a [heading]",
    "list_type": "tables, each under a heading in [[double brackets]]",
}


def read_text(path: Path, max_bytes: int = 2**20, note: Note | None = None) -> str:
    """UTF-8, -16 or -32. Given a way to `note` the guess, also Windows-1252.

    Not charset-normalizer: it takes some short files of sound UTF-8 for Windows-1252.
    """
    try:
        if path.stat().st_size > max_bytes:
            limit = f"{max_bytes // 2**20} MB"
            raise InputError(f"{path} is over the limit of {limit}. Give a smaller file.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive. Save it as text, such as CSV UTF-8.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        text = data.decode("cp1252", errors="replace")
        if not note or "\ufffd" in text or _NOT_WESTERN.search(data):
            raise InputError(
                f"{path}, line {line_of(error)}: the text is not UTF-8. Save the file as UTF-8."
            ) from None
        note(f"{path} is not UTF-8, so it was read as Windows-1252. Check its accents.")
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def read_toml(path: Path, kinds: Mapping[str, Any]) -> dict[str, Any]:
    """Its top-level fields, as `fields_in` gives them. Every such file may state its `format`."""
    table = _parsed(path, with_line_feeds(read_text(path)))
    version = next((value for key, value in table.items() if key.lower() == "format"), None)
    if type(version) is int and version != FORMAT:  # Another format may have other fields.
        raise InputError(
            f"{path} has format {version}, and this release reads {FORMAT}. Upgrade evolution."
        )
    found = fields_in(table, {**kinds, "format": int}, str(path))
    found.pop("format", None)
    return found


def fields_in(table: Any, kinds: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Each field as its type. In a name, letter case and hyphens for underscores do not count."""
    found = {}
    for key, value in typed(table, dict, where).items():
        name = key.lower().replace("-", "_")
        if name not in kinds:
            near = get_close_matches(name[:100], kinds, 1)
            advice = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(kinds)}."
            raise InputError(f"{where}: unknown field `{shorten(key, 100)}`. {advice}")
        if name in found:
            raise InputError(f"{where}: `{name}` is given twice, once as `{key}`. Keep one.")
        if isinstance(value, str) and "\0" in value:
            raise InputError(f"{where}: `{key}` holds a NUL. Remove it.")
        if get_origin(kinds[name]) is tuple and isinstance(value, str | list):
            # As on the command line, commas part several values, except in MODEL=IN,OUT.
            if isinstance(value, str):
                value = [value] if name == "price" else map(str.strip, value.split(","))
            value = tuple(value)
        found[name] = typed(value, kinds[name], f"{where}: `{key}`", allow_inf_nan=False)
    return found


def typed(value: Any, kind: Any, name: str, *, allow_inf_nan: bool = True) -> Any:
    """`value`, if it fits the type hint. Text never passes for a number, nor true for 1."""
    from pydantic import TypeAdapter, ValidationError

    adapter = TypeAdapter(kind, config={"strict": True, "allow_inf_nan": allow_inf_nan})
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
    wanted = _WANTED.get(fault["type"]) or fault["msg"].removeprefix("Input should be ")
    raise InputError(f"{name} must be {wanted}, not {shorten(repr(fault['input']), 60)}.")


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        if _LONG_KEY.search(text):
            raise ValueError(TOO_DEEP)
        return dict(shallow(tomllib.loads(text)))
    except RecursionError:
        cause = TOO_DEEP
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        cause = f"{error}{hint(text, int(line[1])) if line else ''}"
    raise InputError(f'{path} is not TOML: {cause}. Mend it; a line is like: name = "text"')


def yaml_section(path: Path, name: str) -> dict[str, object]:
    """Of an agent's settings. Empty where the file is missing or broken, as for the agent."""
    try:
        return dict(yaml.safe_load(bounded_yaml(path.read_bytes()))[name])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}
