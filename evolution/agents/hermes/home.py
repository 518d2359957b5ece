"""The folders from which the user's Hermes loads skills. Its checkout is not one of them."""

import os
from collections.abc import Sequence
from pathlib import Path

from evolution.system.folders import hermes_home
from evolution.system.user_files import yaml_section


def skill_folders() -> list[Path]:
    """In Hermes's order of precedence."""
    names = ("skills", *_setting("create_dir"), *_setting("external_dirs"))
    return [hermes_home() / Path(os.path.expandvars(name)).expanduser() for name in names]


def disabled_skills() -> Sequence[str]:
    return _setting("disabled")


def _setting(name: str) -> Sequence[str]:
    value = yaml_section(hermes_home() / "config.yaml", "skills").get(name)
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
