"""A process that has imported Hermes, with the folders of the one rollout it runs at a time."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from evolution.agents.hermes import source
from evolution.agents.world import GIT_IDENTITY
from evolution.domain.candidate import Candidate
from evolution.domain.errors import CallError
from evolution.system import process, stand_ins
from evolution.system.folders import scratch_folder, write_candidate
from evolution.system.sandbox import SYSTEM_PATH, Sandbox
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

_START_SECONDS = 300
_STOP_SECONDS = 20


class Slot:
    """Hermes fixes its paths on import, so each rollout's files are moved to the same ones."""

    def __init__(
        self, code: Path, files: Candidate, python: Path, sandbox: Sandbox, model: str
    ) -> None:
        self.files = files
        self.is_fit = False
        """Whether it is idle and clean, and so can take another rollout."""
        with ExitStack() as stack:
            self._root = root = stack.enter_context(scratch_folder())
            self._log = stack.enter_context(tempfile.TemporaryFile())
            for name in ("home", "work", "tmp", "shm", "bin"):
                (root / name).mkdir()
            if files.files:
                source.overlay(code, root / "code", files)
                code = root / "code"
            prefix = _confining(sandbox, root, code) if sandbox.confined else []
            seen, code = (Path("/rollout"), Path("/hermes")) if prefix else (root, code)
            command = [*prefix, str(python), "-B", "-s", str(code / source.WORKER), model]
            env = _environment(seen, python, sandbox.confined)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
            self._process = stack.enter_context(
                process.started(command, cwd=root / "work", env=env, bufsize=0, **pipes)
            )
            self._stack = stack.pop_all()
        self._unread = b""
        self._mount_points: set[Path] = set()

    def await_ready(self) -> None:
        try:
            self.receive(time.monotonic() + _START_SECONDS)
        except TimeoutError:
            raise CallError(f"Hermes did not start in {_START_SECONDS} seconds") from None
        # An interpreter that lives under /tmp is mounted on folders that must stay.
        self._mount_points = set((self._root / "tmp").rglob("*"))
        _empty(self._root / "home")
        self.is_fit = True

    @contextlib.contextmanager
    def running(
        self, job: dict[str, Any], home: Candidate, folder: Path, programs: Path | None
    ) -> Iterator[None]:
        """Start the job. However the block ends, the rollout's processes end with it."""
        self.is_fit, self._has_ended = False, False
        write_candidate(home, self._root / "home" / ".hermes")
        _move_contents(folder, self._root / "work")
        if programs:
            stand_ins.lend(programs, self._root / "bin")
        self._keep_reachable(folder)
        self.send(job)
        try:
            yield
        finally:
            self._stop()
            try:
                _move_contents(self._root / "work", folder)
                for name in ("home", "tmp", "shm", "bin"):
                    _empty(self._root / name, self._mount_points)
            except OSError as error:
                raise CallError(f"Hermes's files could not be collected: {error}") from None
            self.is_fit = self._has_ended and all(p.exists() for p in self._mount_points)

    def send(self, message: dict[str, Any] | None) -> None:
        assert self._process.stdin
        data = memoryview(json.dumps(message).encode() + b"\n")
        with contextlib.suppress(BrokenPipeError, ValueError):  # `receive` will say why.
            while data:
                data = data[self._process.stdin.write(data) :]

    def receive(self, deadline: float) -> dict[str, Any]:
        pipe = self._process.stdout
        assert pipe
        while b"\n" not in self._unread:
            try:
                is_ready = select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]
                data = pipe.read(2**20) if is_ready else None
            except (ValueError, OSError):
                raise CallError("Hermes was stopped") from None
            if data is None:
                raise TimeoutError
            if not data or len(self._unread) > 4 * process.MAX_OUTPUT_BYTES:
                raise CallError(f"Hermes's process ended:\n{self._last_words()}")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        message: dict[str, Any] = json.loads(line)
        self._has_ended = "outcome" in message
        return message

    def close(self) -> None:
        """The worker is given a moment to end what its rollout started."""
        assert self._process.stdin
        self._process.stdin.close()
        if not self.is_fit:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
        self._stack.close()

    def _keep_reachable(self, folder: Path) -> None:
        """A set-up may have written the folder's own path, as that of a git remote."""
        if folder.is_relative_to("/tmp"):
            link = self._root / "tmp" / folder.relative_to("/tmp")
            with contextlib.suppress(OSError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to("/rollout/work")

    def _stop(self) -> None:
        if self._has_ended:
            return
        self.send(None)
        deadline = time.monotonic() + _STOP_SECONDS
        try:
            while not self._has_ended:
                self.receive(deadline)
        except (TimeoutError, CallError):
            self._process.kill()
            self._process.wait()

    def _last_words(self) -> str:
        if self._log.closed:
            return "the run was stopped"
        size = os.fstat(self._log.fileno()).st_size
        text = os.pread(self._log.fileno(), 4000, max(0, size - 4000)).decode(errors="replace")
        return shorten(scrub("\n".join(text.strip().splitlines()[-6:])), 800) or "no output"


def _confining(sandbox: Sandbox, root: Path, code: Path) -> list[str]:
    """Whatever can be written to is a folder of ours, emptied after each rollout."""
    words = [*sandbox.prefix([], tmp=root / "tmp"), "--ro-bind", str(code), "/hermes"]
    words += ["--ro-bind", str(root / "bin"), "/rollout/bin"]
    for name, seen in (("home", "/rollout/home"), ("work", "/rollout/work"), ("shm", "/dev/shm")):
        words += ["--bind", str(root / name), seen]
    return [*words, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/rollout/work"]


def _environment(root: Path, python: Path, confined: bool) -> dict[str, str]:
    path = SYSTEM_PATH if confined else os.environ.get("PATH", SYSTEM_PATH)
    return {
        **stand_ins.variables(root / "bin", {"PATH": f"{python.parent}{os.pathsep}{path}"}),
        **GIT_IDENTITY,
        "LANG": "C.UTF-8",
        "HOME": str(root / "home"),
        "TMPDIR": "/tmp" if confined else str(root / "tmp"),
        "HERMES_HOME": str(root / "home" / ".hermes"),
        "TERMINAL_CWD": str(root / "work"),
        "HERMES_WRITE_SAFE_ROOT": str(root / "work"),
        "HERMES_DISABLE_LAZY_INSTALLS": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        # On macOS a forked process must not ask the system for its proxies.
        "no_proxy": "*",
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    }


def _move_contents(folder: Path, to: Path) -> None:
    for path in list(folder.iterdir()):
        shutil.move(path, to / path.name)


def _empty(folder: Path, keeping: set[Path] | frozenset[Path] = frozenset()) -> None:
    for path in list(folder.iterdir()):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif path in keeping:
            _empty(path, keeping)
        else:
            with scratch_folder() as bin_:  # Its removal copes with read-only folders.
                path.chmod(0o700)
                path.rename(bin_ / "old")
