"""`eve` with evolving guidance, beside frozen guidance. A simulation: no model is involved.

A solution is a point, scored by the logarithm of its distance from a hidden one. Guidance is the
size of a random step. Long steps are best at first and short ones later. An evolving racer is not
told that: it halves or doubles its guidance on the toss of a coin, and only Elo tells them apart.

Usage: python benchmarks/guidance.py [SEEDS]
"""

import math
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from evolution.core.evaluator import Evaluator
from evolution.core.guardrails import Guardrails
from evolution.domain.candidate import Candidate, Origin, Refusal
from evolution.domain.case import Case, Task
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.flow.groundwork import open_lab
from evolution.flow.one_score import own_grade
from evolution.search import eve
from evolution.search.brief import Brief, Proposal
from evolution.session import Session
from evolution.system.text_files import TextFiles

PROPOSALS, TRIES, DIMENSIONS, DECADES = 60, 20, 4, 10
ARMS = (("evolving", 0.3), *(("frozen", step) for step in (0.3, 0.1, 0.05, 0.03)))


class Point(TextFiles):
    brief = ""

    def is_editable(self, path: str) -> bool:
        return path == "point"

    def refusals(self, candidate: Candidate) -> list[Refusal]:
        return []


class Distance:
    name = "distance"

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        closer = -math.log10(math.hypot(*map(float, candidate.files["point"].split())))
        return Reply("", score=max(0, min(1, (1 + closer) / DECADES)))


@dataclass
class Racer:
    """It takes the best of a few steps of the guided size, for better or worse."""

    is_evolving: bool
    first_step: float
    name: str = "simulated racer"
    batch_size: int = 1

    def __call__(self, brief: Brief) -> Proposal:
        files, rng = brief.parent.files, brief.rng
        told = files[eve.GUIDANCE_FILE].decode()
        step = self.first_step if told == eve.FIRST_GUIDANCE else float(told)
        start = [float(word) for word in files["point"].split()]
        tried = ([rng.gauss(at, step) for at in start] for _ in range(TRIES))
        changes = {"point": " ".join(map(str, min(tried, key=lambda at: math.hypot(*at))))}
        if self.is_evolving:
            changes[eve.GUIDANCE_FILE] = str(step * rng.choice([0.5, 2]) * rng.uniform(0.9, 1.1))
        return Proposal(brief.parent.with_files({k: v.encode() for k, v in changes.items()}))


def decades_gained(kind: str, step: float, seed: int) -> float:
    base = Candidate({"point": " ".join([str(DIMENSIONS**-0.5)] * DIMENSIONS).encode()})
    target = Point(kind="files", name="point", origin=Origin(Path()), base=base)
    cases = [Case(task_input="Score")]
    with ExitStack() as cleanup:
        settings = Settings(iterations=PROPOSALS, seed=seed, workers=1)
        session = Session(settings, Progress(), None, cleanup)
        evaluator = Evaluator(session, Distance(), own_grade)
        guardrails, racer = Guardrails.for_search(target, cases), Racer(kind == "evolving", step)
        lab = open_lab(session, guardrails, evaluator, racer, cases, cases)
        eve.EVE(lab)
        return DECADES * lab.gain(lab.history.head, cases)[0]


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 20)
    print("guidance | first step | powers of ten closer (± standard error) | evolving wins")
    results = {arm: [decades_gained(*arm, seed) for seed in seeds] for arm in ARMS}
    for (kind, step), gains in results.items():
        wins = sum(ours > theirs for ours, theirs in zip(results[ARMS[0]], gains, strict=True))
        error = stdev(gains) / math.sqrt(len(gains))
        print(f"{kind} | {step} | {fmean(gains):.2f} ± {error:.2f} | {wins} of {len(gains)}")
