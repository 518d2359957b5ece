"""Run a changed skill's cases before and after, within one budget for the whole check."""

from collections.abc import Sequence

from evolution.check.base import Base, Change
from evolution.check.edition import Edition
from evolution.check.finding import Finding
from evolution.check.snapshot import Compared
from evolution.check.survey import Report
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings


class Comparer:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.unfinished: list[Edition] = []

    def key(self, change: Change) -> str:
        return change.skill.content.id

    def __call__(self, base: Base, change: Change) -> Compared | None:
        return None

    def report(self, skills: Sequence[Edition], findings: Sequence[Finding]) -> Report:
        return Report(skills, findings)
