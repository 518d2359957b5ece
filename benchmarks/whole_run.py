"""Whole runs with default settings, on this checkout and on a release. A simulation.

    python benchmarks/whole_run.py [--release VENV/bin/python] [--seeds 20] [--only rollouts|busy]

Both go through `evolution.evolve`, on 120 cases in the shares of a real split. The worlds are those
of `routing.py`. For `busy`, calls sleep: times are log-normal, a proposal takes five times as long
as a rollout, and the clock runs from the first call to the last.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from routing import FIRST_SEED, START, World

import evolution

LARGE, SMALL = (42, 24, 54), (14, 8, 18)
SCENARIOS: dict[str, dict[str, dict[str, Any]]] = {
    "rollouts": {
        "16 topics": {"topics": 16, "sizes": LARGE},
        "8 topics": {"topics": 8, "sizes": LARGE},
        "nothing to find": {"topics": 16, "sizes": LARGE, "useless": 1},
    },
    "busy": {
        "120 cases": {"topics": 16, "sizes": LARGE, "seconds": 1},
        "40 cases": {"topics": 8, "sizes": SMALL, "seconds": 1},
    },
}
WORKERS, LARGE_GAIN = 16, 0.2


class Run(NamedTuple):
    rollouts: int
    true_gain: float
    is_proven: bool
    busy: float
    seconds: float
    proposals: int


def one_run(seed: int, kind: str = "additive", **shape: Any) -> Run:
    world, moments = World(kind, seed, **shape), []

    def agent(text: str, request: str) -> str:
        moments.append(time.monotonic())
        reply = world.answer(text, request)
        moments.append(time.monotonic())
        return reply

    def propose(text: str, evidence: list[dict[str, Any]], context: str) -> str | None:
        line = world.propose([row["task_input"] for row in evidence if row["score"] < 1])
        return line and f"{text}{line}\n"

    rows = [
        {"task_input": c.task_input, "expected": c.expected, "split": c.split} for c in world.cases
    ]
    workers = {"workers": WORKERS} if "seconds" in shape else {}
    with tempfile.TemporaryDirectory() as home:
        os.environ["EVOLUTION_HOME"] = home
        result = evolution.evolve(START, rows, agent=agent, propose=propose, seed=seed, **workers)
        best = [path.read_text() for path in Path(result.record["out"], "candidate").iterdir()]
    gain, took = world.true_score(best[0]) - world.true_score(START), max(moments) - min(moments)
    busy = world.busy_seconds / took / WORKERS
    return Run(world.rollouts, gain, result.verdict == "improved", busy, took, world.proposals)


def runs_on(python: str, shape: dict[str, Any], seeds: int) -> list[Run]:
    env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" or python == sys.executable}
    command = [python, __file__, "--seeds", str(seeds), "--shape", json.dumps(shape)]
    return [Run(*row) for row in json.loads(subprocess.check_output(command, env=env))]


def figures(what: str, runs: list[Run]) -> str:
    rollouts, gain, _, busy, seconds, _ = map(fmean, zip(*runs, strict=True))
    shared = f"{rollouts:.0f} (most {max(run.rollouts for run in runs)}) | {100 * gain:.0f}"
    if what == "busy":
        return f"{shared} | {busy:.0%} | {seconds:.0f}"
    large = [run.is_proven for run in runs if run.true_gain >= LARGE_GAIN]
    return (
        f"{shared} | {sum(r.is_proven for r in runs)} of {len(runs)} | {sum(large)} of {len(large)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="The interpreter of a venv that holds a release.")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--release-seeds", type=int, help="Fewer, since its runs are longer.")
    parser.add_argument("--only", choices=list(SCENARIOS))
    parser.add_argument("--shape", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.shape:
        print(json.dumps([one_run(FIRST_SEED + n, **given.shape) for n in range(given.seeds)]))
        return
    versions = {"this": (sys.executable, given.seeds)}
    if given.release:
        versions["release"] = given.release, given.release_seeds or given.seeds
    for what in [given.only] if given.only else SCENARIOS:
        last = "Busy | Seconds" if what == "busy" else "Proven | Of gains of 20 or more"
        print(f"\n| World | Version | Rollouts | True gain | {last} |\n|---|---|--:|--:|--:|--:|")
        for name, shape in SCENARIOS[what].items():
            for version, (python, seeds) in versions.items():
                found = figures(what, runs_on(python, shape, seeds))
                print(f"| {name} | {version} | {found} |", flush=True)


if __name__ == "__main__":
    main()
