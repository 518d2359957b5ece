"""The real bubblewrap, on files and a server that the tests set up."""

import sys
from pathlib import Path

import pytest

from evolution.domain.errors import CallError, RunError
from evolution.system.sandbox import Sandbox, python_folders, why_unavailable

pytestmark = pytest.mark.skipif(why_unavailable() is not None, reason="bubblewrap does not work")


def test_only_the_work_folder_is_in_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "value")
    (work := tmp_path / "work").mkdir()
    (tmp_path / "cases").write_text("answers")

    done = Sandbox().run("cat ../cases; echo $PRIVATE; touch made ../leak", cwd=work, timeout=60)

    assert done.stdout.strip() == ""
    assert (work / "made").exists() and not (tmp_path / "leak").exists()


@pytest.mark.parametrize("network", [False, True])
def test_the_network_is_closed_unless_asked_for(tmp_path, server, network):
    connect = f"import socket; socket.create_connection(('127.0.0.1', {server.server_port}))"
    sandbox = Sandbox(readable=python_folders(sys.executable), network=network)
    done = sandbox.run([sys.executable, "-c", connect], cwd=tmp_path, timeout=60)
    assert (done.status == 0, "ConnectionRefused" in done.stderr) == (network, not network)


def test_a_sandbox_that_did_not_start_is_no_failed_command(tmp_path):
    assert Sandbox().run("exit 1", cwd=tmp_path, timeout=60).status == 1
    with pytest.raises(RunError, match="did not start"):
        Sandbox(readable=[tmp_path / "missing"]).run("true", cwd=tmp_path, timeout=60)


def test_endless_output_is_stopped(tmp_path):
    with pytest.raises(CallError, match="printed more"):
        Sandbox().run("yes", cwd=tmp_path, timeout=60)


def test_a_hidden_path_inside_a_readable_folder_stays_hidden(tmp_path):
    for name in ("code/tool.py", "code/cases", "code/home/key", "code/home/venv/python", "work/x"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name + "\n")
    code = tmp_path / "code"
    sandbox = Sandbox(readable=[code / "home/venv", code], hidden=[code / "cases", code / "home"])

    look = f"cd {code}; cat tool.py cases home/key home/venv/python"
    done = sandbox.run(look, cwd=tmp_path / "work", timeout=60)

    assert done.stdout.split() == ["code/tool.py", "code/home/venv/python"]


def test_an_interpreter_behind_links_runs_and_shows_nothing_beside_them(tmp_path):
    local, venv = tmp_path / ".local", tmp_path / "venv"
    for folder in (local / "bin", venv / "bin", tmp_path / "work"):
        folder.mkdir(parents=True)
    (local / "private").touch()
    (local / "bin/python3").symlink_to(real := Path(sys.executable).resolve())
    (venv / "bin/python").symlink_to(local / "bin/python3")
    (venv / "pyvenv.cfg").write_text(f"home = {real.parent}\n")
    look = f"import os, sys; print(sys.prefix, os.listdir({str(local)!r}))"

    sandbox = Sandbox(readable=python_folders(venv / "bin/python"))
    done = sandbox.run([str(venv / "bin/python"), "-c", look], cwd=tmp_path / "work", timeout=60)

    assert done.stdout.strip() == f"{venv} ['bin']"
