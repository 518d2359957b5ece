"""`evolve code`, also run as `python -m evolution.code.evolve_tool_code`."""

from pathlib import Path
from typing import Any

import click

from evolution.cli.options import Command, carry_out, settings_options
from evolution.domain.settings import Settings
from evolution.phases import RunRequest


@click.command(cls=Command, context_settings={"default_map": {"optimizer": "darwinian"}})
@click.option(
    "--tool",
    "tools",
    multiple=True,
    required=True,
    metavar="MODULE",
    help="What may change: NAME for tools/NAME.py, or a path. May be repeated.",
)
@click.option(
    "--bug-issue", type=click.IntRange(min=1), metavar="N", help="The GitHub issue to work from."
)
@click.option(
    "--repro",
    metavar="FILE",
    help="A script that exits 1 while the bug is there, or a pytest file. Default: a model "
    "writes one from the issue.",
)
@settings_options()
def code(tools: tuple[str, ...], bug_issue: int | None, repro: str | None, **flags: Any) -> None:
    """Go from a bug report to a tested fix."""

    if not bug_issue and not repro:
        raise click.UsageError("Say which bug, with --bug-issue N or --repro FILE.")
    arguments = {"tools": list(tools), "issue": bug_issue, "repro": repro}
    name = Path(tools[0]).name.removesuffix(".py")
    carry_out(RunRequest("code", name, arguments), Settings(**flags))


if __name__ == "__main__":
    code()
