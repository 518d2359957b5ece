"""What `--objective shorter` removes and wrongly accepts, and how near a quote comes. A simulation.

python benchmarks/search_promises.py [--seeds 20] [--risky-runs 60]
"""

import argparse
import os
import random
import tempfile
from contextlib import ExitStack
from statistics import fmean

from routing import START, World
from worlds import prepared, text_of

MARGIN = 0.05


def padded(world: World) -> str:
    """The twelve rules that the agent needs, among as many bytes of padding."""
    lines = [world.rule(topic) for topic in world.topics[:12]]
    rng = random.Random(world.seed)
    # Half of the padding shares words with the cases, so that relevance alone cannot find it.
    lines += [f"Mind the {rng.choice(world.topics)} with care at all times." for _ in range(6)]
    lines += [f"Stay polite to customer number {n} always." for n in range(6)]
    return START + "".join(f"{line}\n" for line in rng.sample(lines, len(lines)))


def shortened(seed: int, hide_a_topic: bool) -> tuple[bool, float, float]:
    """Whether a cut shipped, the share of the bytes that it removed, and its true loss."""
    world = World("additive", seed, holdout=192)
    if hide_a_topic:  # Its rule then looks idle to the search. Cutting it loses 5.1 points.
        hidden = world.topics[0]
        world.cases = [c for c in world.cases if c.split == "holdout" or hidden not in c.task_input]
    text = padded(world)
    with ExitStack() as cleanup:
        run = prepared(world, cleanup, text, optimizer="race", objective="shorter", margin=MARGIN)
        shipped, cut = run.decide().name == "shorter", text_of(run.findings.best)
    return shipped, 1 - len(cut) / len(text), world.true_score(text) - world.true_score(cut)


def report_shorter(seeds: int, risky_runs: int) -> None:
    print(
        "| World | Runs | Shipped | Bytes removed | Cuts that lose too much | Of those, shipped |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, runs, hide in (("Padded", seeds, False), ("One rule untested", risky_runs, True)):
        results = [shortened(seed, hide) for seed in range(runs)]
        removed = [share for shipped, share, _ in results if shipped]
        bad = [shipped for shipped, _, loss in results if loss > MARGIN]
        shown = f"{fmean(removed):.0%} (least {min(removed):.0%})" if removed else ""
        print(
            f"| {name} | {runs} | {len(removed)} | {shown} | {len(bad)} | {sum(bad)} |", flush=True
        )


def report_quotes(seeds: int, optimizers: list[str]) -> None:
    print("\n| Optimizer | Iterations | Runs that qualify | Quote / spent | Within 25% |")
    print("|---|--:|--:|--:|--:|")
    for optimizer in optimizers:
        for iterations in (10, 20):
            ratios = []
            for seed in range(seeds):
                world = World("additive", seed, holdout=48)
                with ExitStack() as cleanup:
                    run = prepared(world, cleanup, optimizer=optimizer, iterations=iterations)
                    quoted = sum(run.quote().rollouts.values())
                    run.decide()
                if world.proposals == iterations and run.findings.proof:
                    ratios.append(quoted / world.rollouts)
            spread = f"{fmean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            near = sum(abs(ratio - 1) <= 0.25 for ratio in ratios)
            print(f"| {optimizer} | {iterations} | {len(ratios)} | {spread} | {near} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--risky-runs", type=int, default=60)
    parser.add_argument("--optimizers", nargs="+", default=["race", "gepa"])
    parser.add_argument("--only", choices=["shorter", "quote"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVOLUTION_HOME"] = scratch
        if given.only != "quote":
            report_shorter(given.seeds, given.risky_runs)
        if given.only != "shorter":
            report_quotes(given.seeds, given.optimizers)


if __name__ == "__main__":
    main()
