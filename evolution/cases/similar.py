"""Find cases that are nearly the same, in time that grows only with their number."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from rapidfuzz import fuzz

from evolution.domain.case import Case
from evolution.text.lines import words

SHARED_WORDS = 0.8
SHARED_LETTERS = 93
MAX_FAMILY = 10
"""More look-alikes than this follow one template, and differ in just the words that matter."""
_TEMPLATE_WORDS = 8
_DIGIT = re.compile(r"\d")
_MASK = re.compile(r"\[[\w ]+ removed\]")
"""Stands for a key or a personal detail, and is no part of the wording."""
_NAME = re.compile(r"\b[A-Z]\w+|\S+[@/.]\S*\w")
"""Capitalised words, addresses and paths."""
_MAX_BUCKET = 40
_MOST_PAIRED, _LONG_WORDS = 7, 20


def families(cases: Sequence[Case]) -> list[list[int]]:
    """The positions of each set of two or more near-duplicates."""
    return [found for found in connected(len(cases), _near_pairs(cases)) if len(found) > 1]


def templates(cases: Sequence[Case], fewest_words: int = _TEMPLATE_WORDS) -> list[list[int]]:
    """The positions of each set with one answer, and one wording but for numbers or two names.

    In a text with fewer fixed words than `fewest_words`, what varies may well be the whole point.
    """
    texts = [words(_with_numbers_masked(case.task_input)) for case in cases]
    frequency = Counter(word for text in texts for word in set(text))
    first_with: dict[object, int] = {}
    pairs = []
    for position, (case, text) in enumerate(zip(cases, texts, strict=True)):
        rest = replace(case, task_input="").key
        names = _NAME.findall(case.task_input)
        rarest = sorted({*words(" ".join(names))} & {*text}, key=lambda w: (frequency[w], w))
        for slots in range(min(2, len(rarest)) + 1):
            frame = ["0" if word in rarest[:slots] else word for word in text]
            if len(frame) - frame.count("0") >= fewest_words:
                pairs.append((first_with.setdefault((" ".join(frame), rest), position), position))
    return [found for found in connected(len(cases), pairs) if len(found) > 2]


def _with_numbers_masked(text: str) -> str:
    return " ".join(
        "0" if _DIGIT.search(token) else token for token in _MASK.sub("0", text).split()
    )


def connected(size: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The sets of positions that the pairs join."""
    leader = list(range(size))

    def find(position: int) -> int:
        while leader[position] != position:
            leader[position] = leader[leader[position]]
            position = leader[position]
        return position

    for first, second in pairs:
        leader[find(first)] = find(second)
    sets = defaultdict(list)
    for position in range(size):
        sets[find(position)].append(position)
    return list(sets.values())


def _marks(rarest_first: Sequence[int]) -> list[tuple[int, int]]:
    """Two sets that share most of their words must share two of their rarest.

    A pair is far rarer than either word, so the buckets stay small as cases are added. A long text
    has too many pairs, but single words that are rare enough.
    """
    rarest = rarest_first[: int(len(rarest_first) * (1 - SHARED_WORDS) + 1e-9) + 3]
    singles = rarest if not 2 < len(rarest_first) < _LONG_WORDS else ()
    return [*combinations(rarest[:_MOST_PAIRED], 2), *((word, word) for word in singles)]


def _near_pairs(cases: Sequence[Case]) -> Iterator[tuple[int, int]]:
    # Tuples of numbers: the garbage collector would walk a list for each bucket again and again.
    texts = [" ".join(words(case.task_input)) for case in cases]
    frequency = Counter(word for text in texts for word in set(text.split()))
    rank = {word: n for n, word in enumerate(sorted(frequency, key=lambda w: (frequency[w], w)))}
    ranked = [tuple(sorted({rank[word] for word in text.split()})) for text in texts]
    numbers = {n for word, n in rank.items() if any(map(str.isdigit, word))}
    kinds: dict[object, int] = {}
    buckets: dict[int, tuple[int, ...]] = {}
    for position, case in enumerate(cases):
        held = set(ranked[position])
        # Another number, answer or file makes another case, however alike the wording.
        answer = (case.expected or "").casefold(), case.expected_tool, case.should_trigger
        facts = frozenset(held & numbers), answer, frozenset(case.files.items())
        kind, compared = kinds.setdefault(facts, len(kinds)), set[int]()
        for first, second in _marks(ranked[position]):
            mark = (kind * len(rank) + first) * len(rank) + second
            bucket = buckets.get(mark, ())[-_MAX_BUCKET:]
            compared.update(bucket)
            buckets[mark] = (*bucket, position)
        for other in compared:
            shared = len(held.intersection(ranked[other]))
            if shared >= SHARED_WORDS * (len(held) + len(ranked[other]) - shared) or fuzz.ratio(
                texts[position], texts[other], score_cutoff=SHARED_LETTERS
            ):
                yield other, position
