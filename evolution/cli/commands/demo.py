"""`evolve demo`."""

import shutil
from importlib import resources
from pathlib import Path

import click

from evolution.cli.options import Command, carry_out, settings_options, warn
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.phases import RunRequest

SKILL = "library-desk"
_ABOUT = """\
A real run on a real model: granite-4.0-350m, on this machine. Nothing is scripted.
The skill sorts a library's messages. Its cases were written and labelled by a model.
A model this small cannot write sound rules, so the edits come from a proposer that needs no
model: it adds failing training cases as worked examples. GEPA races and merges them.
"""


@click.command(cls=Command, example="evolve demo --out demo")
@settings_options(only=["out", "seed"])
def demo(out: Path | None, seed: int) -> None:
    """A whole real run on a small local model. Needs no key."""
    from evolution.models.local_model import LOCAL, require_extra
    from evolution.session import new_run_folder

    require_extra()
    warn(_ABOUT)
    out = (out or new_run_folder("demo")).expanduser().resolve()
    repo = _scratch_repository(out / "repo")
    settings = Settings(
        repo=repo,
        dataset_path=str(repo / "cases.jsonl"),
        agent="dspy",
        optimizer="gepa",
        eval_model=LOCAL,
        max_tokens=12,
        repeats=1,
        proposer="examples",
        iterations=8,
        workers=1,  # Requests in a fixed order make a seed's run repeatable.
        seed=seed,
        out=out,
    )
    carry_out(RunRequest("skill", SKILL, {"skill": SKILL}), settings)


def _scratch_repository(folder: Path) -> Path:
    from evolution.store.journal import JOURNAL_NAME
    from evolution.system.checkout import TOOL_IDENTITY
    from evolution.system.git import git

    if (folder.parent / JOURNAL_NAME).exists() and folder.exists():
        return folder
    if folder.exists():
        raise InputError(
            f"{folder} exists, and the demo would make its repository there. Give another --out."
        )
    with resources.as_file(resources.files("evolution.demo")) as shipped:
        shutil.copytree(shipped / SKILL, folder / "skills" / SKILL)
        shutil.copy(shipped / "cases.jsonl", folder)
    env = TOOL_IDENTITY | {"GIT_CONFIG_GLOBAL": "/dev/null"}
    git(folder, "init", "-q", "-b", "main", env=env)
    git(folder, "add", ".", env=env)
    git(folder, "commit", "-q", "-m", f"Add the {SKILL} skill and its cases", env=env)
    return folder
