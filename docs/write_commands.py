"""Print docs/commands.md from the code: python docs/write_commands.py > docs/commands.md"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import fields

import click

from evolution.cli.main import main
from evolution.domain.settings import Settings

SHARED = {item.name for item in fields(Settings)} | {"config"}


def commands(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        elif command:
            yield f"{path} {name}", command


def table(command: click.Command, options: Sequence[click.Parameter]) -> list[str]:
    context = click.Context(command)
    records = filter(
        None, (o.get_help_record(context) for o in options if isinstance(o, click.Option))
    )
    rows = [f"| `{flags}` | {text} |" for flags, text in (map(escaped, r) for r in records)]
    return ["| Flag | Meaning |", "|---|---|", *rows, ""] if rows else []


def escaped(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def page() -> str:
    found = dict(commands(main, "evolve"))
    skill = found["evolve skill"]
    shared = {p.name: p for p in skill.params if p.name in SHARED}
    lines = ["# Commands", "", "Generated from the code by `docs/write_commands.py`.", ""]
    for path, command in found.items():
        usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
        lines += [f"## `{f'{path} {usage}'.strip()}`", "", inspect.cleandoc(command.help or ""), ""]
        taken = [p for p in command.params if p.name in shared and p.help == shared[p.name].help]
        lines += table(command, [p for p in command.params if p not in taken])
        missing = [p.opts[0] for name, p in shared.items() if name not in {t.name for t in taken}]
        if len(taken) > len(missing):
            but = f" but `{'`, `'.join(missing)}`" if missing else ""
            lines += [f"Takes all the [shared flags](#shared-flags){but}.", ""]
        elif taken:
            lines += [
                f"[Shared flags](#shared-flags): `{'`, `'.join(p.opts[0] for p in taken)}`.",
                "",
            ]
    return "\n".join([*lines, "## Shared flags", "", *table(skill, list(shared.values()))])


if __name__ == "__main__":
    print(page(), end="")
