"""No text that a command prints can steer the terminal."""

import json

import click
from click.testing import CliRunner
from support.project import RULES

from evolution.cli.options import Command
from evolution.cli.streams import console
from evolution.domain.errors import RunError
from evolution.report.formats import block, inline

HOSTILE = "a\x1b]0;title\x07 \x1b[2J \x9b2J \x1b[31mred\rover\x08 \u202ez"


def test_control_codes_are_spelt_out_wherever_they_are_printed(monkeypatch):
    @click.command(cls=Command)
    def show():
        click.echo(json.dumps(HOSTILE, ensure_ascii=False))
        click.echo(HOSTILE)
        console().print(HOSTILE, style="bold")
        raise RunError(HOSTILE)

    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = CliRunner().invoke(show, color=True).output

    assert json.loads(shown.splitlines()[0]) == HOSTILE
    assert "\x1b[1m" in shown and shown.count("title") == 4
    ours = shown.replace("\x1b[1m", "").replace("\x1b[0m", "")
    assert (ours + inline(HOSTILE) + block(HOSTILE)).replace("\n", "").isprintable()


def test_the_page_holds_no_control_code_of_an_edit(project):
    (edit := project.new_path("edit")).write_text(f"{RULES.strip()} \x1b]0;x\x07\n")
    ran = project.evolve_skill("--iterations", 1, proposer=f"cat {edit} >> SKILL.md")
    page = (ran.out / "report.html").read_text()
    assert "\\u001b]0;x" in page and "\x1b" not in page
