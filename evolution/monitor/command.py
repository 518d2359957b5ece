"""`evolve monitor`, also run as `python -m evolution.monitor`."""

import json
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import click

from evolution.cli.options import Command, given_flags, json_option, settings_options, warn
from evolution.cli.streams import console
from evolution.domain.settings import MonitorSettings

if TYPE_CHECKING:
    from evolution.monitor.digest import Digest

_MOST_LISTED = 10


@click.command(cls=Command, example="evolve monitor --dry-run")
@settings_options(group=MonitorSettings)
@click.option("--quiet", is_flag=True, help="Print nothing unless there is news or an error.")
@json_option
@settings_options()
@click.pass_context
def monitor(ctx: click.Context, quiet: bool, as_json: bool, **flags: Any) -> None:
    """Check what changed, read the new history and reviews, and evolve what most needs it.

    With --dry-run it prints the triage alone. Exits 1 if any target failed.
    """
    from evolution.cli.terminal import TerminalProgress
    from evolution.monitor.keys import load_keys
    from evolution.monitor.week import Week

    own = MonitorSettings(**{item.name: flags.pop(item.name) for item in fields(MonitorSettings)})
    load_keys(own.env_file, warn)
    with TerminalProgress() as progress:
        week = Week(ctx.meta["config"], given_flags(ctx, flags), own, progress)
        digest = week.look() if flags["dry_run"] else week.act()
    if as_json:
        click.echo(json.dumps([asdict(row) for row in digest.ranked], indent=2))
        for line in digest.message() if digest.page else digest.errors:
            warn(line)
    elif not quiet or digest.has_news or digest.errors:
        _show(digest, with_triage=not quiet)
    ctx.exit(1 if digest.errors else 0)


def _show(digest: "Digest", with_triage: bool) -> None:
    if with_triage and not digest.ranked:
        click.echo("No use of a skill or tool is in the history, and the settings list no target.")
    for row in digest.ranked[:_MOST_LISTED] if with_triage else ():
        click.echo(f"{row.priority:6.1f}  {row.target}: {row.why}")
        if row.held_back:
            console().print(f"        No run: {row.held_back}", style="dim")
    lines = [*digest.message(), f"Trends: {digest.page}"] if digest.page else digest.errors
    if lines:
        click.echo("\n" * with_triage + "\n".join(lines))
