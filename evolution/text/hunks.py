"""Line-level differences that can be applied one by one, merged, and split into statements."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import pairwise

_WRAPPED_CHARS = 60
_BULLET = re.compile(r"[-*+] |\d+[.)] ")
_STEP = re.compile(r"(\d+)[.)] ")
_HEADING = re.compile(r"#{1,6} ")


@dataclass(frozen=True, slots=True, order=True)
class Hunk:
    start: int
    end: int
    """The old lines that it replaces, numbered from 0. For an insertion, `end` is `start`."""
    lines: tuple[str, ...]
    """What takes their place, without line feeds."""

    def overlaps(self, other: "Hunk") -> bool:
        return self.start < other.end and other.start < self.end


def diff(old: str, new: str) -> list[Hunk]:
    before, after = old.split("\n"), new.split("\n")
    # Trimming first keeps a small edit to a long file cheap, and pins an appended line to the end.
    head, tail = _common_ends(before, after)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    return [
        Hunk(head + start, head + end, tuple(after[first:last]))
        for kind, start, end, first, last in SequenceMatcher(
            None, before, after, autojunk=False
        ).get_opcodes()
        if kind != "equal"
    ]


def apply(old: str, hunks: Iterable[Hunk]) -> str:
    """Insertions at one place keep the order in which they are given."""
    lines, done = old.split("\n"), 0
    result: list[str] = []
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        result += [*lines[done : hunk.start], *hunk.lines]
        done = hunk.end
    return "\n".join(result + lines[done:])


def merge(ancestor: str, ours: str, theirs: str) -> tuple[str, bool]:
    """Both sides' changes, and whether they clashed. Where they do, `theirs` stands."""
    mine, others = diff(ancestor, ours), diff(ancestor, theirs)
    insertions = {hunk.start: hunk for hunk in others if hunk.start == hunk.end}
    kept, clashed = [], False
    for hunk in mine:
        if hunk in others:
            continue
        if hunk.start == hunk.end and (twin := insertions.get(hunk.start)):
            others[others.index(twin)] = replace(twin, lines=_union(hunk.lines, twin.lines))
        elif any(hunk.overlaps(other) for other in others):
            clashed = True
        else:
            kept.append(hunk)
    return apply(ancestor, kept + others), clashed


def split(hunk: Hunk) -> list[Hunk]:
    """An insertion as one hunk for each statement. A replacement or a deletion stays whole.

    So do numbered steps or a block of code, with the words that lead into them.
    """
    if hunk.start != hunk.end:
        return [hunk]
    pieces: list[tuple[str, ...]] = []
    for start, end in statements(hunk.lines):
        lines = hunk.lines[start:end]
        if pieces and _belongs_to(_filled(pieces[-1]), _filled(lines)[0]):
            lines = pieces.pop() + lines
        pieces.append(lines)
    return [replace(hunk, lines=lines) for lines in pieces]


def statements(lines: Sequence[str]) -> list[tuple[int, int]]:
    """Ranges that cover the lines: each a rule, an item, a paragraph, a table or a block of code.

    Blank lines go with what follows them.
    """
    starts = [0, *_boundaries(lines), len(lines)]
    return [(start, end) for start, end in pairwise(starts) if end > start]


def heading_level(lines: Sequence[str]) -> int:
    """0 unless the lines hold one heading and nothing else."""
    filled = [line for line in lines if line.strip()]
    return filled[0].index(" ") if len(filled) == 1 and _HEADING.match(filled[0]) else 0


def _belongs_to(earlier: Sequence[str], line: str) -> bool:
    if heading_level(earlier):
        return False
    if step := _STEP.match(line):
        return not _BULLET.match(earlier[0]) and (step[1] == "1" or any(map(_STEP.match, earlier)))
    return earlier[-1].rstrip("*_ \r").endswith(":") and line.startswith(("```", "~~~"))


def _boundaries(lines: Sequence[str]) -> Iterator[int]:
    last, fence = None, ""
    for number, line in enumerate(lines):
        if not line.strip():
            continue
        if last is not None and not fence and not _continues(lines[last], line, number - last > 1):
            yield last + 1
        if mark := re.match(r"\s*(`{3,}|~{3,})", line):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        last = number


def _continues(previous: str, line: str, after_blank: bool) -> bool:
    if line[0] in " \t)]}":
        return True
    if _HEADING.match(previous) or _HEADING.match(line) or after_blank or _BULLET.match(line):
        return False
    is_wrapped = len(previous) >= _WRAPPED_CHARS and not re.search(r"[.!?]\W*$| -> ", previous)
    return is_wrapped or previous[0] == line[0] == "|" or previous.endswith(",")


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """Two insertions at one place. What they share, such as a new heading, comes once."""
    head, tail = _common_ends(first, second)
    ours, theirs = first[head : len(first) - tail], second[head : len(second) - tail]
    held = {_filled(ours[start:end]) for start, end in statements(ours)}
    pieces = (theirs[start:end] for start, end in statements(theirs))
    added = (line for piece in pieces if _filled(piece) not in held for line in piece)
    return (*first[:head], *ours, *added, *first[len(first) - tail :])


def _filled(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if line.strip())


def _common_ends(first: Sequence[str], second: Sequence[str]) -> tuple[int, int]:
    most = min(len(first), len(second))
    # The text's closing line feed is matched first, so that nothing is inserted after it.
    closing = int(most > 0 and first[-1] == second[-1] == "")
    head = next((n for n in range(most - closing) if first[n] != second[n]), most - closing)
    tail = next((n for n in range(most - head) if first[-1 - n] != second[-1 - n]), most - head)
    return head, tail
