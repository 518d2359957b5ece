"""Nothing is left running when the terminal closes."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

# The command takes the terminal as its own, so that the kernel tells it of the closing.
IN_A_TERMINAL = (
    "import fcntl, runpy, signal, termios; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
    "fcntl.ioctl(0, termios.TIOCSCTTY, 0); runpy.run_module('evolution', run_name='__main__')"
)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("wrapper", ["timeout 200", "setsid -w"])
def test_closing_the_terminal_ends_the_agents_and_clears_their_folders(project, wrapper):
    (pids := project.new_path("pids")).touch()
    (scratch := project.new_path("scratch")).mkdir()
    agent = f"{wrapper} sh -c 'echo $$ >> {pids}; exec sleep 100'; true"
    arguments = project.skill_arguments(agent=agent)
    window, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = [sys.executable, "-c", IN_A_TERMINAL, *arguments]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, start_new_session=True, env=env, **streams) as run:
        os.close(terminal)
        os.set_blocking(window, False)
        while not pids.read_text() and run.poll() is None:
            with suppress(OSError):
                os.read(window, 2**16)
            time.sleep(0.05)
        os.close(window)
        run.wait(60)

    agents = list(map(int, pids.read_text().split()))
    left = list(filter(is_running, agents))
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert agents
    assert (left, run.returncode, list(scratch.glob("evolve-*"))) == ([], 130, [])
