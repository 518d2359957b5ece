"""`--cluster`, with a real Dask scheduler and workers on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from support.project import AGENT, RULES, cases, route

pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    """The address, and the two workers' processes. Each worker knows its own WORKER number."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:

        def start(*words, **variables):
            command = [sys.executable, "-m", f"distributed.cli.dask_{words[0]}", *words[1:], *local]
            log = stack.enter_context((tmp_path / f"{words[0]}.log").open("a"))
            process = subprocess.Popen(
                command, env=os.environ | variables, cwd=tmp_path, stderr=log
            )
            stack.callback(process.wait), stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [
            start("worker", address, "--nthreads", "2", "--no-nanny", WORKER=str(n)) for n in (0, 1)
        ]
        deadline = time.monotonic() + 120
        while (tmp_path / "worker.log").read_text().count("Registered to") < 2:
            assert time.monotonic() < deadline, (tmp_path / "worker.log").read_text()
            time.sleep(0.1)
        yield address, workers


def test_a_run_outlives_a_killed_worker_and_counts_every_attempt(project, server, cluster):
    address, workers = cluster
    log = project.folder / "log"
    dies = (
        f"[ $WORKER = 0 ] && [ $(wc -l < {log}) -gt 12 ] && "
        f"{{ kill -{signal.SIGKILL} {workers[0].pid}; exit 1; }}"
    )
    agent = f"echo $WORKER >> {log}; {dies}; {{ cat link; ship; }} > copy.txt; {AGENT}"
    (project.folder / "note.bin").write_bytes(b"hi\0")
    world = {
        "files": {"note": {"path": "note.bin"}},
        "setup": "ln -s note link; mkdir .git",
        "commands": [{"match": "ship", "stdout": "ahoy"}],
        "assert": [
            {"type": "regex", "value": "hi.ahoy", "path": "copy.txt"},
            {"type": "ran", "value": "ship"},
        ],
        "check": "test -L link -a -d .git",
    }
    project.write_cases([row | world for row in cases()])
    flags = "--cluster", address, "--iterations", 1

    ran = project.evolve_skill(*flags, agent=agent, proposer=project.appending(RULES))

    assert ran.verdict == ("improved", None)
    assert workers[0].poll() == -signal.SIGKILL
    assert set(log.read_text().split()) == {"0", "1"}
    assert len(log.read_text().split()) <= ran.result["usage"]["rollouts"]

    project.write_cases(cases())
    server.models["gpt-4o"] = route
    flags += (*server.flags(eval="gpt-4o"),)
    by_model = project.evolve_skill(*flags, agent=None, proposer=project.appending(RULES))
    assert by_model.verdict == ("improved", None)
    assert by_model.result["usage"]["by_role"]["agent"]["calls"] == len(server.to("gpt-4o"))
    assert by_model.result["usage"]["cost_usd"] > 0


@pytest.mark.parametrize(
    ("flags", "said"), [(["--max-cost", 1], "Use --max-rollouts"), ([], "Start `dask scheduler`")]
)
def test_a_cluster_that_cannot_be_used_is_refused_at_once(project, flags, said):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert said in project.evolve_skill("--cluster", address, *flags, status=2).stderr
