"""Skills on the disk, and `evolve check` run on them in this process."""

import json
import random

from click.testing import CliRunner

from evolution.check.command import check


def prose(seed, sentences=6):
    """Text that shares no run of words with that of another seed."""
    pick = random.Random(seed)
    words = [f"{a}{b}" for a in ("dock", "crate", "belt", "bay", "van") for b in "abcdefghijklmn"]
    return "".join(" ".join(pick.sample(words, 9)) + ".\n" for _ in range(sentences))


def skill_text(name, body=None, description=None):
    head = f"---\nname: {name}\ndescription: {description or prose(name, 1)[:40]}\n---\n"
    return head + (prose(name) if body is None else body)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def run(repo, *flags, status=0):
    ran = CliRunner().invoke(check, ["--repo", *map(str, (repo, *flags))], catch_exceptions=False)
    assert ran.exit_code == status, ran.output
    return ran


def findings(repo, *flags):
    """The exit status must agree with them."""
    words = ["--json", "--repo", *map(str, (repo, *flags))]
    ran = CliRunner().invoke(check, words, catch_exceptions=False)
    assert ran.exit_code in (0, 3), ran.output
    found = json.loads(ran.stdout)
    assert (ran.exit_code == 3) == any(item["level"] == "error" for item in found)
    return found


def kinds(repo, *flags):
    return sorted({(f["skill"], f["finding"], f["level"]) for f in findings(repo, *flags)})
