"""`evolve compare`."""

from typing import Any

import click

from evolution.cli.options import Command, carry_out, plan_json_option, settings_options
from evolution.domain.settings import Settings
from evolution.phases import RunRequest


@click.command(cls=Command, example="evolve compare old/triage skills/triage --agent codex")
@click.argument("before")
@click.argument("after")
@plan_json_option
@settings_options(searching=False)
def compare(before: str, after: str, **flags: Any) -> None:
    """Prove which of two skill folders is better.

    Either may be `none`, for no skill. Every case is used, and nothing is searched or committed.
    Exits 3 if AFTER is proven worse or a guardrail refuses it.
    """
    request = RunRequest("compare", "compare", {"before": before, "after": after})
    carry_out(request, Settings(**flags))
