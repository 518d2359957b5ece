"""The difference between two candidates, as hunks over the target's parts."""

from collections.abc import Iterable
from dataclasses import dataclass

from evolution.domain.candidate import Candidate, Target
from evolution.text import hunks
from evolution.text.hunks import Hunk


@dataclass(frozen=True, slots=True)
class Edit:
    part: str
    hunk: Hunk
    removed: tuple[str, ...]

    @property
    def lines(self) -> tuple[str, ...]:
        """What it removes and adds, marked as in a diff, less the blank lines."""
        sides = ("-", self.removed), ("+", self.hunk.lines)
        return tuple(f"{sign} {line}" for sign, lines in sides for line in lines if line.strip())


def edits_between(target: Target, old: Candidate, new: Candidate) -> list[Edit]:
    """In the order of the text, with each added statement as an edit of its own."""
    before, after = target.parts(old), target.parts(new)
    found = []
    for part in {**before, **after}:
        if (text := before.get(part, "")) != after.get(part, ""):
            lines = text.split("\n")
            found += [
                Edit(part, piece, tuple(lines[piece.start : piece.end]))
                for hunk in hunks.diff(text, after.get(part, ""))
                for piece in hunks.split(hunk)
            ]
    return found


def changed_lines(target: Target, old: Candidate, new: Candidate) -> list[str]:
    return [line for edit in edits_between(target, old, new) for line in edit.lines]


def with_edits(target: Target, old: Candidate, edits: Iterable[Edit]) -> Candidate:
    before = target.parts(old)
    by_part: dict[str, list[Hunk]] = {}
    for edit in edits:
        by_part.setdefault(edit.part, []).append(edit.hunk)
    changes = {part: hunks.apply(before[part], some) for part, some in by_part.items()}
    return target.with_parts(old, changes) if changes else old


def is_made_of_edits(target: Target, old: Candidate, new: Candidate) -> bool:
    """False if hunks cannot tell the whole change, as when a file was added or made executable."""
    before, after = target.parts(old), target.parts(new)
    if before.keys() != after.keys() or old.files.keys() != new.files.keys():
        return False
    changes = {part: text for part, text in after.items() if text != before[part]}
    return target.with_parts(old, changes).changed_from(old) == new.changed_from(old)


def merged(
    target: Target, ancestor: Candidate, ours: Candidate, theirs: Candidate
) -> tuple[Candidate, bool]:
    """Both sides' edits, and whether they clashed. Where they do, `theirs` stands."""
    if ours.id == ancestor.id:
        return theirs, False
    if not is_made_of_edits(target, ancestor, theirs):
        return _merged_by_file(ancestor, ours, theirs)
    before, mine, others = (target.parts(version) for version in (ancestor, ours, theirs))
    edited = [part for part, text in others.items() if text != before[part]]
    if any(part not in mine for part in edited):
        return _merged_by_file(ancestor, ours, theirs)
    results = {part: hunks.merge(before[part], mine[part], others[part]) for part in edited}
    changes = {part: text for part, (text, _) in results.items() if text != mine[part]}
    clashed = any(clashed for _, clashed in results.values())
    return (target.with_parts(ours, changes) if changes else ours), clashed


def _merged_by_file(
    ancestor: Candidate, ours: Candidate, theirs: Candidate
) -> tuple[Candidate, bool]:
    taken = set(theirs.changed_from(ancestor))
    return ours.taking(taken, theirs), not taken.isdisjoint(ours.changed_from(ancestor))
