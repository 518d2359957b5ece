"""A model is shown a text with its secrets masked, and copies the masks. Put the secrets back."""

import re

from rapidfuzz.distance import Prefix

from evolution.text.secrets import REMOVED, find_secrets

_CONTEXT_CHARS, _FEWEST_CHARS = 400, 8


def unmasked(old: str, new: str) -> str:
    """Each mask in `new` that stands where `old` had a secret becomes that secret again."""
    if REMOVED not in new or not (secrets := find_secrets(old)):
        return new
    longest_first = sorted({*secrets, REMOVED}, key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, longest_first))})", old)
    hidden = list(zip(pieces[1::2], _contexts(pieces[::2]), strict=True))
    around = new.split(REMOVED)
    restored = [around[0]]
    for context, following in zip(_contexts(around), around[1:], strict=True):
        fits = [(_shared(_line(context), _line(c)), _shared(context, c), s) for s, c in hidden]
        _, shared, secret = max(fits, key=lambda fit: fit[:2])
        restored += [secret if shared >= _FEWEST_CHARS else REMOVED, following]
    return "".join(restored)


def _contexts(around: list[str]) -> list[tuple[str, str]]:
    """For each mask: the text before it, reversed, and the text after it."""
    return [
        (
            REMOVED.join(around[:at])[: -_CONTEXT_CHARS - 1 : -1],
            REMOVED.join(around[at:])[:_CONTEXT_CHARS],
        )
        for at in range(1, len(around))
    ]


def _line(context: tuple[str, str]) -> tuple[str, str]:
    """A line may have been moved, so it counts for more than its neighbours."""
    return context[0].partition("\n")[0], context[1].partition("\n")[0]


def _shared(first: tuple[str, str], second: tuple[str, str]) -> int:
    return sum(map(Prefix.similarity, first, second))
