"""The skills among which an agent must choose."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from evolution.domain.candidate import Candidate
from evolution.domain.rollout import ToolCall
from evolution.skills.find import FILE_NAME, Skill, skills_below
from evolution.system.folders import hermes_home
from evolution.text.nested import bounded_yaml

_CATEGORY_FILE = "DESCRIPTION.md"
_LOADERS = ("skill_view", "Skill")


@dataclass(frozen=True, slots=True)
class Shelf:
    name: str
    path: str
    """Of the skill's folder, with its category."""
    neighbours: dict[str, Skill]
    """By such paths."""

    def folders(self) -> dict[str, Candidate]:
        """The neighbours, and what their categories say of themselves."""
        laid_out = {}
        for path, skill in self.neighbours.items():
            laid_out[path] = Candidate({FILE_NAME: skill.path.read_bytes()})
            about = skill.path.parent.parent / _CATEGORY_FILE
            if "/" in path and about.is_file():
                laid_out[path.rpartition("/")[0]] = Candidate({_CATEGORY_FILE: about.read_bytes()})
        return laid_out

    def is_loaded_by(self, call: ToolCall) -> bool:
        asked = str(call.arguments.get("name") or call.arguments.get("skill"))
        is_named = asked.replace(":", "/").rpartition("/")[2] in (self.name, Path(self.path).name)
        return call.name in _LOADERS and is_named and not call.arguments.get("file_path")


def shelf_of(skill: Skill, in_hermes: bool) -> Shelf:
    """The skills of its own collection and, in Hermes, those that the user has switched on."""
    folder = skill.path.parent
    root = next((p for p in folder.parents[:3] if p.name.endswith("skills")), None)
    config = _skills_config() if in_hermes else {}
    found = list(_installed(config)) if in_hermes else []
    if root and root.name == "optional-skills":  # Its siblings are not installed with it.
        found += _in(root.with_name("skills"))
    elif root:
        found += _in(root)
    else:
        beside = sorted(folder.parent.glob(f"*/{FILE_NAME}"))
        found += [(path.parent.name, Skill.at(path)) for path in beside]
    path = folder.relative_to(root or folder.parent).as_posix()
    taken = {skill.name, *_listed(config.get("disabled"))}
    neighbours: dict[str, Skill] = {}
    for place, other in found:
        if other.name not in taken and place not in (path, ".", *neighbours):
            taken.add(other.name)
            neighbours[place] = other
    return Shelf(skill.name, path, neighbours)


def _installed(config: dict[str, Any]) -> Iterator[tuple[str, Skill]]:
    for name in ("skills", *_listed(config.get("external_dirs"))):
        yield from _in(hermes_home() / Path(os.path.expandvars(name)).expanduser())


def _in(root: Path) -> list[tuple[str, Skill]]:
    return [(s.path.parent.relative_to(root).as_posix(), s) for s in skills_below(root)]


def _skills_config() -> dict[str, Any]:
    try:
        return dict(
            yaml.safe_load(bounded_yaml((hermes_home() / "config.yaml").read_bytes()))["skills"]
        )
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}  # As Hermes itself treats a file that is missing or broken.


def _listed(value: object) -> Sequence[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
