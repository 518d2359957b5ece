"""The product, run in this process on the simulated worlds of `routing.py`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from driving import Search
from routing import START, World

from evolution.domain.candidate import Candidate, Origin
from evolution.domain.case import Task
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.flow.on_cases import Setup
from evolution.search.brief import Brief, NoCandidate, Proposal
from evolution.session import Session
from evolution.skills.target import BODY, SkillTarget


class _Agent:
    name = "simulated"

    def __init__(self, world: World) -> None:
        self._world = world

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        return Reply(self._world.answer(text_of(candidate), task.text))


class _Proposer:
    name, batch_size = "simulated", 6

    def __init__(self, world: World, target: SkillTarget) -> None:
        self._world, self._target = world, target

    def __call__(self, brief: Brief) -> Proposal:
        failed = [item.case.task_input for item in brief.evidence if not item.rollout.passed]
        if not (line := self._world.propose(failed)):
            raise NoCandidate("it was shown no failure")
        lines = f"{text_of(brief.parent)}{line}\n".splitlines(keepends=True)
        body = "".join(lines[-(self._world.most_lines or 0) :])
        return Proposal(self._target.with_parts(brief.parent, {BODY: body}))


def text_of(candidate: Candidate) -> str:
    return candidate.files["SKILL.md"].decode()


def prepared(world: World, cleanup: ExitStack, text: str = START, **settings: Any) -> Search:
    """A run of the product in this world, which keeps its journal in memory."""
    target = SkillTarget("simulated", Origin(Path()), Candidate({"SKILL.md": text.encode()}))
    session = Session(Settings(seed=world.seed, **settings), Progress(), None, cleanup)
    job = Setup(
        target=target, cases=world.cases, agent=_Agent(world), proposer=_Proposer(world, target)
    )
    return Search(session, job)


def searched(world: World, **settings: Any) -> str:
    """The text that the search would take to the proof. Its pruning and validation are paid for."""
    with ExitStack() as cleanup:
        run = prepared(world, cleanup, **settings)
        run.decide()
        return text_of(run.findings.best)
