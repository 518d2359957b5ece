"""The one place that starts other programs: each is timed, capped and ended with its children."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from evolution.domain.errors import CallError, RunError
from evolution.text.lines import shorten
from evolution.text.secrets import scrub

MAX_OUTPUT_BYTES = 8 * 2**20
_GITHUB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_running: set[subprocess.Popen[bytes]] = set()
_runs: set[object] = set()
_runs_change = threading.Lock()
_starting = threading.Lock()


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def could_not_start(self) -> bool:
        """The shell found no such program, or could not execute it."""
        return self.status in (126, 127)

    def tail(self, max_chars: int = 600) -> str:
        """What it printed, fit for a message."""
        return shorten(scrub(f"{self.stdout.strip()}\n{self.stderr.strip()}".strip()), max_chars)


def user_environment(**more: str) -> dict[str, str]:
    """The user's variables, less the tokens that could publish something."""
    return {k: v for k, v in os.environ.items() if k not in _GITHUB_TOKENS} | more


@contextlib.contextmanager
def started(command: str | Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that ends with the block, as its children do. A string is run by the shell."""
    with _starting:
        shell = isinstance(command, str)
        _running.add(
            process := subprocess.Popen(command, shell=shell, start_new_session=True, **options)
        )
    with process:
        try:
            yield process
        finally:
            _end(process)
            _running.discard(process)


def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Finished:
    """Raises CallError if the command runs too long or prints too much."""
    # Files, not pipes: a background child that holds a pipe open would keep us waiting.
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        env = user_environment() if env is None else env
        streams = {"stdin": given, "stdout": out, "stderr": err}
        with started(command, cwd=cwd, env=env, pass_fds=pass_fds, **streams) as process:
            _wait(process, timeout, (out, err))
            if process not in _running:  # Its status would read as the command's own failure.
                raise RunError("The run was stopped.")
        return Finished(process.returncode, _read(out), _read(err))


@contextlib.contextmanager
def one_run() -> Iterator[None]:
    """A program may have several runs under way. The last to finish ends what is left."""
    with _runs_change:
        _runs.add(token := object())
    try:
        yield
    finally:
        with _runs_change:
            _runs.remove(token)
            for process in () if _runs else list(_running):
                _running.discard(process)
                _end(process)


def end_all() -> None:
    """Just before this program exits. A worker that was about to start one now never will."""
    _starting.acquire(timeout=5)
    for process in list(_running):
        _end(process)


def _wait(process: subprocess.Popen[bytes], timeout: float, outputs: Sequence[IO[bytes]]) -> None:
    # Popen.wait(timeout) polls with growing sleeps; a blocked thread sees the exit at once.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    deadline = time.monotonic() + timeout
    while True:
        waiter.join(min(0.05, timeout))
        if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in outputs):
            raise CallError(f"it printed more than {MAX_OUTPUT_BYTES // 2**20} MB")
        if not waiter.is_alive():
            return
        if time.monotonic() > deadline:
            raise CallError(f"it timed out after {timeout:g} seconds")


def _end(process: subprocess.Popen[bytes]) -> None:
    """With children that left its group, as `timeout` does, or its session, as agents' tools do."""
    import psutil

    gone = ProcessLookupError, PermissionError, psutil.NoSuchProcess
    others = []
    if process.returncode is None:
        with contextlib.suppress(*gone):
            others = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    with contextlib.suppress(*gone):
        os.killpg(process.pid, signal.SIGKILL)
    for pid in psutil.pids():
        with contextlib.suppress(*gone):
            if pid in others or os.getsid(pid) == process.pid:
                os.kill(pid, signal.SIGKILL)


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")
