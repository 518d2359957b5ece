"""Near-copies and competing descriptions, in time that grows only with the number of skills."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from zlib import crc32

from evolution.check.edition import Edition
from evolution.check.finding import Finding
from evolution.text.lines import words

SAME_BODY, SAME_DESCRIPTION = 0.6, 0.6
"""The share of runs of three words, and of telling words, that the two have in common."""
_SKETCH, _KEYS, _BUCKET, _FEWEST_WORDS = 128, 8, 12, 12
_FILLER = (
    "a also an and any are as asks at be by for from in into is it need needs of on or that the "
    "their this to use used user users using via want wants when whenever with you your skill"
)
_FILLER_WORDS = frozenset(_FILLER.split())

Sketch = frozenset[int]


def likeness_findings(skills: Sequence[Edition]) -> Iterator[Finding]:
    named: dict[tuple[Path, str], list[Edition]] = defaultdict(list)
    for skill in skills:
        named[_collection(skill), skill.name].append(skill)
    for first, *others in named.values():
        for skill, other in [(first, others[0]), *((s, first) for s in others)] if others else ():
            detail = f"{other.folder} has the same name, so an agent may load either. Rename one."
            yield skill.found("duplicate", "warning", detail, marks=["name"])
    copies = dict(_closest(skills, _body_sketch, SAME_BODY))
    for skill, other in copies.items():
        detail = f"Its text is nearly that of {other.name}. Merge the two, or delete one."
        yield skill.found("duplicate", "warning", detail, marks=["text"])
    for skill, other in _closest(skills, _description_sketch, SAME_DESCRIPTION):
        if skill not in copies:
            yield skill.found(
                "competing_description",
                "warning",
                f"Its description is much like that of {other.name}, so an agent may load the "
                "wrong one. Say what sets them apart, or run: "
                f"evolve skill {skill.as_argument} --part description",
                at="description",
                marks=[other.name],
            )


def shared(first: Sketch, second: Sketch) -> float:
    """The smallest hashes of both together are a fair sample of their union."""
    sample = sorted(first | second)[:_SKETCH]
    return len((first & second).intersection(sample)) / max(1, len(sample))


def text_sketch(text: str) -> Sketch:
    hashes = list(map(crc32, text.encode(errors="replace").lower().split()))
    runs = set(map(hash, zip(hashes, hashes[1:], hashes[2:], strict=False)))
    return frozenset(heapq.nsmallest(_SKETCH, runs))


def _body_sketch(skill: Edition) -> Sketch:
    sketch = text_sketch(skill.document.body)
    return sketch if len(sketch) >= _FEWEST_WORDS else frozenset()


def _description_sketch(skill: Edition) -> Sketch:
    telling = {word.removesuffix("s") for word in set(words(skill.description)) - _FILLER_WORDS}
    return frozenset(crc32(word.encode()) for word in telling if len(telling) > 1)


def _closest(
    skills: Sequence[Edition], sketch_of: Callable[[Edition], Sketch], least: float
) -> Iterator[tuple[Edition, Edition]]:
    """Alike texts share one of their smallest hashes, so only those that do are compared."""
    sketches = list(map(sketch_of, skills))
    buckets: dict[int, list[int]] = defaultdict(list)
    best: dict[int, tuple[float, int]] = {}
    for this, sketch in enumerate(sketches):
        keys = sorted(sketch)[:_KEYS]
        for other in sorted({n for key in keys for n in buckets[key][-_BUCKET:]}):
            is_mirror = skills[other].name == skills[this].name  # Kept once for each agent.
            if not is_mirror and (share := shared(sketch, sketches[other])) >= least:
                for one, two in ((this, other), (other, this)):
                    best[one] = max(best.get(one, (0.0, 0)), (share, two))
        for key in keys:
            buckets[key].append(this)
    return ((skills[one], skills[two]) for one, (_, two) in sorted(best.items()))


def _collection(skill: Edition) -> Path:
    above = (folder for folder in skill.folder.parents[:3] if folder.name.endswith("skills"))
    return next(above, skill.folder.parent)
