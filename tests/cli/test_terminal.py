"""What a person sees while a run goes on, when it ends, and after a slip of the hand."""

import io
import re
import shlex
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from evolution.cli import terminal
from evolution.cli.main import main


@pytest.fixture
def shown(monkeypatch):
    """All that a run's progress writes, when 100 of 700 rollouts take 100 seconds."""

    def run(*, is_terminal, **plan):
        stream, clock = io.StringIO(), SimpleNamespace(now=0)
        stream.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: clock.now))
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", "80")
        with terminal.TerminalProgress() as progress:
            progress.stage("Measuring the rest for the [bold]report")
            progress.update(**plan or {"planned": 700}, best=0.75, proposals=10, spent_usd=1.5)
            for clock.now in range(101):
                progress.update(rollouts=clock.now)
        return stream.getvalue()

    return run


def test_a_terminal_of_80_columns_shows_the_best_score_the_spending_and_the_time_left(shown):
    written = shown(is_terminal=True)
    assert "\x1b[" in written and "[bold]report" in written
    assert "best on val 75.0% | $1.50 | up to 10 min left | 100 rollouts | 10 proposals" in written


def test_a_pipe_gets_a_few_plain_lines(shown):
    written = shown(is_terminal=False)
    assert not re.search("[\x1b\r]", written) and len(written.splitlines()) == 7
    assert "75.0% | $1.50 | up to 10 min left" in written.splitlines()[-1]


def test_a_search_that_passes_its_plan_still_has_the_proof_ahead(shown):
    assert "up to 2 min left" in shown(is_terminal=False, planned=50, for_the_proof=120)


def test_the_last_screen_gives_a_command_that_goes_on(project):
    cut = project.evolve_skill("--max-rollouts", 3, "--repeats", 1, "--iterations", 2)
    assert "skill:triage: unproven (budget)" in cut.stdout

    _, *resume = shlex.split(cut.stdout.splitlines()[-1])
    proven = project.evolve(*resume).stdout

    assert "skill:triage: improved" in proven
    assert f"Report: {cut.out}/report.html" in proven
    assert b"+glass goes to south" in project.git(*shlex.split(proven.splitlines()[-1])[1:])
    assert cut.result["summary"] in project.evolve("status").stdout


def test_a_mistyped_command_gets_a_suggestion_and_help_is_whole():
    def said(*words):
        return CliRunner().invoke(main, words).output

    assert "Did you mean doctor?" in said("docter")
    assert "..." not in said("--help").partition("Commands:")[2]
    assert re.search(r"Cases:.*--eval-source.*Agent and models:", said("skill", "-h"), re.DOTALL)
