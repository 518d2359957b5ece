"""`evolve check`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evolution.check.flags import COMPARISON_FLAGS
from evolution.cli.options import Command, json_option, settings_options, warn
from evolution.domain.settings import Settings

if TYPE_CHECKING:
    from evolution.check.survey import Report

LAST = "last"


@click.command(cls=Command, example="evolve check --base origin/main")
@click.option(
    "--base",
    metavar="REF",
    help="Report only what is new since this git commit, or since the `last` good check. With an "
    "agent named, also run each changed skill's cases before and after.",
)
@click.option(
    "--accept",
    multiple=True,
    metavar="SKILL",
    help="Its losses are meant. May be repeated, or `all`.",
)
@click.option("--undo", metavar="SKILL", help="Put it back as it stood at the last good check.")
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write JUnit XML.",
)
@json_option
@settings_options(only=COMPARISON_FLAGS)
def check(
    base: str | None,
    accept: tuple[str, ...],
    undo: str | None,
    junit: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find what is wrong with the skills, or what a change to them broke.

    Needs no key and no cases. Exits 3 if there is an error.
    """
    from evolution.check import checking, outputs

    settings = Settings(**flags)
    if base is not None and not base.strip():
        raise click.UsageError("--base is empty. Give a commit, or `last`.")
    if undo and (accept or base not in (None, LAST)):
        raise click.UsageError("--undo goes back to the last good check, and does nothing else.")
    if undo:
        checking.undo(undo, settings, warn)
        return
    report = _checked(base or (LAST if accept else None), accept, settings)
    if as_json:
        click.echo(json.dumps([finding.to_json() for finding in report.findings], indent=2))
    else:
        click.echo(outputs.as_text(report))
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(outputs.as_junit(report))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in outputs.as_annotations(report):
            click.echo(line, err=as_json)  # The runner reads both streams.
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(outputs.as_summary(report))
    if status := report.exit_status:
        raise click.exceptions.Exit(status)


def _checked(base: str | None, accept: tuple[str, ...], settings: Settings) -> "Report":
    from evolution.check import checking

    if not base:
        if settings.fail_on == "unproven":
            warn("Without --base nothing is compared, so --fail-on unproven has no effect.")
        report = checking.check_all(settings, warn)
        if not report.skills:
            warn("No skills were found. Point --repo at a folder that holds some.")
        return report
    from evolution.cli.terminal import TerminalProgress

    with TerminalProgress() as progress:
        if base == LAST:
            return checking.since_last(settings, progress, accept)
        return checking.since_commit(base, settings, progress, accept)
