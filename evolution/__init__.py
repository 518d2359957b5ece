"""Small, proven improvements to the text and code that steer an AI agent.

The names in `__all__` are the public Python interface. They load when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evolution.domain.errors import EvolveError, InputError
    from evolution.library.api import Result, evolve

__all__ = ["EvolveError", "InputError", "Result", "evolve"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "domain.errors" if name.endswith("Error") else "library.api"
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return list(__all__)
