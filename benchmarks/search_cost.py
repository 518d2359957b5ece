"""True score against cost: our searches beside the real gepa and agentdescent. A simulation.

    pip install -r benchmarks/requirements.txt
    python benchmarks/search_cost.py [--seeds 10] [--release VENV/bin/python] [--plot FILE]

Cost is rollouts plus 5 for each proposal, and figures are means over the worlds of `routing.py`.
A peer's point is what it would hand back by that cost. Each of ours is a whole search with so many
--iterations, its pruning and validation included.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy
from peers import Curve, with_agentdescent, with_gepa
from routing import FIRST_SEED, PROPOSAL_COST, START, WORLDS, World, margin_of
from whole_run import runs_on
from worlds import searched

OURS = ("gepa", "race")
ITERATIONS = (3, 10, 17, 21)
COSTS = (300, 450, 600)
GREEDY = {"candidate_selection_strategy": "current_best"}
PEERS: dict[str, Callable[..., Curve]] = {
    "GEPA, defaults": with_gepa,
    "GEPA, greedy, batches of 1": partial(with_gepa, **GREEDY, reflection_minibatch_size=1),
    "GEPA, half of val": partial(with_gepa, val=20),
    "AgentDescent": with_agentdescent,
}
"""The two GEPA settings were the best of ten that were tried."""

Point = tuple[float, float, float]
"""Mean cost, mean true score, and the score's margin."""


def point(runs: Iterable[tuple[float, float]]) -> Point:
    costs, scores = zip(*runs, strict=True)
    return fmean(costs), fmean(scores), margin_of(scores)


def worlds(seeds: int) -> list[World]:
    return [World(kind, FIRST_SEED + seed) for kind in WORLDS for seed in range(seeds)]


def ours(optimizer: str, seeds: int) -> list[Point]:
    def run(world: World, iterations: int) -> tuple[float, float]:
        text = searched(world, optimizer=optimizer, iterations=iterations)
        return world.cost, world.true_score(text)

    return [point(run(world, n) for world in worlds(seeds)) for n in ITERATIONS]


def peer(search: Callable[..., Curve], seeds: int) -> list[Point]:
    curves = {world: [(0, START), *search(world, max(COSTS))] for world in worlds(seeds)}
    return [
        point(
            (cost, world.true_score([text for spent, text in curve if spent <= cost][-1]))
            for world, curve in curves.items()
        )
        for cost in COSTS
    ]


def released(python: str, seeds: int) -> list[Point]:
    """Its default search, with its default iterations."""
    runs = [
        (
            run.rollouts + PROPOSAL_COST * run.proposals,
            run.true_gain + World(kind, 0).true_score(START),
        )
        for kind in WORLDS
        for run in runs_on(python, {"kind": kind}, seeds)
    ]
    return [point(runs)]


def needs(score: float, curve: list[Point]) -> float:
    """Never less than the curve's first cost. Endless if it never gets there."""
    costs, scores, _ = zip(*curve, strict=True)
    return float(numpy.interp(score, numpy.maximum.accumulate(scores), costs, right=numpy.inf))


def report(curves: dict[str, list[Point]]) -> None:
    print(f"| Search | Cost | Score | {' | '.join(f'`{name}` needs' for name in OURS)} |")
    print("|---|--:|--:|--:|--:|")
    for name, points in curves.items():
        for cost, score, margin in points:
            ours_need = (needs(score, curves[own]) for own in OURS)
            cells = " | ".join(f"{n:.0f} ({cost / n:.2f}x)" for n in ours_need)
            print(f"| {name} | {cost:.0f} | {score:.3f} ±{margin:.3f} | {cells} |")


def plot(curves: dict[str, list[Point]], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "evolution", "font.size": 9}
    figure, axis = pyplot.subplots(figsize=(7, 3.6))
    for name, points in curves.items():
        axis.errorbar(*numpy.array(points).T, label=name, marker="o", ms=3)
    axis.set(xlabel="Cost: rollouts, plus 5 for each proposal", ylabel="True score", xlim=0)
    axis.grid(alpha=0.3)
    axis.legend(fontsize=7, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--release", help="The interpreter of a venv that holds a release.")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVOLUTION_HOME"] = scratch
        curves = {name: ours(name, given.seeds) for name in OURS}
        curves |= {name: peer(search, given.seeds) for name, search in PEERS.items()}
    if given.release:
        curves["The release's default"] = released(given.release, max(1, given.seeds // 3))
    report(curves)
    if given.plot:
        plot(curves, given.plot)


if __name__ == "__main__":
    main()
