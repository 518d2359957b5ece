"""Keep a written world on one side of the holdout, so that learning it by heart proves nothing."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from evolution.domain.case import HOLDOUT_SHARE, VAL_SHARE, Case, Split


def by_world(cases: Sequence[Case]) -> list[list[Case]]:
    """In the order in which they come up. Those with no world make one list."""
    sharing: dict[Hashable, list[Case]] = defaultdict(list)
    for case in cases:
        # A case's own stand-ins come before those of its world, and its own files after.
        world = case.setup, case.commands[-1:], tuple(case.files.items())[:1]
        sharing[world].append(case)
    return list(sharing.values())


def kept_apart(cases: Sequence[Case]) -> list[Case]:
    """With a `split` for each that shares a world. Later cases do not move an earlier world."""
    splits: dict[str, Split] = {}
    held = 0
    for members in by_world(cases):
        first = members[0]
        # One world for most of the cases cannot be kept from either side.
        if not ((first.has_world or first.files) and 1 < len(members) <= len(cases) / 2):
            continue
        is_held = held + len(members) / 2 <= HOLDOUT_SHARE * (len(splits) + len(members))
        held += is_held * len(members)
        splits |= {case.key: "holdout" if is_held else _for_practice(case) for case in members}
    return [replace(case, split=splits.get(case.key)) for case in cases]


def _for_practice(case: Case) -> Split:
    return "val" if int(case.question, 16) / 16**16 < VAL_SHARE / (1 - HOLDOUT_SHARE) else "train"
