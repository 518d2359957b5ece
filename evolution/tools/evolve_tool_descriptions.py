"""`evolve tools`, also run as `python -m evolution.tools.evolve_tool_descriptions`."""

import json
from typing import TYPE_CHECKING, Any

import click

from evolution.cli.options import (
    NOT_A_SKILL,
    Command,
    carry_out,
    plan_json_option,
    settings_options,
    wants_json,
    warn,
)
from evolution.domain.settings import Settings
from evolution.phases import RunRequest

if TYPE_CHECKING:
    from evolution.tools.target import ToolsTarget


@click.command(
    cls=Command,
    example="evolve tools server.py --tool read_file --max-cost 5",
    refused=(*NOT_A_SKILL, "eval_source=auto"),
)
@click.argument("file", required=False)
@click.option("--tools-file", "named", metavar="FILE", help="The same as the argument.")
@click.option(
    "--tool", "only", multiple=True, metavar="NAME", help="Change only these. All are offered."
)
@click.option(
    "--tool-calling",
    type=click.Choice(["native", "predict"]),
    help="How the model chooses. Default: native, or dspy.Predict if the server has no tools.",
)
@click.option("--list", "listing", is_flag=True, help="List the descriptions, and change nothing.")
@plan_json_option
@settings_options()
def tools(
    file: str | None,
    named: str | None,
    only: tuple[str, ...],
    tool_calling: str | None,
    listing: bool,
    **flags: Any,
) -> None:
    """Search for better tool descriptions, and prove them.

    FILE is an MCP server's Python source, a tools/list reply or an OpenAI tools array. Default:
    the tools of the Hermes checkout, or of the MCP server in this repository.
    """
    if file and named:
        raise click.UsageError("Name one file of tools.")
    settings, file = Settings(**flags), file or named
    names = [name.strip() for given in only for name in given.split(",")]
    if listing:
        from evolution.tools.find import load

        _list(load(file, settings.repo, names, warn), wants_json())
        return

    arguments = {"file": file, "only": names, "calling": tool_calling}
    carry_out(RunRequest("tools", "tools", arguments), settings)


def _list(target: "ToolsTarget", as_json: bool) -> None:
    chosen = [t for t in target.tools(target.base) if t.name in (target.only or target.homes)]
    found = [item for tool in chosen for item in tool.descriptions]
    rows: list[dict[str, Any]] = [
        {
            "name": item.name,
            "text": item.literal.value,
            "tool": item.tool,
            "path": target.homes[item.tool],
            "max_chars": item.max_chars,
        }
        for item in found
        if item.literal
    ]
    fixed = [f"Not evolvable: {item.name} {item.reason}." for item in found if not item.literal]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        for line in fixed:
            warn(line)
        return
    width = max((len(row["name"]) for row in rows), default=0)
    over = [row["name"] for row in rows if len(row["text"]) > row["max_chars"]]
    for row in rows:
        mark = f"  over {row['max_chars']}: may not grow" if row["name"] in over else ""
        click.echo(f"{row['name']:<{width}}  {len(row['text']):>5,} characters{mark}")
    for line in fixed:
        click.echo(line)
    click.echo(
        f"\nTools: {len(chosen)}. Descriptions that can be evolved: {len(rows)}, of which "
        f"{len(over)} are over their limit. Not evolvable: {len(fixed)}."
    )


if __name__ == "__main__":
    tools()
