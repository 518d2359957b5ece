"""Run a reproduction against a candidate: in a fresh checkout, in the sandbox."""

import json
import shlex
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evolution.code.reproduction import Reproduction
from evolution.code.target import CodeTarget
from evolution.core.gates.lent_pytest import lend_pytest
from evolution.core.gates.workspace import is_hermes, python_for, workspace
from evolution.domain.candidate import Candidate, Refusal
from evolution.domain.errors import CallError
from evolution.session import Session
from evolution.store.rows import Row
from evolution.system import process
from evolution.system.sandbox import Sandbox, is_confined

MAX_MEMORY_BYTES = 2 * 2**30
_MAX_FILE_BLOCKS = 2**20
_LEAST_SECONDS, _SLOWDOWN = 30, 20
_MISTAKES = ("SyntaxError", "IndentationError", "NameError", "ModuleNotFoundError")


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    status: int | None
    """None if it was stopped."""
    output: str
    refusal: Refusal | None = None
    mistake: str | None = None
    """Why a failure shows a fault in the reproduction, and not in the code."""
    used_the_code: bool = False
    raised_in: str | None = None
    """The file in which an exception ended it."""

    @property
    def passed(self) -> bool:
        return self.status == 0 and self.refusal is None


@dataclass(frozen=True, slots=True)
class _Usual:
    seconds: float
    writes: list[Any]
    """As the code under trial reported them, which need not be as text."""


_USUAL = Row[_Usual]("usual")


class Trials:
    def __init__(self, session: Session, target: CodeTarget) -> None:
        self._target, self._timeout = target, session.settings.timeout
        self._journal, self._python = session.journal, python_for(session.settings, target)
        self._confined = is_confined(session, "Code that a model wrote")
        self._lent = lend_pytest(self._python, session.cleanup) if is_hermes(target) else []

    def __call__(self, program: Reproduction, candidate: Candidate) -> Trial:
        """The base sets the norm for a program: how long it takes, and where it writes."""
        is_base = candidate.id == self._target.base.id
        usual = None if is_base else _USUAL.get(self._journal, program.path)
        limit = self._timeout
        if usual:
            limit = min(limit, round(_LEAST_SECONDS + _SLOWDOWN * usual.seconds))
        started = time.monotonic()
        try:
            done, facts = self._run(program, candidate, limit)
        except CallError as error:
            refusal = Refusal("limits", f"the code was stopped, since {error}")
            return Trial(status=None, output="", refusal=refusal)
        writes = sorted(set(facts.get("writes", ())))
        if is_base:
            _USUAL.add(self._journal, _Usual(time.monotonic() - started, writes), program.path)
        strays = [path for path in writes if usual and not _is_expected(path, usual, program)]
        ran = set(facts.get("ran", ()))
        return Trial(
            status=done.status,
            output=done.tail(2400),
            refusal=self._refusal(program, done, facts, strays),
            mistake=self._mistake(program, done, facts),
            raised_in=facts.get("raised_in"),
            used_the_code=not ran.isdisjoint(self._target.editable),
        )

    def _run(
        self, program: Reproduction, candidate: Candidate, limit: float
    ) -> tuple[process.Finished, dict[str, Any]]:
        laid_out = candidate.with_files({program.path: program.source.encode()})
        needs = [shlex.quote(self._python)]
        with workspace(
            self._target, laid_out, confined=self._confined, needs=needs, lent=self._lent
        ) as place:
            runner = shutil.copy(Path(__file__).with_name("inside.py"), place.results)
            report = place.results / "report.json"
            words = [self._python, "-B", str(runner), str(report), program.kind, program.path]
            env = {name: place.env[name] for name in ("PATH", "PYTHONPATH") if name in place.env}
            env |= {"TMPDIR": str(place.results), "HERMES_DISABLE_LAZY_INSTALLS": "1"}
            sandbox = place.sandbox or Sandbox(confined=False)
            done = replace(sandbox, max_memory_bytes=MAX_MEMORY_BYTES).run(
                f"ulimit -f {_MAX_FILE_BLOCKS}; exec {shlex.join(words)}",
                cwd=place.folder,
                timeout=limit,
                env=env,
                writable=[place.results],
            )
            stdout, stderr = (s.replace(f"{place.folder}/", "") for s in (done.stdout, done.stderr))
            return process.Finished(done.status, stdout, stderr), _facts(report)

    def _refusal(
        self, program: Reproduction, done: process.Finished, facts: Any, strays: list[str]
    ) -> Refusal | None:
        if strays:
            detail = f"the code writes outside its workspace, or over source files: {strays[0]}"
            return Refusal("sandbox", detail)
        if facts.get("raised") == "MemoryError":
            return Refusal(
                "limits", f"the code needs over {MAX_MEMORY_BYTES // 2**30} GB of memory"
            )
        was_cut_short = not facts or facts.get("raised_in") in self._target.editable
        ran_no_test = program.kind == "pytest" and not facts.get("passed")
        if done.status == 0 and (was_cut_short or ran_no_test):
            return Refusal("special_case", "the reproduction ended before it checked anything")
        return None

    def _mistake(self, program: Reproduction, done: process.Finished, facts: Any) -> str | None:
        raised, place = facts.get("raised"), facts.get("raised_in")
        if place in self._target.editable:
            return None
        if raised in _MISTAKES:
            return f"it raises {raised}"
        if done.status not in (0, 1):
            return f"it exits with {done.status}, and a bug is exit status 1"
        return None


def _is_expected(path: str, usual: _Usual, program: Reproduction) -> bool:
    return path in usual.writes or Path(path).name in program.source


def _facts(report: Path) -> dict[str, Any]:
    """The code could have put anything there, such as a link to a file that it may not read."""
    if report.is_symlink() or not report.is_file():
        return {}
    try:
        facts = json.loads(report.read_bytes())
    except ValueError:
        return {}
    return facts if isinstance(facts, dict) else {}
