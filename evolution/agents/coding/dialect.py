"""What differs between coding agents: how one is started, and what its events say."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError
from evolution.domain.rollout import ToolCall, Usage
from evolution.system.user_files import read_text

Json = Mapping[str, Any]
"""An event or a configuration, in the agent's own shape."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """What the flags ask for. None leaves it to the user's own configuration."""

    model: str | None = None
    """As DSPy names it."""
    api_base: str | None = None
    effort: str | None = None
    max_turns: int = 20
    network: bool = False
    shows_descriptions: bool = False

    @property
    def bare_model(self) -> str | None:
        return self.model and self.model.split("/", 1)[-1]


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    arguments: Sequence[str]
    model: str | None
    """As DSPy names it, where it is known."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Its configuration and login, by their paths in the scratch home."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The agent's commands see neither these nor the files."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    is_running_total: bool = False
    """The usage includes the earlier turns of the conversation."""
    conversation: str | None = None
    model: str | None = None
    failure: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    title: str
    package: str
    log_in: str
    skills: str
    """Where in a home it finds skills."""
    prompt_bytes: int
    """About the size of its own instructions and tools."""
    launch: Callable[[Choice, Path, str | None], Launch]
    """Given the scratch home, and the conversation to go on with."""
    read: Callable[[Sequence[Json]], Outcome]
    """May raise LookupError, TypeError, ValueError or AttributeError on events of another shape."""


def users_folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser()


def users_file(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """Empty where there is no such file. It is only ever read."""
    try:
        return dict(parse(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError):  # The cause could quote a key.
        raise InputError(f"{path} cannot be parsed. Mend it, or log in again.") from None


def users_variables(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def only(given: Json, names: Iterable[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
