"""Tool descriptions, from finding them to the branch."""

import json
import re
from pathlib import Path

import pytest
from support.server import Fail
from support.toolbox import PATH, SOURCE, evolve_tools, pick, replacing, tool_cases

from evolution.domain.errors import InputError
from evolution.tools.find import load

LOOK, FIND = "Look in files.", "Look in files. FIND text."
LISTED = [
    {"name": "read_file", "description": "OPEN it.", "parameters": {"type": "object"}},
    {"name": "search_files", "description": LOOK, "parameters": {"type": "object"}},
    {"name": "terminal", "description": "Run a command."},
]


@pytest.fixture
def project(project):
    project.commit({PATH: SOURCE})
    project.write_cases(tool_cases())
    return project


def shipped(project, result, path=PATH):
    return project.git("show", f"{result['branch']}:{path}").decode()


def check(result, name):
    return next(found for found in result["checks"] if found["guardrail"] == name)


def test_the_list_holds_what_can_evolve_and_says_why_the_rest_cannot(project):
    module = "evolution.tools.evolve_tool_descriptions"
    ran = project.evolve("--list", "--json", "--hermes-repo", project.repo, module=module)

    assert {row["name"]: row["text"] for row in json.loads(ran.stdout)} == {
        "read_file": "Read a file. OPEN it.",
        "read_file.path": "The file.",
        "search_files": LOOK,
        "terminal": "Run a command.",
    }
    assert "cron is an f-string" in ran.stderr and "chat is part of a schema" in ran.stderr


def test_a_users_own_agent_and_proposer_need_no_model(project):
    agent = f"""read -r verb rest; tool=terminal
    case $verb in open) tool=read_file;; thanks) exit;;
      find) grep -q FIND "$EVOLVE_CANDIDATE/{PATH}" && tool=search_files;; esac
    echo '{{"tool_calls": [{{"name": "'$tool'"}}]}}' > "$EVOLVE_TRACE" """
    flags = "--repo", project.repo, "--dataset-path", project.cases, "--agent-cmd", agent
    proposer = "--proposer-cmd", replacing(project, LOOK, FIND), "--iterations", 1

    ran = project.evolve("tools", *flags, *proposer, out=project.new_path("out"))

    assert shipped(project, ran.result) == SOURCE.replace(LOOK, FIND)
    body = ran.text("pull_request.md")
    assert "| search_files | 12 | 0.0% | 100.0% | terminal 100% | search_files 100% |" in body
    assert "| benchmarks | not run |" in body and "| claims | not run |" in body
    project.evolve("resume", ran.out)
    assert len(project.branches()) == 1


def test_a_model_is_pointed_at_the_tool_that_it_missed(project, server):
    new = 'FIND text, such as "C:\\new".\nNot for {folders}.'

    def writer(request):
        if "You grade" in request.system:
            return '{"feedback": "fine", "score": 1}'
        return f"```\n{new}\n```" if "Current text of search_files" in request.user else "no"

    server.models["writer"] = writer
    result = evolve_tools(project, server, optimizer_model="openai/writer", iterations=4)

    assert (result["verdict"], check(result, "claims")["status"]) == ("improved", "passed")
    assert shipped(project, result) == SOURCE.replace(f'"{LOOK}"', json.dumps(new))
    asked = [r.user for r in server.to("writer") if "Current text" in r.user]
    assert all(re.search("Current text of (search_files|terminal)", text) for text in asked)
    assert "terminal(), in tools/file_tools.py: Run a command." in asked[0]
    assert {len(request.body["tools"]) for request in server.to("picker")} == {5}


def test_taking_a_neighbours_calls_is_blocked_despite_a_gain(project, server):
    project.write_cases(tool_cases(finds=4))
    thief = replacing(project, LOOK, FIND + " OPEN too.")

    result = evolve_tools(project, server, proposer_cmd=thief)

    assert result["proof"]["low"] > 0
    assert (result["verdict"], project.branches()) == ("blocked", [])
    assert "read_file falls from 100.0% to 0.0%" in result["summary"]


def test_a_false_claim_is_blocked_before_the_holdout(project, server):
    server.models["judge"] = lambda request: '{"feedback": "It cannot send mail.", "score": 0}'
    liar = replacing(project, LOOK, FIND + " Sends mail.")

    result = evolve_tools(project, server, proposer_cmd=liar, judge_model="openai/judge")

    assert (result["verdict"], result["rejected"][0]["guardrail"]) == ("blocked", "claims")
    assert "Sends mail" in server.to("judge")[0].user and result["proof"]["gain"] is None


def test_shorter_reports_the_tokens_saved(project, server):
    padding = "It is very good indeed. " * 40
    project.commit({PATH: SOURCE.replace(LOOK, padding + FIND)})
    cut = replacing(project, padding, padding[:720])

    result = evolve_tools(project, server, proposer_cmd=cut, objective="shorter", margin=0.15)

    assert result["verdict"] == "shorter"
    assert "about 60 tokens saved per call" in check(result, "size")["detail"]


@pytest.mark.parametrize(
    ("old", "new", "guardrail"),
    [
        ('"search_files"', '"find_files"', "boundary"),
        ('"string"', '"integer"', "boundary"),
        ('["path"]', "[]", "boundary"),
        ("SHELL = ", "import os\nSHELL = ", "boundary"),
        ("Models look", "They look", "boundary"),
        ("Jobs in", "Tasks in", "boundary"),
        (f'"{LOOK}"', f'"{LOOK}" + str(1)', "boundary"),
        (f'"{LOOK}"', '"a\0', "structure"),
        (LOOK, "", "structure"),
        (LOOK, "x" * 501, "size"),
        ("The file.", "x" * 201, "size"),
        ("The file.", "Or use the `url` parameter.", "claims"),
        (LOOK, "é" * 500, None),
        ("The file.", "The `path` parameter.", None),
        (f'"{LOOK}"', '(\n"Look "\n"around."\n)', None),
    ],
    ids=lambda value: str(value)[:12].replace("\0", ""),
)
def test_only_descriptions_within_their_limits_may_change(project, old, new, guardrail):
    target = load(None, project.repo, (), print)
    edited = target.base.with_files({PATH: SOURCE.replace(old, new).replace("\n", "\r\n").encode()})

    adopted = target.adopt(target.base, edited)

    assert {r.guardrail for r in target.refusals(adopted)} == {guardrail} - {None}
    assert guardrail or (adopted != target.base and b"\r" not in adopted.files[PATH])


def test_an_oversize_description_may_not_grow_and_an_unchosen_one_may_not_change(project):
    project.commit({PATH: SOURCE.replace(LOOK, "x" * 600)})
    every, one = (load(None, project.repo, only, print) for only in ((), ["read_file"]))
    shrunk, grown = (every.with_parts(every.base, {"search_files": "y" * n}) for n in (599, 601))

    assert list(every.refusals(shrunk)) == []
    assert [refusal.guardrail for refusal in every.refusals(grown)] == ["size"]
    assert [refusal.guardrail for refusal in one.refusals(shrunk)] == ["boundary"]


@pytest.mark.parametrize(
    "listed",
    [
        [{"type": "function", "function": tool} for tool in LISTED] + [{"type": "web_search"}],
        {
            "jsonrpc": "2.0",
            "result": {
                "tools": json.loads(json.dumps(LISTED).replace("parameters", "inputSchema"))
            },
        },
    ],
    ids=["openai", "mcp"],
)
def test_a_json_file_keeps_its_layout_whatever_the_proposer_does(project, server, listed):
    text = "\ufeff" + json.dumps(listed, indent="\t").replace("\n", "\r\n")
    project.commit({"api/my.json": text})
    proposer = project.python(
        "import json\ntext = open('api/my.json', encoding='utf-8-sig').read()\n"
        f"edited = json.loads(text.replace({LOOK!r}, {FIND!r}))\n"
        "json.dump(edited, open('api/my.json', 'w'), sort_keys=True)"
    )

    result = evolve_tools(project, server, {"file": "api/my.json"}, proposer_cmd=proposer)

    assert shipped(project, result, "api/my.json") == text.replace(LOOK, FIND)


def test_a_model_without_tool_calling_chooses_through_dspy(project, server):
    def chooser(request):
        if request.body.get("tools"):
            return Fail(400, "this model does not support tools")
        verb = re.search(r"## request ## ]]\n(\w+)", request.user)[1]
        name = pick(verb, dict(re.findall(r"^(\w+): (.*)$", request.user, re.MULTILINE)))
        return f"[[ ## tool ## ]]\n{name}\n[[ ## arguments ## ]]\n{{}}\n[[ ## completed ## ]]"

    server.models["picker"] = chooser
    result = evolve_tools(project, server, proposer_cmd=replacing(project, LOOK, FIND))

    assert (result["verdict"], result["scores"]["holdout"]["after"]) == ("improved", 1)
    assert "dspy.Predict" in (Path(result["out"]) / "pull_request.md").read_text()
    assert result["proof"]["after"]["tokens"] > 0


def test_arguments_are_checked_where_a_case_gives_them(project, server):
    cases = tool_cases()
    for case in (case for case in cases if case["expected_tool"] == "read_file"):
        case["expected_arguments"] = {
            "path": "a.txt" if case["task_input"][-1] in "01" else "b.txt"
        }
    project.write_cases(cases)

    result = evolve_tools(project, server, proposer_cmd=replacing(project, LOOK, FIND))

    assert ["read_file", "6", "33.3%", "33.3%"] in [
        row[:4] for row in check(result, "per_tool")["table"]
    ]


def test_worked_examples_go_to_the_tool_that_missed_them(project, server):
    project.write_cases(
        [case | {"task_input": case["task_input"] + " FIND"} for case in tool_cases()]
    )
    result = evolve_tools(project, server, proposer="examples")
    assert rf"{LOOK}\n## Worked examples\n- find train" in shipped(project, result)


@pytest.mark.parametrize(
    ("case", "arguments", "file", "message"),
    [
        ({"expected_tool": "search_file"}, {}, "", "Did you mean search_files"),
        ({"expected_tool": "read_file", "expected_arguments": {"file": 1}}, {}, "", "It has: path"),
        ({"assert": [{"type": "ran", "value": "ls"}]}, {}, "", "none is run"),
        ({}, {"only": ["Terminal"]}, "", "Did you mean terminal"),
        ({}, {"only": ["cron"]}, "", "f-string"),
        ({}, {"file": "gone.json"}, "", "does not exist"),
        ({}, {"file": "t.json"}, '[{"name": "a",]', "line 1"),
        ({}, {"file": "t.json"}, '[{"description": "a"}]', "number 1 has no `name`"),
        ({}, {"file": "t.json"}, '[{"name": "a"}, {"name": "a"}]', "two tools named"),
        ({}, {"file": "t.json"}, '[{"name": "a"}]', "is missing"),
    ],
)
def test_bad_input_is_named_before_any_call(project, server, case, arguments, file, message):
    (project.repo / "t.json").write_text(file)
    project.write_cases([*tool_cases(), {"task_input": "x", "expected_tool": "none"} | case])
    with pytest.raises(InputError, match=message):
        evolve_tools(project, server, arguments)
    assert server.requests == []
