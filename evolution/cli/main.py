"""The `evolve` command. Each command's module imports its heavy parts only when it runs."""

import pkgutil
from difflib import get_close_matches

import click

from evolution.phases import PHASES

COMMANDS = {
    "demo": "evolution.cli.commands.demo:demo",
    "skills": "evolution.skills.list_skills:skills",
    "check": "evolution.check.command:check",
    **{phase.kind: phase.command for phase in PHASES.values()},
    "cases": "evolution.cli.commands.cases:cases",
    "methods": "evolution.cli.commands.methods:methods",
    "resume": "evolution.cli.commands.resume:resume",
    "status": "evolution.cli.commands.ledger:status",
    "history": "evolution.cli.commands.ledger:history",
    "apply": "evolution.cli.commands.ledger:apply",
    "rollback": "evolution.cli.commands.ledger:rollback",
    "monitor": "evolution.monitor.command:monitor",
    "schedule": "evolution.cli.commands.schedule:schedule",
    "mcp": "evolution.cli.commands.mcp:mcp",
    "doctor": "evolution.cli.commands.doctor:doctor",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(COMMANDS[cmd_name])
        command.short_help = command.get_short_help_str(limit=200)  # Wrapped, and not cut off.
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        near = get_close_matches(args[0], COMMANDS, 2)
        if near and args[0] not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {' or '.join(near)}?")
        return super().resolve_command(ctx, args)


@click.group("evolve", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evolution")
def main() -> None:
    """Small, proven improvements to an agent's skills. Start with: evolve check"""
