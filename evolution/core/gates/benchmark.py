"""A benchmark as a gate: a finalist may lose no more than the tolerance against the baseline."""

import json
import os
import shlex
from pathlib import Path
from statistics import fmean

from evolution.agents.hermes.inside.worker import QUIET
from evolution.agents.hermes.install import find_install
from evolution.agents.hermes.source import copy_code
from evolution.core.gates.baselines import baseline
from evolution.core.gates.gate_file import BUILT_IN, GateFile
from evolution.core.gates.readers import Scores, read_scores
from evolution.core.gates.workspace import is_hermes, python_for, workspace
from evolution.core.proof.paired import MOST_FAILED_SHARE
from evolution.domain.candidate import Candidate, Target
from evolution.domain.check import Check
from evolution.domain.errors import CallError, InputError
from evolution.models.local_model import LOCAL
from evolution.session import Session
from evolution.store.rows import Row
from evolution.system import process, sandbox
from evolution.system.folders import scratch_folder, write_candidate
from evolution.text.lines import count

_READY_SECONDS = 120
_CHECK = Row[Check]("benchmark")


class Benchmark:
    def __init__(self, session: Session, target: Target, file: GateFile) -> None:
        """Raises InputError if something that the benchmark needs is missing."""
        self._session, self._target, self._file = session, target, file
        self._variables = {
            "EVOLVE_GATE_DIR": str(file.path.parent),
            "EVOLVE_BUILT_IN": str(BUILT_IN),
            "EVOLVE_PYTHON": python_for(session.settings, target),
            "EVOLVE_SKILL": target.name if target.traits.is_loaded_by_name else "",
            "EVOLVE_MODEL": session.models.name("agent") or "",
            "EVOLVE_API_BASE": session.settings.eval_api_base or session.settings.api_base or "",
        }
        self._unrecorded: dict[str, str] = {}
        """Variables that have no part in the baseline's name."""
        if file.path.parent == BUILT_IN and (why := target.traits.unseen_by(file.name)):
            raise self._cannot_run(f"it would never see this change: {why}")
        self._require_ready()
        if file.runs_hermes:
            self._require_hermes()
        self._confined = file.sandbox and sandbox.is_confined(session, f"The {file.name} gate")

    def __call__(self, candidate: Candidate) -> Check:
        key = f"{self._file.path} {self._file.fingerprint} {candidate.id}"
        if stored := _CHECK.get(self._session.journal, key):
            return stored
        try:
            before = self._baseline()
        except CallError as error:
            return Check(self._file.name, "not run", f"on the baseline, {error}")
        try:
            check = self._compared(before, self._run(candidate, "a finalist"))
        except CallError as error:
            return Check(self._file.name, "failed", f"it gave no result: {error}")
        return _CHECK.add(self._session.journal, check, key)

    def require_baseline(self) -> None:
        try:
            self._baseline()
        except CallError as error:
            raise self._cannot_run(f"{error}\nMend the command, or leave the gate out") from None

    def _compared(self, before: Scores, after: Scores) -> Check:
        """A task that only the candidate has no result for counts against it."""
        tasks = {task: score for task, score in before.items() if score is not None}
        old, new = fmean(tasks.values()), fmean(after.get(task) or 0.0 for task in tasks)
        tolerance = self._file.tolerance
        detail = f"{old:.1%} before, {new:.1%} after; it may lose {100 * tolerance:g} points"
        if len(tasks) > 1:
            detail += f"; {len(tasks)} tasks"
        if missing := sum(after.get(task) is None for task in tasks):
            detail += f"; {count(missing, 'task')} without a result counted as lost"
        return Check(
            self._file.name, "passed" if new >= old - tolerance - 1e-9 else "failed", detail
        )

    def _baseline(self) -> Scores:
        file, target = self._file, self._target
        depends_on = file.fingerprint, self._variables
        return baseline(
            file.name, target, depends_on, lambda: self._run(target.base, "the baseline")
        )

    def _run(self, candidate: Candidate, whose: str) -> Scores:
        file, target = self._file, self._target
        self._session.progress.stage(f"Running {file.name} on {whose}")
        with scratch_folder() as copy:
            write_candidate(candidate, copy)
            paths = (
                copy,
                file.path.parent,
                self._variables["EVOLVE_PYTHON"],
                self._unrecorded.get("PYTHONPATH", ""),
            )
            needs = [file.command, file.ready, *(shlex.quote(str(path)) for path in paths)]
            with workspace(
                target, candidate, confined=self._confined, needs=needs, network=True
            ) as place:
                done = place.run(
                    file.command,
                    file.timeout_seconds,
                    **self._variables,
                    **self._unrecorded,
                    EVOLVE_CANDIDATE=str(copy),
                    EVOLVE_CHECKOUT=str(place.folder),
                    EVOLVE_RESULTS=str(place.results),
                )
                if done.status:
                    raise CallError(f"it exited with status {done.status}: {done.tail(400)}")
                return self._read(place.results, done)

    def _read(self, results: Path, done: process.Finished) -> Scores:
        file = self._file
        try:
            read = read_scores(file.reader, results, done.stdout, file.key)
        except ValueError as error:
            said = done.tail(300) or "nothing"
            raise CallError(
                f"the {file.reader} reader finds no score ({error}). It printed: {said}"
            ) from None
        scores = {task: None if s is None else s / file.out_of for task, s in read.items()}
        known = [score for score in scores.values() if score is not None]
        if not known or len(known) < (1 - MOST_FAILED_SHARE) * len(scores):
            raise CallError(
                f"only {len(known)} of {count(len(scores), 'task')} have a result: {done.tail(300)}"
            )
        if not all(0 <= score <= 1 for score in known):
            raise CallError(f"a score is not from 0 to {file.out_of:g}; set `out_of` to the best")
        return scores

    def _require_ready(self) -> None:
        file = self._file
        if not file.ready:
            return
        env = process.user_environment(**self._variables)
        try:
            done = process.run(file.ready, cwd=file.path.parent, env=env, timeout=_READY_SECONDS)
        except CallError as error:
            raise self._cannot_run(f"`{file.ready}` failed: {error}") from None
        if done.status:
            said = done.tail(200) or f"`{file.ready}` failed"
            raise self._cannot_run(f"{said}\n{file.install.rstrip('.') or 'Install what it needs'}")

    def _require_hermes(self) -> None:
        session = self._session
        if not (is_hermes(self._target) or self._target.traits.is_loaded_by_name):
            raise self._cannot_run(
                "it runs Hermes, which would never see this change. Use it on a skill, or on a "
                "git checkout of Hermes"
            )
        model = session.models.name("agent")
        if model == LOCAL or not (model or session.models.default):
            raise self._cannot_run("it needs a capable model. Name one with --eval-model")
        if session.settings.max_cost is not None:
            raise self._cannot_run("its model calls are not metered, so --max-cost cannot be kept")
        endpoint = session.models["agent"].endpoint
        self._variables["EVOLVE_MODEL"] = endpoint.model
        self._variables["EVOLVE_API_BASE"] = endpoint.api_base or ""
        self._unrecorded["EVOLVE_HERMES_CONFIG"] = json.dumps(QUIET)
        key_name = f"{endpoint.model.partition('/')[0].upper()}_API_KEY"
        self._unrecorded[key_name] = endpoint.api_key or os.environ.get(key_name) or "unused"
        if not is_hermes(self._target) and "EVOLVE_PYTHON" in self._file.command:
            install = find_install(session.settings)
            code = session.cleanup.enter_context(scratch_folder()) / "code"
            copy_code(install.source, code, sandbox.private_paths(session))
            self._variables["EVOLVE_PYTHON"] = str(install.python)
            self._unrecorded["PYTHONPATH"] = str(code)

    def _cannot_run(self, why: str) -> InputError:
        return InputError(f"The {self._file.name} benchmark gate cannot run: {why}.")
