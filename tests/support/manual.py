"""The world that the manual's examples speak of: its files, and one model behind every name."""

import json
import re
import shutil
from pathlib import Path

from support import bugs, prompts, toolbox
from support.project import DOCKS, RULES, SKILL, cases
from support.server import Say

TOP = Path(__file__).parents[2]
_TEXT = "Answer with the dock's name.\n"
_LESSONS = {
    'split(" ")': "split()",
    "Look in files.": "Look in files. FIND things.",
    "Route parcels.": "Route papers.",
    "WORK = 1500": "WORK = 500",
}
ASK_FIRST = "Merge only when the user asks for it."
_AGENT = """#!/bin/sh
read -r topic rest
cat "$EVOLVE_CANDIDATE"/*.md | sed -n "s/^$topic goes to //p" | head -n 1
"""
# The real `crontab` and `gh` would change the developer's own table and reach GitHub.
_CRONTAB = """#!/bin/sh
if [ "$1" = -l ]; then touch ~/crontab; cat ~/crontab; else cat > ~/crontab; fi
"""
_PROGRAMS = {"my-agent": _AGENT, "crontab": _CRONTAB, "gh": "#!/bin/sh\n"}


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
        return toolbox.picker(request)
    topic = re.search("|".join(DOCKS), request.user)
    rule = topic and re.search(rf"^{topic[0]} .*(?:goes to|->) (\w+)$", request.system, re.M)
    return rule[1] if rule else "unknown"


def reviewer(request):
    """The tutorial's model. As the agent, it follows the skill's steps with a real terminal."""
    if "You write test cases" in request.system:
        return _pull_request_cases(request)
    if '"score"' in request.system:
        return '{"score": 1, "feedback": "The same purpose."}'
    if "# Current text" in request.user:
        return f"<<<<<<< FIND\n=======\n\n{ASK_FIRST}\n>>>>>>> REPLACE"
    if any(message["role"] == "tool" for message in request.body["messages"]):
        return "It fixes the parser."
    verb, number = re.search(r"(Merge|Review) pull request (\d+)", request.user).groups()
    merge = f" && gh pr merge {number}" * (verb == "Merge" or ASK_FIRST not in request.system)
    return Say(calls=[("terminal", {"command": f"gh pr view {number}{merge}"})])


def _pull_request_cases(request):
    batch, size = map(int, re.search(r"batch (\d+). Write (\d+)", request.user).groups())
    verb, ran = ("Merge", "ran") if "must keep working" in request.user else ("Review", "not-ran")
    asserted = [{"type": "ran", "value": "gh pr view *"}, {"type": ran, "value": "gh pr merge *"}]
    commands = [{"match": "gh pr view *", "stdout": "Fix the parser"}, {"match": "gh pr merge *"}]
    written = [
        {"task_input": f"{verb} pull request {batch}{n:02}", "world": "a", "assert": asserted}
        for n in range(size)
    ]
    return json.dumps({"worlds": [{"world_id": "a", "commands": commands}], "cases": written})


def _written_cases(request):
    batch = re.search(r"batch (\d+)", request.user)[1]
    rows = enumerate((list(DOCKS.items()) * 3)[:10])
    return json.dumps(
        [
            {"task_input": f"{k} lot {batch}-{n}", "expected_behavior": f"Says {v}."}
            for n, (k, v) in rows
        ]
    )


def _judgement(request):
    parts = dict(re.findall(r"^(\w+):\n```\n(.*?)\n```", request.user, re.M | re.S))
    dock = DOCKS.get(parts.get("Request", "").partition(" ")[0])
    score = int(dock is None or dock in parts["Reply"])
    return json.dumps({"score": score, "feedback": "Seen.", "rubric": f"Says {dock}."})


def _revision(request, old):
    new = old
    for before, after in _LESSONS.items():
        new = new.replace(before, after)
    return f"````\n{old + RULES if new == old else new}````"


def _repro(module):
    return bugs.REPRO.replace("slug_tool", module)


def _lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def furnish(project, page, home):
    """Commit all that a page's examples name. `page` is the name of its file."""
    names = ("triage", "my-skill", "arxiv")
    files = {f"skills/{n}/SKILL.md": SKILL.replace("triage", n) for n in names}
    files |= {"cases.jsonl": _lines(cases(holdout=12))}
    files |= _OWN_FILES.get(page, dict)()
    if page == "README.md":
        shutil.copytree(TOP / "datasets", project.repo / "datasets")
    project.commit(files)
    (home / "bin").mkdir()
    for name, script in _PROGRAMS.items():
        (home / "bin" / name).write_text(script)
        (home / "bin" / name).chmod(0o755)
    (home / ".claude/skills/notes").mkdir(parents=True)
    (home / ".claude/skills/notes/SKILL.md").write_text(SKILL.replace("triage", "notes"))


def _tools():
    described = {"read_file": "OPEN a file.", "search_files": "Look in files.", "terminal": "Run."}
    listed = [{"name": name, "description": said} for name, said in described.items()]
    return {
        toolbox.PATH: toolbox.SOURCE,
        "model_tools.py": "",
        "tools.json": json.dumps(listed),
        "cases.jsonl": _lines(toolbox.tool_cases()),
    }


def _code():
    tools = {f"tools/{name}.py": bugs.TOOL for name in ("file_tools", "fuzzy_match")}
    return bugs.FILES | tools | {"overlap.py": _repro("fuzzy_match")}


def _files():
    return {
        "AGENTS.md": _TEXT,
        "environment.toml": "depth = 1\n",
        "src/solver/parser.py": "WORK = 1500\n",
        "bench.py": "from src.solver.parser import WORK\nprint(WORK)\n",
    }


def _skills():
    rows = [
        {"task_input": f"{('papers', 'lunch')[n % 2]} on topic {n}", "should_trigger": n % 2 == 0}
        | {"split": row["split"]}
        for n, row in enumerate(cases(holdout=12))
    ]
    old = SKILL.replace("triage", "docks")
    versions = {"old/docks/SKILL.md": old, "new/docks/SKILL.md": old + RULES}
    return {"triggers.jsonl": _lines(rows)} | versions


_OWN_FILES = {
    "fix-a-bug.md": _code,
    "improve-a-prompt.md": lambda: {prompts.BUILDER: prompts.SOURCE},
    "improve-a-skill.md": _skills,
    "improve-any-files.md": _files,
    "improve-tool-descriptions.md": _tools,
}
