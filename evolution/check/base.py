"""How the skills stood before, and which of them have changed since."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evolution.check.alike import shared, text_sketch
from evolution.check.edition import Edition, holds_cases

_RENAMED = 0.4
"""A new skill that shares this much text with one that is gone is the same skill."""


@dataclass(frozen=True, slots=True)
class Change:
    before: Edition | None
    after: Edition | None

    @property
    def skill(self) -> Edition:
        latest = self.after or self.before
        assert latest
        return latest

    @property
    def reaches_agent(self) -> bool:
        """Whether a skill that is still there differs in more than its cases."""
        if not (self.before and self.after):
            return False
        return not all(map(holds_cases, self.after.content.changed_from(self.before.content)))

    def is_named(self, name: str) -> bool:
        sides = filter(None, (self.before, self.after))
        return any(name in ("all", side.name, side.folder.name) for side in sides)


@dataclass(frozen=True, slots=True)
class Base:
    skills: Sequence[Edition]
    way_back: Callable[[Change], str]
    """The commands that undo or accept a change."""
    folder_of: Callable[[Edition], Path]
    """Writes one of the skills out, with whatever its cases may refer to."""
    is_reviewed: bool
    """Whether people read a change before it counts, as they do a pull request."""
    author: Callable[[Change], str] = lambda _: ""
    """Who made a change, as "by ...", where that is known."""

    def told(self, change: Change) -> str:
        what = "" if change.before and change.after else "(new)" if change.after else "(deleted)"
        return " ".join(filter(None, (change.skill.name, what, self.author(change))))


def _kept_from(old: Edition, new: Edition) -> int:
    """By these a skill is known that was renamed and gutted at once."""
    return (old.name == new.name) + (old.description == new.description != "")


def changes(before: Sequence[Edition], after: Sequence[Edition]) -> Iterator[Change]:
    old = {skill.folder: skill for skill in before}
    gone = [old[folder] for folder in sorted(old.keys() - {skill.folder for skill in after})]
    sketches = {skill: text_sketch(skill.document.body) for skill in gone}
    for skill in after:
        earlier = old.get(skill.folder)
        if gone and not earlier:
            sketch = text_sketch(skill.document.body)
            likeness = {s: _kept_from(s, skill) + shared(sketch, sketches[s]) for s in gone}
            if likeness[nearest := max(gone, key=likeness.__getitem__)] >= _RENAMED:
                gone.remove(nearest)
                yield Change(nearest, skill)
                continue
        if not earlier or earlier.content != skill.content:
            yield Change(earlier, skill)
    yield from (Change(skill, None) for skill in gone)
