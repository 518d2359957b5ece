"""What a change to the skills broke or lost. What was wrong before it is not its fault."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evolution.check.alike import likeness_findings
from evolution.check.base import Base, Change, changes
from evolution.check.edition import Edition
from evolution.check.finding import Finding
from evolution.check.links import link_findings
from evolution.check.losses import LOST, losses
from evolution.check.snapshot import Compared
from evolution.check.survey import own_faults
from evolution.domain.settings import Settings

REGRESSED, UNPROVEN, NOT_COMPARED = "regressed", "unproven", "not_compared"
LOSSES = (LOST, REGRESSED, UNPROVEN)
"""The findings that are matters of judgement, which people may accept."""
_EXCUSED = "/excused"


def judged(
    base: Base,
    skills: Sequence[Edition],
    place: Path,
    settings: Settings,
    compare: Callable[[Change], Compared | None],
) -> dict[Change, list[Finding]]:
    """Each change with its findings. An untouched skill whose link it broke counts as changed."""
    found: dict[Change, list[Finding]] = {change: [] for change in changes(base.skills, skills)}
    lost = defaultdict(list)
    for change, finding in losses(list(found), base.is_reviewed):
        lost[change].append(finding)
    edited = {change.after: change for change in found}
    earlier = {skill.folder: skill for skill in base.skills}
    alike_before, alike_now = (
        _by_folder(likeness_findings(side) if found else []) for side in (base.skills, skills)
    )
    for skill in skills:
        if skill in edited:
            change = edited[skill]
            now = [*own_faults(skill, place, settings), *alike_now[skill.folder]]
            old = change.before
            known = [*own_faults(old, place, settings), *alike_before[old.folder]] if old else []
            found[change] += _new(now, known)
        elif dead := list(link_findings(skill, place)):
            old = earlier[skill.folder]
            if fresh := list(_new(dead, list(link_findings(old, place)))):
                found[Change(old, skill)] = fresh
    for change, findings in found.items():
        compared = compare(change)
        is_no_worse = bool(compared and compared.is_no_worse)
        findings += [_excused(finding) if is_no_worse else finding for finding in lost[change]]
        findings += compared.findings if compared else []
    return found


def with_way_back(base: Base, change: Change, findings: Sequence[Finding]) -> list[Finding]:
    """On the losses and, where no review shows who did what, on every error."""

    def needs_it(finding: Finding) -> bool:
        is_unseen = finding.level == "error" and not base.is_reviewed
        return is_unseen or is_open_loss(finding)

    if not any(map(needs_it, findings)):
        return list(findings)
    author = base.author(change)
    way_back = f"Changed {author}. " * bool(author) + base.way_back(change)
    return [replace(f, detail=f"{f.detail} {way_back}") if needs_it(f) else f for f in findings]


def accepted(findings: Sequence[Finding], kinds: Collection[str]) -> list[Finding]:
    return [_pardoned(f, "It was accepted.") if f.finding in kinds else f for f in findings]


def is_open_loss(finding: Finding) -> bool:
    """Neither accepted, nor shown by the cases to be harmless."""
    return finding.finding in LOSSES and not is_excused(finding)


def is_excused(finding: Finding) -> bool:
    return _EXCUSED in finding.marks


def _excused(finding: Finding) -> Finding:
    """Cases that hand the skill to the agent say nothing of how it is found."""
    if "description" in finding.marks:
        return finding
    return _pardoned(finding, "Its cases do no worse.")


def _pardoned(finding: Finding, why: str) -> Finding:
    if is_excused(finding):
        return finding
    detail, marks = f"{finding.detail} {why}", finding.marks | {_EXCUSED}
    return replace(finding, level="warning", detail=detail, marks=marks)


def _new(now: Sequence[Finding], before: Sequence[Finding]) -> Iterator[Finding]:
    known = {
        (f.finding, level, mark)
        for f in before
        for level in (f.level, "warning")
        for mark in f.marks
    }
    return (f for f in now if any((f.finding, f.level, mark) not in known for mark in f.marks))


def _by_folder(findings: Iterable[Finding]) -> dict[Path, list[Finding]]:
    found = defaultdict(list)
    for finding in findings:
        found[finding.folder].append(finding)
    return found
