"""The benchmark that needs no Docker: small terminal tasks with checks, in the real Hermes.

It runs inside this process, unlike a gate file's command, so its calls are metered and the key
stays out of the sandbox.
"""

from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import yaml

from evolution.agents.hermes.exchange import instructions_in
from evolution.agents.hermes.install import Install, find_install
from evolution.agents.hermes.runner import USUAL_TOOLSETS, Runner, Setup
from evolution.core.fitness import Grader
from evolution.core.gates.baselines import baseline
from evolution.core.gates.gate_file import BUILT_IN, TERMINAL
from evolution.core.proof.paired import MOST_FAILED_SHARE
from evolution.domain.candidate import Candidate, Target
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent, CallError, InputError
from evolution.models.local_model import LOCAL
from evolution.session import Session
from evolution.store.rows import Row
from evolution.system import sandbox
from evolution.system.folders import scratch_folder, write_candidate
from evolution.text.lines import count, shorten

TASKS = BUILT_IN / "terminal_tasks.yaml"
TOLERANCE = 0.02
_SECOND_LOOKS = 2
"""One task is worth more than the tolerance, so a difference counts only if it keeps recurring."""
_TOOLSETS = (*USUAL_TOOLSETS, "memory", "session_search", "todo")
_PASSED = Row[bool](TERMINAL)

Outcomes = dict[str, bool | None]
"""By task. None where the rollout failed, which says nothing about the text."""


class TerminalTasks:
    def __init__(self, session: Session, target: Target, *, required: bool) -> None:
        """Raises InputError if something that it needs is missing."""
        self._session, self._target, self._required = session, target, required
        rows = yaml.safe_load(TASKS.read_bytes())["tasks"]
        self._tasks = {row["id"]: _case(row) for row in rows}
        self._trouble = ""
        try:
            self._install = self._hermes()
            self._grader = Grader(session, list(self._tasks.values()))
        except InputError as error:
            raise _cannot_run(str(error)) from None
        session.progress.note(
            f"The {TERMINAL} gate takes {len(rows)} or more further rollouts for each finalist, "
            "and as many once for the baseline."
        )

    def __call__(self, candidate: Candidate) -> Check:
        try:
            if not self._is_seen(candidate):
                return Check(
                    TERMINAL, "not run", "Hermes sends none of the changed text in its tasks"
                )
            return self._compared(self._baseline(), candidate)
        except InputError as error:
            return Check(TERMINAL, "failed" if self._required else "not run", str(error))
        except BudgetSpent as limit:
            if self._required:
                raise
            return Check(TERMINAL, "not run", f"{limit}, beside the proof's share")

    def require_baseline(self) -> None:
        self._baseline()

    def _compared(self, before: Outcomes, candidate: Candidate) -> Check:
        tasks = [task for task, passed in before.items() if passed is not None]
        after = self._run(candidate, tasks, 0)
        moved = [task for task in tasks if before[task] != bool(after[task])]
        at_first = len(moved)
        for look in range(1, _SECOND_LOOKS + 1):
            old, new = (self._run(arm, moved, look) for arm in (self._target.base, candidate))
            moved = [task for task in moved if old[task] == before[task] != bool(new[task])]
        lost = [task for task in moved if before[task]]
        won = len(moved) - len(lost)
        detail = (
            f"{sum(map(bool, before.values()))} of {len(tasks)} tasks before, "
            f"{sum(map(bool, after.values()))} after; it may lose {100 * TOLERANCE:g} points"
        )
        if at_first:
            detail += f"; in all of {_SECOND_LOOKS + 1} tries it wins {won} and loses {len(lost)}"
        if lost:
            detail += f": {', '.join(lost[:5])}"
        if missing := list(after.values()).count(None):
            detail += f"; {count(missing, 'task')} gave no result ({self._trouble})"
        is_worse = len(lost) - won > TOLERANCE * len(tasks)
        return Check(TERMINAL, "failed" if is_worse else "passed", detail)

    def _baseline(self) -> Outcomes:
        session, target = self._session, self._target
        endpoint, settings = session.models["agent"].endpoint, session.settings
        depends_on = (
            target.name,
            [case.key for case in self._tasks.values()],
            [str(self._install.source), endpoint.model, endpoint.api_base],
            [settings.temperature, settings.max_turns, settings.max_tokens, settings.toolsets],
        )
        return baseline(TERMINAL, target, depends_on, self._measured_baseline)

    def _measured_baseline(self) -> Outcomes:
        self._runner.first_request(self._setup(self._target.base))
        scores = self._run(self._target.base, list(self._tasks), 0)
        if list(scores.values()).count(None) > MOST_FAILED_SHARE * len(scores):
            raise _cannot_run(f"too many of the baseline's rollouts failed: {self._trouble}")
        if not any(scores.values()):
            raise _cannot_run("the baseline passes no task, so no loss could show")
        return scores

    def _run(self, candidate: Candidate, tasks: Sequence[str], look: int) -> Outcomes:
        session, runner, setup = self._session, self._runner, self._setup(candidate)
        if not look:
            whose = "the baseline" if candidate == self._target.base else "a finalist"
            session.progress.stage(f"Running {TERMINAL} on {whose}")

        def outcome(task: str) -> bool | None:
            attempt = partial(self._attempt, runner, self._tasks[task], setup)
            try:
                key = f"{candidate.id} {task} {look}"
                return _PASSED.once(
                    session.journal, lambda: session.retry(attempt, paced=True), key
                )
            except CallError as error:
                self._trouble = shorten(str(error), 200)
                return None

        futures = {task: session.workers.submit(outcome, task) for task in tasks}
        wait(futures.values())  # So that none of them starts later, on the proof's share.
        return {task: future.result() for task, future in futures.items()}

    def _attempt(self, runner: Runner, case: Case, setup: Setup) -> bool:
        with self._session.budget.rollout(), scratch_folder() as folder:
            write_candidate(Candidate({k: v.encode() for k, v in case.files.items()}), folder)
            reply = runner.run(case.task, setup, folder)
            self._session.progress.update(rollouts=self._session.budget.rollouts)
            return self._grader(case, reply, folder).score == 1

    def _setup(self, candidate: Candidate) -> Setup:
        """A target that is more than files over Hermes's source gives its own `hermes_setup`."""
        target = self._target
        if own := getattr(target, "hermes_setup", None):
            setup: Setup = own(candidate)
            return replace(setup, toolsets=tuple(dict.fromkeys([*_TOOLSETS, *setup.toolsets])))
        if not target.traits.is_loaded_by_name:
            return Setup(source=candidate, toolsets=_TOOLSETS)
        if not candidate.files.get("SKILL.md"):
            return Setup(toolsets=_TOOLSETS)
        return Setup(skills={"under-test": candidate}, preload="under-test", toolsets=_TOOLSETS)

    def _is_seen(self, candidate: Candidate) -> bool:
        """A pass would mean nothing for, say, the description of a tool that is not offered."""
        target = self._target
        if not target.traits.is_sent_verbatim:
            return True
        before = target.parts(target.base)
        changed = [text for name, text in target.parts(candidate).items() if text != before[name]]
        setup = self._setup(candidate)  # A request that lacks what it must show is an error.
        sent = instructions_in(self._runner.first_request(setup))
        return bool(changed and setup.shown) or any(text.strip() in sent for text in changed)

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._session, self._install)

    def _hermes(self) -> Install:
        session, target = self._session, self._target
        model = session.models.name("agent")
        if model == LOCAL or not (model or session.models.default):
            raise InputError("it needs a capable model. Name one with --eval-model")
        install = find_install(session.settings)
        is_of_source = (target.origin.root / target.origin.prefix).resolve() == install.source
        is_of_home = hasattr(target, "hermes_setup") and not self._setup(target.base).source.files
        if not (is_of_source or is_of_home or target.traits.is_loaded_by_name):
            raise InputError(f"it runs the Hermes in {install.source}, which lacks these files")
        sandbox.is_confined(session, "Hermes's shell")
        session.models["agent"]  # A missing key shows now.
        return install


def _case(row: dict[str, Any]) -> Case:
    fields = {name: value for name, value in row.items() if name != "solution"}
    return Case(**fields, source="auto", where=f"{TERMINAL} task {row['id']}")


def _cannot_run(why: str) -> InputError:
    return InputError(f"The {TERMINAL} benchmark gate cannot run: {why.rstrip('.')}.")
