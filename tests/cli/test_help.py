import re
import shlex

import click
import pytest
from click.testing import CliRunner

from evolution.cli.main import main
from evolution.phases import PHASES


def commands(group=main, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield [*path, name], command


def help_of(*path, width=80):
    return CliRunner().invoke(main, [*path, "--help"], terminal_width=width).output


def test_every_command_shows_an_example_that_it_would_accept():
    for path, command in commands():
        _, *words = shlex.split(command.example)
        assert words[: len(path)] == path and command.example in help_of(*path)
        command.make_context(path[-1], words[len(path) :])


def test_help_speaks_of_no_flag_that_the_command_lacks():
    for path, command in (found for found in commands() if found[0][0] in PHASES):
        taken = {flag for option in command.params for flag in option.opts} | {"--help"}
        assert set(re.findall(r"--[a-z]+(?:-[a-z]+)*", help_of(*path, width=999))) <= taken, path


def test_the_common_flags_come_first():
    common = help_of("skill").partition("Common options:")[2].partition("\n\n")[0]
    assert all(flag in common for flag in ("--complaint", "--eval-model", "--max-cost"))
    assert common.split()[0] == "--complaint"
    assert "--cluster" not in common and "--help" not in common


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("code", "--dataset-path"),
        ("tools", "planner"),
        ("compare", "--open-pr"),
        ("files", "|auto"),
    ],
)
def test_help_offers_nothing_that_the_command_refuses(name, refused):
    assert refused in help_of("skill") and refused not in help_of(name)
