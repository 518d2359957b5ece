"""A user's repository with one skill, and the real `evolve` command run on it.

The world: a request names a topic, and is answered rightly only if the skill has a line
`<topic> goes to <dock>`.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.forking import run_module

DOCKS = {"glass": "south", "wood": "north", "paint": "east", "seeds": "west"}
HEAD = "---\nname: triage\ndescription: Route parcels.\n---\n"
SKILL = HEAD + "\n# Steps\n\nAnswer with the dock's name.\n"
RULES = "".join(f"{topic} goes to {dock}\n" for topic, dock in DOCKS.items())

AGENT = """read -r topic rest
sed -n "/^$topic goes to \\([a-z]*\\).*/{s//\\1/p;q;}" "$EVOLVE_CANDIDATE/SKILL.md\""""
LEARNER = """
import json, os
evidence = json.load(open(os.environ["EVOLVE_EVIDENCE"]))
rules = {f"{e['task_input'].split()[0]} goes to {e['feedback'].split()[-1]}\\n"
         for e in evidence if e["score"] < 1}
open("SKILL.md", "a").write("".join(sorted(rules)))
"""


def case(number, split=None, **more):
    topic = list(DOCKS)[number % len(DOCKS)]
    fields = {"task_input": f"{topic} in parcel number {number:04} today", "expected": DOCKS[topic]}
    return fields | ({"split": split} if split else {}) | more


def cases(train=8, val=4, holdout=8):
    splits = ["train"] * train + ["val"] * val + ["holdout"] * holdout
    return [case(number, split) for number, split in enumerate(splits)]


def route(request):
    """The same agent, as a scripted model."""
    found = re.search(rf"^{request.user.split()[0]} goes to (\w+)", request.system, re.MULTILINE)
    return found[1] if found else "unknown"


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str
    out: Path | None

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def verdict(self):
        return self.result["verdict"], self.result["reason"]

    def text(self, name):
        return (self.out / name).read_bytes().decode()


class Project:
    def __init__(self, folder):
        self.folder, self.repo = folder, folder / "repo"
        self.skill = self.repo / "skills" / "triage" / "SKILL.md"
        self.cases = folder / "cases.jsonl"
        self._made = 0
        self.repo.mkdir()
        self.git("init", "-q", "-b", "main")
        self.commit({"skills/triage/SKILL.md": SKILL})
        self.write_cases(cases())

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.repo, check=True, capture_output=True).stdout

    def commit(self, files):
        for name, content in files.items():
            path = self.repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")

    def branches(self):
        return (
            self.git("branch", "--list", "evolve/*", "--format=%(refname:short)").decode().split()
        )

    def write_cases(self, rows):
        self.cases.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def python(self, source):
        """A shell command that runs this Python source."""
        path = self.new_path("script", ".py")
        path.write_text(source)
        return f"{sys.executable} -S {path}"

    def appending(self, text):
        return self.python(f"open('SKILL.md', 'ab').write({text.encode()!r})")

    def replacing(self, text):
        return self.python(f"open('SKILL.md', 'wb').write({text.encode()!r})")

    def new_path(self, stem, suffix=""):
        self._made += 1
        return self.folder / f"{stem}{self._made}{suffix}"

    def evolve(self, *arguments, status=0, module="evolution", out=None):
        words = [*map(str, arguments), *(["--out", str(out)] if out else [])]
        done = run_module(module, words, cwd=self.folder, timeout=900)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return Ran(done.returncode, done.stdout, done.stderr, out)

    def skill_arguments(self, *flags, agent=AGENT, proposer=LEARNER, name="triage"):
        """Pass None for `agent` or `proposer` to use a model instead."""
        arguments = ["skill", name, "--repo", self.repo, "--dataset-path", self.cases]
        if agent:
            arguments += ["--agent-cmd", agent]
        if proposer:
            arguments += [
                "--proposer-cmd",
                self.python(LEARNER) if proposer is LEARNER else proposer,
            ]
        return [str(word) for word in (*arguments, *flags)]

    def evolve_skill(self, *flags, status=0, out=None, **parts):
        arguments = self.skill_arguments(*flags, **parts)
        return self.evolve(*arguments, status=status, out=out or self.new_path("out"))


def snapshot(folder, skip=()):
    """Every file's bytes, to show that nothing changed."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if name.parts[0] not in skip}
