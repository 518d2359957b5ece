"""The real GEPA, spending only through the Lab."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import IndependentSampling

from evolution.core.fitness import length_penalty
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.search.brief import Evidence
from evolution.search.escape import catching_escapes, escaping
from evolution.search.lab import Lab

# GEPA's one component is the candidate's id. Its keys are fixed and its values pass through
# strings, while a proposer may change any part or file, and the bytes must stay exact.
ID = "candidate"

Program = dict[str, str]


def optimize(lab: Lab, adapter: "Adapter", seed: Candidate, **strategies: Any) -> None:
    with catching_escapes():
        gepa.optimize(
            seed_candidate={ID: seed.id},
            trainset=list(lab.train),
            valset=list(lab.val),
            adapter=adapter,
            # A cut starts from a perfect batch, so `reflect_many` does the skipping.
            skip_perfect_score=False,
            logger=_Silent(),
            # GEPA's cache keys both splits by position, and gives training scores for validation.
            cache_evaluation=False,
            seed=lab.settings.seed,
            **strategies,
        )


def search(lab: Lab, at_once: int) -> None:
    """Over GEPA's own Pareto front. A resumed run starts again, and gets its earlier answers."""
    adapter, shorter = Adapter(lab), lab.settings.objective == "shorter"
    optimize(
        lab,
        adapter,
        lab.base,
        reflection_strategy=adapter,
        sampling_strategy=IndependentSampling(at_once),
        batch_sampler=_Batches(len(lab.train), lab.proposer.batch_size, lab.settings.seed),
        acceptance_criterion="improvement_or_equal" if shorter else "strict_improvement",
        stop_callbacks=adapter.is_done,
    )


class Adapter:
    propose_new_texts = None

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._idle_batches = 0
        self._patience = 3 * math.ceil(len(lab.train) / lab.proposer.batch_size)

    def is_done(self, state: Any) -> bool:
        # On batches that all pass GEPA spends nothing, so no budget would ever stop it.
        if self._lab.proposals.left <= 0 or self._idle_batches >= self._patience:
            return True
        with escaping():
            return self._lab.settings.objective == "score" and any(
                self._is_perfect(program) for program in state.program_candidates[1:]
            )

    def _is_perfect(self, program: Program) -> bool:
        """GEPA would go on mending the texts that tie with it on some case."""
        lab, candidate = self._lab, self._candidate(program)
        if any(lab.score(candidate, case) != 1 for case in lab.val):
            return False
        if any(lab.score(candidate, case) not in (None, 1) for case in lab.train):
            return False
        return all(rollout.score == 1 for rollout in lab.measure(candidate, lab.train))

    def evaluate(self, batch: list[Case], candidate: Program, capture_traces: bool = False) -> Any:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: Sequence[tuple[Program, list[Case]]], **_: object) -> list[Any]:
        lab = self._lab
        with escaping():
            jobs = [(self._candidate(program), cases) for program, cases in items]
            rollouts = iter(lab.evaluator.run((c, case, 0) for c, cases in jobs for case in cases))
            batches = []
            for candidate, cases in jobs:
                traces = [Evidence(case, next(rollouts)) for case in cases]
                # Otherwise the shortest text would win each tied case, fill the front, and be the
                # parent of nearly every edit.
                is_cutting = lab.settings.objective == "shorter"
                penalty = length_penalty(lab.growth_bytes(candidate)) if is_cutting else 0
                scores = [lab.fitness(item.case, item.rollout) - penalty for item in traces]
                batches.append(EvaluationBatch([None] * len(cases), scores, traces))
                lab.show_best(candidate)
            return batches

    def make_reflective_dataset(self, candidate: Program, batch: Any, _: list[str]) -> Any:
        return {ID: [{"evidence": item} for item in batch.trajectories]}

    def reflect(self, candidate: Program, dataset: Any, components: list[str]) -> Any:
        return self.reflect_many([(candidate, dataset, components)])[0]

    def reflect_many(self, jobs: Sequence[tuple[Program, Mapping[str, Any], Any]]) -> list[Any]:
        with escaping():
            futures = [self._submit(program, dataset[ID]) for program, dataset, _ in jobs]
            children = [future and future.result().candidate for future in futures]
            return [(ReflectionProposal({ID: c.id} if c else {}), self) for c in children]

    def _submit(self, program: Program, records: Sequence[Mapping[str, Evidence]]) -> Any:
        lab, evidence = self._lab, [record["evidence"] for record in records]
        failed = any(
            item.rollout.score is not None and not item.rollout.passed for item in evidence
        )
        if lab.proposals.left <= 0 or not (failed or lab.settings.objective == "shorter"):
            self._idle_batches += 1
            return None
        self._idle_batches = 0
        return lab.propose(self._candidate(program), evidence)

    def _candidate(self, program: Program) -> Candidate:
        return self._lab.history.candidate(program[ID])


class _Batches:
    """Goes through the training cases in shuffled passes, with no case twice in a batch."""

    def __init__(self, cases: int, size: int, seed: int) -> None:
        self._cases, self._size = cases, min(size, cases)
        self._rng = random.Random(seed)
        self._waiting: list[int] = []

    def next_minibatch_ids(self, loader: object, state: object) -> list[int]:
        if len(self._waiting) < self._size:
            others = sorted(set(range(self._cases)) - set(self._waiting))
            self._waiting += self._rng.sample(others, len(others))
        batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
        return batch


class _Silent:
    def log(self, message: str) -> None:
        """GEPA's own logger prints every proposal."""
