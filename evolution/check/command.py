"""`evolve check`."""

import json
from typing import Any

import click

from evolution.cli.options import GUARD_FAILED, Command, json_option, settings_options, warn
from evolution.domain.settings import Settings


@click.command(cls=Command)
@json_option
@settings_options(only=["repo"])
def check(as_json: bool, **flags: Any) -> None:
    """Find what is wrong with the skills. Needs no key and no cases.

    Exits 3 if there is an error.
    """
    from evolution.check import outputs
    from evolution.check.finding import errors
    from evolution.check.survey import survey

    report = survey(Settings(**flags), warn)
    if as_json:
        click.echo(json.dumps([finding.to_json() for finding in report.findings], indent=2))
    else:
        click.echo(outputs.as_text(report))
    if errors(report.findings):
        raise click.exceptions.Exit(GUARD_FAILED)
