"""`evolve schedule`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evolution.cli.options import Command, given_flags, settings_options
from evolution.domain.settings import MonitorSettings, Settings

if TYPE_CHECKING:
    from evolution.monitor.schedule import Scheduler

_PLACES = ("hermes", "crontab", "github")


@click.command(cls=Command, example="evolve schedule install --with crontab")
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
@click.option(
    "--weekly-cost",
    type=float,
    metavar="USD",
    help="Most US dollars in seven days, or `inf`. Default: the settings file's, else 10.",
)
@settings_options(only=["repo", "hermes_python"])
@click.pass_context
def schedule(
    ctx: click.Context,
    action: str,
    place: str | None,
    cron: str,
    deliver: str,
    weekly_cost: float | None,
    repo: Path | None,
    hermes_python: str | None,
) -> None:
    """Install, show or remove the weekly `evolve monitor` job."""
    from evolution.monitor.limit import about_the_limit
    from evolution.monitor.schedule import Crontab, HermesCron, Weekly, Workflow
    from evolution.store.config import config_path

    typed = given_flags(ctx)
    if place in ("crontab", "github") and typed.keys() & {"deliver", "hermes_python"}:
        raise click.UsageError("--deliver and --hermes-python are only for --with hermes.")
    workflow = Workflow(repo if place == "github" else None)
    schedulers: dict[str, Scheduler] = {
        "hermes": HermesCron(hermes_python, deliver),
        "crontab": Crontab(),
        "github": workflow,
    }
    if action == "install":
        place, config = place or "hermes", ctx.meta["config_path"]
        chosen = {} if weekly_cost is None else {"weekly_cost": weekly_cost}
        saved = workflow.settings(config) if place == "github" else ctx.meta["config"]
        own = MonitorSettings(**{**saved.monitor, **chosen})
        limits = list(about_the_limit(Settings(**saved.settings), own))
        advice = schedulers[place].install(
            Weekly(" ".join(cron.split()), config, typed.get("repo"), weekly_cost, own.env_file)
        )
        click.echo(
            "\n".join([f"Installed in {place}: {schedulers[place].show()}", *limits, advice])
        )
        if place != "github":
            if own.env_file and not own.env_file.is_file():
                click.echo(f"The job will fail until you create its env_file, {own.env_file}.")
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
        hint = " To add one: evolve schedule install" if action == "show" else ""
        click.echo(f"No weekly job is installed.{hint}")
