"""`evolve doctor`."""

from typing import Any

import click

from evolution.cli.options import MODEL_FLAGS, Command, given_flags, settings_options, warn
from evolution.cli.streams import console
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings

_FLAGS = ("repo", "hermes_python", "agent", "agent_cmd", "proposer_cmd", *MODEL_FLAGS)
_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}


class _Notes(Progress):
    def note(self, text: str) -> None:
        warn(text)


@click.command(cls=Command, example="evolve doctor --connect")
@settings_options(only=_FLAGS)
@click.option(
    "--connect", is_flag=True, help="Also send one tiny request to each model, and to GitHub."
)
@click.pass_context
def doctor(ctx: click.Context, connect: bool, **flags: Any) -> None:
    """Check the set-up, and give the fix for each fault.

    Exits 1 if something that you have set up does not work. What is merely absent is a note.
    """
    from evolution.cli.commands.examine import examine
    from evolution.store.config import overridden

    settings = Settings(**overridden(ctx.meta["config"].settings, given_flags(ctx, flags)))
    out, failed = console(), False
    for finding in examine(settings, connect, _Notes()):
        detail = finding.detail.replace("\n", "\n" + " " * 17)
        out.print(f"{finding.status:<4}", style=_COLOURS[finding.status], end="")
        out.print(f"  {finding.subject:<10} {detail}")
        failed |= finding.status == "fail"
    ctx.exit(1 if failed else 0)
