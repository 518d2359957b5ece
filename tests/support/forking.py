"""Run `python -m evolution ...` in a process that is forked from one with the imports done.

Those imports take longer than most runs under test. Each run still has a process, a session,
streams, an environment and an exit status of its own.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "support.preloaded"])


def _read_at_start():
    return {k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LANG", "LC_"))}


_USUAL = _read_at_start()


def run_module(module, arguments, *, cwd, timeout):
    if _read_at_start() != _USUAL:  # Only a new interpreter would heed the test's change.
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        given = module, arguments, cwd, dict(os.environ), streams
        child = _FORKS.Process(target=_as_main, args=given)
        _start(child)
        try:
            child.join(timeout)
        finally:
            child.kill()
            child.join()
        said = [stream.read_text() for stream in streams]
    return subprocess.CompletedProcess(arguments, child.exitcode, *said)


def _start(child):
    """The server finds what it preloads by PYTHONPATH alone, and has no use for pytest's main."""
    main, path = sys.modules["__main__"], os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), path]))
    sys.modules["__main__"] = type(sys)("__main__")
    try:
        child.start()
    finally:
        sys.modules["__main__"] = main
        del os.environ["PYTHONPATH"]
        os.environ.update({"PYTHONPATH": path} if path else {})


def _as_main(module, arguments, cwd, environment, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = [module, *arguments]
    sys.modules.pop(module if "." in module else f"{module}.__main__", None)
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()
