"""Follow what people did with each proposed change, and how a merged one has done since."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from evolution.core.changes import versions
from evolution.monitor.metrics import DAY, WINDOW_DAYS, Use, failures, got_worse
from evolution.system.forge import Forge


def follow(label: str, forges: dict[Path, Forge]) -> Iterator[str]:
    """News of the target's versions. GitHub is asked only about pull requests opened from here."""
    before = {version.number: version.state for version in versions.versions_of(label)}
    for version in versions.refresh(label):
        if version.state == "proposed" and (number := version.run.pull_number):
            root = version.run.origin.root
            if root not in forges:
                forges[root] = Forge(root)
            state, comments = forges[root].outcome(number)
            versions.mark(version.run, state, comments=tuple(comments))
    for version in versions.versions_of(label):
        if version.state != before[version.number]:
            yield f"{label}: version {version.number} was {version.state}."


def rollback_advice(label: str, uses: Sequence[Use]) -> str | None:
    """Real use is no experiment: other things change too. So this recommends, and never acts."""
    merged = [version for version in versions.versions_of(label) if version.state == "merged"]
    if not merged:
        return None
    version = merged[-1]
    start = max([version.run.at - WINDOW_DAYS * DAY, *(older.since for older in merged[:-1])])
    before = [use for use in uses if start <= use.at < version.run.at]
    after = [use for use in uses if use.at >= version.since]
    if not got_worse(before, after):
        return None
    return (
        f"{label} has got worse in real use since version {version.number}: {failures(after)} of "
        f"{len(after)} uses failed, against {failures(before)} of {len(before)} before. "
        f"Consider: evolve rollback {shlex.quote(label)}"
    )
