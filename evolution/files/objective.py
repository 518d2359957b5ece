"""An objective with no cases: ordered steps, the last of which gives the score."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError
from evolution.system.user_files import fields_in, read_toml

_USUAL_GOAL = "Change the files so that they score better."


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    run: str | None = None
    """A shell command."""
    judge: str | None = None
    """A rubric."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Objective:
    steps: tuple[Step, ...]
    goal: str = _USUAL_GOAL
    worst: float = 0.0
    best: float = 1.0
    """The ends of the last step's scale. To minimise, `best` is the lower."""

    def share(self, value: float) -> float:
        return (value - self.worst) / (self.best - self.worst)

    def value(self, share: float) -> float:
        return self.worst + share * (self.best - self.worst)


def read_objective(path: Path) -> Objective:
    table = read_toml(path, {"goal": str, "worst": float, "best": float, "step": list})
    steps = tuple(_step(row, n, path) for n, row in enumerate(table.pop("step", ()), 1))
    if not steps:
        raise InputError(f'{path} has no step. Add one, such as:\n[[step]]\nrun = "./score.sh"')
    if len({step.name for step in steps}) < len(steps):
        raise InputError(f"{path}: two steps have one name. Rename one.")
    objective = Objective(steps=steps, **table)
    if objective.best == objective.worst:
        raise InputError(f"{path}: `worst` and `best` must be two different numbers.")
    return objective


def _step(row: Any, number: int, path: Path) -> Step:
    where = f"{path}, step {number}"
    row = fields_in(row, {"name": str, "run": str, "judge": str}, where)
    if sum(bool(row.get(kind, "").strip()) for kind in ("run", "judge")) != 1:
        raise InputError(f"{where} needs either `run` (a command) or `judge` (a rubric).")
    return Step(**{"name": f"step{number}"} | {k: v for k, v in row.items() if v.strip()})
