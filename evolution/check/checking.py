"""The three checks: of the skills as they are, against a commit, and against the last check."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evolution.agents.hermes.install import ENTRY
from evolution.check.base import Change, changes
from evolution.check.edition import Edition
from evolution.check.finding import Finding, errors, listed
from evolution.check.gate import LOSSES, accepted, is_open_loss, judged, with_way_back
from evolution.check.in_git import Commit
from evolution.check.snapshot import Compared, Snapshot, snapshot_of
from evolution.check.survey import Report, shelves, surveyed
from evolution.domain.errors import InputError
from evolution.domain.progress import Note, Progress
from evolution.domain.settings import Settings
from evolution.system.checkout import repository_of
from evolution.text.lines import count

if TYPE_CHECKING:
    from evolution.check.comparing import Comparer


def check_all(settings: Settings, note: Note) -> Report:
    """Also moves the base of `since_last` on, though never past an error or a loss."""
    found = shelves(settings.repo)
    report = surveyed(found, settings, note)
    try:
        for place, skills in found.items():
            with snapshot_of(place) as snapshot:
                if snapshot.is_new:
                    _begin(snapshot, skills, report.findings)
                    continue
                base = snapshot.base_of(skills)
                if not any(changes(base.skills, skills)):
                    continue
                verdicts = judged(base, skills, place, settings, partial(_still_open, snapshot))
                snapshot.keep(_settled(verdicts))
            if lost := [c.skill.name for c, own in verdicts.items() if any(map(is_open_loss, own))]:
                note(f"Something was lost from {listed(lost)}. See: evolve check --base last")
    except (InputError, OSError) as error:
        note(f"Nothing was kept for --base last. {error}")
    checkouts = [place for place in found if (place / ENTRY).exists()]
    return _once_each(report, checkouts) if checkouts else report


def since_commit(
    ref: str, settings: Settings, progress: Progress, accept: Collection[str] = ()
) -> Report:
    from evolution.check.comparing import Comparer

    here = repository_of(Path.cwd())
    named = settings.repo or os.environ.get("HERMES_AGENT_REPO") or (here.root if here else ".")
    [(place, skills)] = shelves(Path(named)).items()
    with ExitStack() as cleanup:
        commit = Commit(place, ref, progress.note, cleanup)
        skills = commit.seen_by_git(skills)
        base, comparer = commit.base_of(skills), Comparer(settings, progress)
        verdicts = judged(base, skills, place, settings, partial(comparer, base))
    if not verdicts:
        progress.note(f"No skill has changed since {ref}.")
    _say_unmatched(accept, verdicts, progress.note)
    names, findings = [*accept, *commit.accepted()], []
    for change, own in verdicts.items():
        kinds = LOSSES if any(map(change.is_named, names)) else ()
        findings += with_way_back(base, change, accepted(own, kinds))
    return comparer.report({change.skill: base.told(change) for change in verdicts}, findings)


def since_last(settings: Settings, progress: Progress, accept: Collection[str] = ()) -> Report:
    """What changed since the last good check. It compares if the settings name an agent."""
    from evolution.check.comparing import Comparer

    comparer, changed, findings, seen = Comparer(settings, progress), {}, [], []
    found = shelves(settings.repo)
    # Hermes loads nothing from its checkout. An update changes that, and the copies made from it.
    checkouts = [place for place in found if not settings.repo and (place / ENTRY).exists()]
    released = {skill.content.id for place in checkouts for skill in found.pop(place)}

    def is_taken(change: Change) -> bool:
        is_an_update = bool(change.after and change.after.content.id in released)
        return is_an_update or any(map(change.is_named, accept))

    for place, skills in found.items():
        with snapshot_of(place) as snapshot:
            if snapshot.is_new:
                standing = surveyed({place: skills}, settings, progress.note).findings
                _begin(snapshot, skills, standing)
                progress.note(
                    f"This is the first check of {place}, so its {count(len(skills), 'skill')} "
                    f"became the base, with {count(len(errors(standing)), 'error')}. "
                    "`evolve check` lists what is wrong already."
                )
                continue
            base = snapshot.base_of(skills)
            taken = list(filter(is_taken, changes(base.skills, skills)))
            seen += taken
            if taken:
                snapshot.keep(taken)
                progress.note(
                    f"Now part of the base: {listed(change.skill.name for change in taken)}."
                )
                base = snapshot.base_of(skills)
            compare = partial(_remembered, snapshot, comparer, partial(comparer, base))
            verdicts = judged(base, skills, place, settings, compare)
            for change, own in verdicts.items():
                changed[change.skill] = base.told(change)
                findings += with_way_back(base, change, own)
            snapshot.keep([c for c in _settled(verdicts) if c.skill not in comparer.unfinished])
    _say_unmatched(accept, seen, progress.note)
    return comparer.report(changed, findings)


def undo(name: str, settings: Settings, note: Note) -> None:
    """Put a skill back as it stood at the last good check."""
    is_done = False
    for place, skills in shelves(settings.repo).items():
        with snapshot_of(place) as snapshot:
            for change in list(changes(snapshot.base_of(skills).skills, skills)):
                if change.before and change.is_named(name):
                    aside, is_done = snapshot.undo(change.before, change.after), True
                    note(f"Restored {change.before.folder}. What that replaced is in {aside}.")
    if not is_done:
        raise InputError(
            f"--undo {name}: the last good check has no other version of such a skill. "
            "`evolve check --base last` lists what has changed."
        )


def _say_unmatched(accept: Collection[str], changed: Collection[Change], note: Note) -> None:
    for name in accept:
        if name != "all" and not any(change.is_named(name) for change in changed):
            note(f"--accept {name} did nothing: no skill of that name has changed.")


def _once_each(report: Report, checkouts: Sequence[Path]) -> Report:
    """Hermes copies its checkout's skills to its home. Of two equal ones, the copy is told."""
    content = {skill.folder: skill.content.id for skill in report.skills}
    released = {folder for folder in content if any(map(folder.is_relative_to, checkouts))}
    loaded = {content[folder] for folder in content.keys() - released}

    def gist(found: Finding) -> tuple[object, ...]:
        return content.get(found.folder), found.finding, found.level, found.file, found.line

    told = {gist(found) for found in report.findings if found.folder not in released}
    return replace(
        report,
        skills=[s for s in report.skills if not (s.folder in released and s.content.id in loaded)],
        findings=[f for f in report.findings if not (f.folder in released and gist(f) in told)],
    )


def _begin(snapshot: Snapshot, skills: Sequence[Edition], findings: Sequence[Finding]) -> None:
    """A key is not copied. Its skill stays new, so the key is reported until it is gone."""
    leaking = {finding.folder for finding in errors(findings) if finding.finding == "secret"}
    snapshot.keep([Change(None, skill) for skill in skills if skill.folder not in leaking])


def _settled(verdicts: dict[Change, list[Finding]]) -> list[Change]:
    """A small loss stays too, or many of them could wear a skill away unseen."""
    has_errors = any(errors(findings) for findings in verdicts.values())
    return [
        change
        for change, findings in verdicts.items()
        if not (findings and has_errors) and not any(map(is_open_loss, findings))
    ]


def _remembered(
    snapshot: Snapshot,
    comparer: "Comparer",
    compare: Callable[[Change], Compared | None],
    change: Change,
) -> Compared | None:
    folder = str(change.skill.folder)
    known = snapshot.compared.get(folder)
    if known and known.key == comparer.key(change):
        return known
    fresh = compare(change)
    if not fresh or not fresh.key:
        kept = _still_open(snapshot, change)
        return (
            replace(fresh, findings=[*fresh.findings, *kept.findings])
            if fresh and kept
            else fresh or kept
        )
    snapshot.compared[folder] = fresh
    return fresh


def _still_open(snapshot: Snapshot, change: Change) -> Compared | None:
    """A measured loss stays until the skill is put back, measured again or accepted."""
    known = snapshot.compared.get(str(change.skill.folder))
    is_in_use = change.reaches_agent or not change.before
    kept = list(filter(is_open_loss, known.findings)) if known and is_in_use else []
    return Compared("", kept, is_no_worse=False) if kept else None
