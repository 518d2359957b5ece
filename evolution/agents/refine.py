"""An agent that reviews and revises its own answer. A Task holds no answer, so it sees none."""

import re
from dataclasses import replace
from pathlib import Path

from evolution.agents.request import request_of
from evolution.agents.steps import Instructions, Steps, own_prompt
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Agent, Reply, identity_of
from evolution.session import Session
from evolution.text.markdown import fenced

ROUNDS = 3
PROMPT_FILE = "refine.md"

# Not in the prompt that evolves, since the loop depends on it.
_PROTOCOL = "If the answer needs no change, reply with the one word APPROVED."
_APPROVED = re.compile(r"(?:\A|\n)[ *_`\"']*APPROVED[ *_`\"'.!]*\Z", re.IGNORECASE)


class RefiningAgent:
    footprint = Footprint()
    calls = f"2 to {1 + 2 * ROUNDS}"

    def __init__(self, session: Session, worker: Agent, instructions: Instructions) -> None:
        self.name = f"refine over {worker.name}"
        self.identity = identity_of(worker)
        self._session, self._worker, self._instructions = session, worker, instructions

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        prompt, rest = own_prompt(candidate, PROMPT_FILE)
        steps = Steps(self._session, self._worker, folder)
        answer = steps.work(task, rest)
        for _ in range(ROUNDS):
            review = steps.ask(
                [self._instructions(rest), prompt, _PROTOCOL],
                f"Request:\n{fenced(request_of(task))}\n\nAnswer to review:\n{fenced(answer)}",
            )
            if _APPROVED.search(review.strip()):
                break
            earlier = answer
            answer = steps.work(replace(task, text=_revision(task, answer, review)), rest)
            if answer.strip() == earlier.strip():
                break
        return steps.reply(answer)


def _revision(task: Task, answer: str, review: str) -> str:
    return (
        f"{task.text}\n\nYour earlier answer:\n{fenced(answer)}\n\n"
        f"A review of it:\n{fenced(review)}\n\n"
        "Answer the request again, mending what the review is right about. Give only the answer."
    )
