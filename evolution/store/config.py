"""The one settings file. Its keys are the flags' names, and a flag overrides it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from evolution.domain.errors import InputError
from evolution.domain.settings import MonitorSettings, Settings, check_value
from evolution.system.folders import state_home
from evolution.system.user_files import fields_in, read_toml

FILE_NAME = "evolution.toml"
_PATHS_AS_TEXT = ("dataset_path", "transfer_dataset", "hermes_python")
_ALTERNATIVES = ({"agent", "agent_cmd"}, {"proposer", "proposer_cmd"})


@dataclass(frozen=True, slots=True)
class Config:
    settings: Mapping[str, Any] = field(default_factory=dict)
    monitor: Mapping[str, Any] = field(default_factory=dict)
    targets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings for one target of the monitor, by a label such as `skill:triage`."""


def config_path(named: Path | None = None) -> Path:
    return (
        named or Path(os.environ.get("EVOLUTION_CONFIG") or state_home() / FILE_NAME)
    ).absolute()


def read_config(named: Path | None = None) -> Config:
    path = config_path(named)
    if not path.exists() and not named and not os.environ.get("EVOLUTION_CONFIG"):
        return Config()
    table = read_toml(path, _kinds(Settings) | {"monitor": dict, "targets": dict})
    monitor, targets = table.pop("monitor", {}), {}
    for name, own in table.pop("targets", {}).items():
        label = name if ":" in name else f"skill:{name}"
        if label in targets:
            raise InputError(f"{path} has two tables for the target {label}. Keep one.")
        targets[label] = _checked(own, Settings, path, f"{path}, [targets.{name}]")
    return Config(
        _values(table, Settings, path, str(path)),
        _checked(monitor, MonitorSettings, path, f"{path}, [monitor]"),
        targets,
    )


def overridden(settings: Mapping[str, Any], by: Mapping[str, Any]) -> dict[str, Any]:
    """Naming an agent or a proposer in one way also replaces one that was named in the other."""
    replaced = {name for pair in _ALTERNATIVES if by.keys() & pair for name in pair}
    return {name: value for name, value in settings.items() if name not in replaced} | dict(by)


def _kinds(group: Any) -> dict[str, Any]:
    return {item.name: str if Path in get_args(item.type) else item.type for item in fields(group)}


def _checked(table: Any, group: Any, path: Path, where: str) -> dict[str, Any]:
    return _values(fields_in(table, _kinds(group), where), group, path, where)


def _values(given: dict[str, Any], group: Any, path: Path, where: str) -> dict[str, Any]:
    """Paths start at the file's folder, since a weekly job has no fixed one."""

    def placed(name: str) -> Path:
        return path.parent / os.path.expanduser(name)  # noqa: PTH111 - Path's raises for ~nobody

    values = {}
    for item in (item for item in fields(group) if item.name in given):
        value = given[item.name]
        check_value(f"{where}: `{item.name}`", value, item.metadata)
        if Path in get_args(item.type):
            value = Path(value) if "://" in value else placed(value)
        elif item.name in _PATHS_AS_TEXT and not value.startswith("hf:"):
            value = str(placed(value))
        elif item.name == "benchmark_gate":
            value = tuple(str(placed(n)) if n.lower().endswith(".toml") else n for n in value)
        values[item.name] = value
    return values
