"""A benchmark's scores for the unchanged target, kept so that they are measured once."""

import json
from collections.abc import Callable
from typing import Any

from evolution.domain.candidate import Target
from evolution.domain.case import fingerprint
from evolution.system.folders import state_home, write_atomically

FORMAT = 1


def baseline(
    gate: str, target: Target, depends_on: object, measure: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """By task. `depends_on` is all else that decides a score. If `measure` raises, none is kept."""
    commit = target.origin.commit
    key = fingerprint(FORMAT, commit, target.base.id, depends_on)
    path = state_home() / "baselines" / f"{gate}-{key}.json"
    try:
        return dict(json.loads(path.read_bytes())["scores"])
    except (OSError, ValueError, KeyError, TypeError):
        scores = measure()
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = {"format": FORMAT, "commit": commit, "scores": scores}
    write_atomically(path, json.dumps(stored).encode())
    return scores
