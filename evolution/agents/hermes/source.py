"""A copy of Hermes's code to run from.

Run in place, Hermes would load and rewrite the checkout's `.env`, and its shell would see whatever
else the checkout holds.
"""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from evolution.domain.candidate import Candidate
from evolution.system.folders import write_candidate

WORKER = "evolve_worker.py"
PROBE = "evolve_probe.py"
_SCRIPTS = {WORKER: "inside/worker.py", PROBE: "inside/probe.py"}
_ALSO_NEEDED = ("__pycache__", "locales", "plugins", "pyproject.toml")


def copy_code(source: Path, to: Path, private: Collection[Path]) -> None:
    """Modification times are kept, so that Hermes's cached bytecode still counts."""
    tops = _top_names(source)

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name.startswith(".")
            or name == "node_modules"
            or Path(folder, name) in private
            or (Path(folder) == source and name not in tops)
        ]

    shutil.copytree(source, to, ignore=left_out, ignore_dangling_symlinks=True)
    for folder in (to, *(path for path in to.rglob("*") if path.is_dir())):
        folder.chmod(0o755)  # A Nix store's folders are read-only.
    for name, own in _SCRIPTS.items():
        shutil.copy(Path(__file__).parent / own, to / name)


def overlay(code: Path, to: Path, files: Candidate) -> None:
    shutil.copytree(code, to, copy_function=os.link)
    write_candidate(files, to)
    for name in map(Path, files.files):
        for stale in (to / name.parent).glob(f"__pycache__/{name.stem}.*.pyc"):
            stale.unlink()


def _top_names(source: Path) -> set[str]:
    for record in source.glob("hermes_agent-*.dist-info/RECORD"):  # A wheel, among other packages.
        lines = record.read_text(encoding="utf-8").splitlines()
        return {line.split(",")[0].split("/")[0] for line in lines} | {"__pycache__"}
    modules = [*source.glob("*.py"), *(path.parent for path in source.glob("*/__init__.py"))]
    return {path.name for path in modules if path.name != "tests"} | set(_ALSO_NEEDED)
