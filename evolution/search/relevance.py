"""Which cases a piece of text seems to be about. A hint for where to look first, never a score."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from evolution.domain.case import Case
from evolution.text.lines import words

_CLOSE = 0.6


class Relevance:
    """Shared words, weighted by how few of the cases have them."""

    def __init__(self, cases: Sequence[Case]) -> None:
        holders = defaultdict(list)
        for case in cases:
            texts = case.task_input, case.expected, case.expected_behavior, case.expected_tool
            for word in set(words(" ".join(filter(None, texts)))):
                holders[word].append(case.key)
        self._weights = {
            word: (math.log(1 + len(cases) / len(keys)), keys)
            for word, keys in holders.items()
            if len(keys) <= max(1, len(cases) / 2)
        }

    def of(self, text: str) -> dict[str, float]:
        """By case key. Cases that share no telling word with the text are left out."""
        found: dict[str, float] = defaultdict(float)
        for word in sorted(self._weights.keys() & words(text)):
            weight, keys = self._weights[word]
            for key in keys:
                found[key] += weight
        return dict(found)

    def nearest(self, texts: Iterable[str], among: Sequence[Case]) -> list[Case]:
        """The cases that stand out for any of the texts, nearest first."""
        best: dict[str, float] = {}
        keys = {case.key for case in among}
        for text in texts:
            weights = self.of(text)
            top = max((weights[key] for key in weights.keys() & keys), default=0)
            for key, weight in weights.items():
                if top and weight >= _CLOSE * top:
                    best[key] = max(weight, best.get(key, 0))
        return sorted((case for case in among if case.key in best), key=lambda c: -best[c.key])
