"""A repository laid out like Hermes, and an agent that picks a tool by its description.

The world: a request starts with a verb, and goes to the last tool whose description has that
verb in capitals, else to `terminal`.
"""

import json

from evolution.domain.settings import Settings
from support import runs
from support.server import Say

PATH = "tools/file_tools.py"
SOURCE = '''raise SystemExit("must not be imported")
SHELL = """Run a command."""

READ = {
    "name": "read_file",
    "description": (
        "Read a file. "  # Models look for the verb.
        "OPEN it."
    ),
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string", "description": 'The file.'}},
        "required": ["path"],
    },
}
SEARCH = {"name": "search_files", "description": "Look in files.", "parameters": {}}
TERMINAL = {"name": "terminal", "description": SHELL, "parameters": {}}
CRON = {"name": "cron", "description": f"Jobs in {home()}.", "parameters": {}}
registry.register(name="chat", toolset="chat", schema=build())
'''
VERBS = {"find": "search_files", "open": "read_file", "run": "terminal", "thanks": "none"}


def tool_cases(train=2, val=1, holdout=6, finds=2):
    """Counts are for each verb. `find` has `finds` times as many."""
    return [
        {"task_input": f"{verb} {split}{number}", "expected_tool": tool, "split": split}
        for verb, tool in VERBS.items()
        for split, size in (("train", train), ("val", val), ("holdout", holdout))
        for number in range(size * (finds if verb == "find" else 1))
    ]


def pick(verb, descriptions):
    fitting = [name for name, text in descriptions.items() if verb.upper() in text]
    return None if verb == "thanks" else ["terminal", *fitting][-1]


def picker(request):
    offered = {
        t["function"]["name"]: t["function"].get("description", "") for t in request.body["tools"]
    }
    name = pick(request.user.split()[0], offered)
    return Say(calls=[(name, {"path": "a.txt"})]) if name else "You are welcome."


def replacing(project, old, new, path=PATH):
    return project.python(
        f"text = open({path!r}).read()\nopen({path!r}, 'w').write(text.replace({old!r}, {new!r}))"
    )


def evolve_tools(project, server, arguments=(), **flags):
    """In this process, with the scripted model as the agent unless the flags say otherwise."""
    server.models.setdefault("picker", picker)
    usual = {
        "repo": project.repo,
        "dataset_path": str(project.cases),
        "out": project.new_path("out"),
        "eval_model": "openai/picker",
        "api_base": server.url,
        "iterations": 1,
        "repeats": 1,
    }
    asked = "tools", "tools", dict(arguments)
    return json.loads(json.dumps(runs.evolve(*asked, Settings(**usual | flags))))
