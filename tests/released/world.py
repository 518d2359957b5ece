"""A user's folder, its scripted agents and models, and the text form in which it is stored.

Both the script that wrote `stored/` and the tests use this. It imports nothing of the package.
"""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
STORED = HERE / "stored"
DOCKS = {"glass": "south", "wood": "north"}
SKILL = "---\nname: triage\ndescription: Route parcels.\n---\n\nAnswer with the dock's name.\n"
RULES = "".join(f"{topic} goes to {dock}\n" for topic, dock in DOCKS.items())
ORIGINAL, MENDED = "knows", "knows-glass-wood"
"""How the agent's log names those two texts."""

_HEADING = re.compile(r"^==> (.+) <==\n", re.MULTILINE)
_NOT_STORED = ("bin", "home", "hold", ".git", "report.html", "trends.html")
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in {"NAME": "Test", "EMAIL": "test@example.com"}.items()
}
# One process for many commands, since starting Python is most of what each would cost.
_EACH_COMMAND = """
import contextlib, io, json, runpy, sys
ended = []
for module, *words in json.load(sys.stdin):
    sys.argv[1:], said = words, io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            runpy.run_module(module, run_name="__main__")
        ended.append([0, said.getvalue()])
    except SystemExit as stop:
        ended.append([stop.code or 0, said.getvalue()])
json.dump(ended, sys.stdout)
"""


class Site:
    """Holds `repo/`, the state folder `state/`, a run in `out/`, and a log for each program."""

    def __init__(self, folder, server, python=sys.executable, era="after"):
        self.folder, self.server, self.python = folder.resolve(), server, str(python)
        shutil.copytree(HERE / "programs", self.folder / "bin")
        self.write({"bin/era": f"#!/bin/sh\necho {era}\n", "agent.log": ""})
        (self.folder / "bin" / "era").chmod(0o755)
        (self.folder / "home").mkdir()
        server.models |= {"agent": self._agent, "judge": _judge}
        self.env = os.environ | {
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder / "home"),
            "EVOLUTION_HOME": str(self.folder / "state"),
            "TZ": "UTC",
        }

    def run(self, *arguments, status=0, stdin=""):
        """What Python printed, given these arguments."""
        command = [self.python, *map(str, arguments)]
        options = {"cwd": self.folder, "env": self.env, "input": stdin, "timeout": 100}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def evolve(self, *arguments, status=0):
        return self.run("-m", "evolution", *arguments, status=status)

    def printed(self, *arguments):
        return json.loads(self.evolve(*arguments, "--json"))

    def each(self, commands):
        """The exit status and output of each `python -m` command, given from its module on."""
        return json.loads(self.run("-c", _EACH_COMMAND, stdin=json.dumps(commands)))

    def git(self, *arguments, stdin=None):
        options = {"cwd": self.folder / "repo", "env": self.env | _IDENTITY, "input": stdin}
        return subprocess.check_output(["git", *arguments], text=True, **options)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def json(self, name):
        return json.loads(self.read(name))

    def log(self, program):
        path = self.folder / f"{program}.log"
        return path.read_text().splitlines() if path.exists() else []

    def calls(self):
        """How often the agent has answered each (text, request), before the upgrade and after."""
        return Counter(tuple(line.split(" ", 1)) for line in self.log("agent"))

    def store(self, name):
        """One text file: each database as SQL, the repository as a stream, and no real path."""
        files = {"repo.git": self.git("fast-export", "--all")}
        for path in sorted(self.folder.rglob("*")):
            parts = path.relative_to(self.folder).parts
            is_litter = path.name.endswith((".lock", "-wal", "-shm")) or {*parts} & {*_NOT_STORED}
            if path.is_file() and parts[0] != "repo" and not is_litter:
                is_database = path.suffix == ".sqlite"
                files["/".join(parts)] = _dump(path) if is_database else path.read_text()
        text = "".join(f"==> {path} <==\n{content}\n" for path, content in files.items())
        for placeholder, value in self._places().items():
            assert value not in files["repo.git"], "Replacing it would change a commit's id."
            text = text.replace(value, placeholder)
        (STORED / f"{name}.txt").write_text(text)

    def restore(self, name):
        text = (STORED / f"{name}.txt").read_text()
        for placeholder, value in self._places().items():
            text = text.replace(placeholder, value)
        _, *pieces = _HEADING.split(text)
        for path, content in zip(pieces[::2], pieces[1::2], strict=True):
            self._restore(path, content.removesuffix("\n"))
        return self

    def baseline_name(self, named_by):
        """The release named a baseline for a hash that takes in where things are installed."""
        *facts, [gate, variables] = named_by
        package = self.run("-c", "import evolution; print(evolution.__path__[0], end='')")
        variables = variables | {
            "EVOLVE_GATE_DIR": str(self.folder / "state"),
            "EVOLVE_BUILT_IN": f"{package}/core/gates/built_in",
            "EVOLVE_PYTHON": self.python,
        }
        hashed = json.dumps([*facts, [gate, variables]], sort_keys=True).encode()
        return f"state/baselines/points-{hashlib.sha256(hashed).hexdigest()[:16]}.json"

    def _restore(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "repo.git":
            (self.folder / "repo").mkdir()
            self.git("init", "-q", "-b", "main")
            self.git("fast-import", "--quiet", stdin=content)
            self.git("reset", "-q", "--hard")
        elif path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                database.executescript(f"PRAGMA synchronous = OFF;{content}")
        elif name == "baseline.json":
            baseline = json.loads(content)
            self.write({self.baseline_name(baseline["named_by"]): baseline["text"]})
        else:
            path.write_text(content)

    def _places(self):
        return {"@SITE@": str(self.folder), "@SERVER@": self.server.url}

    def _agent(self, request):
        """parcel-agent as a model. Neither it nor the judge relies on how a prompt is laid out."""
        known = dict(re.findall(r"(glass|wood) goes to ([a-z]+)", request.everything))
        asked = re.search(r"(glass|wood) in parcel \w+ \w+", request.everything)
        text = "-".join([ORIGINAL, *known]) if "the dock's name" in request.everything else "none"
        with (self.folder / "agent.log").open("a") as log:
            log.write(f"{text} {asked[0]}\n")
        return f"DOCK={known.get(asked[1], 'unknown')}"


def _judge(request):
    dock = re.search(r"Names the (\w+) dock", request.everything)[1]
    return json.dumps({"feedback": "Compared.", "score": int(f"DOCK={dock}" in request.everything)})


def _dump(path):
    with closing(sqlite3.connect(path)) as database:
        pragmas = [
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "user_version")
        ]
        return "\n".join([*pragmas, *database.iterdump()])


def key_paths(value, above=""):
    """Such as `scores.holdout.before` and `rejected[].detail`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{above}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{above}.{key}".lstrip("."): item for key, item in value.items()}
    return {*paths, *(below for path, item in paths.items() for below in key_paths(item, path))}
