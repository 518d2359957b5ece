"""What --help shows: an example, the common flags first, and no flag that would be refused."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import click

from evolution.domain.settings import (
    AgentSettings,
    CaseSettings,
    GateSettings,
    SearchSettings,
    Settings,
)

_COMMON = ("eval_model", "dataset_path", "agent", "max_cost", "dry_run", "open_pr", "repo", "out")
_HEADINGS = {
    CaseSettings: "Cases",
    AgentSettings: "Agent and models",
    SearchSettings: "Search, limits and proof",
    GateSettings: "Size, tests and benchmarks",
}
_FIRST, _LAST = "Common options", "Other options"
_MOST_UNDER_ONE_HEADING = 14


class HelpfulCommand(click.Command):
    def __init__(
        self, *args: Any, example: str = "", refused: Collection[str] = (), **more: Any
    ) -> None:
        """`refused` holds settings, or values such as `agent=planner`, that it has no use for.

        They are still parsed, so that a refusal can say why.
        """
        super().__init__(*args, **more)
        self.example, self.refused = example, refused
        for option in (param for param in self.params if isinstance(param, click.Option)):
            option.hidden |= option.name in refused
            if option.metavar:
                values = option.metavar.split("|")
                option.metavar = "|".join(v for v in values if f"{option.name}={v}" not in refused)

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        return ["-h", "--help"]  # Under `python -m` too.

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.example:
            formatter.write(f"\nExample:\n  {self.example}\n")
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        is_long = len(options) > _MOST_UNDER_ONE_HEADING
        for title in (_FIRST, *_HEADINGS.values(), _LAST) if is_long else ("Options",):
            under = [option for option in options if not is_long or _heading(option) == title]
            under.sort(key=self._rank)
            if rows := [row for option in under if (row := option.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _rank(self, option: click.Option) -> tuple[bool, int]:
        """Those of the example, the command's own, and then the shared."""
        is_in_example = not set(option.opts).isdisjoint(self.example.split())
        return not is_in_example, _COMMON.index(option.name) if option.name in _COMMON else -1


def _heading(option: click.Option) -> str:
    """A command's own flags are among its common ones."""
    if option.name in _COMMON:
        return _FIRST
    for group, title in _HEADINGS.items():
        if option.name in (item.name for item in fields(group)):
            return title
    is_shared = option.name in (item.name for item in fields(Settings))
    return _LAST if is_shared or {"--config", "--json", "--help"} & {*option.opts} else _FIRST
