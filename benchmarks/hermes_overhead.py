"""What a Hermes rollout costs beyond its model calls, beside starting Hermes afresh each time.

    python benchmarks/hermes_overhead.py SOURCE PYTHON [ROLLOUTS]

The model is scripted and answers at once. The two ways take turns, with the same skill, tools and
settings. The fresh start has cached bytecode and no sandbox. The runner's figure includes its
sandbox and, in the total, its whole set-up. Exits 1 if that total is over half the other.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.project import RULES, SKILL, route
from support.server import ScriptedServer, session_for

from evolution.agents.hermes.inside.worker import QUIET
from evolution.agents.hermes.install import find_install
from evolution.agents.hermes.runner import Runner, Setup
from evolution.domain.candidate import Candidate
from evolution.system import process
from evolution.system.folders import scratch_folder, write_candidate

TARGET = 0.5
TASK, ANSWER = "glass today", "south"
CANDIDATE = Candidate({"SKILL.md": (SKILL + RULES).encode()})
FRESH = """
import os, sys
from run_agent import AIAgent
from agent.skill_commands import build_preloaded_skills_prompt
agent = AIAgent(base_url=sys.argv[1], api_key="unused", provider="custom", model="agent",
    platform="cli", enabled_toolsets=["file", "terminal", "skills"], tool_delay=0, quiet_mode=True,
    ephemeral_system_prompt=build_preloaded_skills_prompt(["triage"])[0], skip_memory=True,
    skip_context_files=True)
print(agent.run_conversation(sys.argv[2])["final_response"], flush=True)
os._exit(0)
"""


def afresh(source: Path, python: str, url: str) -> str:
    with scratch_folder() as home, scratch_folder() as work:
        model = {"provider": "custom", "base_url": url, "default": "agent"}
        config = QUIET | {"model": model | {"context_length": 131_072}}
        write_candidate(Candidate({"config.yaml": json.dumps(config).encode(), ".env": b""}), home)
        write_candidate(CANDIDATE, home / "skills" / "triage")
        env = {"HOME": str(home), "HERMES_HOME": str(home), "PYTHONPATH": str(source)}
        env |= {"HERMES_DISABLE_LAZY_INSTALLS": "1", "PATH": "/usr/bin:/bin"}
        done = process.run([python, "-B", "-c", FRESH, url, TASK], cwd=work, env=env, timeout=120)
    return done.stdout.split()[-1] if done.stdout else done.tail()


def forked(runner: Runner) -> str:
    with scratch_folder() as work:
        setup = Setup(skills={"triage": CANDIDATE}, preload="triage", shown=[RULES.strip()])
        return runner.run(TASK, setup, work).text


def main(source: str, python: str, rollouts: str = "30") -> None:
    seconds: dict[str, list[float]] = {"afresh": [], "runner": []}
    with (
        ScriptedServer() as server,
        session_for(server, repo=Path(source), hermes_python=python) as session,
    ):
        server.models["agent"] = route
        started = time.perf_counter()
        runner = Runner(session, find_install(session.settings))
        set_up = time.perf_counter() - started
        ways = {
            "afresh": lambda: afresh(runner.install.source, str(runner.install.python), server.url),
            "runner": lambda: forked(runner),
        }
        for _ in range(int(rollouts)):
            for name, way in ways.items():
                started = time.perf_counter()
                if (reply := way()) != ANSWER:
                    sys.exit(f"{name} replied {reply!r}")
                seconds[name].append(time.perf_counter() - started)
    totals = {"afresh": sum(seconds["afresh"]), "runner": sum(seconds["runner"]) + set_up}
    for name, times in seconds.items():
        print(f"{name}: median {median(times):.2f} s, {totals[name]:.1f} s in all")
    ratio = totals["runner"] / totals["afresh"]
    typical = median(seconds["runner"]) / median(seconds["afresh"])
    print(f"ratio: {typical:.2f} of the medians, {ratio:.2f} in all (target: at most {TARGET})")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main(*sys.argv[1:])
