"""`evolve code`, also run as `python -m evolution.code.evolve_tool_code`."""

from pathlib import Path
from typing import Any

import click

from evolution.cli.options import Command, carry_out, plan_json_option, settings_options
from evolution.domain.settings import FOR_CASES_ONLY, Settings
from evolution.phases import RunRequest


@click.command(
    cls=Command,
    example='evolve code --bug "slugify drops accented letters" --max-cost 5',
    refused=(*FOR_CASES_ONLY, "max_bytes", "allow_unpriced_cmd", "margin"),
    context_settings={"default_map": {"optimizer": "darwinian"}},
)
@click.option(
    "--tool",
    "tools",
    multiple=True,
    metavar="MODULE",
    help="What may change: NAME for tools/NAME.py, or a path. May be repeated. Default: "
    "found from the bug.",
)
@click.option("--bug", metavar="TEXT", help="The bug, in your own words.")
@click.option(
    "--bug-issue", type=click.IntRange(min=1), metavar="N", help="The GitHub issue to work from."
)
@click.option(
    "--repro",
    metavar="FILE",
    help="A script that exits 1 while the bug is there, or a pytest file. Default: a model "
    "writes one from the report.",
)
@plan_json_option
@settings_options()
def code(
    tools: tuple[str, ...], bug: str | None, bug_issue: int | None, repro: str | None, **flags: Any
) -> None:
    """Go from a bug report to a tested fix."""
    from evolution.text.secrets import scrub

    bug = bug and scrub(bug.strip())  # It is stored with the run.
    if not (bug or bug_issue or repro):
        raise click.UsageError("Say which bug, with --bug TEXT, --bug-issue N or --repro FILE.")
    if not (tools or bug or bug_issue):
        raise click.UsageError("Name the module with --tool, or describe the bug with --bug.")
    arguments = {"tools": list(tools), "issue": bug_issue, "repro": repro}
    name = Path(tools[0]).name.removesuffix(".py") if tools else "bug"
    carry_out(
        RunRequest("code", name, arguments | ({"bug": bug} if bug else {})), Settings(**flags)
    )


if __name__ == "__main__":
    code()
