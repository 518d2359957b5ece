"""The real `gepa` and `agentdescent` packages, with a world's agent and proposer.

Each returns its curve: after every step, the cost so far and the text that it would hand back.
"""

import random
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import agentdescent
import gepa
from gepa.core.adapter import EvaluationBatch
from gepa.core.result import GEPAResult
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import IndependentSampling
from routing import START, World

from evolution.domain.case import Case

Curve = list[tuple[int, str]]


class _Gepa:
    """Its adapter, proposer, stopper and logger."""

    propose_new_texts = None

    def __init__(self, world: World, cost: int, pool: ThreadPoolExecutor | None) -> None:
        self._world, self._cost, self._map = world, cost, pool.map if pool else map
        self.curve: Curve = []
        self._candidates = 0

    def evaluate(self, batch: list[Case], candidate: Any, capture_traces: bool = False) -> Any:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: Sequence[Any], **_: object) -> list[Any]:
        def score(job: tuple[str, Case]) -> float:
            return float(self._world.answer(job[0], job[1].task_input) == job[1].expected)

        jobs = [(program["skill"], case) for program, cases in items for case in cases]
        scores = iter(self._map(score, jobs))
        traces = [[(case, next(scores)) for case in cases] for _, cases in items]
        return [EvaluationBatch([None] * len(t), [s for _, s in t], t) for t in traces]

    def make_reflective_dataset(self, candidate: Any, batch: Any, _: list[str]) -> Any:
        return {"skill": [{"request": c.task_input, "score": s} for c, s in batch.trajectories]}

    def reflect(self, candidate: Any, dataset: Any, components: list[str]) -> Any:
        line = self._world.propose([row["request"] for row in dataset["skill"] if row["score"] < 1])
        return ReflectionProposal({"skill": f"{candidate['skill']}{line}\n"} if line else {}), self

    def reflect_many(self, jobs: Sequence[Any]) -> list[Any]:
        return list(self._map(lambda job: self.reflect(*job), jobs))

    def __call__(self, state: Any) -> bool:
        if len(state.program_candidates) != self._candidates or not self.curve:
            self._candidates = len(state.program_candidates)
            best = GEPAResult.from_state(state).best_candidate["skill"]
            self.curve.append((self._world.cost, best))
        return self._world.cost >= self._cost

    def log(self, message: str) -> None:
        pass


class _Batches:
    """GEPA's own sampler gives parallel proposals overlapping batches."""

    def __init__(self, world: World, size: int) -> None:
        self._rng, self._cases = random.Random(world.seed), len(world.split("train"))
        self._size = size

    def next_minibatch_ids(self, loader: object, state: object) -> list[int]:
        return self._rng.sample(range(self._cases), self._size)


def with_gepa(
    world: World, cost: int, workers: int = 0, at_once: int = 1, val: int | None = None, **more: Any
) -> Curve:
    """With no further arguments, GEPA's defaults. `val` cuts its validation set down."""
    if at_once > 1:
        more["sampling_strategy"] = IndependentSampling(at_once)
        more["batch_sampler"] = _Batches(world, more.pop("reflection_minibatch_size", 3))
    with ThreadPoolExecutor(workers or 1) as pool:
        engine = _Gepa(world, cost, pool if workers else None)
        gepa.optimize(
            seed_candidate={"skill": START},
            trainset=world.split("train"),
            valset=world.split("val")[:val],
            adapter=engine,
            reflection_strategy=engine,
            stop_callbacks=engine,
            logger=engine,
            seed=world.seed,
            **more,
        )
    return engine.curve


class _Lines(agentdescent.AppendRules):
    """A key for each line, so that edits fuse. Lines keep the order in which they were written."""

    def __init__(self) -> None:
        self.order: dict[str, int] = {}

    def render(self, state: dict[str, str]) -> str:
        return START + "".join(f"{line}\n" for line in sorted(state.values(), key=self.order.get))


def with_agentdescent(world: World, cost: int) -> Curve:
    """Its defaults. A round starts by rolling out the head, which is how that is read."""
    lines, curve, round_ended = _Lines(), [], []
    cases = {str(n): case for n, case in enumerate(world.split("train") + world.split("val"))}

    def propose(text: str, task: Any, reply: str, reward: float) -> str | None:
        line = world.propose([cases[task.id].task_input])
        lines.order[line or ""] = len(lines.order)
        return line

    def run(text: str, task: Any) -> str:
        if round_ended:
            curve.append((round_ended.pop(), text))
        return world.answer(text, cases[task.id].task_input)

    with warnings.catch_warnings(action="ignore"):
        result = agentdescent.evolve(
            [agentdescent.Task(id=name, prompt=case.task_input) for name, case in cases.items()],
            lambda task, reply: float(reply == cases[task.id].expected),
            run=run,
            on_round=lambda info: round_ended.append(world.cost),
            propose=propose,
            strategy=lines,
            rounds=10_000,
            held_out_frac=len(world.split("val")) / len(cases),
            eval_concurrency=1,
            stop_when=lambda info: world.cost >= cost,
            seed=world.seed,
        )
    return [*curve, (world.cost, lines.render(result.state))]
