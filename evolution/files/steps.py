"""Score a candidate by an objective's steps, in a checkout that they can read and not change."""

import json
import math
import shlex
from dataclasses import replace
from pathlib import Path

from evolution.core.gates.workspace import Workspace, workspace
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task, fingerprint
from evolution.domain.errors import CallError, InputError
from evolution.domain.footprint import Footprint
from evolution.domain.rollout import Grade, Reply
from evolution.files.objective import Objective, Step
from evolution.files.target import FilesTarget
from evolution.programs import judging
from evolution.session import Session
from evolution.system import process
from evolution.system.nesting import MARK
from evolution.system.sandbox import Sandbox, is_confined
from evolution.text.lines import count, shorten

FRESH = "Fresh measurement"
MAX_MEMORY_BYTES = 4 * 2**30
_MAX_FILE_BLOCKS = 2**21


class _Failed(Exception):
    """The candidate made a step fail, which is a result: the worst."""


class Steps:
    """The agent of a run with no cases. Each task is one measurement, with a seed of its own."""

    def __init__(self, session: Session, target: FilesTarget, objective: Objective) -> None:
        self._session, self._target, self._objective = session, target, objective
        self._commands = [step.run for step in objective.steps if step.run]
        self._confined = bool(self._commands) and is_confined(session, "Code that a model wrote")
        if judged := sum(bool(step.judge) for step in objective.steps):
            session.models["judge"]
        self.footprint = Footprint(conversations=0, judgements=judged)
        names = ", ".join(step.name for step in objective.steps)
        self.name = f"{count(len(objective.steps), 'step')} ({names})"

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        log: list[str] = []
        try:
            value = self._measure(task, candidate, log)
        except _Failed as failure:
            return Reply(str(failure), score=0.0)
        objective, share = self._objective, self._objective.share(value)
        if not 0 <= share <= 1 and candidate.id == self._target.base.id:
            raise InputError(
                f"The baseline scores {value:g}, outside the scale from {objective.worst:g} to "
                f"{objective.best:g}. Set `worst` and `best` in a --steps file."
            )
        if share > 1:
            self._session.note(f"A score beyond `best` was counted as {objective.best:g}.")
        text = shorten("\n".join([f"The score is {value:.6g}.", *log]), 2500)
        return Reply(text, score=min(1.0, max(0.0, share)))

    def _measure(self, task: Task, candidate: Candidate, log: list[str]) -> float:
        scores: dict[str, float] = {}
        output, is_base = "", candidate.id == self._target.base.id
        # The run's id makes the proof's seeds new, even to a candidate from an earlier run.
        salt = self._session.id if task.text.startswith(FRESH) else self._session.settings.seed
        seed = int(fingerprint(task.text, salt), 16) % 2**31
        place = workspace(self._target, candidate, confined=self._confined, needs=self._commands)
        with place as opened:
            for step in self._objective.steps:
                if step.judge:
                    grade = self._judged(step.judge, candidate, output)
                    output, score = grade.feedback, grade.score
                    scores[step.name] = score
                    log.append(f"{step.name}: {score:g}. {output}")
                    continue
                told = {"EVOLVE_SEED": str(seed), "EVOLVE_SCORES": json.dumps(scores)}
                done = self._ran(step, opened, output, told, is_base)
                output = done.stdout
                if (found := _score_in(output)) is not None:
                    scores[step.name] = found
                log.append(f"{step.name}: {done.tail(1000)}")
        if step.name not in scores:
            problem = f"The last line that step {step.name} prints is not a number: {log[-1]}"
            raise (
                InputError(f"{problem}\nHave it print the score.") if is_base else _Failed(problem)
            )
        return scores[step.name]

    def _judged(self, rubric: str, candidate: Candidate, output: str) -> Grade:
        files = "\n\n".join(f"{k}:\n{v}" for k, v in self._target.parts(candidate).items())
        shown = f"{files}\n\nOutput of the step before:\n{output}" if output else files
        judge = self._session.models["judge"]
        return judging.grade(self._session.retry, judge, self._objective.goal, rubric, shown)

    def _ran(
        self, step: Step, place: Workspace, stdin: str, told: dict[str, str], is_base: bool
    ) -> process.Finished:
        env = {name: place.env[name] for name in ("PATH", "PYTHONPATH", MARK) if name in place.env}
        env |= told | {"EVOLVE_CANDIDATE": str(place.folder), "EVOLVE_RESULTS": str(place.results)}
        sandbox = place.sandbox or Sandbox(confined=False)
        sandbox = replace(
            sandbox, readable=[*sandbox.readable, place.folder], max_memory_bytes=MAX_MEMORY_BYTES
        )
        command = f"ulimit -f {_MAX_FILE_BLOCKS}; cd {shlex.quote(str(place.folder))}\n{step.run}"
        timeout = self._session.settings.timeout
        try:
            done = sandbox.run(command, cwd=place.results, timeout=timeout, stdin=stdin, env=env)
        except CallError as error:
            raise _Failed(f"Step {step.name} was stopped: {error}.") from None
        if is_base and (done.could_not_start or "Read-only file system" in done.stderr):
            raise InputError(
                f"Step {step.name} cannot run: {done.tail()}\nIt runs in a read-only copy of what "
                "is committed, and may write to $EVOLVE_RESULTS."
            )
        if done.status:
            raise _Failed(f"Step {step.name} exited with status {done.status}: {done.tail(2000)}")
        return done


def _score_in(output: str) -> float | None:
    """The last line: a number, or a JSON object with a `score`."""
    line = output.strip().rpartition("\n")[2]
    try:
        score = float(json.loads(line)["score"] if line.startswith("{") else line)
    except (ValueError, KeyError, TypeError):
        return None
    return score if math.isfinite(score) else None
