"""How far a text is from its size limit, as the target's own guardrails see it."""

from collections.abc import Sequence

from evolution.core.constraints import Oversize
from evolution.domain.candidate import Candidate, Target

_PLENTY = 20_000
"""More room than any one edit needs."""
_MOST_PARTS = 6
_NEAR_SHARE = 0.2


def room_left(target: Target, candidate: Candidate, parts: Sequence[str]) -> str:
    """A section for a proposer's brief. It is empty where no limit is near."""
    texts, lines = target.parts(candidate), []
    for part in parts[:_MOST_PARTS]:
        padded = target.with_parts(candidate, {part: "x" * _PLENTY + texts[part]})
        if over := _oversize(target, padded):
            name, room = part if len(texts) > 1 else "The text", max(0, _PLENTY - over.excess)
            lines.append(f"- {name} may grow by {room:,} {over.unit}.\n")
    advice = "To add more than that, cut or tighten something that it makes needless.\n"
    return f"\n# Room under the size limit\n\n{''.join(lines)}\n{advice}" if lines else ""


def near_miss(target: Target, candidate: Candidate) -> Oversize | None:
    """An edit that is only a little too long is worth asking for again."""
    over = _oversize(target, candidate)
    return over if over and over.excess <= _NEAR_SHARE * over.limit else None


def _oversize(target: Target, candidate: Candidate) -> Oversize | None:
    over = (refusal for refusal in target.refusals(candidate) if isinstance(refusal, Oversize))
    return max(over, key=lambda refusal: refusal.excess, default=None)
