"""`evolve status`, `history`, `apply` and `rollback`."""

import json
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evolution.cli.options import Command, json_option
from evolution.cli.streams import console
from evolution.domain.errors import InputError

if TYPE_CHECKING:
    from evolution.core.changes.versions import Version

_MOST_RUNS = 20


@click.command(cls=Command, example="evolve status")
@json_option
def status(as_json: bool) -> None:
    """List the runs, and how far each has got."""
    from evolution.store.runs import all_runs

    runs = all_runs()
    if as_json:
        click.echo(json.dumps(runs, indent=2))
        return
    if not runs:
        click.echo("There are no runs yet. Start with: evolve demo")
    if len(runs) > _MOST_RUNS:
        click.echo(f"The last {_MOST_RUNS} of {len(runs)} runs. --json lists them all.")
    for run in runs[-_MOST_RUNS:]:
        console().print(
            f"{_day(run['started'])}  {run['target']}: {run['state']}, "
            f"{run['rollouts']:,} rollouts",
            style="bold",
        )
        if run["state"] == "stopped":
            click.echo(f"  evolve resume {shlex.quote(run['out'])}")
            continue
        ended = (run["summary"], run["pull_request"] or run["branch"])
        for line in filter(None, (*(() if run["state"] == "running" else ended), run["out"])):
            click.echo(f"  {line}")


@click.command(cls=Command, example="evolve history skill:triage")
@click.argument("target", required=False)
@json_option
def history(target: str | None, as_json: bool) -> None:
    """Show each proven version of a target, and what became of it.

    TARGET may also be the path of a file or folder, which has versions of its own.
    """
    from evolution.core.changes import versions

    names = [target] if target else versions.targets()
    rows = [_described(version) for name in names for version in _versions(name)]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    if not rows:
        click.echo("No change has been proven yet. `evolve status` lists the runs.")
    for row in rows:
        parent = f"version {row['parent']}" if row["parent"] else "your own text"
        console().print(f"{row['target']} version {row['version']}: {row['state']}", style="bold")
        click.echo(
            f"  {row['date']}, from {parent}, by {row['optimizer']}. "
            f"Changed: {', '.join(row['changed'])}"
        )
        if row["rolled_back"] and row["state"] == "merged":
            click.echo(f"  Rolled back alone: {', '.join(row['rolled_back'])}")
        click.echo(f"  {row['summary']}\n  {row['pull_request'] or row['branch'] or row['out']}")


@click.command(cls=Command, example="evolve apply runs/triage --unproven")
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--unproven", is_flag=True, help="Install a suggestion, which nothing has proven.")
def apply(out: Path, unproven: bool) -> None:
    """Install a proven result for a target that is not in git, or a suggestion.

    OUT is the run's folder. The old files are backed up. Nothing is written if they have changed
    since the run.
    """
    from evolution.core.changes import install
    from evolution.store.runs import result_in

    if (result := result_in(out)).suggestion and not unproven:
        raise InputError(
            f"{out} holds no proven change, only a suggestion. To install it all the same: "
            f"evolve apply {shlex.quote(str(out))} --unproven"
        )
    version = install.apply(result, out)
    backup = install.backup_folder(result)
    what = f"version {version.number}{'' if version.is_proven else ', which is unproven,'}"
    click.echo(f"Installed {what} in {version.run.origin.root}. Backup: {backup}")
    click.echo(f"To undo it: evolve rollback {shlex.quote(version.name)}")


@click.command(cls=Command, example="evolve rollback skill:triage")
@click.argument("target")
@click.option("--version", "number", type=int, help="Default: the newest that was merged.")
def rollback(target: str, number: int | None) -> None:
    """Take a merged version back.

    In git this makes a branch with a `git revert`. Elsewhere it restores the backup. Give the path
    of a file or folder as TARGET to take back its change alone.
    """
    from evolution.core.changes import install

    merged = [v for v in _versions(target) if v.state == "merged" and number in (None, v.number)]
    if not merged:
        which = "no version" if number is None else f"no version {number}"
        raise InputError(
            f"{target} has {which} that is merged. `evolve history` shows their states."
        )
    version, run = merged[-1], merged[-1].run
    what = f"version {version.number} of {version.name}"
    if run.origin.commit:
        branch = install.revert_branch(version)
        click.echo(f"The branch {branch} reverts {what}. Merge it to roll back:")
        click.echo(f"  git -C {shlex.quote(str(run.origin.root))} merge {branch}")
    else:
        install.restore(version)
        click.echo(f"Restored what {run.origin.root} held before {what}.")
    if kept := sorted(run.files.keys() - {*version.files, *run.undone}):
        click.echo(f"The change to {', '.join(kept)} stays. It was not proved without this one.")


def _versions(name: str) -> list["Version"]:
    """Of a target or else of a path. A `files` target is named for a path, and there that wins."""
    from evolution.core.changes import versions

    known = versions.targets()
    found = [label for label in known if name in (label, label.partition(":")[2])]
    if found in ([], [f"files:{name}"]) and (of_path := versions.versions_at(name)):
        return of_path
    if len(found) != 1:
        listed = ", ".join(found or known) or "none yet"
        raise InputError(
            f"{name!r} is not one target of the ledger, nor a path that a run has changed. "
            f"It has: {listed}."
        )
    return versions.refresh(found[0])


def _described(version: "Version") -> dict[str, Any]:
    run = version.run
    copied = ("optimizer", "proposer", "summary", "proof", "branch", "pull_request", "out")
    return {
        "target": version.name,
        "version": version.number,
        "parent": version.parent,
        "state": version.state,
        "proven": version.is_proven,
        "date": _day(run.at),
        "changed": sorted(version.files),
        "rolled_back": sorted(version.files.keys() & run.undone),
    } | {name: getattr(run, name) for name in copied}


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
