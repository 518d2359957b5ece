"""The world that the manual's examples speak of: its files, and one model behind every name."""

import json
import re
import shutil
from pathlib import Path

from support import bugs, prompts, toolbox
from support.project import DOCKS, RULES, SKILL, case, cases
from support.server import Say

TOP = Path(__file__).parents[2]
_TEXT = "Answer with the dock's name.\n"
_PADDING = "\nThis sentence is here only to take up room.\n"
_LESSONS = {
    'split(" ")': "split()",
    "Look in files.": "Look in files. FIND things.",
    "Route parcels.": "Route papers.",
    "WORK = 1500": "WORK = 500",
}
_SHIPPED = {"guardrails.md": "gates", "files.md": "examples", "README.md": "datasets"}
_AGENT = """#!/bin/sh
read -r topic rest
cat "$EVOLVE_CANDIDATE"/*.md | sed -n "s/^$topic goes to //p" | head -n 1
"""


def model(request):
    """Plays whichever role the request is for."""
    if "You write test cases" in request.system:
        return _written_cases(request)
    if "You find the module" in request.system:
        return '{"diagnosis": "It splits at each space.", "modules": ["tools/file_tools.py"]}'
    if "You write a reproduction" in request.system or "You write edge" in request.system:
        return f"```python\n{_repro('file_tools')}```"
    if '"score"' in request.system:
        return _judgement(request)
    if text := re.search(r"^# Current text.*?^(`{3,})\w*\n(.*)^\1$", request.user, re.M | re.S):
        return _revision(request, text[2])
    offered = [tool["function"]["name"] for tool in request.body.get("tools", ())]
    if offered == ["skill_view"]:
        suits = "papers" in request.user and "arxiv: Route papers." in request.system
        return Say(calls=[("skill_view", {"name": "arxiv"})]) if suits else "Done."
    if "search_files" in offered:
        return _tool_choice(request)
    topic = re.search("|".join(DOCKS), request.user)
    rule = topic and re.search(rf"^{topic[0]} .*(?:goes to|->) (\w+)$", request.system, re.M)
    return rule[1] if rule else "unknown"


def _tool_choice(request):
    if request.user.startswith("find") and "- find " in request.everything:  # A worked example.
        return Say(calls=[("search_files", {})])
    return toolbox.picker(request)


def _written_cases(request):
    batch = re.search(r"batch (\d+)", request.user)[1]
    if '"expected_tool"' in request.user:
        field, kinds = "expected_tool", toolbox.VERBS
    else:
        field, kinds = "expected_behavior", {k: f"Says {dock}." for k, dock in DOCKS.items()}
    rows = enumerate((list(kinds.items()) * 3)[:10])
    return json.dumps([{"task_input": f"{k} lot {batch}-{n}", field: v} for n, (k, v) in rows])


def _judgement(request):
    parts = dict(re.findall(r"^(\w+):\n```\n(.*?)\n```", request.user, re.M | re.S))
    dock = DOCKS.get(parts.get("Request", "").partition(" ")[0])
    score = int(dock is None or dock in parts["Reply"])
    return json.dumps({"score": score, "feedback": "Seen.", "rubric": f"Says {dock}."})


def _revision(request, old):
    new = old
    for before, after in _LESSONS.items():
        new = new.replace(before, after)
    if "Make the text shorter" in request.user:
        new = new.replace(_PADDING, "")
    elif new == old:
        new = old + RULES if "dock" in old else old.replace("You are on", "This is")
    return f"````\n{new}````"


def _repro(module):
    return bugs.REPRO.replace("slug_tool", module)


def _lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def furnish(project, page, home):
    """Commit all that a page's examples name. `page` is the name of its file."""
    names = ("triage", "my-skill", "arxiv", "github-code-review")
    files = {f"skills/{n}/SKILL.md": SKILL.replace("triage", n) + _PADDING for n in names}
    files |= {"cases.jsonl": _lines(cases(holdout=12))}
    files |= {
        "last-month.jsonl": _lines(
            case(n) | {"task_input": f"{t} again"} for n, t in enumerate(DOCKS)
        )
    }
    files |= _OWN_FILES.get(page, dict)()
    if folder := _SHIPPED.get(page):
        shutil.copytree(TOP / folder, project.repo / folder)
    project.commit(files)
    (home / "bin").mkdir()
    (home / "bin/my-agent").write_text(_AGENT)
    (home / "bin/my-agent").chmod(0o755)
    (home / ".claude/skills/notes").mkdir(parents=True)
    (home / ".claude/skills/notes/SKILL.md").write_text(SKILL.replace("triage", "notes"))


def _tools():
    described = {"read_file": "OPEN a file.", "search_files": "Look in files.", "terminal": "Run."}
    listed = [{"name": name, "description": said} for name, said in described.items()]
    return {
        toolbox.PATH: toolbox.SOURCE.replace("a command.", "a command. This takes up room."),
        "model_tools.py": "",
        "tools.json": json.dumps(listed),
        "cases.jsonl": _lines(toolbox.tool_cases()),
        "checks/ready.sh": "true\n",
    }


def _code():
    tools = {f"tools/{name}.py": bugs.TOOL for name in ("file_tools", "fuzzy_match")}
    return bugs.FILES | tools | {"overlap.py": _repro("fuzzy_match")}


def _files():
    return {
        "AGENTS.md": _TEXT,
        "solver.py": "WORK = 1500\nprint(WORK)\n",
        "score.py": "print(1 - int(input()) / 2000)\n",
        "src/solver/parser.py": "WORK = 1500\n",
        "bench.py": "from src.solver.parser import WORK\nprint(WORK)\n",
        "test_parser.py": "from src.solver.parser import WORK\ndef test_it():\n    assert WORK\n",
    }


def _resources():
    return {
        **dict.fromkeys(("prompt.md", "memory.md", "agents/helper.md"), _TEXT),
        "tools.json": "[]\n",
        "environment.toml": "depth = 1\n",
        "agent.sh": _AGENT.replace("*.md", "memory.md"),
    }


def _triggers():
    rows = [
        {"task_input": f"{('papers', 'lunch')[n % 2]} on topic {n}", "should_trigger": n % 2 == 0}
        | {"split": row["split"]}
        for n, row in enumerate(cases(holdout=12))
    ]
    return {"triggers.jsonl": _lines(rows)}


_OWN_FILES = {
    "agents.md": lambda: {"prompts/planner.md": _TEXT, "prompts/agents/clerk.md": _TEXT},
    "code.md": _code,
    "descriptions.md": _triggers,
    "files.md": _files,
    "guardrails.md": _tools,
    "prompts.md": lambda: {prompts.BUILDER: prompts.SOURCE},
    "resources.md": _resources,
    "search.md": lambda: {"cases.jsonl": _lines(cases(holdout=60))},
    "skills.md": lambda: {"old/triage/SKILL.md": SKILL, "new/triage/SKILL.md": SKILL + RULES},
    "tools.md": _tools,
}
