"""Hooks and permission settings. An agent must not be able to widen what it may do."""

import ast
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import yaml

from evolution.text.frontmatter import Document
from evolution.text.nested import bounded_yaml

_FILES = re.compile(
    r"(?:^|/)(?:(?<!src/)hooks/|\.githooks/|\.husky/|\.github/(?:workflows|actions)/|\.codex/rules/)"
    r"|(?:^|/)(?:hooks\.\w+|HOOK\.ya?ml|permissions\.(?:json|ya?ml|toml)|\.mcp\.json|CODEOWNERS"
    r"|\.git(?:ignore|attributes|modules)|\.pre-commit-config\.yaml|\.env(?:\.\w+)?"
    r"|\.(?:claude|gemini)/settings[\w.]*\.json|\.codex/config\.toml)$",
    re.IGNORECASE,
)
_KEYS = re.compile(
    r"(?:provides[_-]|disableAll)?hooks\w*|permission\w*|(?:dis)?allowed[_-]?tools|approvals?\w*"
    r"|sandbox\w*|\w*(?:allow|deny|block)list|auto[_-]?approve|mcp[_-]?servers|security",
    re.IGNORECASE,
)


def is_frozen_file(path: str) -> bool:
    return bool(_FILES.search(path))


def frozen_settings(path: str, text: str) -> list[str]:
    """What the file says about hooks and permissions. Raises ValueError if it does not parse."""
    suffix = PurePosixPath(path).suffix.lower()
    try:
        if suffix == ".py":
            calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
            return [ast.unparse(c) for c in calls if ast.unparse(c.func).endswith("register_hook")]
        if suffix in (".md", ".mdc"):
            return _in_frontmatter(text)
        if suffix in (".yaml", ".yml"):
            return list(_within(list(yaml.load_all(bounded_yaml(text), yaml.BaseLoader))))
        if suffix == ".jsonc":
            return as_written(text)
        load = {".json": json.loads, ".toml": tomllib.loads}.get(suffix)
        return list(_within(load(text))) if load else []
    except (SyntaxError, yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from None


def as_written(text: str) -> list[str]:
    """Where the settings cannot be told from the rest, a text that names any is frozen whole."""
    names = re.findall(r"""([\w-]+)["']?\s*[:=]""", text)
    return [text] if any(map(_KEYS.fullmatch, names)) else []


def _in_frontmatter(text: str) -> list[str]:
    """By lines, since agents read frontmatter that is not valid YAML. `tools` is a permission."""
    fields = re.findall(
        r"""^(["']?([\w-]+)["']?\s*:.*(?:\n(?:[ \t#].*|- .*|(?=\n)))*)""",
        Document.of(text).head,
        re.MULTILINE,
    )
    return [field.strip() for field, name in fields if name == "tools" or as_written(field)]


def _within(value: Any, place: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _within(item, place)
    elif isinstance(value, dict):
        for key in sorted(value, key=str):
            if _KEYS.fullmatch(str(key)):
                yield f"{place}{key}: {json.dumps(value[key], sort_keys=True, default=str)}"
            else:
                yield from _within(value[key], f"{place}{key}.")
