"""An objective with no cases: ordered steps, the last of which gives the score."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolution.domain.errors import InputError

FORMAT = 1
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
    try:
        data = path.read_bytes()
        is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        table = tomllib.loads(data.decode("utf-16" if is_wide else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"--steps {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"--steps {path} is not TOML in UTF-8: {error}. Mend it.") from None
    kinds = {"format": int, "goal": str, "worst": int | float, "best": int | float, "step": list}
    _require(table, kinds, str(path))
    if table.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} has format {table['format']}. This release reads {FORMAT}.")
    steps = tuple(_step(row, n, path) for n, row in enumerate(table.get("step", ()), 1))
    if not steps:
        raise InputError(f'{path} has no step. Add one, such as:\n[[step]]\nrun = "./score.sh"')
    if len({step.name for step in steps}) < len(steps):
        raise InputError(f"{path}: two steps have one name. Rename one.")
    objective = Objective(steps=steps, **{k: table[k] for k in table.keys() - {"format", "step"}})
    if not 0 < abs(objective.best - objective.worst) < math.inf:
        raise InputError(f"{path}: `worst` and `best` must be two different, finite numbers.")
    return objective


def _step(row: Any, number: int, path: Path) -> Step:
    where = f"{path}, step {number}"
    if not isinstance(row, dict):
        raise InputError(f"{where} is not a table. Start each step with [[step]].")
    _require(row, {"name": str, "run": str, "judge": str}, where)
    if sum(bool(row.get(kind, "").strip()) for kind in ("run", "judge")) != 1:
        raise InputError(f"{where} needs either `run` (a command) or `judge` (a rubric).")
    return Step(**{"name": f"step{number}"} | {k: v for k, v in row.items() if v.strip()})


def _require(table: dict[str, Any], kinds: dict[str, Any], where: str) -> None:
    for name, value in table.items():
        if name not in kinds:
            raise InputError(f"{where}: unknown field `{name}`. There are: {', '.join(kinds)}.")
        if isinstance(value, bool) or not isinstance(value, kinds[name]):
            wanted = {str: "text in quotes", list: "written as [[step]]"}.get(kinds[name])
            raise InputError(f"{where}: `{name}` must be {wanted or 'a number'}.")
