"""Programs that answer in place of real ones.

Each only passes its command line to this process over a socket. So the answers to other calls,
and the record of those made, are never in a file that an agent could read or rewrite.
"""

import os
import select
import shlex
import shutil
import socket
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from evolution.domain.errors import CallError
from evolution.domain.world import StandIn, StandInCall
from evolution.system.folders import scratch_folder, write_script
from evolution.text.shell import fits

_PYTHON = Path(sys.executable).resolve()
READABLE = tuple({Path(sys.base_prefix), Path(sys.base_prefix).resolve(), _PYTHON} - {Path.home()})
"""What a sandbox must show, for the stand-ins to run in it."""

_MAX_CALLS, _MAX_LINE_BYTES, _MAX_ADDRESS_BYTES = 5000, 2**16, 100
_WATCHED = "watched"
_CLIENT = f"""\
import _socket, posix, sys
posix.chdir(sys.argv[0].rpartition("/")[0])
line = _socket.socket(_socket.AF_UNIX)
line.connect(".socket")
line.sendall(" ".join(sys.argv[1:]).encode(errors="replace")[:{_MAX_LINE_BYTES}])
line.shutdown(_socket.SHUT_WR)
head, _, rest = b"".join(iter(lambda: line.recv(65536), b"")).partition(b"\\n")
status, length = map(int, head.split())
try:
    sys.stderr.buffer.write(rest[length:])
    sys.stderr.flush()
    sys.stdout.buffer.write(rest[:length])
    sys.stdout.flush()
except BrokenPipeError:
    pass
posix._exit(status)
"""


@dataclass(frozen=True, slots=True)
class Served:
    folder: Path
    answers: Sequence[StandIn]
    calls: list[StandInCall] = field(default_factory=list)
    watched: list[str] = field(default_factory=list)
    """The command lines of real programs."""

    def answer(self, line: str) -> StandIn:
        program = line.partition(" ")[0]
        if all(program != answer.program for answer in self.answers):
            self.watched.append(line)
            return StandIn(line)
        found = next((a for a in self.answers if fits(line, a.match)), None)
        output = found.stdout + found.stderr if found else ""
        self.calls.append(StandInCall(line, found is not None, output))
        return found or StandIn(line, "", f"{program}: this call is not available here\n", 1)


@contextmanager
def serving(answers: Sequence[StandIn], watched: Collection[str] = ()) -> Iterator[Served]:
    """The `watched` programs run for real, and their calls are noted."""
    with ExitStack() as stack:
        served = Served(stack.enter_context(scratch_folder()) / "bin", answers)
        _write_programs(served.folder, {answer.program for answer in answers}, watched)
        listener = stack.enter_context(_listening(served.folder))
        stopped, stop = map(stack.enter_context, socket.socketpair())
        thread = threading.Thread(target=_serve, args=(served, listener, stopped), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.close)
        yield served
    if len(served.calls) + len(served.watched) >= _MAX_CALLS:
        raise CallError(f"the agent called its programs {_MAX_CALLS:,} times, the limit")


def variables(
    folder: Path | None, env: Mapping[str, str], *, watch: bool = False
) -> dict[str, str]:
    """What to add to `env`, so that a process finds the stand-ins in `folder` first.

    With `watch`, for an agent outside the sandbox that may not say which commands it ran.
    """
    if folder is None:
        return {}
    first = [folder, *([folder.parent / _WATCHED] if watch else [])]
    path = os.pathsep.join([*map(str, first), env.get("PATH", os.defpath)])
    return {"PATH": path, "BASH_ENV": str(folder / ".first")}


def lend(folder: Path, to: Path) -> None:
    """Fill a folder that a running sandbox already shows. A socket can be linked, not copied."""
    for path in folder.iterdir():
        os.link(path, to / path.name)


def _write_programs(folder: Path, programs: Collection[str], watched: Collection[str]) -> None:
    def call(program: str) -> str:
        return f'{shlex.quote(str(_PYTHON))} -I -S "${{0%/*}}/../bin/.call" {program} "$@"'

    folder.mkdir()
    (folder / ".call").write_text(_CLIENT, encoding="utf-8")
    # A login shell sets its PATH anew, and bash reads this file after that.
    write_script(folder / ".first", 'PATH="${BASH_ENV%/*}:$PATH"')
    for program in programs:
        write_script(folder / program, f"exec {call(program)}")
    for program in set(watched).difference(programs):
        real = shutil.which(program)
        then = f'exec {shlex.quote(real)} "$@"' if real else f"PATH=/nowhere exec {program}"
        write_script(folder.parent / _WATCHED / program, f"{call(program)}\n{then}")


@contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        held = os.open(folder, os.O_RDONLY)
        try:
            is_short = len(os.fsencode(folder / ".socket")) < _MAX_ADDRESS_BYTES
            listener.bind(f"{folder if is_short else f'/proc/self/fd/{held}'}/.socket")
        finally:
            os.close(held)
        listener.listen(128)
        yield listener


def _serve(served: Served, listener: socket.socket, stopped: socket.socket) -> None:
    waiting = select.poll()
    for one in (listener, stopped):
        waiting.register(one, select.POLLIN)
    while stopped.fileno() not in dict(waiting.poll()):
        with suppress(OSError), listener.accept()[0] as caller, caller.makefile("rb") as said:
            caller.settimeout(5)
            line = said.read(_MAX_LINE_BYTES).decode(errors="replace")
            if len(served.calls) + len(served.watched) < _MAX_CALLS:
                found = served.answer(line)
                out, err = found.stdout.encode(), found.stderr.encode()
                caller.sendall(b"%d %d\n" % (found.exit, len(out)) + out + err)
