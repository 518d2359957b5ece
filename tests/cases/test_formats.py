"""Other tools' eval files, through the usual reader."""

import json
import random
import re
import subprocess

import pytest
import yaml
from support.runs import evolve

from evolution.cases.golden import evals_of
from evolution.cases.read import read_cases
from evolution.core.assertions import failure
from evolution.domain.errors import InputError
from evolution.domain.rollout import Reply
from evolution.domain.settings import Settings
from evolution.domain.world import Assertion

ASK = "Route glass."
PNG = b"\x89PNG\0\xff"


@pytest.fixture
def read(tmp_path):
    """Writes the files, and reads the first, or the path `at`."""

    def read(files, at=None):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if not isinstance(content, str | bytes):
                content = (json.dumps if ".json" in name else yaml.safe_dump)(content)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        notes = []
        cases = read_cases(tmp_path / (at or next(iter(files))), notes.append)
        read.said = "\n".join(notes)
        return [case.as_written() for case in cases]

    return read


def asserts(case):
    return [tuple(item.values()) for item in case["assert"]]


CREATOR = {
    "id": 1,
    "prompt": ASK,
    "expected_output": "A dock.",
    "files": ["evals/map.json", "evals/scans", {"path": "a.txt", "content": "x"}],
    "assertions": [
        "Is brief",
        {"text": "Says south"},
        {"name": "one", "description": "Names one dock", "type": "semantic"},
        {"type": "not_contains", "value": "north"},
        {"text": "Writes the plan", "pattern": "^dock", "path": "plan.md"},
        {"type": "script", "command": "./grade"},
        {"type": "contains", "value": "west", "negate": True},
    ],
}
DOTNET = {
    "prompt": ASK,
    "setup": {
        "files": [{"path": "m.txt", "source": "../../../../tests/yard/desk/data/map.txt"}],
        "commands": ["git init"],
    },
    "assertions": [
        {"type": "output_contains", "value": "south"},
        {"type": "output_not_matches", "pattern": "(?<d>north)"},
        {"type": "file_contains", "path": "**/*.md", "value": "S"},
        {"type": "output_matches", "pattern": r"\p{Lu}"},
    ],
    "rubric": ["Names one dock"],
    "expect_tools": ["bash", "view"],
    "expect_activation": False,
}
SKILL_UP = {
    "input": {"turns": [{"role": "user", "content": ASK}, {"role": "user", "content": "Sure?"}]},
    "context": {"repo_fixture": "evals/fixtures/yard", "git": {"init": True, "checkout": "fix"}},
    "expect": {"must_contain": ["south"], "files_not_exist": ["tmp"]},
    "judge": {
        "type": "rule_based",
        "success": [{"output_contains": {"any": ["a.b", "c"], "not": ["d"]}}],
        "failure": [{"output_contains": {"all": ["e"]}}, {"output_contains": {"all": ["f", "g"]}}],
    },
}
PROMPTFOO = {
    "prompts": ["{{ skill }}Route {{item}}."],
    "defaultTest": {
        "vars": {"skill": "file://../SKILL.md"},
        "assert": [{"type": "not-icontains", "value": "sorry"}],
    },
    "tests": [
        {
            "vars": {"item": ["glass", "wood"]},
            "assert": [
                {"type": "llm-rubric", "value": "Routes {{item}}", "threshold": 0.8},
                {"type": "javascript", "value": "output.length < 9"},
            ],
        }
    ],
}
PLUGIN = {
    "schema_version": "1.1",
    "name": "glass",
    "execution": {"prompt": ASK},
    "graders": [
        {"type": "tool_used", "tool": "Skill", "input_match": '"skill":"(?:\\w+:)?desk"'},
        {"type": "tool_used", "tool": "Bash", "input_match": "git push", "min": 0, "max": 0},
        {"type": "file_exists", "path": "out/*.md", "exists": False},
        {"type": "regex", "pattern": "x", "target": "trace"},
    ],
}
INSPECT = {"input": [{"role": "user", "content": ASK}], "target": ["south", "S", "5"]}


def test_skill_creator_keeps_prose_checks_and_fixtures_of_any_kind(read):
    files = {"s/evals/evals.json": {"evals": [CREATOR]}, "s/evals/map.json": '{"input": 1}'}
    [case] = read(files | {"s/evals/scans/a.png": PNG, "s/evals/x.csv": "a,b"}, at="s/evals")

    points = "A dock.", "Is brief", "Says south", "Names one dock", "Writes the plan"
    assert case["expected_behavior"] == "\n".join(f"- {point}" for point in points)
    assert asserts(case) == [("not-contains", "north"), ("regex", "^dock", "plan.md")]
    assert case["files"] == {
        "evals/map.json": '{"input": 1}',
        "a.txt": "x",
        "evals/scans/a.png": {"path": "scans/a.png"},
    }
    assert "will not be checked: script (1), contains with `negate` (1)" in read.said
    assert "nothing like a case: x.csv" in read.said


def test_an_evals_file_may_say_question_and_ground_truth(read):
    row = {"question": ASK, "ground_truth": "A dock.", "expected_behavior": ["Is brief"]}

    assert read({"s/evals/evals.json": [row | {"expected_script": "go.py"}]}) == [
        {"task_input": ASK, "expected_behavior": "- A dock.\n- Is brief"}
    ]
    assert "'expected_script' is no case field" in read.said


@pytest.mark.parametrize(
    "document",
    [
        {"evals": [{"id": 1, "prompt": "Hi"}, {"prompt": ASK, "expected_output": "A dock."}]},
        [{"query": "Hi", "expected_behavior": []}, {"query": ASK, "expected_behavior": ["Go"]}],
        {"scenarios": [{"prompt": "Hi"}, {"prompt": ASK, "rubric": ["A dock."]}]},
        [{"vars": {"q": "Hi"}}, {"vars": {"q": ASK}, "assert": [{"type": "is-json"}]}],
    ],
)
def test_a_case_that_its_tool_leaves_unscored_is_counted_and_spares_the_rest(read, document):
    assert [case["task_input"] for case in read({"f.json": document})] == [ASK]
    assert "1 case left out: nothing says how to score it" in read.said


def test_dotnet_ignores_letter_case_and_finds_sources_from_the_skill(read, tmp_path):
    home = "tests/yard/desk"
    [case] = read({f"{home}/eval.yaml": {"scenarios": [DOTNET]}, f"{home}/data/map.txt": "S"})

    assert asserts(case) == [
        ("icontains", "south"),
        ("not-regex", "(?i)(?P<d>north)"),
        ("contains", "S", "**/*.md"),
        ("ran", "*"),
    ]
    assert (case["files"], case["should_trigger"]) == ({"m.txt": "S"}, False)
    assert case["setup"].endswith("git init") and case["expected_behavior"] == "- Names one dock"
    assert "2 assertions" in read.said and "expect_tools: view (1)" in read.said
    assert evals_of(tmp_path / "plugins/yard/skills/desk") == tmp_path / home / "eval.yaml"


def test_skill_up_merges_defaults_and_turns_only_what_can_be_turned(read, tmp_path):
    suite = {
        "cases": {"files": ["evals/cases/a.yaml"], "defaults": {"expect": {"must_contain": ["!"]}}}
    }
    files = {"s/evals/eval.yaml": suite, "s/evals/cases/a.yaml": SKILL_UP}
    [case] = read(files | {"s/evals/fixtures/yard/src/m.txt": "S"})

    assert asserts(case) == [
        ("contains", "!"),
        ("contains", "south"),
        ("not-file-exists", "tmp"),
        ("not-contains", "d"),
        ("regex", r"a\.b|c"),
        ("not-contains", "e"),
    ]
    assert (case["files"], case["follow_ups"]) == ({"src/m.txt": "S"}, ["Sure?"])
    assert "output_contains with 2 parts (1)" in read.said
    assert read({}, at="s/evals/cases/a.yaml") == [case]
    script = case["setup"] + "\ngit branch --show-current"
    assert subprocess.check_output(script, shell=True, cwd=tmp_path, text=True) == "fix\n"


def test_promptfoo_fills_its_template_and_never_pastes_the_old_skill(read):
    cases = read({"s/evals/promptfooconfig.yaml": PROMPTFOO, "s/SKILL.md": "OLD"})

    assert [case["task_input"] for case in cases] == [ASK, "Route wood."]
    assert asserts(cases[1]) == [("not-icontains", "sorry"), ("rubric", "Routes wood")]
    assert cases[0]["group"] == cases[1]["group"]
    assert "javascript (2)" in read.said and "threshold (2)" in read.said


def test_a_promptfoo_table_takes_the_prompt_that_names_it_and_is_read_once(read):
    table = 'item,to,__expected1,__expected2\nglass,us,"contains-any: south, S",Note: x\n'
    table += "wood,us,similar(0.8): north,\n"
    config = {"prompts": ["file://p.txt"], "tests": "file://tests.csv"}
    files = {"e/tests.csv": table, "e/promptfooconfig.yaml": config, "e/p.txt": "Route {{item}}.\n"}

    [case] = read(files)

    assert (case["task_input"], case["expected"]) == (ASK, "Note: x")
    assert asserts(case) == [("regex", "south|S")]
    assert "similar (1)" in read.said and "1 case left out" in read.said
    assert read({}, at="e") == [case]


def test_a_plugin_case_is_read_in_both_layouts(read):
    files = {
        "desk/SKILL.md": "",
        "desk/evals/a/case.yaml": PLUGIN,
        "desk/evals/b/prompt.md": "---\nmax_turns: 3\n---\nRoute wood.\n",
        "desk/evals/b/case.yaml": "schema_version: 1.1\nname: b\ncontext: {scaffold_script: s.sh}",
        "desk/evals/b/s.sh": "echo 'it' > a.txt\n",
        "desk/evals/b/graders/1.md": "---\ntype: regex\nflags: i\nmatch: not_contains\n---\nsouth",
        "desk/evals/b/graders/2.md": "---\ntype: llm\nweight: 2\n---\nIs kind.\n",
        "desk/evals/b/graders/3.md": "---\ntype: tool_used\ntool: Skill\ninput_match: other\n---\n",
    }
    first, second = read(files, at="desk")

    assert first["should_trigger"] and "should_trigger" not in second
    assert asserts(first) == [("not-ran", "*git push*"), ("not-file-exists", "out/*.md")]
    assert asserts(second) == [("not-regex", "(?i)south"), ("rubric", "Is kind.")]
    assert second["task_input"] == "Route wood." and "a.txt" in second["setup"]
    assert all(kind in read.said for kind in ("regex over trace", "tool_used: Skill", "weight"))


def test_inspects_targets_are_whole_words_guidance_or_a_letter(read):
    guided = {"input": ASK, "target": "It goes to the south dock", "files": {"m": "map.txt"}}
    chosen = {"input": ASK, "target": "B", "choices": ["north", "south"]}
    later = {"input": [{"role": "assistant", "content": "Hi"}], "target": "x"}
    short, long, letter = read({"d.json": [INSPECT, guided, chosen, later], "map.txt": "S"})

    pattern = short["assert"][0]["value"]
    assert all(re.search(pattern, reply) for reply in ("To the South.", "'S'", "It is 5."))
    assert not any(re.search(pattern, reply) for reply in ("southern", "it's", "-5", "5.2", "1.5"))
    assert long["expected_behavior"].endswith("the south dock") and long["files"] == {"m": "S"}
    assert letter["expected"] == "B" and "\nB) south\n" in letter["task_input"]
    assert "1 case left out: it starts inside a conversation" in read.said


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"eval.yaml": {"tasks": ["tasks/*.yaml"], "graders": []}}, "a waza suite"),
        ({"t/task.toml": "", "t/instruction.md": ASK}, "a Harbor task"),
        ({"s.jsonl": {"input": ASK, "ideal": "south"}}, "OpenAI Evals"),
        ({"t.csv": "a,b,__expected\n1,2,x"}, "2 variables, and no template"),
        ({"t.csv": "a,__expected\n1,python: True"}, r"no case that can be run(?s:.*)python \(1\)"),
        ({"p.yaml": {"prompts": ["{{env.KEY}}"], "tests": [{"vars": {}}]}}, "holds keys"),
        ({"p.yaml": {"prompts": ["x"], "tests": "file://make.py:tests"}}, "the program"),
        ({"a/p.yaml": {"prompts": ["file://../x.txt"]}, "x.txt": "x"}, "there is no file"),
    ],
)
def test_what_cannot_be_read_is_named(read, files, said):
    with pytest.raises(InputError, match=said):
        read(files)


def damaged(value, rng):
    """With one value, anywhere in it, swapped for one of another shape."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.15:
        return rng.choice([None, "", "x", "\0", 3, True, [], ["x"], [[1]], [None], {"a": "b"}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = damaged(value[key], rng)
    return copy


def test_a_damaged_file_is_read_or_refused_and_never_crashes(read):
    rng, refused = random.Random(0), 0
    plain = CREATOR | {"files": []}, {"scenarios": [DOTNET | {"setup": {"files": [{"path": "a"}]}}]}
    for sample in (*plain, SKILL_UP | {"context": {"git": {}}}, PROMPTFOO, PLUGIN, INSPECT):
        for _ in range(ROUNDS := 60):
            try:
                read({"evals/f.json": json.dumps(damaged(sample, rng))})
            except InputError:
                refused += 1
    assert 0 < refused < 6 * ROUNDS


def test_a_glob_holds_if_any_file_that_it_matches_does(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.md").write_text("north")
    (tmp_path / "b.md").write_text("south")

    def holds(*given):
        return failure(Assertion(*given), Reply(""), tmp_path) is None

    assert holds("contains", "north", "**/*.md") and holds("file-exists", "src/**")
    assert holds("not-contains", "north", "*.md") and not holds("file-exists", "*.txt")


def test_a_comparison_runs_a_skills_own_suite_and_says_what_it_could_not_check(read, tmp_path):
    graders = [{"type": "tool_used", "tool": "Skill"}, {"type": "regex", "pattern": "south"}]
    files = {"a/desk/SKILL.md": "north", "b/desk/SKILL.md": "south"}
    read({"a/desk/evals/one/case.yaml": PLUGIN | {"graders": graders}} | files)
    settings = Settings(agent_cmd='cat "$EVOLVE_CANDIDATE/SKILL.md"', out=tmp_path / "out")
    sides = {"before": str(tmp_path / "a/desk"), "after": str(tmp_path / "b/desk")}

    result = evolve("compare", "desk", sides, settings)

    assert [result["scores"]["holdout"][arm] for arm in ("before", "after")] == [0, 1]
    assert "`should_trigger` was not checked" in json.dumps(result)


def test_an_accent_is_found_however_it_was_saved(tmp_path):
    assert failure(Assertion("contains", "cafe\u0301"), Reply("A caf\xe9."), tmp_path) is None
