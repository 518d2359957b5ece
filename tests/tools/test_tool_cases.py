"""Cases for tool choice, written by a model or mined from history."""

import json
import random
import re
import string

from support.history import HermesHistory
from support.toolbox import PATH, SOURCE, VERBS, evolve_tools, replacing

from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.session import open_session
from evolution.tools.cases import confusable_pairs, mined_cases
from evolution.tools.find import load


def test_cases_are_written_around_the_tools_that_get_confused(project, server):
    project.commit(
        {PATH: SOURCE.replace("Look in files.", "Use this instead of grep in terminal.")}
    )

    def writer(request):
        if "You grade" in request.system:
            return '{"feedback": "fine", "score": 1}'
        rng = random.Random(re.search(r"batch (\d+)", request.user)[1])
        answers = [*VERBS.items(), *VERBS.items(), ("fly", "no_such_tool")]
        return json.dumps(
            [
                {
                    "task_input": f"{verb} {''.join(rng.choices(string.ascii_lowercase, k=30))}",
                    "expected_tool": tool,
                }
                for verb, tool in answers
            ]
        )

    server.models["writer"] = writer
    edit = replacing(project, "Use this", "To FIND, use this")
    flags = {"dataset_path": None, "optimizer_model": "openai/writer", "proposer_cmd": edit}

    result = evolve_tools(project, server, **flags)

    assert confusable_pairs(load(None, project.repo, (), print))[0] == ("search_files", "terminal")
    assert any("for search_files and four for terminal" in r.user for r in server.to("writer"))
    assert (result["verdict"], result["case_sources"]) == ("improved", {"synthetic": 120})


def test_history_gives_the_tool_that_worked_or_was_asked_for(project, own_home):
    project.commit({PATH: SOURCE})
    history = HermesHistory(own_home / ".hermes")
    fine, failed = {"output": "ok"}, {"error": "no such file"}
    talks = {
        "show the notes": ([("read_file", {}, fine)], None, "read_file"),
        "build it": ([("terminal", {"command": "make all"}, fine)], None, "terminal"),
        "who calls main": ([("terminal", {"command": "grep -r main"}, fine)], None, "search_files"),
        "where is the log": (
            [("read_file", {}, failed), ("search_files", {}, fine)],
            None,
            "search_files",
        ),
        "print the plan": ([("terminal", {}, fine)], "No, use read_file for that", "read_file"),
        "through a server": ([("mcp__files__read_file", {}, fine)], None, "read_file"),
        "good morning": ([], None, "none"),
        "tidy up": ([("terminal", {}, fine)], "That is wrong", None),
        "draw a cat": ([("paint", {}, fine)], None, None),
    }
    for request, (calls, follow_up, _) in talks.items():
        history.start()
        history.say("user", request)
        for call in calls:
            history.call(*call)
        history.say("assistant", "Done.")
        if follow_up:
            history.turn(follow_up)

    with open_session(Settings(dry_run=True), Progress(), "x") as session:
        cases = mined_cases(load(None, project.repo, (), print), session.progress, session.note)

    expected = {request: tool for request, (_, _, tool) in talks.items() if tool}
    assert {case.task_input: case.expected_tool for case in cases} == expected
    assert {case.source for case in cases} == {"sessiondb"}
