"""The proof alone, in fair and hostile worlds: false wins, power, coverage and cost. A simulation.

    python benchmarks/proof_worlds.py [--runs 1000] [--worlds NAME ...]

Every run brings a finalist to a holdout of 54 cases, which is the hard case. The grouping of cases,
the order of rollouts, the looks and the intervals are the product's own. Each case has its own pass
rate, from Beta(1.2, 1), and a gain lifts some cases to 0.95. Exits 1 if a world with no true gain
has over 5% false wins, or an end of the interval is wrong more often than it says.
"""

import argparse
import random
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

from evolution.core.dataset_builder import all_held_out
from evolution.core.evaluator import Trial
from evolution.core.proof.allowance import retry_alpha
from evolution.core.proof.looks import Look
from evolution.core.proof.paired import Pairing
from evolution.core.proof.sequential import Design, run_proof
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import RunError
from evolution.domain.rollout import Reply, Rollout

CASES, TEMPLATES, LIFTED_RATE, MEAN_RATE = 54, 9, 0.95, 1.2 / 2.2
BEFORE = Candidate({"SKILL.md": b"Answer."})


@dataclass(frozen=True)
class World:
    gain: float = 0
    repeats: int = 2
    has_spells: bool = False
    """Now and then, the provider's next ten replies are poor."""
    crashes: bool = False
    """The candidate crashes on the five hardest cases."""
    is_templated: bool = False
    """Nine sentences with other numbers. The edit helps or harms each sentence as a whole."""
    tries: int = 1


WORLDS = {
    "no gain": World(),
    "no gain, three repeats": World(repeats=3),
    "good and bad spells": World(has_spells=True),
    "crashes on hard cases": World(crashes=True),
    "templated cases": World(is_templated=True),
    "ten retries": World(tries=10),
    "-20 points": World(gain=-0.2),
    "+10 points": World(gain=0.1),
    "+20 points": World(gain=0.2),
    "+20 points, three repeats": World(gain=0.2, repeats=3),
    "+30 points": World(gain=0.3),
    "+25 points, one repeat": World(gain=0.25, repeats=1),
}


def cases_of(world: World) -> list[Case]:
    def text(n: int) -> str:
        topic = " ".join(f"word{'abcdefghi'[n % TEMPLATES]}{letter}" for letter in "stuvwxyz")
        return f"{n} {topic}" if world.is_templated else str(n)

    rows = [Case(task_input=text(n), expected="yes", id=str(n)) for n in range(CASES)]
    return list(all_held_out(rows, lambda _: None).holdout)


class Simulated:
    """In the evaluator's place."""

    def __init__(self, world: World, cases: list[Case], rng: random.Random) -> None:
        self.rollouts, self._poor, self._world, self._rng = 0, 0, world, rng
        self._keys = {case.id: case.key for case in cases}
        situations = TEMPLATES if world.is_templated else CASES
        old = [rng.betavariate(1.2, 1) for _ in range(situations)]
        share = abs(world.gain) / (LIFTED_RATE - MEAN_RATE)
        new = [LIFTED_RATE if rng.random() < share else rate for rate in old]
        if world.is_templated:
            new = [rng.betavariate(1.2, 1) for _ in old]
        self._rates = (new, old) if world.gain < 0 else (old, new)
        self._hardest = sorted(range(situations), key=old.__getitem__)[: 5 * world.crashes]

    def run(self, trials: Iterable[Trial]) -> list[Rollout]:
        return [self._rollout(*trial) for trial in trials]

    def _rollout(self, arm: Candidate, case: Case, repeat: int) -> Rollout:
        self.rollouts += 1
        if self._world.has_spells and self._rng.random() < 0.03:
            self._poor = 11
        self._poor = max(0, self._poor - 1)
        rates, is_new = self._rates[arm is not BEFORE], arm is not BEFORE
        situation = int(case.id or 0) % len(rates)
        passed = self._rng.random() < rates[situation] and not self._poor
        return Rollout(
            candidate_id=arm.id,
            case_key=self._keys[case.id],
            repeat=repeat,
            reply=Reply(str(self.rollouts)),
            score=None if is_new and situation in self._hardest else float(passed),
            feedback="",
            seconds=0,
        )


def one_run(world: World, cases: list[Case], seed: str) -> tuple[bool, bool, bool, int]:
    """Whether it won, whether each end of its last interval held, and its rollouts."""
    agent = Simulated(world, cases, random.Random(seed))
    design = Design(most=Look(len({case.group for case in cases}), world.repeats), alpha=0)
    for tried in range(world.tries):
        after = Candidate({"SKILL.md": f"{seed} {tried}".encode()})
        pairing = Pairing(agent, BEFORE, after)
        try:
            proof, _ = run_proof(pairing, cases, replace(design, alpha=retry_alpha(tried)))
        except RunError:
            return False, True, True, agent.rollouts
        if proof.low > 0:
            break
    return proof.low > 0, proof.low <= world.gain, proof.high >= world.gain, agent.rollouts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    given, missed = parser.parse_args(), False
    print("| World | `improved` | Lower end holds | Upper end holds | Rollouts |")
    print("|---|--:|--:|--:|--:|")
    for name in given.worlds:
        world = WORLDS[name]
        cases = cases_of(world)
        runs = [one_run(world, cases, f"{name} {seed}") for seed in range(given.runs)]
        won, low, high, rollouts = map(fmean, zip(*runs, strict=True))
        print(f"| {name} | {won:.1%} | {low:.1%} | {high:.1%} | {rollouts:.0f} |", flush=True)
        missed |= (world.gain <= 0 and won > 0.05) or min(low, high) < 0.95
    sys.exit(missed)


if __name__ == "__main__":
    main()
