"""Small, proven improvements to the text and code that steer an AI agent.

The names in `__all__` are the public Python interface. They load when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evolution.domain.errors import EvolveError, InputError
    from evolution.library.api import evolve
    from evolution.library.optimizer import Optimizer
    from evolution.library.running import Result
    from evolution.library.skill_module import SkillModule

__all__ = ["EvolveError", "InputError", "Optimizer", "Result", "SkillModule", "evolve"]
_HOMES = {
    "EvolveError": "domain.errors",
    "InputError": "domain.errors",
    "Optimizer": "library.optimizer",
    "Result": "library.running",
    "SkillModule": "library.skill_module",
    "evolve": "library.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
