"""`evolve schedule`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evolution.cli.options import Command, given_flags, settings_options

if TYPE_CHECKING:
    from evolution.monitor.schedule import Scheduler

_PLACES = ("hermes", "crontab", "github")


@click.command(cls=Command)
@click.argument("action", type=click.Choice(["install", "show", "remove"]), default="show")
@click.option(
    "--with",
    "place",
    type=click.Choice(_PLACES),
    help="Default: install in Hermes; show and remove in all.",
)
@click.option("--cron", default="0 3 * * 1", show_default=True, help="When, as five cron fields.")
@click.option(
    "--deliver",
    default="local",
    show_default=True,
    help="Where Hermes sends the news, such as telegram.",
)
@settings_options(only=["repo", "hermes_python"])
@click.pass_context
def schedule(
    ctx: click.Context,
    action: str,
    place: str | None,
    cron: str,
    deliver: str,
    repo: Path | None,
    hermes_python: str | None,
) -> None:
    """Install, show or remove the weekly `evolve monitor` job."""
    from evolution.monitor.schedule import Crontab, HermesCron, Weekly, Workflow
    from evolution.store.config import config_path

    typed = given_flags(ctx)
    if place in ("crontab", "github") and typed.keys() & {"deliver", "hermes_python"}:
        raise click.UsageError("--deliver and --hermes-python are only for --with hermes.")
    has_own_keys = "env_file" in ctx.meta["config"].monitor
    schedulers: dict[str, Scheduler] = {
        "hermes": HermesCron(hermes_python, deliver, has_own_keys),
        "crontab": Crontab(),
        "github": Workflow(repo if place == "github" else None),
    }
    if action == "install":
        place, config = place or "hermes", ctx.meta["config_path"]
        advice = schedulers[place].install(
            Weekly(" ".join(cron.split()), config, typed.get("repo"))
        )
        click.echo(f"Installed in {place}: {schedulers[place].show()}\n{advice}")
        if place != "github":
            click.echo(
                f"Settings are read from {config_path(config)}. Try them: evolve monitor --dry-run"
            )
        return
    installed = {
        name: job for name in ([place] if place else _PLACES) if (job := schedulers[name].show())
    }
    for name, job in installed.items():
        if action == "remove":
            schedulers[name].remove()
        click.echo(f"{'Removed from' if action == 'remove' else 'In'} {name}: {job}")
    if not installed:
        click.echo("No weekly job is installed.")
