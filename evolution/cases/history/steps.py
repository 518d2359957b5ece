"""The steps that every agent's history has, and helpers for reading them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Asked:
    text: str
    at: float = field(compare=False)


@dataclass(frozen=True, slots=True)
class Said:
    text: str


@dataclass(frozen=True, slots=True)
class Called:
    id: str
    name: str
    arguments: Any = field(compare=False)


@dataclass(frozen=True, slots=True)
class Failed:
    call_id: str
    error: str


@dataclass(frozen=True, slots=True)
class Returned:
    """What a call gave, word for word."""

    call_id: str
    result: str


@dataclass(frozen=True, slots=True)
class Printed:
    """What a call gave, if it ran a shell command."""

    call_id: str
    output: str
    exit: int = 0


@dataclass(frozen=True, slots=True)
class Read:
    """What a call gave, if it read a whole file."""

    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Loaded:
    skill: str
    call_id: str | None = None


@dataclass(frozen=True, slots=True)
class Edited:
    """A skill that is read in order to be edited is not being used."""

    skill: str


Step = Asked | Said | Called | Failed | Returned | Printed | Read | Loaded | Edited


def as_mapping(value: Any) -> Mapping[str, Any]:
    """A mapping, or the JSON object that a text starts with. Anything else is empty."""
    if isinstance(value, str):
        try:
            value = json.JSONDecoder(strict=False).raw_decode(value.lstrip())[0]
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def parts_of(content: Any) -> list[Mapping[str, Any]]:
    """A message's content as a list of parts, whichever way it was stored."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def text_of(content: Any) -> str:
    texts = (part.get("text") for part in parts_of(content))
    return "\n".join(text for text in texts if isinstance(text, str)).strip()


def without_line_numbers(text: str) -> str:
    """The agents' file readers number each line."""
    return re.sub(r"(?m)^ *\d+[|\t→]", "", text)
