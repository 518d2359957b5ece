"""`evolve skills`."""

import json
from pathlib import Path

import click

from evolution.cli.options import Command, json_option, settings_options, warn


@click.command(cls=Command, example="evolve skills --repo .")
@settings_options(only=["repo"])
@json_option
def skills(repo: Path | None, as_json: bool) -> None:
    """List the skills that can be evolved."""
    from evolution.skills.find import all_skills

    found = all_skills(repo)
    for skill in found:
        if skill.warning:
            warn(skill.warning)
    if as_json:
        rows = [
            {
                "name": s.name,
                "path": str(s.path),
                "bytes": s.size_bytes,
                "description": s.description,
            }
            for s in found
        ]
        click.echo(json.dumps(rows, indent=2))
        return
    if not found:
        warn("No skills were found. Point --repo at a folder that holds some.")
    width = max((len(skill.name) for skill in found), default=0)
    for skill in found:
        click.echo(f"{skill.name:<{width}}  {skill.size_bytes:>7,} bytes  {skill.path.parent}")
