"""`evolve methods`."""

import json

import click

from evolution.cli.options import Command, json_option
from evolution.domain.errors import InputError


@click.command(cls=Command, example="evolve methods")
@json_option
def methods(as_json: bool) -> None:
    """List the values of --optimizer."""
    from evolution.search.methods import METHODS, added_methods, method_named

    listed = list(METHODS.values())
    for name in added_methods():
        try:
            listed.append(method_named(name))
        except InputError as error:
            click.echo(error, err=True)
    if as_json:
        shown = ("name", "summary", "takes_proposer_cmd", "schedules", "objectives")
        click.echo(json.dumps([{k: getattr(m, k) for k in shown} for m in listed], indent=2))
        return
    width = max(len(method.name) for method in listed)
    for method in listed:
        click.echo(f"{method.name:<{width}}  {method.summary}")
