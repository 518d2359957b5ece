"""A program that fails while the bug is there, and the regression test that it becomes."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evolution.core.pr_builder import slug
from evolution.domain.candidate import Origin
from evolution.domain.case import fingerprint
from evolution.domain.errors import InputError
from evolution.system.committed import read_committed
from evolution.text.frontmatter import BOM
from evolution.text.secrets import find_secrets

FOLDER = "tests/regressions"
_HAS_TESTS = re.compile(r"^(?:(?:async )?def test|class Test|class \w+\(.*TestCase)", re.MULTILINE)
_RUNS_ITSELF = re.compile(r"^(?:if __name__\b|test\w*\(|sys\.exit\()", re.MULTILINE)
_WRAPPER = '''"""The reproduction of a bug that was fixed. It exits 1 while the bug is there."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_bug_stays_fixed():
    imports = os.pathsep.join([str(ROOT), str(ROOT / "src")])
    done = subprocess.run(
        [{program}, {path!r}],
        cwd=ROOT,
        env={{**os.environ, "PYTHONPATH": imports}},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
'''


@dataclass(frozen=True, slots=True)
class Reproduction:
    path: str
    """Where it is run, and where it ships, in the repository."""
    source: str
    is_committed: bool = False

    @property
    def kind(self) -> str:
        if not self.path.endswith(".py"):
            return "shell"
        return "pytest" if _is_pytest(self.source) else "script"

    @property
    def files(self) -> dict[str, bytes]:
        """What the pull request gains: the reproduction, and for a script a test that runs it."""
        files = {} if self.is_committed else {self.path: self.source.encode()}
        if self.kind != "pytest":
            program = "sys.executable" if self.kind == "script" else '"bash"'
            name = f"{FOLDER}/test_{_stem(PurePosixPath(self.path).stem, self.source)}.py"
            files[name] = _WRAPPER.format(program=program, path=self.path).encode()
        return files


def placed(name: str, source: str, suffix: str = ".py") -> Reproduction:
    prefix = "test" if suffix == ".py" and _is_pytest(source) else "repro"
    return Reproduction(f"{FOLDER}/{prefix}_{_stem(name, source)}{suffix}", source)


def read(file: Path, origin: Origin) -> Reproduction:
    """One that lies in the repository keeps its path, where its imports may depend on that."""
    if not file.is_file():
        raise InputError(f"--repro {file} is not a file. Check the path.")
    if file.suffix not in (".py", ".sh"):
        raise InputError(f"--repro {file} must be a Python script, a pytest file or a .sh script.")
    try:
        source = file.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"--repro {file} is not UTF-8 text. Save it as UTF-8.") from None
    if find_secrets(source):
        raise InputError(
            f"--repro {file} holds something that looks like a key, and it would ship in the "
            "pull request. Take that out."
        )
    file, root = file.resolve(), origin.root.resolve()
    if not file.is_relative_to(root):
        return placed(file.stem, source, file.suffix)
    path = file.relative_to(root).as_posix()
    committed = read_committed(origin, [path]).files.get(path)
    own = Reproduction(path, source, is_committed=committed == source.encode())
    needs_its_place = committed or own.kind == "pytest" or "__file__" in source
    return own if needs_its_place else placed(file.stem, source, file.suffix)


def _is_pytest(source: str) -> bool:
    return bool(_HAS_TESTS.search(source.removeprefix(BOM))) and not _RUNS_ITSELF.search(source)


def _stem(name: str, source: str) -> str:
    """The digest keeps it from replacing the test of an earlier bug."""
    words = re.sub(r"^(?:test|repro)_", "", slug(name).replace("-", "_"))
    return re.sub(r"(?:_[0-9a-f]{6})?$", f"_{fingerprint(source)[:6]}", words, count=1)
