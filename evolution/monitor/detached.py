"""Runs that an agent asks for: quoted first, then started apart from whoever asked."""

import os
import secrets
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolution.core.pr_builder import slug
from evolution.domain.errors import InputError
from evolution.session import new_run_folder
from evolution.store import runs
from evolution.store.journal import JOURNAL_NAME
from evolution.system import process
from evolution.text.lines import shorten

_EVOLVE = (sys.executable, "-P", "-m", "evolution")
_STOP_SECONDS = 20


@dataclass(frozen=True, slots=True)
class _Plan:
    name: str
    arguments: tuple[str, ...]


class Runner:
    def __init__(self) -> None:
        self._plans: dict[str, _Plan] = {}
        self._children: dict[Path, subprocess.Popen[bytes]] = {}

    def plan(self, name: str, arguments: list[str]) -> dict[str, Any]:
        """Only a run that has been quoted can be started, and only once."""
        quote = evolve(*arguments, "--dry-run")
        plan_id = secrets.token_hex(4)
        self._plans[plan_id] = _Plan(name, tuple(arguments))
        return {"plan_id": plan_id, "quote": quote}

    def start(self, plan_id: str) -> dict[str, Any]:
        plan = self._plans.pop(plan_id, None)
        if plan is None:
            raise InputError(
                f"There is no plan {plan_id!r}, or it has been started. Call plan first."
            )
        out = new_run_folder(slug(plan.name))
        return self._launch(out, [*plan.arguments, f"--out={out}"])

    def resume(self, out: Path) -> dict[str, Any]:
        if runs.is_running(out):
            raise InputError(f"{out} is still running.")
        return self._launch(out, ["resume", str(out)])

    def cancel(self, out: Path) -> dict[str, Any]:
        # The lock is held only while the run's process lives, so its id has not been reused.
        if not runs.is_running(out):
            raise InputError(f"{out} is not running.")
        os.kill(runs.process_of(out), signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while runs.is_running(out) and time.monotonic() < deadline:
            time.sleep(0.1)
        return self.status(out)

    def status(self, out: Path) -> dict[str, Any]:
        child, log = self._children.get(out), out / "output.log"
        found = (
            runs.status_of(out)
            if (out / JOURNAL_NAME).exists()
            else {"out": str(out), "state": "stopped"}
        )
        if child and child.poll() is None:
            found["state"] = "running"
        if log.exists() and found["state"] in ("running", "stopped"):
            found["last_lines"] = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
        return found

    def known(self, out: str) -> Path:
        """An agent may name the folders of runs, and no others."""
        folder = Path(out).resolve()
        if folder not in self._children and all(
            run["out"] != str(folder) for run in runs.all_runs()
        ):
            raise InputError(f"{out} is not the folder of a run. Call status to list them.")
        return folder

    def _launch(self, out: Path, arguments: list[str]) -> dict[str, Any]:
        out.mkdir(parents=True, exist_ok=True)
        with (out / "output.log").open("ab") as log:
            self._children[out] = subprocess.Popen(
                [*_EVOLVE, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return {"out": str(out), "state": "running"}


def evolve(*arguments: str, may_fail: bool = False) -> str:
    """What a quick command prints. It runs apart, so that it cannot write to the protocol."""
    done = process.run([*_EVOLVE, *arguments], cwd=Path.cwd(), env=os.environ, timeout=280)
    said = f"{done.stderr.strip()}\n{done.stdout.strip()}".strip()
    if done.status and not may_fail:
        raise InputError(shorten(said, 4000))
    return said
