"""The manual stays true to the code: each command and snippet that it shows is run as written."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.bugs import FIXED
from support.github import MockGitHub
from support.manual import ASK_FIRST, TOP, furnish, model, reviewer
from support.project import DOCKS
from support.uses import record_uses

from evolution.cli.main import COMMANDS, main
from evolution.search.method import Method
from evolution.search.methods import METHODS
from evolution.store.config import read_config
from evolution.system.folders import state_home

PAGES = {
    str(page.relative_to(TOP)): page.read_text()
    for pattern in ("*.md", "docs/*.md", "[!.]*/README.md")
    for page in sorted(TOP.glob(pattern))
}

# What is shown and not run here, and what covers it instead.
NOT_RUN = {
    r"pip install|-m venv": "An install. CI makes one from a fresh clone.",
    r"^evolve demo": "It needs the real model: test_local_model.py runs it.",
    r"^HERMES='": "Another agent as the proposer. test_populations.py runs it.",
}
# Examples that are not meant to end in a proven change.
ENDINGS = {r"--max-rollouts 20\b": "unproven (budget)"}  # It is there to be resumed.
TUTORIAL = "docs/tutorial.md"
# Held to the code by a test below, by tests/library, and by test_plan_page.py.
_RUN_ELSEWHERE = (TUTORIAL, "docs/use-from-python.md", "PLAN.md")
_RUNS = ("skill", "tools", "prompt", "code", "files", "compare", "resume")


def blocks(text, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [block for language, block in found if language in languages]


def block_lines(text):
    """Each line of a shell block, and any `evolve` command in a block of no language."""
    shell, plain = (
        "".join(blocks(text, *languages)).replace("\\\n", " ").splitlines()
        for languages in (("sh", "bash", "shell", "console"), ("", "text"))
    )
    lines = shell + [line for line in plain if line.startswith("evolve ")]
    return [line for line in lines if line.strip() and not line.startswith(("#", "--"))]


def gist(line):
    """The command's name and its flags."""
    words = shlex.split(line, comments=True)
    return words[1 : 3 if words[1:2] == ["cases"] else 2], {w for w in words if w.startswith("--")}


def commands(text):
    """A page's blocks, then each command in its prose that no block anywhere is an example of."""
    shown = [line for page in PAGES.values() for line in block_lines(page)]
    examples = [gist(line) for line in shown if line.startswith("evolve ")]
    prose = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
    own = [
        span
        for span in dict.fromkeys(spans)
        if span.startswith("evolve ")
        and not any(gist(span)[0] == name and gist(span)[1] <= flags for name, flags in examples)
    ]
    return [*block_lines(text), *own]


def runnable(text):
    return [line for line in commands(text) if not any(re.search(p, line) for p in NOT_RUN)]


class Reader:
    """Types a page's commands in order, in the repository that they speak of."""

    def __init__(self, github, capsys):
        self.github, self.capsys = github, capsys

    def type(self, line):
        """Returns what `evolve` printed."""
        if not line.startswith("evolve "):
            subprocess.run(line, shell=True, check=True)
            return ""
        words = self._words(line)
        said = self._said(line, lambda: main(words, "evolve"))
        self._check(line, words, said)
        return said

    def _words(self, line):
        """As a shell reads it."""
        assert not re.search(r"(?<!file)://(?!127\.0\.0\.1)", line), "this would leave the machine"
        script = f"evolve() {{ printf '%s\\0' \"$@\"; }}\n{line}"
        return subprocess.check_output(["sh", "-euc", script], text=True).split("\0")[:-1]

    def _said(self, line, command):
        with pytest.raises(SystemExit) as ended:
            command()
        said = self.capsys.readouterr()
        assert ended.value.code == 0, f"{line}\n{said.err}{said.out}"
        return said.out

    def _check(self, line, words, said):
        assert said.strip(), line
        if words[0] not in _RUNS or "--list" in words:
            return
        if "--dry-run" in words:
            assert "the set-up is sound" in said, line
            return
        ending = next((end for shown, end in ENDINGS.items() if re.search(shown, line)), "improved")
        assert f": {ending}\n" in said and "failed call" not in said, f"{line}\n{said}"


class _EveryName(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return model


@pytest.fixture
def reader(page, project, server, own_home, monkeypatch, capsys):
    furnish(project, Path(page).name, own_home)
    server.models = _EveryName()
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("PATH", f"{own_home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv(
        "HERMES", project.python(f"open('tools/fuzzy_match.py', 'w').write({FIXED!r})")
    )
    monkeypatch.chdir(project.repo)

    # No model is set here, so an example that needs one must name it.
    state_home().mkdir()
    (state_home() / "evolution.toml").write_text("iterations = 3\n")
    for table in blocks(PAGES[page], "toml"):
        if "[[step]]" in table:
            project.commit({"steps.toml": table})
    for topic in DOCKS:
        record_uses(own_home, "triage", time.time(), good=1, request=f"{topic} in a box")
    with MockGitHub(project, monkeypatch) as github:
        yield Reader(github, capsys)
        github.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        page
        for page, text in PAGES.items()
        if page not in _RUN_ELSEWHERE and (runnable(text) or blocks(text, "python"))
    ],
)
def test_every_command_and_snippet_on_the_page_runs(page, reader, monkeypatch):
    for line in runnable(PAGES[page]):
        reader.type(line)

    for snippet in blocks(PAGES[page], "python"):
        exec(snippet, names := {})
        (method,) = (made for made in names.values() if isinstance(made, Method))
        monkeypatch.setitem(METHODS, method.name, method)
        flags = "--dataset-path cases.jsonl --eval-model openai/NAME"
        reader.type(f"evolve skill triage {flags} --optimizer {method.name}")


@pytest.mark.slow
@pytest.mark.parametrize("page", [TUTORIAL])
def test_the_tutorial_goes_from_a_complaint_to_a_merge_and_the_weekly_job(
    page, reader, project, server, own_home, monkeypatch
):
    text, skill = PAGES[page], project.repo / "skills/pr-review/SKILL.md"
    server.models = {"gpt-6-luna": reviewer}
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    for setting in ("user.name", "Reader"), ("user.email", "reader@example.com"):
        project.git("config", *setting)
    project.git("push", "-qu", "origin", "main")
    skill.parent.mkdir()
    skill.write_text(blocks(text, "markdown")[0])
    (state_home() / "evolution.toml").unlink()

    said = {}
    for line in runnable(text):
        if line.startswith("gh pr merge"):
            assert ASK_FIRST not in skill.read_text()
            (pull,) = reader.github.pulls
            project.git("push", "-q", "origin", f"{pull['head']['ref']}:main")
            pull.update(state="closed", merged=True)
        if line.startswith("evolve schedule"):
            (state_home() / "evolution.toml").write_text(blocks(text, "toml")[0])
            (state_home() / "keys.env").write_text("OPENAI_API_KEY=unused\n")
        said[line.split()[1]] = reader.type(line)

    assert ASK_FIRST in skill.read_text() and "it merges without asking" in pull["body"]
    assert blocks(text, "text")[0].partition("\n")[0] in said["skill"]
    assert "version 1: merged" in said["history"] and "$10" in said["schedule"]
    assert (own_home / "crontab").read_text().startswith("0 3 * * 1 ")
    assert "Changed: pr-review" in said["monitor"] and "Found: nothing" in said["monitor"]


@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if "[monitor]" in "".join(blocks(text, "toml"))]
)
def test_a_settings_file_that_is_shown_can_be_read(page, tmp_path):
    (path := tmp_path / "evolution.toml").write_text(blocks(PAGES[page], "toml")[0])
    assert read_config(path).monitor["env_file"] == tmp_path / "keys.env"


def test_each_excuse_is_needed_and_each_command_has_an_example():
    shown = [line for text in PAGES.values() for line in commands(text)]
    assert [p for p in (*NOT_RUN, *ENDINGS) if not any(re.search(p, x) for x in shown)] == []
    named = {line.split()[1] for line in shown if line.startswith("evolve ")}
    assert named == set(COMMANDS)


def test_the_command_reference_is_the_generated_one():
    generated = subprocess.check_output([sys.executable, TOP / "docs/write_commands.py"], text=True)
    assert PAGES["docs/commands.md"] == generated


@pytest.mark.parametrize("page", PAGES)
def test_links_and_scripts_lead_somewhere_and_the_readme_lists_the_page(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL)
    for link, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        path = (TOP / page).parent / link if link else TOP / page
        assert path.exists(), link
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if heading else []
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not heading or heading in anchors, f"{link}#{heading}"
    for script in re.findall(r"\b(?:benchmarks|tests)/\w+\.py", PAGES[page]):
        assert (TOP / script).exists(), script
    assert not page.startswith("docs/") or f"({page})" in PAGES["README.md"]
