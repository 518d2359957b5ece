"""`evolve cases`."""

import json
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from evolution.cli.options import MODEL_FLAGS, Command, json_option, settings_options, warn
from evolution.cli.streams import console
from evolution.domain.errors import BudgetSpent, InputError
from evolution.domain.settings import Settings
from evolution.text.lines import count, shorten


@click.group()
def cases() -> None:
    """Look at cases, find them in your history, or have them written."""


@cases.command(cls=Command, example="evolve cases show skills/triage/evals")
@click.argument("file")
@json_option
def show(file: str, as_json: bool) -> None:
    """Print the cases in a file or folder, as they are understood."""
    from evolution.cases.golden import named_cases
    from evolution.core.dataset_builder import split, without_duplicates

    found = without_duplicates(named_cases(file, warn), warn)
    if as_json:
        click.echo(json.dumps([case.as_written() for case in found], indent=2))
        return
    for case in found:
        console().print(case.where, style="dim")
        for name, value in case.as_written().items():
            click.echo(f"  {name}: {json.dumps(value, ensure_ascii=False)}")
    dataset = split(found, {}, warn)
    click.echo(
        f"{count(len(found), 'case')}. A first run would use {len(dataset.train)} for training, "
        f"{len(dataset.val)} for validation and {len(dataset.holdout)} as the holdout."
    )


@cases.command(cls=Command, example="evolve cases mine --skill triage")
@click.option("--skill", required=True, metavar="NAME", help="The skill that was loaded.")
@json_option
@settings_options(only=["repo"])
def mine(skill: str, as_json: bool, repo: Path | None) -> None:
    """Print the requests in your history for which a skill was loaded.

    Reads Hermes, Claude Code and Codex. Secrets and personal details are removed, and no model
    is called.
    """
    from evolution.cases.sessiondb import mined, replayed_case

    found = 0
    for found, exchange in enumerate(mined(_name_in_history(skill, repo), warn), 1):
        correction = exchange.correction or None
        if as_json:  # Row by row, since a history can be larger than memory.
            row = replayed_case(exchange, exchange.corrected_at).as_written()
            row |= {"agent": exchange.agent, "reply": exchange.reply, "correction": correction}
            click.echo(f"{'[' if found == 1 else ','}\n  {json.dumps(row)}", nl=False)
            continue
        click.echo(f"{exchange.agent}: {_one_line(exchange.request)}")
        if correction:
            console().print(f"  corrected: {_one_line(correction)}", style="dim")
    if as_json:
        click.echo("\n]" if found else "[]")
    warn(f"{count(found, 'distinct request')} loaded {skill}.")


@cases.command(cls=Command, example="evolve cases draft triage --count 40")
@click.argument("name_or_path", required=False)
@click.option("--skill", "named", metavar="NAME_OR_PATH", help="The same as the argument.")
@click.option(
    "--out",
    "file",
    type=click.Path(path_type=Path, dir_okay=False),
    help="A new file for the cases. Default: NAME-cases.jsonl.",
)
@click.option(
    "--count", "wanted", type=click.IntRange(1, 5000), metavar="N", help="How many to have written."
)
@settings_options(only=("repo", "eval_source", "workers", "max_cost", *MODEL_FLAGS))
def draft(
    name_or_path: str | None, named: str | None, file: Path | None, wanted: int | None, **flags: Any
) -> None:
    """Write cases for a skill to a file, for you to review.

    A model writes them, unless --eval-source names other sources.
    """
    from evolution.agents.hermes.choice import chosen_hermes
    from evolution.cases.sources import gather
    from evolution.cli.terminal import TerminalProgress
    from evolution.session import Session
    from evolution.skills.cases import for_body
    from evolution.skills.copies import skill_to_evolve
    from evolution.skills.target import load
    from evolution.system.folders import write_atomically

    chosen = name_or_path or named
    if not chosen or (name_or_path and named):
        raise click.UsageError("Name one skill. `evolve skills` lists them.")
    flags["eval_source"] = flags["eval_source"] or ("synthetic",)
    settings = Settings(**flags)
    skill, merged = skill_to_evolve(chosen, settings.repo, warn)
    target = load(skill, lambda _: None)
    file = _new_file(file or Path(f"{Path(target.name).name}-cases.jsonl"))
    with TerminalProgress() as progress, ExitStack() as cleanup:
        try:
            session = Session(settings, progress, None, cleanup)
            chosen_hermes(session)  # Its model writes the cases, unless a flag names another.
            found = gather(session, target, for_body(session, target, merged), wanted).cases
        except BudgetSpent as limit:
            raise InputError(f"{limit}. Raise it: what is written so far is kept.") from None
    lines = (json.dumps(case.as_written(), ensure_ascii=False) + "\n" for case in found)
    write_atomically(file, "".join(lines).encode())
    click.echo(f"Wrote {count(len(found), 'case')} to {file}. Mend or delete the poor ones, then:")
    click.echo(f"  {shlex.join(['evolve', 'skill', chosen, '--dataset-path', str(file)])}")


def _name_in_history(skill: str, repo: Path | None) -> str:
    """History has the name in the frontmatter. The skill itself need not be installed."""
    from evolution.skills.find import find_skill

    try:
        return find_skill(skill, repo).name
    except InputError:
        if Path(skill).name != skill:
            raise
        return skill


def _new_file(file: Path) -> Path:
    if file.exists():
        raise InputError(f"{file} exists, and may hold your edits. Give another --out.")
    if file.suffix.lower() in (".csv", ".tsv", ".yaml", ".yml", ".parquet"):
        raise InputError(
            f"A draft is JSON Lines. Give --out {shlex.quote(str(file.with_suffix('.jsonl')))}"
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _one_line(text: str) -> str:
    return json.dumps(shorten(text, 200), ensure_ascii=False)
