"""A repository whose one tool has a bug: `slugify` keeps a run of spaces as a run of dashes."""

from evolution.domain.settings import Settings
from support import runs

PATH = "tools/slug_tool.py"
TOOL = """import json

from tools.registry import registry

SCHEMA = {"name": "slug"}


def slugify(text, limit=40):
    if not isinstance(text, str):
        raise TypeError("text must be a string")
    words = text.lower().split(" ")
    return "-".join(words)[:limit]


def handle(raw):
    try:
        return slugify(json.loads(raw)["text"])
    except ValueError:
        return "error: bad JSON"


registry.register(name="slug", schema=SCHEMA, handler=handle)
"""
FIXED = TOOL.replace('split(" ")', "split()")
REPRO = """import sys
from tools.slug_tool import slugify

got = slugify("Big  Red Bus")
print("got", got)
sys.exit(0 if got == "big-red-bus" else 1)
"""
TEST = """from tools.slug_tool import slugify


def test_it_is_cut_at_the_limit():
    assert slugify("abcdef", 3) == "abc"
"""
FILES = {
    PATH: TOOL,
    "tools/__init__.py": "",
    "tools/registry.py": "class registry:\n    register = staticmethod(dict)\n",
}


def writing(project, *versions, path=PATH):
    """A proposer that writes each version in turn, then the last for good, and keeps its briefs."""
    return project.python(
        "import os, pathlib\n"
        f"log = pathlib.Path({str(project.folder / 'briefs')!r}); log.mkdir(exist_ok=True)\n"
        "n = len(list(log.iterdir()))\n"
        "told = [open(os.environ[f'EVOLVE_{k}']).read() for k in ('CONTEXT', 'EVIDENCE')]\n"
        "(log / f'{n:03}').write_text(''.join(told))\n"
        f"open({path!r}, 'w').write({versions!r}[min(n, {len(versions) - 1})])\n"
    )


def briefs(project):
    return [path.read_text() for path in sorted((project.folder / "briefs").iterdir())]


def fix(project, proposer, /, repro=REPRO, issue=None, **settings):
    """The result of `evolve code`, run in this process."""
    file = project.folder / "spaces.py"
    file.write_text(repro or "")
    arguments = {"tools": ["slug_tool"], "issue": issue, "repro": repro and str(file)}
    usual = {"optimizer": "darwinian", "iterations": 1, "repeats": 1, "repo": project.repo}
    usual |= {"proposer_cmd": proposer, "out": project.new_path("out")}
    asked = "code", "slug_tool", arguments
    return runs.evolve(*asked, Settings(**usual | settings))
