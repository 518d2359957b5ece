"""The settings and functions that a caller gives, checked before anything is spent."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.library.functions import Function, takes
from evolution.search.methods import chosen_method
from evolution.system.user_files import typed

SETTINGS = (
    *("optimizer", "proposer", "objective", "margin", "iterations", "repairs", "schedule"),
    *("max_rollouts", "repeats", "timeout", "workers", "seed", "out", "transfer_dataset"),
    *("optimizer_model", "judge_model", "api_base", "optimizer_api_base", "judge_api_base"),
    *("optimizer_reasoning_effort", "judge_reasoning_effort", "price"),
)
_PARAMETERS = {
    "agent": ("text", "request"),
    "scorer": ("case", "reply"),
    "select": ("scores",),
    "sample": ("cases",),
    "propose": ("text", "evidence", "context"),
    "combine": ("best", "edits"),
    "accept": ("before", "after"),
}
_IN_DSPY = {
    "reflection_lm": "optimizer_model",
    "prompt_model": "optimizer_model",
    "max_metric_calls": "max_rollouts",
    "num_threads": "workers",
    "log_dir": "out",
}
"""What DSPy's own optimizers call these settings."""
SEAMS = ("select", "sample", "combine", "accept")


@dataclass(frozen=True, slots=True)
class Options:
    caller: str
    """The public name that was called, for messages."""
    functions: Mapping[str, Function]
    settings: Settings

    @classmethod
    def of(
        cls, caller: str, functions: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> "Options":
        given = {role: f for role, f in functions.items() if f is not None or role == "agent"}
        options = cls(caller, given, _settings(caller, settings))
        chosen, own = options.settings, options.seams
        _check_functions(given, chosen)
        if own and "optimizer" in settings:
            raise InputError(
                f"`{next(iter(own))}` replaces a step of the plain search, and {chosen.optimizer} "
                "has steps of its own. Leave out `optimizer`."
            )
        if "propose" in given and not own and not chosen_method(chosen).takes_proposer_cmd:
            raise InputError(f"{chosen.optimizer} writes its own edits, so it takes no `propose`.")
        return options

    @property
    def seams(self) -> dict[str, Function]:
        return {seam: self.functions[seam] for seam in SEAMS if seam in self.functions}


def check_texts(**texts: Any) -> None:
    for name, text in texts.items():
        if not isinstance(text, str):
            raise InputError(f"`{name}` must be a string, not {type(text).__name__}.")
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"`{name}` is not valid Unicode. Take its lone surrogates out.")


def _check_functions(given: Mapping[str, Any], settings: Settings) -> None:
    for role, function in given.items():
        if not takes(function, len(_PARAMETERS[role])):
            raise InputError(f"`{role}` must be a function of ({', '.join(_PARAMETERS[role])}).")
    if "propose" in given and settings.proposer != "model":
        raise InputError("`propose` and `proposer` both say what writes the edits. Give one.")
    has_model = settings.optimizer_model or settings.judge_model
    needs_none = settings.proposer == "examples" or settings.objective == "shorter"
    if not (has_model or needs_none or "propose" in given):
        raise InputError(
            'Nothing can write edits. Give optimizer_model="openai/NAME", or a `propose` '
            'function, or proposer="examples", which needs no model.'
        )


def _settings(caller: str, given: Mapping[str, Any]) -> Settings:
    if "max_cost" in given:
        raise InputError("`max_cost` cannot be kept: your agent has no price. Use `max_rollouts`.")
    for name in given.keys() - SETTINGS:
        near = get_close_matches(_IN_DSPY.get(name, name), (*SETTINGS, *_PARAMETERS), 1)
        hint = f"Did you mean `{near[0]}`?" if near else f"It takes: {', '.join(SETTINGS)}."
        raise InputError(f"{caller}() has no setting `{name}`. {hint}")
    if callable(given.get("proposer")):
        raise InputError("`proposer` takes a name. Give your function as `propose`.")
    return Settings(**{name: _typed(name, value) for name, value in given.items()})


def _typed(name: str, value: Any) -> Any:
    """What the command line's parser does for a flag."""
    if name in ("out", "transfer_dataset") and isinstance(value, str | os.PathLike):
        return Path(value) if name == "out" else os.fspath(value)
    if name.endswith("_model") and hasattr(value, "model"):
        raise InputError(
            f"`{name}` takes a model's name, not a dspy.LM: {name}={value.model!r}. Give its "
            "address as `api_base`, and its key in the environment, such as OPENAI_API_KEY."
        )
    return typed(value, get_type_hints(Settings)[name], f"`{name}`")
