"""The tools that an agent gets."""

from collections.abc import Iterable

from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings


def chosen_toolsets(settings: Settings, usual: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Those of --toolsets, else the `usual` ones."""
    named = settings.toolsets
    if "none" in named and len(named) > 1:
        raise InputError("--toolsets has `none` among other names. Give `none` alone.")
    return tuple(name for name in named or usual if name != "none")


def toolsets_for(cases: Iterable[Case]) -> tuple[str, ...]:
    """Those without which an agent could not get at their worlds, or do what they assert."""
    return ("file", "terminal") if any(c.has_world or c.asserts_deeds for c in cases) else ()
