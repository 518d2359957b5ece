"""Every method at one cost, and the ablations, in the simulated worlds.

    python benchmarks/equal_cost.py [--seeds 10] [--cost 900] [--plot FILE] [--keep FOLDER]

Cost is rollouts plus 5 for each proposal. It is a hard limit that covers all up to the choice of
a finalist, whose true score is the result. Intervals are 95%. A difference is paired by world and
seed.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from driving import Search
from routing import FIRST_SEED, PROPOSAL_COST, START, WORLDS, World, margin_of
from scipy.stats import t
from worlds import prepared, text_of

from evolution.search import seams
from evolution.search.brief import Brief, Proposal
from evolution.search.history import Node
from evolution.search.lab import Lab
from evolution.search.methods import METHODS
from evolution.search.population import one_by_one
from evolution.search.published.agentdescent import Merger

PLAIN = "hill climbing"
NOT_SIMULATED = ("miprov2", "darwinian-evolver")
"""One writes its edits with a model, and the other is installed apart."""
Runs = list[dict[str, Any]]


def one_card_at_a_time(lab: Lab, waiting: Sequence[Node]) -> Iterator[Node]:
    for card in waiting:
        yield from Merger()(lab, [card])


ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "darwinx, no recombination": ("darwinx", {"combine": one_by_one}),
    "dgm, no archive": ("dgm", {"select": seams.head}),
    "openevolve, no archive": ("openevolve", {"select": seams.head}),
    "era, no archive": ("era", {"select": seams.head}),
    "agentdescent, no fusion": ("agentdescent", {"combine": one_card_at_a_time}),
    "agentdescent, stale edits dropped": ("agentdescent", {"combine": Merger(lambda *_: "stale")}),
}
"""The method, and the seams that are swapped."""
SLOW_STARTERS = {"darwinx": 2}
"""Ablated at this multiple of the cost. Below it, there is hardly a variant to recombine."""
VARIANTS = {PLAIN: ("skillopt", {"propose": seams.reflect, "combine": seams.rebase}), **ABLATIONS}


def decide_at_cost(run: Search, **swapped: Any) -> None:
    """Charge proposals to --max-rollouts, and leave none of it aside for the report."""
    lab, budget = run.lab, run.session.budget
    proposer, search = lab.proposer, run.method.search

    def charged(brief: Brief) -> Proposal:
        for _ in range(PROPOSAL_COST):
            with budget.rollout():
                pass
        return proposer(brief)

    def with_everything(lab: Lab) -> None:
        budget.set_aside(0)
        (replace(search, **swapped) if swapped else search)(lab)

    charged.name, charged.batch_size = proposer.name, proposer.batch_size
    lab.proposals.proposer, run.method = charged, replace(run.method, search=with_everything)
    run.decide()


def one_run(name: str, kind: str, seed: int, cost: int) -> dict[str, Any]:
    world, (optimizer, swapped) = World(kind, seed), VARIANTS.get(name, (name, {}))
    with ExitStack() as cleanup:
        run = prepared(
            world, cleanup, optimizer=optimizer, iterations=cost // 10, max_rollouts=cost
        )
        decide_at_cost(run, **swapped)
    text = text_of(run.findings.best)
    return {
        "world": kind,
        "score": world.true_score(text),
        "cost": world.cost,
        "proposals": world.proposals,
        "lines": text.count("\n") - START.count("\n"),
    }


def measured(name: str, cost: int, seeds: int, keep: Path) -> Runs:
    runs = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        path = keep / f"{name}-{cost}-{seed}.json"
        if not path.exists():
            path.write_text(json.dumps([one_run(name, kind, seed, cost) for kind in WORLDS]))
        runs += json.loads(path.read_text())
    return runs


def scores(runs: Runs, kind: str | None = None) -> list[float]:
    return [run["score"] for run in runs if kind in (None, run["world"])]


def margin(values: Sequence[float]) -> float:
    """With few seeds, two standard errors are less than 95%."""
    return margin_of(values) / 2 * t.ppf(0.975, len(values) - 1)


def with_margin(values: Sequence[float], sign: str = "") -> str:
    return f"{fmean(values):{sign}.2f} ±{margin(values):.2f}"


def gap(runs: Runs, other: Runs) -> str:
    return with_margin([a - b for a, b in zip(scores(runs), scores(other), strict=True)], "+")


def report(results: dict[str, Runs], ranked: Sequence[str]) -> None:
    print(f"| Method | {' | '.join(WORLDS)} | Against `race` | Cost | Proposals | Lines added |")
    print("|---|" + "--:|" * (len(WORLDS) + 4))
    for name in ranked:
        runs = results[name]
        cells = [name if name == PLAIN else f"`{name}`"]
        cells += [with_margin(scores(runs, kind)) for kind in WORLDS]
        cells.append("" if name == "race" else gap(runs, results["race"]))
        cells += [f"{fmean(run[k] for run in runs):.0f}" for k in ("cost", "proposals", "lines")]
        print(f"| {' | '.join(cells)} |")


def report_ablations(runs_of: Callable[[str, int], Runs], usual: int) -> None:
    print("\n| Change | Cost | Score | Against the method |\n|---|--:|--:|--:|")
    policies = {f"agentdescent-{policy}": "agentdescent" for policy in ("reflective", "full")}
    for name, whole in ({k: v[0] for k, v in ABLATIONS.items()} | policies).items():
        cost = usual * SLOW_STARTERS.get(whole, 1)
        runs = runs_of(name, cost)
        print(
            f"| {name} | {cost} | {fmean(scores(runs)):.2f} | {gap(runs, runs_of(whole, cost))} |"
        )


def plot(results: dict[str, Runs], ranked: Sequence[str], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "evolution", "font.size": 9}
    figure, axes = pyplot.subplots(1, len(WORLDS), figsize=(9, 5.2), sharex=True, sharey=True)
    for axis, kind in zip(axes, WORLDS, strict=True):
        for name in reversed(ranked):
            values, colour = scores(results[name], kind), "C1" if name == "race" else "C0"
            axis.errorbar(fmean(values), name, xerr=margin(values), fmt="o", ms=4, color=colour)
        axis.axvline(World(kind, 0).true_score(START), color="grey", linestyle=":")
        axis.set_title(kind)
        axis.grid(alpha=0.3)
    figure.supxlabel("True score at equal cost, with 95% intervals. Dotted: the starting text.")
    figure.tight_layout()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cost", type=int, default=900)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="Store results here, and reuse those that are.")
    given = parser.parse_args()
    names = [PLAIN, *(name for name in METHODS if name not in NOT_SIMULATED)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EVOLUTION_HOME"] = scratch
        keep = given.keep or Path(scratch)
        keep.mkdir(parents=True, exist_ok=True)
        runs_of = partial(measured, seeds=given.seeds, keep=keep)
        results = {name: runs_of(name, given.cost) for name in names}
        ranked = sorted(names, key=lambda name: -fmean(scores(results[name])))
        report(results, ranked)
        report_ablations(runs_of, given.cost)
    if given.plot:
        plot(results, ranked, given.plot)


if __name__ == "__main__":
    main()
