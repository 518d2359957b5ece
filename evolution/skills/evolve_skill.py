"""`evolve skill`, also run as `python -m evolution.skills.evolve_skill --skill NAME`."""

from pathlib import Path
from typing import Any

import click

from evolution.cli.options import Command, carry_out, plan_json_option, settings_options
from evolution.domain.settings import Settings
from evolution.phases import RunRequest


@click.command(
    cls=Command, example='evolve skill github-pr-workflow --complaint "it merges without asking"'
)
@click.argument("name_or_path", required=False)
@click.option("--skill", "named", metavar="NAME_OR_PATH", help="The same as the argument.")
@click.option(
    "--part",
    type=click.Choice(["body", "description"]),
    default="body",
    show_default=True,
    help="What the skill says, or the description that decides when it is loaded.",
)
@click.option(
    "--complaint",
    multiple=True,
    metavar="TEXT",
    help="What goes wrong, in your words. Cases are written from it. May be repeated.",
)
@plan_json_option
@settings_options()
def skill(
    name_or_path: str | None, named: str | None, part: str, complaint: tuple[str, ...], **flags: Any
) -> None:
    """Search for a better SKILL.md, and prove it."""
    chosen = name_or_path or named
    if not chosen or (name_or_path and named):
        raise click.UsageError("Name one skill. `evolve skills` lists them.")
    name = Path(chosen.removesuffix("SKILL.md")).absolute().name
    arguments: dict[str, Any] = {"skill": chosen, "part": part}
    if complaint:  # Redacted here, since the run stores its request.
        from evolution.cases.complaints import typed_complaints

        arguments["complaint"] = [typed.text for typed in typed_complaints(complaint)]
    carry_out(RunRequest("skill", name, arguments), Settings(**flags))


if __name__ == "__main__":
    skill()
