"""Read the fields of a case's world. Each reader raises ValueError with the cause and the fix."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

from evolution.cases.values import as_inner_path, as_json, as_list, as_mapping, as_text
from evolution.domain.world import ASSERTION_TYPES, Assertion, Copied, Recorded, StandIn
from evolution.system.copies import below, digest_of

MAX_FOLLOW_UPS = 20
# The shell runs its own, whatever the PATH holds.
_BUILT_INS = ("cd", "echo", "printf", "pwd", "test", "true", "false", "kill", "export", "read")


class Beside:
    """The folder from which a case file's `{"path": ...}` are copied."""

    def __init__(
        self, folder: Path, case_files: Sequence[Path] = (), top: Path | None = None
    ) -> None:
        self._folder, self._case_files = folder.resolve(), [path.resolve() for path in case_files]
        self._top = top or (self._folder.parent if self._folder.name == "evals" else self._folder)
        self._read: dict[str, Copied] = {}

    def __call__(self, path: str) -> Copied:
        if path not in self._read:
            try:
                self._read[path] = self._copied(path)
            except (OSError, RuntimeError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise ValueError(f"{path!r} cannot be copied: {cause}.") from None
        return self._read[path]

    def _copied(self, path: str) -> Copied:
        source = (self._folder / path.replace("\\", "/")).resolve()
        if not source.is_relative_to(self._top):
            raise ValueError(f"it is outside {self._top}. Put it beside the case file")
        if not source.exists():
            raise ValueError(f"{source} does not exist. Put it there, or mend the path")
        if any(file.is_relative_to(source) for file in self._case_files):
            raise ValueError("the agent would get the case file and its answers. Name a subfolder")
        digest = digest_of(source)
        for link in filter(Path.is_symlink, below(source)):
            if link.readlink().is_absolute() or not link.resolve().is_relative_to(source):
                raise ValueError(f"the link {link.name} leads out of it. Put the file in its place")
        return Copied(path, str(source), digest)


def read_files(value: Any, beside: Beside | None) -> tuple[dict[str, str], dict[str, Copied]]:
    """Those given as text, and those given by their path."""
    texts, copies = {}, {}
    for given, content in as_mapping("files", value).items():
        name = as_inner_path("files", given)
        if isinstance(content, Copied):
            copies[name] = content
        elif not (isinstance(content, dict) and content.keys() == {"path"}):
            texts[name] = "" if content is None else as_text(f"files.{given}", content)
        elif beside is None or not content["path"]:
            raise ValueError(f"`files.{given}` names no path beside a case file. Give its text.")
        else:
            copies[name] = beside(as_text(f"files.{given}.path", content["path"]))
    names = texts.keys() | copies.keys()
    for name in names:
        for clash in filter(names.__contains__, map(str, PurePosixPath(name).parents)):
            if clash in texts or not Path(copies[clash].source).is_dir():
                raise ValueError(f"{clash!r} is both a file and a folder. Rename one.")
    return texts, copies


def _setup(name: str, value: Any) -> str:
    if isinstance(value, str) and re.match(r"""\s*\[["']""", value):  # A shell's `[` has a space.
        value = as_list(name, value, '"git init"')
    if isinstance(value, list):
        return "\n".join(["set -e", *(as_text(name, step) for step in value)])
    return as_text(name, value)


def _follow_ups(name: str, value: Any) -> tuple[str, ...]:
    messages = as_list(name, value, '"And the other one?"')
    if len(messages) > MAX_FOLLOW_UPS:
        raise ValueError(f"`{name}` has over {MAX_FOLLOW_UPS} messages, the limit. Split the case.")
    if any(message is None or not str(message).strip() for message in messages):
        raise ValueError(f"`{name}` has an empty message. Remove it.")
    return tuple(as_text(name, message) for message in messages)


def _commands(name: str, value: Any) -> tuple[StandIn, ...]:
    example, stand_ins = '{"match": "gh pr view *", "stdout": "text"}', []
    for item in _items(name, value, ("match", "stdout", "stderr", "exit"), example):
        match = as_text(f"{name}.match", item["match"]).strip()
        program = StandIn(match).program
        if not re.fullmatch(r"\w[\w.+-]*", program) or program in _BUILT_INS:
            raise ValueError(
                f"the `match` {match!r} must start with a program's bare name, and not one of the "
                f"shell's own. Write it like {example}."
            )
        status = str(item.get("exit", 0)).strip()
        if not (re.fullmatch(r"[0-9]{1,3}", status) and int(status) < 256):
            raise ValueError(f"the `exit` of {match!r} is {status!r}. Write a number, 0 to 255.")
        out, err = (_printed(f"{name}.{key}", item.get(key, "")) for key in ("stdout", "stderr"))
        stand_ins.append(StandIn(match, out, err, int(status)))
    return tuple(stand_ins)


def _recorded(name: str, value: Any) -> tuple[Recorded, ...]:
    example = '{"tool": "web_search", "arguments": {"query": "tides"}, "result": "text"}'
    return tuple(
        Recorded(
            as_text(f"{name}.tool", item["tool"]),
            as_json(as_mapping(f"{name}.arguments", item.get("arguments"))),
            _printed(f"{name}.result", item.get("result", "")),
        )
        for item in _items(name, value, ("tool", "arguments", "result"), example)
    )


def _asserts(name: str, value: Any) -> tuple[Assertion, ...] | None:
    example = '{"type": "contains", "value": "text"}'
    items = _items(name, value, ("type", "value", "path", "complaint"), example)
    return tuple(map(_assertion, items)) or None


def _assertion(item: dict[str, Any]) -> Assertion:
    type_ = re.sub(r"[\s_]+", "-", as_text("assert.type", item["type"]).strip().lower())
    kind = type_.removeprefix("not-")
    if kind not in ASSERTION_TYPES:
        near = "".join(f" Should it be `{n}`?" for n in get_close_matches(kind, ASSERTION_TYPES, 1))
        raise ValueError(
            f"`assert` has the type {type_!r}.{near} The types are {', '.join(ASSERTION_TYPES)}, "
            "each also with `not-` before it."
        )
    value = as_text("assert.value", item.get("value", ""))
    path = as_inner_path("assert.path", item["path"]) if item.get("path") else None
    if kind == "file-exists" and not path and value:
        as_inner_path("assert.value", value)
    is_whole = kind == "is-json" or (kind == "file-exists" and path)
    if not (value or is_whole or (kind == "equals" and "value" in item)):
        raise ValueError(f"the `assert` of type {type_} has no `value`. Say what to look for.")
    if kind == "ran" and path:
        raise ValueError(f"the `assert` of type {type_} looks at no file. Remove its `path`.")
    try:
        re.compile(value if kind == "regex" else "")
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the regex {value!r} is not valid ({error}). Mend it.") from None
    return Assertion(type_, value, path, str(item.get("complaint")).lower() == "true")


def _items(name: str, value: Any, keys: Sequence[str], example: str) -> Iterator[dict[str, Any]]:
    """Mappings with no keys but these, of which the first is required."""
    for given in as_list(name, value, example):
        if not isinstance(given, dict):
            raise ValueError(f"`{name}` holds {str(given)[:40]!r}. Write it like [{example}].")
        item = {str(key).strip().lower(): v for key, v in given.items() if v is not None}
        if unknown := [key for key in item if key not in keys]:
            raise ValueError(f"`{name}` has the key {unknown[0]!r}. Use only: {', '.join(keys)}.")
        if not str(item.get(keys[0], "")).strip():
            raise ValueError(f"an item of `{name}` has no `{keys[0]}`. Write it like {example}.")
        yield item


def _printed(name: str, value: Any) -> str:
    """A program that prints JSON may have it written as JSON."""
    is_json = isinstance(value, list | dict)
    return as_text(name, json.dumps(as_json(value), ensure_ascii=False) if is_json else value)


READERS: dict[str, Callable[[str, Any], Any]] = {
    "setup": _setup,
    "commands": _commands,
    "recorded": _recorded,
    "follow_ups": _follow_ups,
    "assert": _asserts,
}
