"""A run in this process."""

from dataclasses import asdict

from evolution import start
from evolution.domain.progress import Progress
from evolution.phases import RunRequest


def evolve(kind, name, arguments, settings, progress=None):
    """Its result.json or, for a dry run, its quote."""
    request, progress = RunRequest(kind, name, arguments), progress or Progress()
    if settings.dry_run:
        return asdict(start.quote(request, settings, progress))
    return start.start(request, settings, progress).to_json()
