"""What report.html shows beyond the result: single practice cases, and the search's course.

Nothing here reads a holdout case. A person who has seen one could no longer reuse it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.rollout import PASS_MARK, Rollout, mean_score
from evolution.report.findings import Findings, Variant
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

MOST_MAPPED_CASES, MOST_MAPPED_CANDIDATES, MOST_REPLIES = 300, 40, 12
_WITHHELD = "(from your history, so not shown)"


@dataclass(frozen=True, slots=True)
class Hunk:
    place: str
    lines: list[tuple[str, str]]
    """Each with its kind: added, removed or kept."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """A step on the way to the finalist, and how it did against its parent on practice cases."""

    number: int
    lines: set[tuple[str, str]]
    cases: int
    better: int
    worse: int
    example: str | None

    def wrote(self, hunk: Hunk) -> bool:
        return any((kind, line[1:].strip()) in self.lines for kind, line in hunk.lines)


def page_values(findings: Findings, diff: str) -> dict[str, Any]:
    dataset = findings.dataset
    mapped = [*dataset.train[: MOST_MAPPED_CASES * 2 // 3], *dataset.val[: MOST_MAPPED_CASES // 3]]
    edits = list(_edits(findings))
    changes = list(_changed_replies(findings))
    broken = [change for change in changes if change["broke"]][: MOST_REPLIES // 2]
    fixed = [change for change in changes if not change["broke"]][: MOST_REPLIES - len(broken)]
    return {
        "hunks": [(hunk, [edit for edit in edits if edit.wrote(hunk)]) for hunk in _hunks(diff)],
        "steps": _steps(findings),
        "mapped": [{"split": case.split, "name": _request(case, 100)} for case in mapped],
        "practice_cases": len(dataset.train) + len(dataset.val),
        "map_rows": [
            {"name": name, "cells": [_cell(findings, candidate, case) for case in mapped]}
            for name, candidate in _mapped_candidates(findings)
        ],
        "replies": [*fixed[:2], *broken, *fixed[2:]],  # The first four are shown unfolded.
        "fixed_count": sum(not change["broke"] for change in changes),
        "broken_count": sum(change["broke"] for change in changes),
    }


def _hunks(diff: str) -> list[Hunk]:
    hunks: list[Hunk] = []
    path, in_hunk = "", False
    for line in diff.removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            path, in_hunk = line.rpartition(" b/")[2], False
        elif line.startswith("@@ "):
            hunks.append(Hunk(f"{path}, line {line.split()[2][1:].partition(',')[0]}", []))
            in_hunk = True
        elif in_hunk:
            hunks[-1].lines.append(({"+": "added", "-": "removed"}.get(line[:1], "kept"), line))
    return hunks


def _edits(findings: Findings) -> Iterator[Edit]:
    candidates = {findings.target.base.id: findings.target.base, **findings.course.candidates}
    for variant in findings.ancestry():
        child = candidates[variant.id or ""]
        parents = [candidates[key] for key in variant.parents if key in candidates]
        if not parents or not (gaps := _gaps(findings, parents[0], child)):
            continue
        own, inherited = _lines_of(child), [_lines_of(parent) for parent in parents]
        changes = [
            {("added", line) for line in own - old} | {("removed", line) for line in old - own}
            for old in inherited
        ]
        better = [case for case, gap in gaps if gap > 0]
        yield Edit(
            number=variant.number,
            lines=set.intersection(*changes),  # A merge did not write what either parent had.
            cases=len(gaps),
            better=len(better),
            worse=sum(gap < 0 for _, gap in gaps),
            example=_request(better[0], 100) if better else None,
        )


def _lines_of(candidate: Candidate) -> Counter[str]:
    texts = (data.decode(errors="replace") for data in candidate.files.values())
    return Counter(line.strip() for text in texts for line in text.split("\n") if line.strip())


def _gaps(findings: Findings, old: Candidate, new: Candidate) -> list[tuple[Case, float]]:
    """The change in score on each practice case that both have run."""
    gaps = []
    for case in (*findings.dataset.val, *findings.dataset.train):
        before, after = (mean_score(findings.evaluator.known(arm, case)) for arm in (old, new))
        if before is not None and after is not None:
            gaps.append((case, after - before))
    return gaps


def _steps(findings: Findings) -> list[dict[str, Any]]:
    names = {findings.target.base.id: "baseline"}
    for variant in findings.course.lineage:
        names.setdefault(variant.id or "", f"edit {variant.number}")
    ancestry = findings.ancestry()
    first_best = next((v.number for v in findings.course.lineage if v.id == findings.chosen), None)
    return [
        {
            "variant": variant,
            "parents": [names.get(parent, "another edit") for parent in variant.parents],
            "chosen": variant.number == first_best,
            "is_ancestor": variant in ancestry,
            "first_made_as": variant.id and names[variant.id],
        }
        for variant in findings.course.lineage
    ]


def _mapped_candidates(findings: Findings) -> Iterator[tuple[str, Candidate]]:
    yield "baseline", findings.target.base
    first: dict[str, Variant] = {v.id: v for v in reversed(findings.course.lineage) if v.id}
    kept = sorted(first.items(), key=lambda pair: (pair[0] != findings.best.id, -pair[1].number))
    for key, variant in sorted(kept[:MOST_MAPPED_CANDIDATES], key=lambda pair: pair[1].number):
        mark = " ★" if key == findings.best.id else ""
        yield f"edit {variant.number}{mark}", findings.course.candidates[key]


def _cell(findings: Findings, candidate: Candidate, case: Case) -> str:
    score = mean_score(findings.evaluator.known(candidate, case))
    if score is None:
        return "none"
    return "pass" if score >= PASS_MARK else "part" if score > 0 else "fail"


def _changed_replies(findings: Findings) -> Iterator[dict[str, Any]]:
    arms = findings.target.base, findings.best
    for case, gap in _gaps(findings, *arms):
        if gap:
            yield {
                "request": _request(case, 600),
                "split": case.split,
                "broke": gap < 0,
                "sides": [_side(case, findings.evaluator.known(arm, case)) for arm in arms],
            }


def _request(case: Case, max_chars: int) -> str:
    return _WITHHELD if case.source == "sessiondb" else shorten(scrub(case.task_input), max_chars)


def _side(case: Case, rollouts: Sequence[Rollout]) -> tuple[float, str]:
    """The mean score, and the reply that came nearest to it."""
    mean = mean_score(rollouts) or 0.0
    typical = min(rollouts, key=lambda rollout: abs((rollout.score or 0.0) - mean)).reply
    calls = "".join(f"\n[called {call.name}]" for call in typical.tool_calls[:10])
    reply = shorten(typical.text + calls, 1200).strip()
    return mean, _WITHHELD if case.source == "sessiondb" else reply
