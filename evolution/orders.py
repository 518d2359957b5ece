"""An order from its kind alone, as a stored run or the monitor knows it."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from evolution.flow.job import Order

# Stored runs name a kind and not a function, so that code can move without breaking them.
_PREPARERS = {
    "skill": "evolution.skills.job:prepare",
    "compare": "evolution.skills.job:prepare_comparison",
    "tools": "evolution.tools.job:prepare",
    "prompt": "evolution.prompts.job:prepare",
    "code": "evolution.code.job:prepare",
    "files": "evolution.files.job:prepare",
}


def order_of(
    kind: str, name: str, arguments: Mapping[str, Any], weekly_runs: int | None = None
) -> Order:
    return Order(kind, name, arguments, pkgutil.resolve_name(_PREPARERS[kind]), weekly_runs)
