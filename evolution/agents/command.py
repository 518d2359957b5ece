"""Any agent, as the user's own shell command."""

import json
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolution.agents.notices import refuse_a_silent_notice
from evolution.agents.world import outside_any_repository
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, InputError
from evolution.domain.rollout import Reply, ToolCall, Usage
from evolution.session import Session
from evolution.system import process, stand_ins
from evolution.system.folders import scratch_folder, write_candidate
from evolution.text.lines import shorten
from evolution.text.secrets import scrub
from evolution.text.shell import programs_not_found


class UserCommand:
    """Runs --agent-cmd or --proposer-cmd, and meters what it says that it spent."""

    def __init__(
        self, flag: str, command: str, role: str, session: Session, timeout: float
    ) -> None:
        self._flag, self._command, self._timeout = flag, command, timeout
        self._budget, self._role = session.budget, role

    def __call__(self, folder: Path, stdin: str, variables: Mapping[str, str]) -> Reply:
        with self._budget.call(self._role) as bill, scratch_folder() as scratch:
            trace = scratch / "trace.json"
            env = process.user_environment(**variables, EVOLVE_TRACE=str(trace))
            env = outside_any_repository(env, folder)
            try:
                done = process.run(
                    self._command, cwd=folder, stdin=stdin, env=env, timeout=self._timeout
                )
            except CallError as error:
                bill.usage = Usage()  # It may have spent before it was stopped.
                with suppress(CallError):
                    bill.least_usd = self._with_trace("", trace).usage.cost_usd or 0.0
                raise CallError(f"{self._flag} failed: {error}") from None
            if done.status:
                with suppress(CallError):
                    if (spent := self._with_trace("", trace).usage).cost_usd is not None:
                        bill.usage = spent
                raise self._failure(done)
            reply = self._with_trace(done.stdout, trace)
            bill.usage = reply.usage
        if not (done.stdout.strip() or reply.tool_calls):
            refuse_a_silent_notice(done.stderr)
        return replace(reply, not_found=tuple(sorted(programs_not_found(scrub(done.stderr)))))

    def _failure(self, done: process.Finished) -> Exception:
        message = f"{self._flag} exited with status {done.status}: {done.tail() or 'no output'}"
        named = re.findall(r"[\w.][\w./-]*\.\w+", self._command)
        if any(name in done.stderr and Path(name).is_file() for name in named):
            message += "\nThe command runs in a fresh folder, so give its files' absolute paths."
        if done.could_not_start and not self._budget.has_worked(self._role):
            return InputError(f"{message}\nCheck that the program exists and can be executed.")
        return CallError(message)

    def _with_trace(self, text: str, path: Path) -> Reply:
        try:
            trace = json.loads(path.read_bytes()) if path.exists() else {}
            calls = tuple(map(_tool_call, trace.get("tool_calls") or ()))
            figures = [trace.get(name) for name in ("input_tokens", "output_tokens", "cost_usd")]
            if any(f is not None and not (math.isfinite(f) and f >= 0) for f in figures):
                raise ValueError("a figure is negative or not finite")
            if trace.get("triggered") not in (None, True, False):
                raise ValueError("`triggered` must be true or false")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise CallError(
                f"{self._flag} wrote an unreadable EVOLVE_TRACE ({error!r}). It should be like "
                '{"tool_calls": [{"name": "read_file"}], "cost_usd": 0.01}'
            ) from None
        return Reply(text, calls, Usage(*figures), trace.get("triggered"))


class CommandAgent:
    def __init__(self, command: str, session: Session) -> None:
        if session.settings.toolsets:
            raise InputError("--toolsets does not reach --agent-cmd, which has its own. Drop it.")
        self.name = f"command: {shorten(scrub(command), 200)}"
        settings = session.settings
        if settings.reasoning_effort:
            session.note("--reasoning-effort does not reach --agent-cmd, which has its own model.")
        self._needs_cost = settings.max_cost is not None and not settings.allow_unpriced_cmd
        self._run = UserCommand("--agent-cmd", command, "agent", session, session.settings.timeout)

    def __call__(self, task: Task, candidate: Candidate, folder: Path) -> Reply:
        with scratch_folder() as copy, scratch_folder() as scratch:
            write_candidate(candidate, copy)  # Its own copy: the agent may write to it.
            (history := scratch / "history.json").write_text(json.dumps(task.messages), "utf-8")
            variables = {"EVOLVE_CANDIDATE": str(copy), "EVOLVE_HISTORY": str(history)}
            variables |= stand_ins.variables(task.stand_ins, os.environ, watch=True)
            reply = self._run(folder, task.text, variables)
        if self._needs_cost and reply.usage.cost_usd is None:
            raise InputError(
                "--max-cost cannot be kept: no price is known for --agent-cmd. Have it write "
                '{"cost_usd": ...} to the file that EVOLVE_TRACE names, or use --max-rollouts.'
            )
        return reply


def _tool_call(call: Mapping[str, Any]) -> ToolCall:
    def text(value: object) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    given = call.get("arguments")
    arguments = dict(json.loads(given) if isinstance(given, str) else given or {})
    error, result = call.get("error") or None, call.get("result", call.get("output"))
    return ToolCall(str(call["name"]), arguments, text(error), text(result))
