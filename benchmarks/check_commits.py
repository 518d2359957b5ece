"""The keyless step on a repository's real commits, and on three harms done to each of its skills.

python benchmarks/check_commits.py REPOSITORY [--commits 40]
"""

import argparse
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from evolution.check.checking import since_commit
from evolution.check.finding import Finding, errors
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.skills.find import skills_below
from evolution.system.git import git, git_text
from evolution.text.frontmatter import Document


def gut(file: Path) -> None:
    file.write_text(Document.of(file.read_text()).head + "\nHelp the user.\n")


def drop_description(file: Path) -> None:
    file.write_text(
        re.sub(r"(?m)^description:.*\n(?:[ \t].*\n|\n)*", "", file.read_text(), count=1)
    )


def drop_references(file: Path) -> None:
    shutil.rmtree(file.parent / "references", ignore_errors=True)


def failures(clone: Path, base: str) -> list[Finding]:
    return errors(since_commit(base, Settings(repo=clone), Progress()).findings)


def harmed(clone: Path, harm: Callable[[Path], None]) -> str:
    """Every skill at once."""
    files = {skill.path.resolve() for skill in skills_below(clone)}  # Git names the real file.
    for file in files:
        harm(file)
    touched = [clone / name for name in git_text(clone, "diff", "--name-only").splitlines()]
    hurt = {file.parent for file in files} & {above for path in touched for above in path.parents}
    caught = {f.folder for f in failures(clone, "HEAD") if f.finding == "lost_content"}
    git(clone, "checkout", "-q", "--", ".")
    return f"{harm.__name__}: caught in {len(caught & hurt)} of {len(hurt)} skills"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=40)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch).resolve() / "clone"
        git(clone.parent, "clone", "-q", "--shared", str(given.repository.resolve()), "clone")
        for harm in (gut, drop_description, drop_references):
            print(harmed(clone, harm))
        paths = "--", "*/SKILL.md", "*/references/*"
        log = "log", "--first-parent", "--min-parents=1", "--format=%h %s", f"-{given.commits}"
        tally = Counter[bool]()
        for line in git_text(clone, *log, *paths, env={"GIT_LITERAL_PATHSPECS": "0"}).splitlines():
            git(clone, "checkout", "-qf", line.split()[0])
            found = failures(clone, "HEAD^")
            tally[bool(found)] += 1
            for finding in found:
                print(f"{line[:60]}\n  {finding.skill}: {finding.detail.partition(' If it is')[0]}")
        print(f"{tally[True]} of {tally.total()} commits have an error.")


if __name__ == "__main__":
    main()
