"""`evolve check` on a folder of skills, and on ten copies of it, as a first and a later check.

python benchmarks/check_speed.py HERMES_SOURCE
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from evolution.skills.find import skills_below


def lay_out(source: Path, folder: Path, copies: int) -> int:
    """Each copy's text files differ, so that no cache helps."""
    skills = skills_below(source)
    for number in range(copies):
        for skill in skills:
            copy = folder / "skills" / f"{skill.name}-{number}"
            shutil.copytree(skill.path.parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
            for page in copy.rglob("*.md"):
                text = re.sub(rb"(?m)^name: .*", b"name: " + copy.name.encode(), page.read_bytes())
                page.write_bytes(text + b"\nCopy %d.\n" % number)
    return len(skills) * copies


def checked(folder: Path) -> tuple[float, int]:
    """CPU seconds, and peak megabytes."""
    command = [sys.executable, "-m", "evolution", "check", "--json", "--repo", folder / "skills"]
    env = os.environ | {"HOME": str(folder), "EVOLUTION_HOME": str(folder / "state")}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as child:
        assert child.stdout and json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main(source: str) -> None:
    print("| Skills | First check, CPU s | Later check, CPU s | Peak MB |\n|--:|--:|--:|--:|")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            skills = lay_out(Path(source), Path(scratch), copies)
            (first, _), (later, megabytes) = checked(Path(scratch)), checked(Path(scratch))
            print(f"| {skills:,} | {first:.1f} | {later:.1f} | {megabytes} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
