"""Run any agent in a case's world: its files, set-up, stand-ins and later turns.

An agent's part is small. It puts `task.stand_ins` first on its commands' PATH (see
`system.stand_ins.variables`), and tells its model `task.history`.
"""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from evolution.agents.replay import stand_ins_for
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Task, Turn
from evolution.domain.errors import CallError, InputError
from evolution.domain.rollout import Agent, Reply
from evolution.domain.world import Copied, Recorded, StandIn
from evolution.session import Session
from evolution.system import copies, left_behind, process, sandbox, stand_ins
from evolution.system.folders import write_candidate

GIT_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Developer"), ("EMAIL", "developer@example.com"))
}
# Both arms get the same commits, whatever the clock and the user's own configuration say.
_SAME_GIT = GIT_IDENTITY | {
    "GIT_AUTHOR_DATE": "2025-01-06T12:00:00Z",
    "GIT_COMMITTER_DATE": "2025-01-06T12:00:00Z",
    "GIT_CONFIG_GLOBAL": "/dev/null",
}
_MAX_SETUP_MEMORY_BYTES = 4 * 2**30
_PROGRAM = re.compile(r"[\s*]*(\w[\w.+-]*)(?:[\s*]|$)")


class BrokenCase(CallError):
    """Its set-up failed, so no agent was run."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """A case without its answer: all that is needed to attempt it."""

    task: Task
    where: str
    setup: str | None
    is_users_own: bool
    commands: tuple[StandIn, ...]
    follow_ups: tuple[str, ...]
    watched: frozenset[str]
    """The programs whose calls an `assert` asks about."""

    @classmethod
    def of(cls, case: Case) -> "Scene":
        asked = (_PROGRAM.match(a.value) for a in case.asserts or () if a.kind == "ran")
        return cls(
            task=case.task,
            where=case.where or case.id or "a case",
            setup=case.setup,
            is_users_own=case.source == "golden" and case.is_approved,
            commands=(*case.commands, *stand_ins_for(case.recorded)),
            follow_ups=case.follow_ups,
            watched=frozenset(found[1] for found in asked if found),
        )


@dataclass(frozen=True, slots=True)
class InWorld:
    session: Session
    agent: Agent

    def __call__(self, scene: Scene, candidate: Candidate, folder: Path) -> Reply:
        """`folder` holds the case's files. The reply is the last, with the trace of every turn."""
        set_up(self.session, scene, folder)
        before = left_behind.snapshot(folder)
        is_served = scene.commands or scene.watched
        serving = stand_ins.serving(scene.commands, scene.watched) if is_served else nullcontext()
        with serving as served:
            task = replace(scene.task, stand_ins=served.folder if served else None)
            reply = self._converse(task, scene.follow_ups, candidate, folder)
        if served:
            reply = replace(
                reply, stand_in_calls=tuple(served.calls), watched=tuple(served.watched)
            )
        return replace(reply, files=left_behind.changes(before, folder))

    def _converse(
        self, task: Task, follow_ups: tuple[str, ...], candidate: Candidate, folder: Path
    ) -> Reply:
        whole = last = self.agent(task, candidate, folder)
        for message in follow_ups:
            calls = (
                Recorded(c.name, c.arguments, c.result or c.error or "") for c in last.tool_calls
            )
            history = *task.history, Turn(task.text, last.text, tuple(calls))
            task = replace(task, text=message, history=history)
            last = self.agent(task, candidate, folder)
            whole = replace(
                last,
                tool_calls=whole.tool_calls + last.tool_calls,
                not_found=whole.not_found + last.not_found,
                usage=whole.usage + last.usage,
                triggered=whole.triggered or last.triggered,
                earlier=history,
            )
        return whole


def lay_out(case: Case, folder: Path) -> None:
    for name, copied in sorted(case.copies.items()):
        _copy(copied, folder / name, case.where)
    if case.files:
        write_candidate(Candidate({k: v.encode() for k, v in case.files.items()}), folder)


def set_up(session: Session, scene: Scene, folder: Path) -> None:
    """The user's own command runs as their `check` does, and anyone else's in the sandbox."""
    if not scene.setup:
        return
    timeout = session.settings.timeout
    try:
        if scene.is_users_own:
            env = outside_any_repository(process.user_environment(**_SAME_GIT), folder)
            done = process.run(scene.setup, cwd=folder, timeout=timeout, env=env)
        else:
            path = {"PATH": sandbox.PATH_WITH_PYTHON}
            env = outside_any_repository(_SAME_GIT | path, folder)
            done = _sandbox(session).run(scene.setup, cwd=folder, timeout=timeout, env=env)
    except CallError as error:
        raise BrokenCase(f"{scene.where} is broken. Its `setup` did not end: {error}") from None
    if done.status:
        raise BrokenCase(
            f"{scene.where} is broken. Its `setup` exited with status {done.status}: "
            f"{done.tail() or 'no output'}"
        )


def outside_any_repository(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Under a git hook, or with scratch folders inside a checkout, git would find the user's."""
    pointing = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
    kept = {name: value for name, value in env.items() if name not in pointing}
    return kept | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}


def _sandbox(session: Session) -> sandbox.Sandbox:
    return sandbox.Sandbox(
        confined=sandbox.is_confined(session, "The `setup` of a case that you did not write"),
        readable=sandbox.own_python(),
        hidden=[*sandbox.private_paths(session), sandbox.PACKAGE],
        max_memory_bytes=_MAX_SETUP_MEMORY_BYTES,
    )


def _copy(copied: Copied, to: Path, where: str) -> None:
    try:
        if copies.digest_of(Path(copied.source)) == copied.digest:
            return copies.copy(Path(copied.source), to)
        cause = "it has changed since the run began"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise InputError(f"{where}: {copied.path!r} cannot be copied: {cause}. Put it back as it was.")
