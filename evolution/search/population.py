"""What the population methods share: everything that was scored stays, and can be a parent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolution.domain.candidate import Candidate
from evolution.domain.rollout import mean_score
from evolution.search import edits, seams
from evolution.search.history import Node, Outcome
from evolution.search.lab import Lab
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.secrets import scrub

REPAIRS = 3
"""These methods were made for code, where a refused edit is often nearly right."""
_MAX_DIFF_CHARS = 1200


@dataclass(frozen=True, slots=True)
class Member:
    candidate: Candidate
    score: float
    """On the validation cases."""
    node: Node | None = None


def members(lab: Lab) -> list[Member]:
    """The base first."""
    found = {lab.base.id: Member(lab.base, val_score(lab, lab.base) or 0.0)}
    for node, outcome in lab.history.settled[:]:
        if node.candidate and (score := outcome.notes.get("score")) is not None:
            found.setdefault(node.candidate.id, Member(node.candidate, score, node))
    return list(found.values())


def parents_among(lab: Lab, population: Sequence[Member]) -> list[Member]:
    """Those with something left to learn. If there is no more to gain, the best alone."""
    best = max(population, key=lambda member: member.score)
    if lab.settings.objective == "shorter":
        return [m for m in population if m.candidate == lab.history.head] or [best]
    if best.score >= 1:
        return [best]
    return [m for m in population if not _passes_training(lab, m.candidate)] or [best]


def val_score(lab: Lab, candidate: Candidate) -> float | None:
    return mean_score(lab.measure(candidate, lab.val))


def score_on_lane(lab: Lab, node: Node) -> Outcome:
    """Refuses nothing. It pays for the rollouts here, so that lanes measure side by side."""
    assert node.candidate
    val_score(lab, node.candidate)
    return Outcome(True)


def one_by_one(lab: Lab, waiting: Sequence[Node]) -> Sequence[Node]:
    return waiting


def join(lab: Lab, node: Node) -> Outcome:
    """It joins whatever its score. It becomes the head if it is the best so far."""
    assert node.candidate
    head = lab.history.head
    score, best = val_score(lab, node.candidate), val_score(lab, head) or 0.0
    if score is None:
        return Outcome(False, "it could not be scored")
    is_cut = lab.growth_bytes(node.candidate) < lab.growth_bytes(head) and score >= best
    is_best = is_cut if lab.settings.objective == "shorter" else score > best
    return Outcome(is_best, f"it scored {score:.4g}", {"score": score})


def shown_change(lab: Lab, old: Candidate, new: Candidate) -> str:
    lines = "\n".join(edits.changed_lines(lab.target, old, new))
    return fenced(shorten(scrub(lines), _MAX_DIFF_CHARS), "diff")


def rollouts(lab: Lab) -> int:
    batch = min(lab.proposer.batch_size, len(lab.train))
    on_parents = 0 if lab.train == lab.val else batch
    return len(lab.val) + lab.settings.iterations * (on_parents + len(lab.val))


def _passes_training(lab: Lab, candidate: Candidate) -> bool:
    return all(lab.score(candidate, case) == 1 for case in lab.train)


ARCHIVE = replace(seams.PLAIN, screen=score_on_lane, combine=one_by_one, accept=join)
"""A population method adds how it selects and proposes."""
