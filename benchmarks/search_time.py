"""Waiting time, busy workers and the engine's own time. A simulation, in which calls sleep.

    python benchmarks/search_time.py [--seeds 20] [--seconds 0.25]

Call times are log-normal, and a proposal takes five times as long as a rollout. Times are given in
rollouts. `race` is timed over its whole search, from the baseline to a validated finalist.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import fmean

from peers import with_gepa
from routing import FIRST_SEED, START, World
from worlds import prepared, searched

from evolution.domain.progress import Progress

GEPA_COST = 2400
AT_ONCE = 5
"""Runs that go side by side, since they mostly sleep. The largest worlds get this many seeds."""
SIZES = ((16, 16, 24), (16, 64, 120), (64, 64, 120), (64, 256, 480), (256, 256, 480))
"""Workers, topics and iterations. A world has 3.75 training and 2.5 validation cases a topic."""


def timed(
    world: World, workers: int, seconds: float, search: Callable[[World], str]
) -> tuple[float, ...]:
    """True score, time, the workers' busy share, and the CPU's share of the time."""
    started, cpu = time.monotonic(), time.process_time()
    text = search(world)
    took = time.monotonic() - started
    busy = world.busy_seconds / (took * workers)
    return world.true_score(text), took / seconds, busy, (time.process_time() - cpu) / took


def timed_race(
    topics: int, seconds: float, workers: int, iterations: int, seed: int
) -> tuple[float, ...]:
    world = World("additive", FIRST_SEED + seed, topics, seconds)
    return timed(
        world,
        workers,
        seconds,
        partial(searched, optimizer="race", workers=workers, iterations=iterations),
    )


def show(name: str, workers: int, topics: int, runs: list[tuple[float, ...]]) -> None:
    score, took, busy, cpu = map(fmean, zip(*runs, strict=True))
    figures = f"{len(runs)} | {score:.2f} | {took:.0f} | {busy:.0%} | {cpu:.0%}"
    print(f"| {name} | {workers} | {topics} | {figures} |", flush=True)


def waiting(seeds: int, seconds: float, sizes: list[int]) -> None:
    print("| Search | Workers | Topics | Seeds | Score | Time | Busy | CPU |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for workers, topics, iterations in (SIZES[n] for n in sizes):
        slower = seconds * workers / 16  # Keeps the calls a second, and so the CPU's share, level.
        race = partial(timed_race, topics, slower, workers, iterations)
        with ProcessPoolExecutor(AT_ONCE) as together:
            runs = list(together.map(race, range(seeds if workers == 16 else AT_ONCE)))
        show(f"race, {iterations} iterations", workers, topics, runs)


def gepa_waiting(seeds: int, seconds: float) -> None:
    for at_once in (1, 5):

        def gepa(world: World, at_once: int = at_once) -> str:
            return [(0, START), *with_gepa(world, GEPA_COST, workers=16, at_once=at_once)][-1][1]

        worlds = [World("additive", FIRST_SEED + n, 16, seconds) for n in range(seeds)]
        with ThreadPoolExecutor(seeds) as together:  # These runs are long, and nearly all sleep.
            runs = list(together.map(lambda w, s=gepa: timed(w, 16, seconds, s), worlds))
        show(f"GEPA, {at_once} at once, cost {GEPA_COST}", 16, 16, runs)


class _Clock(Progress):
    def __init__(self) -> None:
        self.marks: dict[int, float] = {}

    def update(self, **figures: object) -> None:
        if isinstance(rollouts := figures.get("rollouts"), int):
            self.marks.setdefault(rollouts // 1000, time.process_time())


def engine_time(name: str, most_lines: int | None) -> None:
    """One long run on 1,600 cases, whose proposer is right once in 25 times."""
    world, clock = World("additive", 0, topics=256, useless=0.96), _Clock()
    world.most_lines = most_lines
    with ExitStack() as cleanup:
        run = prepared(world, cleanup, optimizer="race", iterations=5000, max_rollouts=14_000)
        run.session.progress = clock
        run.decide()
    marks = [clock.marks[n] for n in sorted(clock.marks)]
    each = (f"{marks[n + 1] - marks[n]:.2f}" for n in range(1, min(10, len(marks) - 1)))
    size = run.lab.history.head.size_bytes
    print(f"{name}, {size:,} bytes. CPU ms a rollout, by 1,000 from 1,000 on: {', '.join(each)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=0.25, help="A rollout's mean time.")
    parser.add_argument("--only", choices=["race", "gepa", "engine"])
    parser.add_argument("--sizes", type=int, nargs="+", default=range(len(SIZES)))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVOLUTION_HOME"] = scratch
        if given.only in (None, "race"):
            waiting(given.seeds, given.seconds, given.sizes)
        if given.only in (None, "gepa"):
            gepa_waiting(given.seeds, given.seconds)
        if given.only in (None, "engine"):
            engine_time("A text of steady size", most_lines=20)
            engine_time("A growing text", most_lines=None)


if __name__ == "__main__":
    main()
