"""An agent that does nothing itself: it keeps plan.md, and hands steps to sub-agents."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from evolution.agents.request import request_of
from evolution.agents.steps import Instructions, Steps, own_prompt
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Agent, Reply, identity_of
from evolution.session import Session
from evolution.system.folders import write_candidate
from evolution.text.lines import shorten
from evolution.text.markdown import fenced
from evolution.text.replies import read_objects

ROUNDS, STEPS_A_ROUND = 10, 8
PROMPT_FILE, PLAN_FILE, TEAM_FOLDER = "planner.md", "plan.md", "agents"
_GENERALIST = "worker"
_MAX_RESULT_CHARS = 8000

# Not in the prompt that evolves, since the loop depends on it.
_PROTOCOL = f"""You are shown {PLAN_FILE}: the request, and each earlier round with its results.
To start a round of 1 to {STEPS_A_ROUND} steps, reply with only this JSON:
{{"delegate": [{{"agent": "NAME", "task": "what to do"}}]}}
A round's steps run at the same time. A step that needs another's result goes in a later round.
Any other reply ends the work, and is the answer that the user gets.

The sub-agents:"""
_LAST_CALL = "\nNo round is left. Give the answer to the request now."


@dataclass(frozen=True, slots=True)
class _Step:
    agent: str
    task: str


class PlanningAgent:
    footprint = Footprint()
    calls = f"1 to {1 + ROUNDS * (1 + STEPS_A_ROUND)}"

    def __init__(self, session: Session, worker: Agent, instructions: Instructions) -> None:
        self.name = f"planner over {worker.name}"
        self.identity = identity_of(worker)
        self._session, self._worker, self._instructions = session, worker, instructions

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        prompt, rest = own_prompt(candidate, PROMPT_FILE)
        team, rest = _team(rest)
        system = [self._instructions(rest), prompt, _PROTOCOL + _roster(team)]
        steps, plan = Steps(self._session, self._worker, folder), _Plan(task, folder)

        def carry_out(step: _Step) -> str:
            text = f"{team[step.agent]}\n\n{plan.text}\n# Your step\n\nDo only this: {step.task}"
            return steps.work(replace(task, text=text.lstrip("\n")), rest)

        for number in range(1, ROUNDS + 1):
            answer = steps.ask(system, plan.text)
            try:
                handed_out = _steps_in(answer, team)
            except ValueError as fault:
                plan.add(f"Round {number}", f"Nothing ran: {fault}.")
                continue
            if not handed_out:
                break
            # Threads of its own: the run's workers may all be planners that wait here.
            with ThreadPoolExecutor(len(handed_out), "sub-agent") as pool:
                results = list(pool.map(carry_out, handed_out))
            plan.add(f"Round {number}", "\n\n".join(map(_done, handed_out, results)))
        else:
            answer = steps.ask(system, plan.text + _LAST_CALL)
        plan.add("Answer", fenced(answer))
        return steps.reply(answer)


class _Plan:
    """Kept here and copied to the folder, so that a sub-agent's edit of the file steers nothing."""

    def __init__(self, task: Task, folder: Path) -> None:
        self.text, self._folder = "# Plan\n", folder
        self._name = f"planner-{PLAN_FILE}" if PLAN_FILE in task.files else PLAN_FILE
        self.add("Request", fenced(request_of(task)))

    def add(self, heading: str, text: str) -> None:
        self.text += f"\n## {heading}\n\n{text}\n"
        try:
            copy = Candidate({self._name: self.text.encode(errors="replace")})
            write_candidate(copy, self._folder)
        except OSError as error:
            raise CallError(f"{self._name} cannot be written: {error.strerror}") from None


def _team(candidate: Candidate) -> tuple[dict[str, str], Candidate]:
    """Each `agents/NAME.md` by name, and the candidate without them."""
    paths = map(PurePosixPath, sorted(candidate.files))
    found = {p.stem: str(p) for p in paths if p.parent.name == TEAM_FOLDER and p.suffix == ".md"}
    team = {name: candidate.files[path].decode(errors="replace") for name, path in found.items()}
    return team or {_GENERALIST: ""}, candidate.without(found.values())


def _roster(team: Mapping[str, str]) -> str:
    firsts = {name: text.strip().partition("\n")[0] for name, text in team.items()}
    return "".join(f"\n- {name}: {first or 'Takes any step.'}" for name, first in firsts.items())


def _steps_in(reply: str, team: Mapping[str, str]) -> Sequence[_Step]:
    """Empty for a final answer. Raises ValueError for a round that cannot be run."""
    found = read_objects(reply, "delegate")
    if not found and '"delegate":' not in reply:
        return []
    given = found[0]["delegate"] if found else None
    if not isinstance(given, list) or not 0 < len(given) <= STEPS_A_ROUND:
        raise ValueError(f"`delegate` must be a JSON list of 1 to {STEPS_A_ROUND} steps")
    if not all(isinstance(step, dict) and step.get("task") for step in given):
        raise ValueError("each step needs an `agent` and a `task`")
    steps = [_Step(str(step.get("agent", _GENERALIST)), str(step["task"])) for step in given]
    if any(step.agent not in team for step in steps):
        raise ValueError(f"each `agent` must be one of: {', '.join(team)}")
    return steps


def _done(step: _Step, result: str) -> str:
    task = " ".join(step.task.split())
    return f"- [x] {step.agent}: {task}\n\n{fenced(shorten(result, _MAX_RESULT_CHARS))}"
