"""Limits on the form of an edit. They are enforced here, whatever the proposer was told."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from evolution.domain.candidate import Candidate
from evolution.search import edits
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.search.loop import Combine
from evolution.text import hunks
from evolution.text.hunks import Hunk
from evolution.text.lines import words

_SAME_LESSON = 0.8
_MOST_EDITS, _FEWEST_EDITS = 4, 2
_REMEMBERED_LESSONS = 3
TRIMMED = "trimmed"
"""The author of what is left of a proposal."""


def shaped_by(shape: Callable[[Lab, Node], Candidate]) -> Combine:
    def combine(lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
        for node in waiting:
            parent, shaped = lab.history.arms(node)[0], shape(lab, node)
            if shaped == node.candidate:
                yield node
            elif shaped == parent:
                lab.history.settle(node, Outcome(False, "it added nothing new"))
            else:
                both = [parent, lab.history.arms(node)[1]]
                yield lab.derive(shaped, both, TRIMMED, evidence=node.evidence)

    return combine


def changes(lab: Lab, old: Candidate, new: Candidate) -> list[tuple[str, Hunk]]:
    """One for each run of changed lines, with the name of its part."""
    before, after = lab.target.parts(old), lab.target.parts(new)
    return [
        (part, hunk)
        for part in {**before, **after}
        for hunk in hunks.diff(before.get(part, ""), after.get(part, ""))
    ]


def additions(lab: Lab, node: Node, alike: float = 1.0) -> Candidate:
    """Nothing is removed or reworded. A statement that is this much like an old one is dropped."""
    parent, child = lab.history.arms(node)
    before = lab.target.parts(parent)
    kept = [
        (part, piece)
        for part, hunk in changes(lab, parent, child)
        for piece in hunks.split(replace(hunk, start=hunk.end))
        if not _is_known(piece.lines, before.get(part, "").split("\n"), alike)
    ]
    whole = replace(child, files={**parent.files, **child.files})
    return _with_only(lab, parent, whole, kept)


def new_lessons(lab: Lab, node: Node) -> Candidate:
    return additions(lab, node, _SAME_LESSON)


def last_lessons(lab: Lab, node: Node) -> Candidate:
    """The original text, and what the last few edits added to it."""
    target, shaped = lab.target, additions(lab, node)
    if shaped == lab.history.arms(node)[0]:
        return shaped
    earlier = [
        {
            edit.lines
            for edit in edits.edits_between(target, *lab.history.arms(kept))
            if not edit.removed
        }
        for kept, outcome in lab.history.settled
        if outcome.accepted
    ]
    if len(earlier) < _REMEMBERED_LESSONS or not edits.is_made_of_edits(target, lab.base, shaped):
        return shaped
    held = edits.edits_between(target, lab.base, shaped)
    oldest = earlier[-_REMEMBERED_LESSONS]
    kept = [e for e in held if e.lines not in oldest or hunks.heading_level(e.hunk.lines)]
    return edits.with_edits(target, lab.base, kept)


def most_edits(lab: Lab, step: int) -> int:
    """Falls along a cosine from the first proposal to the last."""
    done = step / max(1, lab.settings.iterations - 1)
    left = (1 + math.cos(math.pi * min(1, done))) / 2
    return round(_FEWEST_EDITS + (_MOST_EDITS - _FEWEST_EDITS) * left)


def first_edits(lab: Lab, node: Node) -> Candidate:
    parent, child = lab.history.arms(node)
    return _with_only(lab, parent, child, changes(lab, parent, child)[: node.notes["most_edits"]])


def _with_only(
    lab: Lab, parent: Candidate, child: Candidate, kept: Sequence[tuple[str, Hunk]]
) -> Candidate:
    """The child, with each part that the parent has too changed by these hunks alone."""
    before, after = lab.target.parts(parent), lab.target.parts(child)
    texts = {
        part: hunks.apply(before[part], [hunk for name, hunk in kept if name == part])
        for part in before.keys() & after.keys()
    }
    differing = {part: text for part, text in texts.items() if text != after[part]}
    return lab.target.with_parts(child, differing) if differing else child


def _is_known(statement: Sequence[str], lines: Sequence[str], alike: float) -> bool:
    new = set(words(" ".join(statement)))
    held = (set(words(" ".join(lines[start:end]))) for start, end in hunks.statements(lines))
    return bool(new) and any(len(new & old) >= alike * len(new | old) for old in held)
