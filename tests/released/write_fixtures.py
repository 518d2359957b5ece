"""Have the first release, commit c06ebfe, write `stored/`.

    PYTHONPATH=tests python -m released.write_fixtures VENV/bin/evolve [NAME...]

What is stored stands for the files on users' disks. When a test of it fails, mend the code.
Run this only to add a fixture, and name that one.

Each run is killed with SIGKILL, and stored. The release then resumes a copy in another folder,
which shows that the copy is sound, and gives the result in `expected.json`.
"""

import hashlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from released.world import DOCKS, HERE, RULES, SKILL, STORED, Site, key_paths
from support.server import ScriptedServer
from support.uses import record_uses

RELEASE = "c06ebfe"
EVOLVE = ["-m", "evolution"]
CASES = ["--dataset-path", "cases.jsonl", "--agent-cmd", "parcel-agent"]
SEARCH = ["skill", "triage", "--repo", "repo", "--proposer-cmd", "parcel-proposer"]
MODELS = ["--optimizer-model", "openai/writer", "--judge-model", "openai/judge"]

SETTINGS = """\
format = 1
repo = "../repo"
dataset_path = "../cases.jsonl"
agent_cmd = "parcel-agent"
proposer_cmd = "parcel-proposer"
benchmark_gate = ["points.toml"]
repeats = 1
seed = 7

[monitor]
threshold = 1.5
weekly_rollouts = 500

[targets."skill:sorted"]
benchmark_gate = ["none"]
"""
GATE = """\
format = 1
command = "parcel-benchmark"
reader = "json"
key = "totals.points"
out_of = 10
tolerance = 0.05
minutes = 1
timeout_seconds = 60
ready = "command -v parcel-benchmark"
install = "Put parcel-benchmark on PATH."
runs_hermes = false
sandbox = false
"""
TOOL = 'def slugify(text):\n    return "-".join(text.lower().split(" "))\n'
REPRO = """\
import subprocess, sys
from tools.slug_tool import slugify

print("ran", subprocess.getoutput("era"), "the upgrade")
sys.exit(slugify("Big  Red Bus") != "big-red-bus")
"""
PROGRAM = f"""\
import subprocess, tempfile
from pathlib import Path
from evolution import evolve

def with_skill(program, text, request):
    with tempfile.TemporaryDirectory() as folder:
        (skill := Path(folder, "SKILL.md")).write_text(text)
        command = ["env", f"EVOLVE_CANDIDATE={{folder}}", "EVOLVE_EVIDENCE=request", program]
        Path(folder, "request").write_text(request)
        said = subprocess.check_output(command, cwd=folder, input=request, text=True)
        return said, skill.read_text()

def agent(text, request):
    return with_skill("parcel-agent", text, request)[0]

def propose(text, evidence, context):
    return with_skill("parcel-proposer", text, str(evidence))[1]

evolve({SKILL!r}, "cases.jsonl", agent=agent, propose=propose, out="out")
"""
# Run by the release's own interpreter.
SURFACE = """
import click, dataclasses, inspect, json, typing, evolution
from evolution.cli import main
from evolution.domain.settings import Settings
from evolution.domain.settings.monitor import MonitorSettings
from evolution.library.api import SETTINGS

def commands(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, [*path, name])
        else:
            yield " ".join([*path, name]), command

def value(item):
    choices = item.metadata.get("choices")
    samples = {bool: False, int: 1, float: 1.0}
    kind = (typing.get_args(item.type) or [item.type])[0]
    sample = choices[0] if choices else samples.get(kind, "x")
    return [sample] if typing.get_origin(item.type) is tuple else sample

found = dict(commands(main, []))
choices = {
    f"{name} {p.opts[0]}": list(p.type.choices)
    for name, command in found.items() for p in command.params if isinstance(p.type, click.Choice)
}
for item in dataclasses.fields(Settings):
    if "choices" in item.metadata:
        choices["skill --" + item.name.replace("_", "-")] = item.metadata["choices"]
print(json.dumps({
    "commands": {
        name: " ".join(
            flag + ("" if p.is_flag else "=1")
            for p in command.params if isinstance(p, click.Option) for flag in p.opts
        )
        for name, command in found.items()
    },
    "choices": choices,
    "settings": {item.name: value(item) for item in dataclasses.fields(Settings)},
    "monitor_settings": {item.name: value(item) for item in dataclasses.fields(MonitorSettings)},
    "library": {
        "names": evolution.__all__,
        "keywords": [*list(inspect.signature(evolution.evolve).parameters)[:-1], *SETTINGS],
        "result": [item.name for item in dataclasses.fields(evolution.Result)],
    },
}))
"""


@contextmanager
def new_site(python, era="before"):
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        site = Site(Path(folder), server, python, era)
        kept = {name: site.env[name] for name in ("PATH", "HOME", "EVOLUTION_HOME", "TZ")}
        site.env = kept | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "GIT_CONFIG_NOSYSTEM": "1"}
        yield site


def commit(site, files):
    site.write({f"repo/{name}": text for name, text in files.items()})
    site.git("init", "-q", "-b", "main")
    site.git("add", "-A")
    site.git("commit", "-q", "-m", "Start")


def parcels(site, holdout=12, skills=None):
    commit(site, {"skills/triage/SKILL.md": SKILL} | (skills or {}))
    splits = ["train"] * 4 + ["val"] * 2 + ["holdout"] * holdout
    rows = [
        {"task_input": f"{topic} in {split} parcel {n}", "expected": DOCKS[topic], "split": split}
        for n, split in enumerate(splits)
        for topic in [list(DOCKS)[n % 2]]
    ]
    site.write({"cases.jsonl": "".join(json.dumps(row) + "\n" for row in rows)})


def writer(each_batch, batches):
    """After so many batches it only repeats itself."""

    def write(request):
        batch = int(re.search(r"This is batch (\d+)", request.user)[1]) - 1
        numbers = range(batch * each_batch, (batch + 1) * each_batch) if batch < batches else [0]
        return json.dumps([written_case(number) for number in numbers])

    return write


def written_case(number):
    topic, label = list(DOCKS)[number % 2], hashlib.sha256(b"%d" % number).hexdigest()
    return {
        "task_input": f"{topic} in parcel {label[:6]} {label[6:12]}",
        "expected_behavior": f"Names the {DOCKS[topic]} dock.",
    }


def rows_in_journal(site, kind):
    address = (site.folder / "out" / "journal.sqlite").as_uri() + "?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as db:
            return db.execute("SELECT count(*) FROM log WHERE kind = ?", [kind]).fetchone()[0]
    except sqlite3.OperationalError:  # The run has not made it yet.
        return 0


def kill(site, arguments, when, settle_seconds=2, **env):
    """Start Python with these arguments, and kill it once `when()` holds."""
    site.write({"hold": "", "command.json": json.dumps(arguments)})
    command = [site.python, *arguments]
    with subprocess.Popen(command, cwd=site.folder, env=site.env | env) as process:
        try:
            deadline = time.monotonic() + 120
            while not when():
                assert process.poll() is None and time.monotonic() < deadline, "It was not reached."
                time.sleep(0.01)
            time.sleep(settle_seconds)  # For every call that was answered to reach the journal.
        finally:
            process.kill()
    (site.folder / "hold").unlink()
    time.sleep(0.5)
    assert not (site.folder / "out" / "result.json").exists()
    assert len(site.log("agent")) in (0, rows_in_journal(site, "rollout"))


def kill_after(site, arguments, pattern, calls):
    def is_reached():
        return sum(pattern in line for line in site.log("agent")) >= calls

    kill(site, arguments, is_reached, HOLD_ON=pattern, HOLD_AFTER=str(calls))


def killed_in_search(site, flags=()):
    parcels(site)
    kill_after(site, [*EVOLVE, *SEARCH, *CASES, *flags, "--out", "out"], "knows-", 2)
    assert rows_in_journal(site, "node") and not rows_in_journal(site, "chosen")


def killed_in_proof(site):
    parcels(site)
    kill_after(site, [*EVOLVE, *SEARCH, *CASES, "--out", "out"], "holdout", 12)


def killed_compare(site):
    parcels(site)
    site.write({"edited/triage/SKILL.md": SKILL + RULES})
    sides = ["repo/skills/triage", "edited/triage"]
    kill_after(site, [*EVOLVE, "compare", *sides, *CASES, "--out", "out"], "holdout", 6)


def killed_library(site):
    parcels(site)
    site.write({"program.py": PROGRAM, "slipped": ""})
    kill_after(site, ["program.py"], "knows-glass ", 2)


def killed_judged(site):
    commit(site, {"skills/triage/SKILL.md": SKILL})
    answer, killed = site.server.models["agent"], threading.Event()

    def is_reached():
        return sum("knows-glass " in line for line in site.log("agent")) >= 2

    def agent(request):
        return killed.wait() and "Too late." if is_reached() else answer(request)

    site.server.models |= {"writer": writer(3, 6), "agent": agent}
    models = [*MODELS, "--eval-model", "openai/agent", "--api-base", site.server.url]
    kill(site, [*EVOLVE, *SEARCH, *models, "--out", "out"], is_reached)
    killed.set()


def killed_code(site):
    commit(site, {"tools/__init__.py": "", "tools/slug_tool.py": TOOL})
    site.write({"spaces.py": REPRO})
    bug = ["code", "--tool", "slug_tool", "--repro", "spaces.py", "--repo", "repo"]
    flags = ["--proposer-cmd", "slug-proposer", "--workers", "1", "--out", "out"]
    kill(site, [*EVOLVE, *bug, *flags], lambda: site.log("proposer"), settle_seconds=4)


def killed_files(site):
    commit(site, {"dial.txt": "1\n"})
    files = ["files", "dial.txt", "--repo", "repo", "--score-cmd", "dial-score"]
    flags = ["--proposer-cmd", "dial-proposer", "--iterations", "1", "--workers", "1"]
    arguments = [*EVOLVE, *files, *flags, "--out", "out"]
    kill(site, arguments, lambda: rows_in_journal(site, "rollout") >= 20, settle_seconds=0)
    assert rows_in_journal(site, "chosen")


def finished(site):
    """A run by the settings file, with a gate; then a pass of the monitor, on another skill."""
    other = SKILL.replace("triage", "sorted") + RULES
    parcels(site, holdout=6, skills={"skills/sorted/SKILL.md": other})
    site.write({"state/evolution.toml": SETTINGS, "state/points.toml": GATE})
    site.evolve("skill", "triage", "--out", "out")
    keep_baseline(site)
    record_uses(site.folder / "home", "triage", time.time() - 60, good=5, corrected=3)
    record_uses(site.folder / "home", "sorted", time.time() - 30, good=1, corrected=4)
    site.evolve("monitor")
    shutil.rmtree(site.folder / "home" / ".hermes")
    return {
        "status": site.printed("status"),
        "history": site.printed("history"),
        "triage": site.printed("monitor", "--dry-run"),
    }


def keep_baseline(site):
    (path,) = (site.folder / "state" / "baselines").iterdir()
    gate = json.dumps(["parcel-benchmark", "json", "totals.points", 10.0, []]).encode()
    variables = {"EVOLVE_SKILL": "triage", "EVOLVE_MODEL": "", "EVOLVE_API_BASE": ""}
    result = site.json("out/result.json")
    depends_on = [hashlib.sha256(gate).hexdigest()[:16], variables]
    named_by = [1, result["origin"]["commit"], result["base"], depends_on]
    assert path == site.folder / site.baseline_name(named_by)
    site.write({"baseline.json": json.dumps({"named_by": named_by, "text": path.read_text()})})
    path.unlink()


def applied(site):
    """A proven change to a skill outside git, installed."""
    parcels(site, holdout=6)
    site.write({"loose/triage/SKILL.md": SKILL})
    flags = ["--proposer-cmd", "parcel-proposer", "--repeats", "1", "--out", "out"]
    site.evolve("skill", "loose/triage", *CASES, *flags)
    site.evolve("apply", "out")
    return {"history": site.printed("history")}


def generated(site):
    commit(site, {"skills/triage/SKILL.md": SKILL})
    site.server.models["writer"] = writer(10, 12)
    flags = ["--repo", "repo", *MODELS, "--api-base", site.server.url, "--out", "drafted.jsonl"]
    site.evolve("cases", "draft", "triage", *flags)


def surface(site):
    def page(name):
        command = ["git", "show", f"{RELEASE}:docs/{name}.md"]
        return subprocess.check_output(command, cwd=HERE, text=True)

    site.restore("finished")
    pages = "".join(map(page, ("skills", "tools", "prompts", "code", "weekly")))
    example = page("methods").partition("## Adding a method")[2]
    found = json.loads(site.run("-c", SURFACE)) | {
        "optimizers": [method["name"] for method in site.printed("methods")],
        "modules": sorted(set(re.findall(r"python -m (evolution[\w.]*\w)", pages))),
        "method_group": re.search(r'entry-points\."(.+)"', example)[1],
        "method_example": re.search(r"```python\n(.+?)```", example, re.DOTALL)[1],
        "result_keys": sorted(key_paths(site.json("out/result.json"))),
    }
    (STORED / "surface.json").write_text(json.dumps(found, indent=1) + "\n")


KILLED = {
    "search": killed_in_search,
    "race": partial(killed_in_search, flags=["--optimizer", "race"]),
    "proof": killed_in_proof,
    "compare": killed_compare,
    "library": killed_library,
    "judged": killed_judged,
    "code": killed_code,
    "files": killed_files,
}
ENDED = {"finished": finished, "applied": applied, "generated": generated}


def resumed(name, python):
    with new_site(python, era="after") as site:
        paid = site.restore(name).calls()
        site.run(*site.json("command.json"))
        result = site.json("out/result.json")
        kept = ("run", "target", "optimizer", "verdict", "candidate", "scores", "proof", "usage")
        return {key: result[key] for key in kept} | {
            "calls": [[*pair, site.calls()[pair]] for pair in paid],
            "cut_short": result["usage"]["rollouts"] - len(site.log("agent")),
            "proposer_calls": len(site.log("proposer")),
        }


def main(evolve, *names):
    python = Path(evolve).absolute().with_name("python")
    for name in names or [*KILLED, *ENDED, "surface"]:
        with new_site(python) as site:
            if name == "surface":
                surface(site)
                continue
            expected = (KILLED | ENDED)[name](site)
            if name in KILLED:
                site.store(name)
                expected = resumed(name, python)
            if expected:
                site.write({"expected.json": json.dumps(expected)})
            site.store(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
