"""`evolve resume`."""

import os
import shlex
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evolution.cli.options import Command, carry_out, given_flags, settings_options
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings, flag_name
from evolution.phases import RunRequest

if TYPE_CHECKING:
    from evolution.store.runs import StoredRequest


@click.command(cls=Command, example="evolve resume runs/triage --max-cost 15")
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@settings_options(
    only=["workers", "timeout", "max_rollouts", "max_cost", "price", "cluster", "open_pr"]
)
@click.pass_context
def resume(ctx: click.Context, out: Path, **flags: Any) -> None:
    """Go on with a stopped run, paying for nothing twice.

    OUT is the run's folder. A flag that is left out keeps the value that the run had.
    --open-pr also opens the pull request of a run that has ended.
    """
    from evolution.text.secrets import REMOVED

    stored = _stored_request(out)
    if stored.kind == "library":
        raise InputError(f"This run began in Python. Call evolve() again, with out={str(out)!r}.")
    if stored.kind == "check":
        raise InputError("This comparison was part of `evolve check`. Run that command again.")
    for name, value in stored.settings.items():
        if isinstance(value, str) and REMOVED in value:
            raise InputError(
                f"{flag_name(name)} held a secret, which was not stored. To go on, run the first "
                f"command again with --out {shlex.quote(str(out))}"
            )
    settings = replace(Settings.from_json(stored.settings), **given_flags(ctx))
    if Path(stored.cwd).is_dir():
        os.chdir(stored.cwd)  # The first command's relative paths start there.
    carry_out(RunRequest(stored.kind, stored.name, stored.arguments), settings)


def _stored_request(out: Path) -> "StoredRequest":
    from evolution.store.journal import JOURNAL_NAME, Journal
    from evolution.store.runs import REQUEST

    if (out / JOURNAL_NAME).is_file():
        with closing(Journal(out / JOURNAL_NAME)) as journal:
            if request := REQUEST.get(journal):
                return request
    raise InputError(f"{out} holds no run. `evolve status` lists the runs' folders.")
