"""The manual stays true to the code: each command and snippet that it shows is run as written."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from support.bugs import FIXED
from support.github import MockGitHub
from support.manual import TOP, furnish, model
from support.project import DOCKS
from support.releases import release
from support.uses import record_uses

from evolution.cli.main import COMMANDS, main
from evolution.models import local_model
from evolution.models.llm import Endpoint
from evolution.search.method import Method
from evolution.search.methods import METHODS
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
    r"^python benchmarks/": "A measurement that takes minutes. It is run by hand.",
    r"^dask ": "It binds a LAN address. test_cluster.py runs both programs on loopback.",
    r"EVOLUTION_DARWINIAN_VENV": "It needs that AGPL install. test_populations.py uses it if set.",
    r"^[A-Z]+='": "Another agent as the proposer. test_populations.py runs Hermes's.",
    r"claude -p|codex exec|\$home|^home=": "Another agent's program. The page says it was not run.",
}
# Examples that are not meant to end in a proven change.
ENDINGS = {
    r"--max-rollouts 20\b": "unproven (budget)",  # It is there to be resumed.
    r"--section PLATFORM_HINTS": "unproven (no_gain)",  # The scripted model knows no scenario.
    r"^evolve tools .*shorter": "unproven (too_few_cases)",  # It takes 59 held-out cases.
    r"compare none datasets/": "unproven (no_gain)",  # Nor can it convert units.
}
_SETTINGS = {
    "docs/files.md": "iterations = 2\nrepeats = 5\n",
    "docs/resources.md": "iterations = 30\n",  # Each edits one file at random, and one file helps.
}
_RUNS = ("skill", "tools", "prompt", "code", "files", "compare", "resume")
_NEEDS_HERMES = r"^evolve (skill|prompt) (?!.*-model).*--dry-run|^evolve schedule"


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
        if span.startswith("python -m evolution")
        or (
            span.startswith("evolve ")
            and not any(
                gist(span)[0] == name and gist(span)[1] <= flags for name, flags in examples
            )
        )
    ]
    return [*block_lines(text), *own]


def runnable(text):
    return [line for line in commands(text) if not any(re.search(p, line) for p in NOT_RUN)]


class Reader:
    """Types a page's commands in order, in the repository that they speak of."""

    def __init__(self, project, server, monkeypatch, capsys):
        self.project, self.server = project, server
        self.monkeypatch, self.capsys = monkeypatch, capsys
        self.examples = []

    def type(self, line):
        if line.startswith("python -m evolution"):
            return self._as_module(line)
        if not line.startswith("evolve "):
            return subprocess.run(line, shell=True, check=True)
        with ExitStack() as stack:
            patch = stack.enter_context(self.monkeypatch.context())
            if re.search(_NEEDS_HERMES, line):
                self._install_hermes(patch, line)
            words = self._words(line, stack)
            self.examples.append(words)
            said = self._said(line, lambda: main(words, "evolve"))
        return self._check(line, words, said)

    def _words(self, line, stack):
        """As a shell reads it. Only placeholders, addresses and two large counts are replaced."""
        swaps = {
            r"\bFOLDER\b": "skills/triage",
            r"\bFILE\b": "cases.jsonl",
            "https://github.com/OWNER/NAME": self.project.repo.as_uri(),
            "--iterations 30": "--iterations 3",
            "--count 150": "--count 40",
        }
        if "--cluster" in line:
            swaps[r"tcp://\S+"] = stack.enter_context(_cluster()).scheduler_address
        for old, new in swaps.items():
            line = re.sub(old, new, line)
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
        if words == ["monitor"]:
            assert "proven gain" in said and "/pull/1" in said
        if words[0] not in _RUNS or "--list" in words:
            return
        if "--dry-run" in words:
            assert "the set-up is sound" in said, line
            return
        proven = "shorter" if "shorter" in words else "improved"
        ending = next((end for shown, end in ENDINGS.items() if re.search(shown, line)), proven)
        assert f": {ending}\n" in said and "failed call" not in said, f"{line}\n{said}"
        if "--frozen" in words:  # The page goes on to roll the change back.
            self.project.git("merge", "-q", *self.project.branches())

    def _as_module(self, line):
        """The page says that this is its command by another name, so both must quote alike."""
        module, *flags = shlex.split(line)[2:]
        name, *arguments = [w for w in self.examples if COMMANDS[w[0]].startswith(module)][-1]
        arguments = [*flags[:1], *arguments, "--dry-run"]
        self.monkeypatch.setattr(sys, "argv", [module, *arguments])
        self.monkeypatch.delitem(sys.modules, module, raising=False)
        said = self._said(line, lambda: runpy.run_module(module, run_name="__main__"))
        assert said and said == self._said(line, lambda: main([name, *arguments], "evolve"))

    def _install_hermes(self, patch, line):
        hermes, home = release("0.19.0"), self.project.folder / "hermes"
        home.mkdir(exist_ok=True)
        config = {
            "model": {"provider": "custom", "default": "NAME", "base_url": self.server.url},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "model_catalog": {"enabled": False},
        }
        (home / "config.yaml").write_text(json.dumps(config))
        patch.setenv("HERMES_HOME", str(home))
        patch.setenv("PATH", f"{os.environ['PATH']}:{hermes.python.parent}")
        if "--section" in line:
            patch.setenv("HERMES_AGENT_REPO", str(hermes.source))


def _cluster():
    distributed = pytest.importorskip("distributed")
    here = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    return distributed.LocalCluster(n_workers=1, processes=False, **here)


class _EveryName(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return model


@pytest.fixture
def reader(page, project, server, own_home, monkeypatch, capsys):
    furnish(project, Path(page).name, own_home)
    server.models = _EveryName()
    local = Endpoint(local_model.MODEL, server.url, "unused")
    monkeypatch.setattr(local_model, "served", lambda progress: nullcontext(local))
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("PATH", f"{own_home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv(
        "HERMES", project.python(f"open('tools/fuzzy_match.py', 'w').write({FIXED!r})")
    )
    monkeypatch.chdir(project.repo)

    # No model is set here, so an example that needs one must name it.
    state_home().mkdir()
    settings = _SETTINGS.get(page, "iterations = 3\n")
    for table in blocks(PAGES[page.replace("weekly", "settings")], "toml"):
        if "[[step]]" in table:
            project.commit({"steps.toml": table})
        if "[monitor]" in table:
            settings += table
            (state_home() / "keys.env").write_text("OPENAI_API_KEY=unused\n")
            (state_home() / "triage.jsonl").write_text(project.cases.read_text())
            monkeypatch.setenv("OPENAI_API_KEY", "unused")  # So that it is taken away afterwards.
    (state_home() / "evolution.toml").write_text(settings)
    project.git("tag", "1a2b3c4")
    for topic in DOCKS:
        record_uses(own_home, "triage", time.time(), good=10, request=f"{topic} in a box")
    with MockGitHub(project, monkeypatch) as github:
        yield Reader(project, server, monkeypatch, capsys)
        github.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if runnable(text) or blocks(text, "python")]
)
def test_every_command_and_snippet_on_the_page_runs(page, reader, monkeypatch):
    for line in runnable(PAGES[page]):
        reader.type(line)

    names = {}
    for snippet in blocks(PAGES[page], "python"):
        exec(snippet, names)
        if methods := [made for made in names.values() if isinstance(made, Method)]:
            monkeypatch.setitem(METHODS, methods[0].name, methods[0])
            flags = "--dataset-path cases.jsonl --eval-model openai/NAME"
            reader.type(f"evolve skill triage {flags} --optimizer {methods[0].name}")
        else:
            assert names.pop("result").verdict == "improved"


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
