"""Reading the simple commands in a line of shell."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolution.text.shell import fits, simple_commands


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("cd a && git commit -m 'x; y' 2>&1 | tail -1", ["cd a", "git commit -m x; y", "tail -1"]),
        ('PAGER=cat /usr/bin/git log > "a b"  # gh pr merge', ["git log"]),
        ('echo "at $(gh api user)"', ["gh api user", "echo at $(gh api user)"]),
        (
            "if git diff --quiet; then git push \\\n -f; fi",
            ["git diff --quiet", "git push -f", "fi"],
        ),
        ("cat > a <<'END'\ngit push\nEND\nls", ["cat", "ls"]),
        ("bash -lc 'git push'", ["bash -lc git push", "git push"]),
        ("timeout -k 1 5s git push", ["timeout -k 1 5s git push", "git push"]),
        ("ls | xargs -I {} rm {}", ["ls", "xargs -I {} rm {}", "rm {}"]),
        ("echo 'git push'", ["echo git push"]),
    ],
)
def test_commands_are_found_and_text_is_not(line, commands):
    assert list(simple_commands(line)) == commands


def test_a_pattern_may_hold_its_programs_folder():
    assert fits(*simple_commands("./bin/deploy.sh now"), "./bin/deploy.sh *")
    assert not fits("cat notes", "*/secrets/*")


@given(st.lists(st.text("ab '\"\\;&|>#=", min_size=1), max_size=4))
def test_quoted_words_come_back_as_they_were(words):
    assert list(simple_commands(shlex.join(["git", *words]))) == [" ".join(["git", *words])]


@given(st.text("a '\"\\;&|<>#$()`\n="))
def test_no_line_is_an_error(line):
    assert all(isinstance(command, str) for command in simple_commands(line))
