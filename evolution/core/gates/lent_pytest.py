"""Our own pytest, for an interpreter that has none, as Hermes's has not."""

import shutil
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from evolution.system import process
from evolution.system.folders import scratch_folder

_PACKAGES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
"""All are pure Python, so they run on any interpreter."""
_MISSING = """
import sys
from importlib.util import find_spec
print(*(name for name in sys.argv[1:] if not find_spec(name)))
"""


def lend_pytest(python: str, cleanup: ExitStack) -> list[Path]:
    """The folders to import from. Only what the interpreter lacks is lent, so none is shadowed."""
    asked = process.run([python, "-B", "-c", _MISSING, *_PACKAGES], cwd=Path("/"), timeout=60)
    if "pytest" not in (missing := asked.stdout.split()):
        return []
    folder = cleanup.enter_context(scratch_folder())
    for name in missing:
        spec = find_spec(name)
        assert spec and spec.origin
        if (file := Path(spec.origin)).name == "__init__.py":
            shutil.copytree(file.parent, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(file, folder)
    return [folder]
