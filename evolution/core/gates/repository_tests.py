"""The repository's own tests: a finalist may have no failure that the baseline does not have."""

import contextlib
import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from evolution.core.gates import choose_tests
from evolution.core.gates.lent_pytest import lend_pytest
from evolution.core.gates.workspace import is_hermes, python_for, workspace
from evolution.domain.candidate import Candidate, Target
from evolution.domain.check import Check
from evolution.domain.errors import CallError, InputError
from evolution.session import Session
from evolution.system import process, sandbox
from evolution.text.lines import count

TIMEOUT_SECONDS, WHOLE_SUITE_TIMEOUT_SECONDS = 1800, 4 * 3600
# For a runner that starts pytest in a blank environment, or many times, and for unittest.
_PRINTED_FAILURE = re.compile(
    r"\b(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)|^(?:FAIL|ERROR): (\w+ \(\S+\))",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class _Outcome:
    done: process.Finished
    passed: frozenset[str]
    failed: frozenset[str]


class RepositoryTests:
    def __init__(self, session: Session, target: Target) -> None:
        """Raises InputError unless the tests can run."""
        settings = session.settings
        if settings.test_cmd and settings.all_tests:
            raise InputError("--test-cmd and --all-tests both choose the tests. Give one of them.")
        self._target, self._python = target, python_for(settings, target)
        self._timeout = WHOLE_SUITE_TIMEOUT_SECONDS if settings.all_tests else TIMEOUT_SECONDS
        self._is_asked = settings.run_tests
        self._command, self._progress = settings.test_cmd, session.progress
        if settings.all_tests:
            self._command = choose_tests.whole_suite_command(target, self._python)
        commands = self._commands(None)
        if not commands:
            raise InputError(
                f"No committed test file mentions {target.name!r} or its "
                "files. Give the command with --test-cmd, or use --all-tests."
            )
        self._confined = _is_confined(session, target)
        self._lent = lend_pytest(self._python, session.cleanup) if is_hermes(target) else []
        self._baseline: dict[str, _Outcome] = {}
        self._baseline_seconds: dict[str, float] = {}
        if settings.dry_run and settings.all_tests:
            return
        session.progress.stage("Running the tests on the baseline")
        # Which other files matter is known only when there is a finalist.
        self._require_working(session, commands[0])

    def __call__(self, candidate: Candidate) -> Check:
        commands = self._commands(candidate)
        if not commands:
            return Check("tests", "not run", "no test file concerns the change; try --all-tests")
        self._progress.stage("Running the tests on a finalist")
        try:
            self._measure_baseline(commands)
            after = self._run(candidate, commands)
        except CallError as error:
            return Check("tests", "failed", f"the tests did not finish: {error}")
        for command in commands:
            if problem := _new_failure(
                self._baseline[command], after[command], bool(self._command)
            ):
                return Check("tests", "failed", problem)
        if not self._command and not any(outcome.passed for outcome in after.values()):
            return Check(
                "tests", "not run", "no test that concerns the change passes on the baseline"
            )
        known = sum(len(outcome.failed) for outcome in after.values())
        what = self._command or f"pytest on {count(len(commands), 'file')}"
        but = f", but for {known} that the baseline fails too" if known else ""
        rows = () if self._command else ("Test file", *(shlex.split(c)[-1] for c in commands))
        return Check("tests", "passed", f"{what} passes{but}", tuple((row,) for row in rows))

    def _commands(self, candidate: Candidate | None) -> list[str]:
        """A process for each file: in one, Hermes's tests fail from each other's state."""
        if self._command:
            return [self._command]
        files = choose_tests.files_concerning(self._target, candidate, by_kind=self._is_asked)
        return [choose_tests.pytest_command(self._python, file) for file in files]

    def _require_working(self, session: Session, command: str) -> None:
        try:
            self._measure_baseline([command])
        except CallError as error:
            raise InputError(f"The tests cannot run: {error}. Give a quicker --test-cmd.") from None
        outcome = self._baseline[command]
        done = outcome.done
        has_no_result = done.status and not outcome.failed
        if (
            done.could_not_start
            or "No module named pytest" in done.stderr
            or (has_no_result and session.settings.all_tests)
        ):
            raise InputError(
                f"The tests cannot run: {done.tail()}\nGive a working --test-cmd, or an "
                "interpreter that has pytest with --hermes-python."
            )
        if has_no_result and self._command:
            where = " They run confined, without network or keys." if self._confined else ""
            session.note(
                f"The tests fail on the baseline ({done.tail(200) or 'no output'}). "
                f"A candidate ships only if it mends them.{where}"
            )

    def _measure_baseline(self, commands: Sequence[str]) -> None:
        if new := [command for command in commands if command not in self._baseline]:
            self._baseline |= self._run(self._target.base, new)

    def _run(self, candidate: Candidate, commands: Sequence[str]) -> dict[str, _Outcome]:
        needs, outcomes = [commands[0], shlex.quote(self._python)], {}
        with workspace(
            self._target, candidate, confined=self._confined, needs=needs, lent=self._lent
        ) as place:
            for number, command in enumerate(commands):
                report = place.results / f"{number}.xml"
                options = (
                    f"{place.env.get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(str(report))}"
                )
                (home := place.results / f"hermes-{number}").mkdir()  # Never the user's live one.
                started = time.monotonic()
                done = place.run(
                    command,
                    self._time_for(command),
                    PYTEST_ADDOPTS=options,
                    HERMES_PYTHON=self._python,
                    HERMES_HOME=str(home),
                )
                self._baseline_seconds.setdefault(command, time.monotonic() - started)
                outcomes[command] = _outcome(done, report)
        return outcomes

    def _time_for(self, command: str) -> float:
        """New code may loop for ever, and the baseline shows how long the tests should take."""
        seconds = self._baseline_seconds.get(command)
        if seconds is None or not self._target.traits.holds_code:
            return self._timeout
        return min(self._timeout, 60 + 20 * seconds)


def _is_confined(session: Session, target: Target) -> bool:
    """A command that the user typed, run on changed text, is their own program like --agent-cmd."""
    problem = sandbox.why_unavailable()
    if problem and session.settings.test_cmd and not target.traits.holds_code:
        session.note(f"--test-cmd ran without a sandbox, since bubblewrap does not work: {problem}")
        return False
    return sandbox.is_confined(session, "The repository's test suite")


def _new_failure(before: _Outcome, after: _Outcome, must_succeed: bool) -> str | None:
    if broken := sorted((after.failed - before.failed) | (before.passed - after.passed)):
        return f"it breaks {count(len(broken), 'test')}: {', '.join(broken[:5])}"
    status = after.done.status
    is_as_before = status == before.done.status and (after.failed or not must_succeed)
    if status and not is_as_before:
        return f"exit status {status}: {after.done.tail(300)}"
    return None


def _outcome(done: process.Finished, report: Path) -> _Outcome:
    printed = re.sub(r"\x1b\[[\d;]*m", "", f"{done.stdout}\n{done.stderr}")
    passed = set()
    failed = {_dotted("".join(f)) for f in _PRINTED_FAILURE.findall(printed) if done.status}
    with contextlib.suppress(OSError, ElementTree.ParseError):
        for test in ElementTree.parse(report).iter("testcase"):
            name = ".".join(filter(None, (test.get("classname"), test.get("name"))))
            marks = {child.tag for child in test}
            if marks & {"failure", "error"}:
                failed.add(name)
            elif "skipped" not in marks:
                passed.add(name)
    return _Outcome(done, frozenset(passed), frozenset(failed))


def _dotted(node_id: str) -> str:
    """As a JUnit report names the same test."""
    path, bracket, parameters = node_id.partition("[")
    return re.sub(r"/|::", ".", re.sub(r"\.py(?=::|$)", "", path)) + bracket + parameters
