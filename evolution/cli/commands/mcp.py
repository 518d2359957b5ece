"""`evolve mcp`."""

import importlib.util
from importlib import resources
from pathlib import Path

import click

from evolution.cli.options import Command, settings_options, warn
from evolution.domain.errors import InputError


@click.command(cls=Command, example="evolve mcp --print-skill")
@settings_options(only=["repo"])
@click.option(
    "--print-skill", is_flag=True, help="Print a SKILL.md that teaches an agent to use it."
)
@click.pass_context
def mcp(ctx: click.Context, repo: Path | None, print_skill: bool) -> None:
    """Serve these actions to an agent, over MCP on standard input and output."""
    if print_skill:
        skill = resources.files("evolution.monitor") / "skill" / "evolve-skills" / "SKILL.md"
        click.echo(skill.read_bytes(), nl=False)
        return
    if not importlib.util.find_spec("mcp"):
        raise InputError('This needs the `mcp` extra. In the clone, run: pip install ".[mcp]"')
    from evolution.monitor.keys import load_keys
    from evolution.monitor.mcp_server import build_server

    load_keys(ctx.meta["config"].monitor.get("env_file"), warn)
    named = {"repo": repo, "config": ctx.meta["config_path"]}
    build_server([f"--{flag}={path.absolute()}" for flag, path in named.items() if path]).run()
