"""`evolve files`."""

import re
from pathlib import Path
from typing import Any

import click

from evolution.cli.options import (
    Command,
    carry_out,
    given_flags,
    plan_json_option,
    settings_options,
)
from evolution.domain.settings import CODING_AGENTS, Settings
from evolution.phases import RunRequest

_URL = re.compile(r"(?:https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")


@click.command(
    cls=Command,
    example="evolve files AGENTS.md --dataset-path cases.jsonl --max-cost 5",
    refused=["eval_source=auto", *(f"agent={name}" for name in ("hermes", *CODING_AGENTS))],
)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--score-cmd",
    metavar="CMD",
    help="In place of cases: a command whose last line is a score from 0 to 1.",
)
@click.option(
    "--steps", metavar="FILE", help="In place of cases: a TOML file of commands and judge prompts."
)
@click.option(
    "--frozen",
    multiple=True,
    metavar="PATH",
    help="A file or folder that the agent gets, and that may not change. May be repeated.",
)
@click.option("--commit", metavar="REV", help="The commit to start from. Default: HEAD.")
@plan_json_option
@settings_options()
@click.pass_context
def files(ctx: click.Context, paths: tuple[str, ...], repo: str | None, **flags: Any) -> None:
    """Evolve any files or folders that can be scored, and nothing outside them.

    --repo may be a git URL. With --score-cmd or --steps, the optimizer is darwinian unless named.
    """
    own = {name: flags.pop(name) for name in ("score_cmd", "steps", "commit")}
    if own["score_cmd"] and own["steps"]:
        raise click.UsageError("--score-cmd and --steps both say how to score. Give one of them.")
    own["frozen"] = list(flags.pop("frozen"))
    is_unnamed = "optimizer" not in {*given_flags(ctx), *ctx.meta["config"].settings}
    if is_unnamed and (own["score_cmd"] or own["steps"]):
        flags["optimizer"] = "darwinian"
    url = repo if repo and _URL.match(repo) else None
    _refuse_secrets(url, own["score_cmd"])
    settings = Settings(**flags, repo=Path(repo) if repo and not url else None)
    arguments = {"paths": list(paths), "url": url, **own}
    carry_out(RunRequest("files", Path(paths[0]).absolute().name, arguments), settings)


def _refuse_secrets(url: str | None, command: str | None) -> None:
    """Both are stored with the run."""
    from evolution.text.secrets import find_secrets

    if url and re.match(r"https?://[^/]*@", url):
        raise click.UsageError("--repo holds a login. Leave it out, and use a credential helper.")
    if command and find_secrets(command):
        raise click.UsageError("--score-cmd holds a key. Take it out: a step has no network.")


# As a path, a URL would lose one of its two slashes.
next(option for option in files.params if option.name == "repo").type = click.STRING

if __name__ == "__main__":
    files()
