"""True score against cost: `race` beside the real gepa and agentdescent packages. A simulation.

    pip install -r benchmarks/requirements.txt
    python benchmarks/search_cost.py [--seeds 20] [--plot docs/search-cost.svg] [--keep FOLDER]

Cost is rollouts plus 5 for each proposal. A peer's point is what it would hand back by that cost.
Each point of `race` is a whole run with so many --iterations, its pruning and validation included.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy
from peers import Curve, with_agentdescent, with_gepa
from worlds import FIRST_SEED, START, WORLDS, World, margin_of, raced

RACE = "race"
ITERATIONS = (4, 10, 16, 24, 34, 60)
COSTS = (300, 450, 600, 900, 1200, 1800, 2400, 3600, 4800)
GREEDY = {"candidate_selection_strategy": "current_best"}
PEERS: dict[str, tuple[Callable[..., Curve], int]] = {
    "GEPA, defaults": (with_gepa, 4800),
    "GEPA, greedy, batches of 1": (partial(with_gepa, **GREEDY, reflection_minibatch_size=1), 2400),
    "GEPA, half of val": (partial(with_gepa, val=20), 2400),
    "AgentDescent": (with_agentdescent, 1200),
}
"""With the most that each may spend. The two GEPA settings were the best of ten that were tried."""

Points = list[tuple[float, float]]
"""Cost and true score."""


def one_run(engine: str, kind: str, seed: int) -> Points:
    if engine == RACE:
        worlds = {iterations: World(kind, seed) for iterations in ITERATIONS}
        texts = {world: raced(world, iterations=n) for n, world in worlds.items()}
        return [(world.cost, world.true_score(text)) for world, text in texts.items()]
    world, (search, most) = World(kind, seed), PEERS[engine]
    curve = [(0, START), *search(world, most)]
    return [
        (cost, world.true_score([text for spent, text in curve if spent <= cost][-1]))
        for cost in COSTS
        if cost <= most
    ]


def measured(engine: str, kind: str, seeds: int, keep: Path) -> list[tuple[float, float, float]]:
    """Mean cost, mean score, and the score's margin."""
    path = keep / f"{engine}-{kind}-{seeds}.json"
    if not path.exists():
        runs = [one_run(engine, kind, FIRST_SEED + seed) for seed in range(seeds)]
        path.write_text(json.dumps(runs))
    points = (list(zip(*p, strict=True)) for p in zip(*json.loads(path.read_text()), strict=True))
    return [(fmean(costs), fmean(scores), margin_of(scores)) for costs, scores in points]


def cost_to_reach(score: float, race: list[tuple[float, float, float]]) -> float | None:
    costs, scores, _ = zip(*race, strict=True)
    if score > max(scores):
        return None
    return float(numpy.interp(score, numpy.maximum.accumulate(scores), costs))


def report(kind: str, curves: dict[str, list[tuple[float, float, float]]]) -> None:
    ours = ", ".join(f"{score:.2f} ±{m:.2f} at {cost:.0f}" for cost, score, m in curves[RACE])
    print(f"\n{kind}. race: {ours}\n\n| Peer | Cost | Score | race needs | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for peer in PEERS:
        for cost, score, margin in curves[peer]:
            needs = cost_to_reach(score, curves[RACE])
            shown = f"{needs:.0f} | {cost / needs:.1f}" if needs else "not reached | "
            print(f"| {peer} | {cost:.0f} | {score:.2f} ±{margin:.2f} | {shown} |", flush=True)


def plot(results: dict[str, dict[str, list[tuple[float, float, float]]]], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "evolution", "font.size": 9}
    figure, axes = pyplot.subplots(2, 2, figsize=(8, 5.6), sharex=True, sharey=True)
    for axis, (kind, curves) in zip(axes.flat, results.items(), strict=False):
        for engine, points in curves.items():
            costs, scores, margins = numpy.array(points).T
            axis.plot(costs, scores, label=engine, linewidth=2.5 if engine == RACE else 1.2)
            axis.fill_between(costs, scores - margins, scores + margins, alpha=0.15)
        axis.set(title=kind, xscale="log")
        axis.set_xticks([150, 300, 600, 1200, 2400, 4800], [150, 300, 600, 1200, 2400, 4800])
        axis.minorticks_off()
        axis.grid(alpha=0.3)
    figure.supxlabel("Cost: rollouts, plus 5 for each proposal")
    figure.supylabel("True score")
    axes.flat[2].legend(loc="upper left", fontsize=7, frameon=False)
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="Store results here, and reuse those that are.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVOLUTION_HOME"] = scratch
        keep, results = given.keep or Path(scratch), {}
        keep.mkdir(parents=True, exist_ok=True)
        for kind in WORLDS:
            results[kind] = {e: measured(e, kind, given.seeds, keep) for e in (RACE, *PEERS)}
            report(kind, results[kind])
    if given.plot:
        plot(results, given.plot)


if __name__ == "__main__":
    main()
