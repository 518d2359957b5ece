"""`evolve prompt`, also run as `python -m evolution.prompts.evolve_prompt_section`."""

import json
from typing import Any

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
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.phases import RunRequest


@click.command(
    cls=Command, example="evolve prompt --section MEMORY_GUIDANCE --dry-run", refused=NOT_A_SKILL
)
@click.option(
    "--section",
    metavar="NAME",
    help="Such as MEMORY_GUIDANCE, PLATFORM_HINTS.telegram, SOUL.md, or any plain constant.",
)
@click.option("--list", "listing", is_flag=True, help="List the sections, and change nothing.")
@plan_json_option
@settings_options()
def prompt(section: str | None, listing: bool, **flags: Any) -> None:
    """Search for a better system prompt section, and prove it."""
    settings = Settings(**flags)
    if listing:
        _list(settings, section, wants_json())
        return
    if not section:
        raise click.UsageError("Name a section with --section. --list shows them.")

    carry_out(RunRequest("prompt", section, {"section": section}), settings)


def _list(settings: Settings, only: str | None, as_json: bool) -> None:
    from evolution.prompts.dead_text import shadows
    from evolution.prompts.find import Sections

    sections, targets, remarks = Sections.found(settings), [], list[str]()
    for name in [only] if only else sections.usual_names():
        try:
            targets.append(sections.target(name))
            remarks += shadows(sections, targets[-1])
        except InputError as error:
            if only:
                raise
            remarks.append(str(error).removesuffix(" `evolve prompt --list` shows what can."))
    if as_json:
        rows = [
            {"name": t.name, "text": t.original, "path": t.path, "max_chars": t.max_chars}
            for t in targets
        ]
        click.echo(json.dumps(rows, indent=2))
    else:
        width = max((len(target.name) for target in targets), default=0)
        for target in targets:
            size = f"{len(target.original):>5,} characters"
            click.echo(f"{target.name:<{width}}  {size}  {' '.join(target.original.split()):.40}")
        click.echo("\n--section also takes the name of any other string constant.")
    for remark in remarks:
        warn(remark)


if __name__ == "__main__":
    prompt()
