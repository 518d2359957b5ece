"""Read a benchmark's results: for each task a score, or None where the harness failed."""

import math
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from evolution.system.process import MAX_OUTPUT_BYTES
from evolution.text.nested import bounded_json

Reader = Literal["json", "harbor", "yc-bench"]
Scores = dict[str, float | None]

_YC_START, _YC_FIRST_FUNDS_CENTS = datetime.fromisoformat("2025-01-01T09:00"), 20_000_000
_YC_FULL_MARKS = 100
"""The multiple of the first funds that earns the whole of the score's second half."""


def read_scores(reader: Reader, results: Path, printed: str, key: str) -> Scores:
    """Raises ValueError with the cause."""
    try:
        read = {"harbor": _harbor, "yc-bench": _yc_bench}.get(reader)
        scores = read(results) if read else _json(results, printed, key)
        return {task: _number(score) for task, score in scores.items()}
    except KeyError as error:
        raise ValueError(f"the results have no {error}") from None
    except (LookupError, TypeError, AttributeError, ArithmeticError, OSError) as error:
        raise ValueError(f"the results are not in its form: {error}") from None


def _number(score: Any) -> float | None:
    if score is not None and not isinstance(score, int | float):
        raise ValueError(f"{score!r:.40} is not a number")
    return None if score is None else float(score)


def _loaded(file: Path) -> Any:
    try:
        if file.stat().st_size > MAX_OUTPUT_BYTES:
            raise ValueError(f"it is over the limit of {MAX_OUTPUT_BYTES // 2**20} MB")
        return bounded_json(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file.name} cannot be read as JSON: {error}") from None


def _json(results: Path, printed: str, key: str) -> Scores:
    """From result.json if the command wrote one, else from what it printed last."""
    file = results / "result.json"
    value = _loaded(file) if file.exists() else _printed_value(printed.strip("\ufeff \t\r\n"))
    for step in key.split(".") if isinstance(value, dict) else ():
        value = value[int(step) if isinstance(value, list) else step]
    return dict(value) if isinstance(value, dict) else {"all": value}


def _printed_value(printed: str) -> Any:
    for text in (printed, printed.rpartition("\n")[2]):
        with suppress(ValueError):
            return bounded_json(text)
    raise ValueError("there is no result.json, and the last line printed is not JSON")


def _harbor(results: Path) -> Scores:
    """Harbor writes <job>/<trial>/result.json. An agent that ran out of time has lost the task."""
    trials: dict[str, list[float]] = defaultdict(list)
    for file in sorted(results.glob("*/*/result.json")):
        trial = _loaded(file)
        rewards = (trial.get("verifier_result") or {}).get("rewards") or {}
        reward = rewards.get("reward", next(iter(rewards.values()), None))
        error = (trial.get("exception_info") or {}).get("exception_type")
        if error == "AgentTimeoutError":
            reward = reward or 0
        elif error and not reward:  # The verifier also runs after a failed model call.
            reward = None
        trials[trial["task_name"]] += [] if reward is None else [reward]
    return {task: fmean(found) if found else None for task, found in trials.items()}


def _yc_bench(results: Path) -> Scores:
    files = sorted(results.glob("seed-*.json"))
    return {file.stem: _company_score(_loaded(file)) for file in files}


def _company_score(status: dict[str, Any]) -> float:
    """Half for the share of the year survived, half for funds on a log scale."""
    now, end = (
        datetime.fromisoformat(status[name]).replace(tzinfo=None)
        for name in ("sim_time", "horizon_end")
    )
    if status["funds_cents"] < 0:
        return 0.0
    wealth = math.log1p(status["funds_cents"] / _YC_FIRST_FUNDS_CENTS) / math.log1p(_YC_FULL_MARKS)
    return float(min(1, (now - _YC_START) / (end - _YC_START)) * (1 + min(1, wealth)) / 2)
