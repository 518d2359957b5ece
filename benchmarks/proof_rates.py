"""How often a whole run ends `improved`, with no true gain and with one. A simulation.

    python benchmarks/proof_rates.py [--runs 1000] [--optimizer race] [--gains 0 0.2]

Each run goes through the product's own split, search, finalists and proof. Only the agent and
the proposer are simulated. Each case has its own pass rate, drawn from Beta(1.2, 1). In the world
with a gain, any edit lifts cases to 0.95, just enough of them to add 20 points on average.
"""

import argparse
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from driving import Search

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import Case, Split, Task
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.flow.on_cases import Setup
from evolution.search.brief import Brief, Proposal
from evolution.session import Session
from evolution.skills.target import BODY, SkillTarget

SIZES: dict[Split, int] = {"train": 20, "val": 20, "holdout": 40}
LIFTED_RATE, MEAN_RATE = 0.95, 1.2 / 2.2
BASE = Candidate({"SKILL.md": b"Answer.\n"})
TARGET = SkillTarget("simulated", Origin(Path()), BASE)


class NoisyAgent:
    name = "simulated"

    def __init__(self, gain: float, rng: random.Random) -> None:
        self._rng = rng
        self._before = [rng.betavariate(1.2, 1) for _ in range(sum(SIZES.values()))]
        share = gain / (LIFTED_RATE - MEAN_RATE)
        self._after = [LIFTED_RATE if rng.random() < share else rate for rate in self._before]

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        rates = self._before if candidate == BASE else self._after
        return Reply("yes" if self._rng.random() < rates[int(task.text)] else "no")


class AnyEdit:
    name, batch_size = "simulated", 6

    def __call__(self, brief: Brief) -> Proposal:
        body = TARGET.parts(brief.parent)[BODY] + f"Rule {brief.rng.random()}\n"
        return Proposal(TARGET.with_parts(brief.parent, {BODY: body}))


def one_run(optimizer: str, gain: float, seed: int) -> tuple[bool, bool, bool]:
    """Whether it was `improved`, whether the holdout went up, and whether it got to a proof."""
    splits = [name for name, size in SIZES.items() for _ in range(size)]
    cases = [Case(task_input=str(n), expected="yes", split=name) for n, name in enumerate(splits)]
    agent = NoisyAgent(gain, random.Random(f"{gain}-{seed}"))
    with ExitStack() as cleanup:
        os.environ["EVOLUTION_HOME"] = cleanup.enter_context(tempfile.TemporaryDirectory())
        session = Session(
            Settings(optimizer=optimizer, seed=seed, workers=1), Progress(), None, cleanup
        )
        run = Search(session, Setup(target=TARGET, cases=cases, agent=agent, proposer=AnyEdit()))
        verdict, proof = run.decide(), run.findings.proof
    return verdict.name == "improved", bool(proof and proof.gain > 0), bool(proof)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--optimizer", default=Settings.optimizer)
    parser.add_argument("--gains", type=float, nargs="+", default=[0.0, 0.2])
    parser.add_argument("--processes", type=int)
    given = parser.parse_args()
    runs = given.runs
    print(
        '| True gain | `improved` | "The holdout went up" | Reached the proof |\n|---|--:|--:|--:|'
    )
    with ProcessPoolExecutor(given.processes) as pool:
        for gain in given.gains:
            outcomes = pool.map(partial(one_run, given.optimizer, gain), range(runs), chunksize=10)
            rates = (f"{sum(column) / runs:.1%}" for column in zip(*outcomes, strict=True))
            print(f"| {100 * gain:.0f} points | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
