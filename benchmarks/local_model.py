"""Searches at equal cost on the real local model, with `--proposer examples`.

    python benchmarks/local_model.py DATA/hr-helpdesk DATA/bank-triage [--methods race gepa]
        [--costs 150 450] [--seeds 3] [--keep FOLDER]

Each folder holds a SKILL.md and a cases.jsonl whose cases have a `split`. Cost is rollouts plus 5
for each proposal, as a hard limit. What a search hands back is scored on held-out cases. The model
is greedy, so a rollout that two runs share is made once and charged to both. Needs the `local`
extra.
"""

import argparse
import json
import os
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from driving import Search
from equal_cost import decide_at_cost

from evolution.core.evaluator import Evaluator
from evolution.core.fitness import Grader
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import SPLITS, Case, Task, fingerprint
from evolution.domain.errors import CallError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Agent, Reply
from evolution.domain.settings import Settings
from evolution.flow.on_cases import Setup
from evolution.session import Session
from evolution.skills.agents import dspy_agent
from evolution.skills.target import SkillTarget
from evolution.store.journal import Journal

SETTINGS = Settings(eval_model="local", max_tokens=12, proposer="examples", workers=1)


class Remembering:
    def __init__(self, agent: Agent, kept: Journal) -> None:
        self.name, self._agent, self._kept = agent.name, agent, kept

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        def attempt() -> str:
            try:
                return self._agent(task, candidate, folder).text
            except CallError as error:
                if "empty reply" not in str(error):
                    raise
                return ""

        if text := self._kept.once("reply", fingerprint(candidate.id, task.text), attempt):
            return Reply(text)
        raise CallError("the model gave an empty reply")


class Trial:
    def __init__(
        self, folder: Path, given: argparse.Namespace, session: Session, kept: Journal
    ) -> None:
        rows = map(json.loads, (folder / "cases.jsonl").read_text().splitlines())
        cases = [Case(**{k: row[k] for k in ("task_input", "expected", "split")}) for row in rows]
        cases.sort(key=lambda case: case.key)
        train, val, held = ([case for case in cases if case.split == name] for name in SPLITS)
        self._practice, self._held = train + val[: given.val], held[: given.holdout]
        base = Candidate({"SKILL.md": (folder / "SKILL.md").read_bytes()})
        self.target = SkillTarget(folder.name, Origin(folder), base)
        self._agent = Remembering(dspy_agent(session, cases), kept)
        self._cleanup = session.cleanup
        self._evaluator = Evaluator(session, self._agent, Grader(session, cases))

    def on_holdout(self, text: Candidate) -> dict[str, float]:
        """The share of all the cases that it got right, and how many it gave no reply to."""
        rollouts = self._evaluator.measure(text, self._held)
        silent = sum(rollout.score is None for rollout in rollouts)
        return {"score": fmean(rollout.passed for rollout in rollouts), "silent": silent}

    def run(self, method: str, cost: int, seed: int) -> dict[str, Any]:
        limits = {"max_rollouts": cost, "iterations": cost // 10, "seed": seed}
        settings = replace(SETTINGS, optimizer=method, **limits)
        own = Session(settings, Progress(), None, self._cleanup)
        search = Search(own, Setup(target=self.target, cases=self._practice, agent=self._agent))
        decide_at_cost(search)
        return {
            "cost": own.budget.rollouts,
            "proposals": search.lab.history.proposals,
            "bytes": search.lab.growth_bytes(search.findings.best),
            **self.on_holdout(search.findings.best),
        }


def report(trial: Trial, method: str, cost: int, seeds: range) -> None:
    runs = [trial.run(method, cost, seed) for seed in seeds]
    counts = "cost", "proposals", "bytes", "silent"
    means = (f"{fmean(run[key] for run in runs):.0f}" for key in counts)
    scores = [run["score"] for run in runs]
    each = ", ".join(f"{score:.2f}" for score in scores)
    print(f"| `{method}` | {' | '.join(means)} | {fmean(scores):.2f} | {each} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="+", default=["race", "gepa"])
    parser.add_argument("--costs", type=int, nargs="+", default=[150, 450])
    parser.add_argument("--keep", type=Path, help="Store replies here, and reuse those that are.")
    for name, default in {"val": 40, "holdout": 80, "seeds": 3, "first-seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory())
        os.environ["EVOLUTION_HOME"], keep = scratch, given.keep or Path(scratch)
        keep.mkdir(parents=True, exist_ok=True)
        kept = cleanup.enter_context(closing(Journal(keep / "replies.sqlite")))
        session = Session(SETTINGS, Progress(), None, cleanup)
        for folder in given.folders:
            trial = Trial(folder, given, session, kept)
            start = trial.on_holdout(trial.target.base)["score"]
            print(f"\n{folder.name}, which starts at {start:.2f}\n")
            print("| Search | Cost | Proposals | Bytes added | No reply | Holdout | By seed |")
            print("|---|--:|--:|--:|--:|--:|---|")
            for cost in given.costs:
                for method in given.methods:
                    report(trial, method, cost, seeds)


if __name__ == "__main__":
    main()
