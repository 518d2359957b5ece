"""What the commands share: the flags, drawn from Settings, and how errors become exit codes."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import Field, fields
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin

import click

from evolution.cli.help import HelpfulCommand
from evolution.cli.signals import stop_on_signals
from evolution.cli.streams import guarded_streams
from evolution.domain.errors import EvolveError
from evolution.domain.settings import (
    CODING_AGENTS,
    Settings,
    flag_name,
)
from evolution.phases import RunRequest

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
MODEL_FLAGS = (
    *("eval_model", "optimizer_model", "judge_model"),
    *("api_base", "eval_api_base", "optimizer_api_base", "judge_api_base"),
    *("reasoning_effort", "optimizer_reasoning_effort", "judge_reasoning_effort", "price"),
)
NOT_A_SKILL = ("max_bytes", *(f"agent={name}" for name in (*CODING_AGENTS, "refine", "planner")))
"""What a command refuses, or has no use for, if its target is no skill."""


class Command(HelpfulCommand):
    """Ends in one clear message and the promised exit status, never in a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(guarded_streams())
        stop_on_signals()
        try:
            if "config" in ctx.params:
                _fill_in_from_file(ctx, self.refused)
            return super().invoke(ctx)
        except EvolveError as error:
            _complain(f"Error: {error}", error)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            _complain(
                f"Error: {error}\nCheck the path, its permissions and the free disk space.", error
            )
            ctx.exit(1)
        except KeyboardInterrupt as interrupt:
            from evolution.system.folders import remove_scratch_folders
            from evolution.system.process import end_all

            end_all()
            remove_scratch_folders()
            _complain("\nStopped.", interrupt)
            os._exit(130)  # A plain exit would wait for the model calls that are under way.


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
plan_json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, _, given: ctx.meta.update(json=given),
    help="Print a quote or a listing as JSON.",
)
config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The settings file, which flags override. Default: evolution.toml in EVOLUTION_HOME.",
)


def settings_options(
    *, only: Collection[str] = (), searching: bool = True, group: Any = Settings
) -> Decorator:
    """One flag for each field of Settings. The command gets them as keyword arguments."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        if group is Settings and (not only or "repo" in only):
            command = config_option(command)
        for item in reversed(fields(group)):
            is_for_others = item.metadata.get("compare_only" if searching else "search_only")
            if item.name in only or not (only or is_for_others):
                command = _option(item)(command)
        return command

    return decorate


def carry_out(request: RunRequest, settings: Settings) -> None:
    """Run it with progress on the terminal, and show how it ended."""
    from evolution import start
    from evolution.cli import terminal

    if wants_json() and not settings.dry_run:
        raise click.UsageError("--json goes with --dry-run. A run writes result.json to its --out.")
    if settings.dry_run:
        with terminal.TerminalProgress() as progress:
            quote = start.quote(request, settings, progress)
        (terminal.show_plan_as_json if wants_json() else terminal.show_quote)(quote)
        return
    with terminal.TerminalProgress() as progress:
        result = start.start(request, settings, progress)
    terminal.show_result(result, settings)
    if status := result.exit_status(settings):
        raise click.exceptions.Exit(status)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def warn(text: str) -> None:
    from evolution.text.secrets import scrub

    click.echo(scrub(text), err=True)


def given_flags(ctx: click.Context, among: Collection[str] | None = None) -> dict[str, Any]:
    """Those that the user typed."""
    typed = click.core.ParameterSource.COMMANDLINE
    names = ctx.params if among is None else among
    return {name: ctx.params[name] for name in names if ctx.get_parameter_source(name) is typed}


def _fill_in_from_file(ctx: click.Context, unused: Collection[str]) -> None:
    """The file serves every command, so one of them passes over what it has no use for."""
    from evolution.store.config import overridden, read_config

    path = ctx.params.pop("config")
    config = ctx.meta["config"] = read_config(path)
    ctx.meta["config_path"] = path
    values = overridden({**config.settings, **config.monitor}, given_flags(ctx))
    ctx.params |= {
        name: value for name, value in values.items() if name in ctx.params.keys() - unused
    }


def _complain(message: str, error: BaseException) -> None:
    with suppress(OSError):  # What was reading may have closed with the terminal.
        warn("\n".join([message, *getattr(error, "__notes__", ())]))


def _option(item: Field[Any]) -> Decorator:
    facts = item.metadata
    kind = next((k for k in get_args(item.type) if k is not NoneType), item.type)
    is_list = get_origin(item.type) is tuple
    choices = facts.get("choices")

    def split_commas(
        ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
    ) -> tuple[str, ...]:
        return tuple(word.strip() for value in given for word in value.split(","))

    return click.option(
        flag_name(item.name),
        *facts.get("also", ()),
        item.name,
        type=click.Path(path_type=Path) if kind is Path else kind,
        is_flag=kind is bool or None,
        multiple=is_list,
        callback=split_commas if is_list and not facts.get("has_commas") else None,
        default=item.default,
        show_default=item.default not in (None, (), False),
        metavar="|".join(choices) if choices else facts.get("metavar"),
        help=facts["help"],
    )
