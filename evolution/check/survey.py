"""Everything that can be seen to be wrong with the skills as they stand. Calls no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evolution.agents.hermes.install import ENTRY
from evolution.check.alike import likeness_findings
from evolution.check.edition import Edition
from evolution.check.finding import Finding, errors
from evolution.check.header import SHOWN_BY_HERMES, SHOWN_BY_OTHERS, header_findings
from evolution.check.keys import secret_findings
from evolution.check.links import link_findings
from evolution.check.programs import program_findings
from evolution.check.usage import read_usage, usage_findings
from evolution.domain.errors import GUARD_FAILED
from evolution.domain.progress import Note
from evolution.domain.settings import Settings
from evolution.skills.find import places, skills_below
from evolution.system.folders import hermes_home


@dataclass(frozen=True, slots=True)
class Report:
    skills: Sequence[Edition]
    """Those that were checked."""
    findings: Sequence[Finding]
    changes: Sequence[str] = ()
    """Each skill that differs from the base, and who made it so."""
    comparisons: Sequence[str] = ()
    """A line on each one that was run."""
    stop_status: int = 0
    """The exit status of the limit or the fault that stopped a comparison."""
    rollouts: int = 0
    cost_usd: float = 0.0

    @property
    def exit_status(self) -> int:
        return GUARD_FAILED if errors(self.findings) else self.stop_status

    @property
    def is_finished(self) -> bool:
        return not self.stop_status


def survey(settings: Settings, note: Note) -> Report:
    """Writes nothing."""
    return surveyed(shelves(settings.repo), settings, note)


def surveyed(found: dict[Path, list[Edition]], settings: Settings, note: Note) -> Report:
    usage, findings = read_usage(note), []
    for place, skills in found.items():
        findings += [fault for skill in skills for fault in own_faults(skill, place, settings)]
        findings += [*likeness_findings(skills), *usage_findings(skills, usage)]
    return Report([skill for skills in found.values() for skill in skills], findings)


def shelves(repo: Path | None) -> dict[Path, list[Edition]]:
    """The skills of each place. One that is linked into several is checked in the first."""
    found: dict[Path, list[Edition]] = {}
    seen: set[Path] = set()
    for place in map(Path.resolve, places(repo)):
        folders = {skill.path.parent.resolve(): skill.path.parent for skill in skills_below(place)}
        found.setdefault(place, []).extend(
            Edition.on_disk(real if real.is_relative_to(place) else folder)
            for real, folder in folders.items()
            if real not in seen
        )
        seen.update(folders)
    return found


def own_faults(skill: Edition, place: Path, settings: Settings) -> Iterator[Finding]:
    """Those that lie in its own files."""
    above = skill.folder.parents
    is_of_hermes = hermes_home().resolve() in above or any((f / ENTRY).exists() for f in above)
    shown_chars = SHOWN_BY_HERMES if is_of_hermes else SHOWN_BY_OTHERS
    yield from header_findings(skill, settings.max_bytes, shown_chars)
    yield from link_findings(skill, place)
    yield from secret_findings(skill)
    yield from program_findings(skill)
