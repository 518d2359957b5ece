"""Skills, TOML files, tool lists and results as people save them, and the limits on all input."""

import json
from dataclasses import replace

import pytest
import yaml

from evolution.cases.read import MAX_CASES, read_cases
from evolution.cases.tables import MAX_FILE_BYTES
from evolution.core.gates.gate_file import GateFile
from evolution.core.gates.readers import read_scores
from evolution.domain.errors import InputError
from evolution.files.objective import read_objective
from evolution.prompts.dead_text import _replaces_hint
from evolution.skills import target as skills
from evolution.skills.description import describing
from evolution.skills.find import Skill
from evolution.skills.neighbours import listing_of
from evolution.store.config import read_config
from evolution.system.folders import MAX_FOLDER_BYTES, read_candidate
from evolution.text.nested import MAX_NESTING, bounded_json, bounded_yaml
from evolution.text.replies import (
    MAX_REPLY_CHARS,
    Unreadable,
    read_objects,
    read_score,
)
from evolution.text.revisions import read_revision
from evolution.tools import find

SKILL = "---\nname: triage\ndescription: Route to the café.\n---\nBody.\n"
BOMB = "a0: &a0 {x: y}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)
)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def refusal(read, *arguments):
    with pytest.raises(InputError) as raised:
        read(*arguments)
    return str(raised.value)


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("\ufeff" + SKILL.replace("\n", "\r\n"), None),
        (SKILL.replace("\n", "  \n\n"), None),
        (SKILL.replace("description: Route to", '"description" :\n  Route to\n '), None),
        (SKILL.replace("name:", "description: Old.\nname:"), "gives `description` twice"),
        (SKILL.replace("name: ", "name:\xa0"), "holds a no-break space"),
        (SKILL.replace("description: Route to", "a: b: c\ndescription: >\n Route to\n"), "line 3"),
        (SKILL.replace("name:", "a: \x1b\nname:"), "line 2: it holds a control character"),
        (SKILL.replace("name:", BOMB + "name:"), "aliases expand too far"),
        (SKILL.replace("name:", f"a: {'[' * 99}\nname:"), "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_skills_fields_are_read_and_any_fault_is_named(saved, text, warning):
    skill = Skill.at(saved("SKILL.md", text))
    assert (skill.name, skill.description) == ("triage", "Route to the café.")
    assert warning in skill.warning if warning else skill.warning is None


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("\n" + SKILL, "very first line"),
        ("# Our skill\n" + SKILL, "very first line"),
        (SKILL.replace("---", "—"), "very first line"),
        (SKILL.replace("---\nBody", "Body"), "never closed"),
        (SKILL.replace("\n", "\r"), "CR alone"),
        (SKILL.replace("description", "Description"), "Write `description`"),
        (SKILL.replace("Route to the café.", "[to do]"), "`description` that is not text"),
        (SKILL.encode("utf-16"), "not UTF-8"),
        (SKILL.replace("é", "e").encode("utf-16-le"), "NUL bytes"),
    ],
    ids=range(9),
)
def test_a_description_that_no_agent_would_find_is_explained(saved, text, warning):
    skill = Skill.at(saved("SKILL.md", text))
    assert skill.description is None and warning in skill.warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [(SKILL.encode("cp1252"), "not UTF-8 text (line 3)"), (SKILL + "x" * 2**20, "limit of 1 MB")],
    ids=["western", "huge"],
)
def test_an_unusable_skill_is_listed_with_a_warning_and_never_run(saved, text, cause):
    skill = Skill.at(saved("SKILL.md", text))
    assert cause in skill.warning and cause in refusal(skills.load, skill, print)


def test_of_two_descriptions_the_one_that_counts_is_edited(saved):
    twice = SKILL.replace("name:", "description: Old.\nname:")
    target = describing(skills.load(Skill.at(saved("SKILL.md", twice)), print))
    edited = target.with_parts(target.base, {"description": "New."})
    assert edited.files["SKILL.md"].decode() == twice.replace("Route to the café.", "New.")


TOML = {
    "settings": ('test_cmd = "café"\nmax_cost = 2\n', read_config),
    "steps": ('goal = "café"\nbest = 2\n[[step]]\nrun = "1"\n', read_objective),
    "gate": ('command = "café"\nout_of = 2\n', lambda path: GateFile.named(str(path))),
}
SAME_TOML = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "powershell": lambda text: text.encode("utf-16"),
    "no mark": lambda text: text.encode("utf-16-le"),
    "capitals": lambda text: "FORMAT = 1\n" + text.title().replace("Café", "café"),
    "hyphens": lambda text: "# A title\n\n" + text.replace("_", "-").replace(" = ", "\t="),
}
BAD_TOML = {
    "line 1: the text is not UTF-8": lambda text: text.encode("cp1252"),
    "NUL bytes": lambda text: text + "\0",
    "holds a NUL": lambda text: text.replace("é", "\\u0000"),
    "no-break space": lambda text: text.replace("= ", "=\xa0"),
    "left double quotation mark": lambda text: text.replace('"café"', "“café”"),
    "Markdown fence": lambda text: f"```toml\n{text}```",
    "line 1": lambda text: "Our settings\n" + text,
    "line 2": lambda text: text.replace("2", "2,5"),
    "given twice": lambda text: text.upper().partition("[[")[0] + text,
    "must be a number, not '2'": lambda text: text.replace("2", '"2"'),
    "must be a number, not nan": lambda text: text.replace("2", "nan"),
    "must be a number, not 999": lambda text: text.replace("2", "9" * 400),
    "`format` must be a whole number": lambda text: 'format = "1"\n' + text,
    "Upgrade": lambda text: "format = 2\nnew = 1\n",
    "nested too deeply": lambda text: "a = " + "[" * 100_000,
    "past the limit of 50 levels": lambda text: "a." * 100_000 + "a = 1",
    "limit of 1 MB": lambda text: text + "#" * 2**20,
}


@pytest.mark.parametrize("kind", TOML)
@pytest.mark.parametrize("spelling", SAME_TOML)
def test_every_spelling_of_toml_gives_the_same(saved, kind, spelling):
    text, read = TOML[kind]
    clean = read(saved("a.toml", text))
    assert "café" in repr(clean) and read(saved("a.toml", SAME_TOML[spelling](text))) == clean


@pytest.mark.parametrize("kind", TOML)
@pytest.mark.parametrize("cause", BAD_TOML)
def test_bad_toml_is_named_with_its_cause(saved, kind, cause):
    text, read = TOML[kind]
    said = refusal(read, saved("a.toml", BAD_TOML[cause](text)))
    assert "a.toml" in said and cause in said


def test_settings_take_lists_as_flags_do_and_paths_from_their_own_folder(saved, tmp_path):
    text = 'benchmark_gate = "terminal, mine.toml"\ntransfer_dataset = "b.csv"\n'
    text += 'dataset_path = "hf:a/b"\nhermes_python = "bin/python"\n[Monitor]\nWeekly-Runs = 2'
    config = read_config(saved("a.toml", text))
    assert config.monitor == {"weekly_runs": 2}
    assert config.settings == {
        "benchmark_gate": ("terminal", str(tmp_path / "mine.toml")),
        "transfer_dataset": str(tmp_path / "b.csv"),
        "dataset_path": "hf:a/b",
        "hermes_python": str(tmp_path / "bin/python"),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[targets.a]\nobjective = "Shorter"', "[targets.a]: `objective` is 'Shorter'"),
        ('[targets.a]\n[targets."skill:a"]', "two tables for the target skill:a"),
        ('repo = ""', "`repo` is empty"),
    ],
)
def test_a_bad_value_is_traced_to_the_settings_file(saved, text, cause):
    said = refusal(read_config, saved("a.toml", text))
    assert "a.toml" in said and cause in said


TOOL = {
    "name": "order",
    "description": "Order a café.",
    "parameters": {"properties": {"size": {"description": "How big."}}},
}
TOOLS = json.dumps({"tools": [TOOL]}, indent=1, ensure_ascii=False)


def tools_in(path):
    return find.load(str(path), None, [], print)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", "\ufeff\n" + TOOLS.replace("\n", "\r\n\r\n")),
        ("t.txt", json.dumps([{"type": "web_search"}, {"type": "Function", "function": TOOL}])),
        ("T.PY", f"ORDER = {TOOL}"),
    ],
    ids=["windows", "wrapped", "python"],
)
def test_every_spelling_gives_the_same_tools(saved, name, text):
    target = tools_in(saved(name, text))
    assert target.parts(target.base) == {"order": "Order a café.", "order.size": "How big."}


BAD_TOOLS = {
    "must be written 'tools'": TOOLS.replace("tools", "Tools"),
    "must be written 'parameters'": TOOLS.replace("parameters", "Parameters"),
    "must be written 'properties'": TOOLS.replace("properties", "Properties"),
    "must be written 'description'": TOOLS.replace('"description": "H', '"Description": "H'),
    "'name' is given twice": TOOLS.replace('"name"', '"name": "a", "name"'),
    "`properties` of a": '[{"name": "a", "parameters": {"properties": 1}}]',
    "line 5 is not UTF-8": TOOLS.encode("cp1252"),
    "line 1 is not UTF-8": TOOLS.encode("utf-16"),
    "Markdown fence": f"```json\n{TOOLS}\n```",
    "is a comment": f"// Ours\n{TOOLS}",
    "nested too deeply": "[" * 100_000,
    "limit of 10 MB": TOOLS + " " * find.MAX_FILE_BYTES,
}


@pytest.mark.parametrize("cause", BAD_TOOLS)
def test_a_bad_tool_list_is_named_with_its_cause(saved, cause):
    said = refusal(tools_in, saved("t.json", BAD_TOOLS[cause]))
    assert "t.json" in said and cause in said


@pytest.mark.parametrize(
    "source", ["A = {**A}", "A = " + "-" * 100_000 + "1"], ids=["loop", "deep"]
)
def test_endless_python_is_refused(saved, source):
    assert "nested too deeply" in refusal(tools_in, saved("t.py", source))


def test_a_result_may_be_in_any_unicode_encoding(saved, tmp_path):
    saved("result.json", '{"score": {"a": 1, "b": null}}\r\n'.encode("utf-16"))
    assert read_scores("json", tmp_path, "", "score") == {"a": 1, "b": None}


BAD_RESULTS = {
    "'0.5' is not a number": '{"score": "0.5"}',
    "have no 'score'": '{"Score": 0.5}',
    "line 3": '{\n"score": 0.5,\n}',
    "too large": "9" * 400,
    "nested too deeply": "[" * 100_000,
    "limit of 8 MB": "1" + " " * 2**23,
}


@pytest.mark.parametrize("cause", BAD_RESULTS)
def test_a_bad_result_is_no_score(saved, tmp_path, cause):
    saved("result.json", BAD_RESULTS[cause])
    with pytest.raises(ValueError, match=cause):
        read_scores("json", tmp_path, "1", "score")


def test_several_trials_of_one_task_all_count(tmp_path):
    for number, reward in enumerate((1, 0)):
        (trial := tmp_path / "job" / str(number)).mkdir(parents=True)
        result = {"task_name": "a", "verifier_result": {"rewards": {"reward": reward}}}
        (trial / "result.json").write_text(json.dumps(result))
    assert read_scores("harbor", tmp_path, "", "") == {"a": 0.5}


def test_a_case_file_or_a_folder_over_its_limit_is_refused_unread(tmp_path):
    path = sparse(tmp_path / "c.jsonl", MAX_FILE_BYTES + 1)
    assert "limit of 200 MB" in refusal(read_cases, path, print)
    sparse(path, MAX_FOLDER_BYTES + 1)
    assert "more than 100 MB" in refusal(read_candidate, tmp_path)


def test_reading_stops_at_the_first_case_too_many(saved):
    path = saved("c.csv", "task_input,expected\n" + "a,b\n" * (MAX_CASES + 1) + '"torn')
    assert "over 200,000 cases" in refusal(read_cases, path, print)


@pytest.mark.parametrize("read", [bounded_json, bounded_yaml])
def test_nesting_is_allowed_up_to_its_limit(read):
    deepest = "[" * MAX_NESTING + "1" + "]" * MAX_NESTING
    assert read(deepest)
    with pytest.raises((ValueError, yaml.YAMLError), match="nested too deeply"):
        read(f"[{deepest}]")


@pytest.mark.parametrize(
    "text",
    [
        BOMB,
        "#" * 2**20 + "\n" + BOMB,
        "&a [*a]",
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)),
    ],
    ids=["merges", "padded", "loop", "chain"],
)
def test_an_alias_bomb_is_refused_before_it_is_expanded(saved, text):
    said = refusal(read_cases, saved("c.yaml", text), print)
    assert "aliases expand too far" in said or "nested too deeply" in said


def test_a_bomb_in_hermess_config_counts_as_a_broken_file(own_home):
    (own_home / ".hermes").mkdir()
    (own_home / ".hermes" / "config.yaml").write_text(BOMB + "platform_hints: {cli: {replace: x}}")
    assert not _replaces_hint("cli")
    (folder := own_home / "alone" / "triage").mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(SKILL.encode())
    assert not listing_of(Skill.at(folder / "SKILL.md"), in_hermes=True).neighbours


def test_ordinary_aliases_are_followed_and_a_dropped_comment_is_noted(saved):
    text = "data: &usual {expected: a, source: SessionDB}\ncases:\n"
    text += "- {<<: *usual, task_input: One}\n- <<: *usual\n  task_input: Fix #12\n"
    notes = []
    one, two = read_cases(saved("c.yaml", text), notes.append)
    assert (one.task_input, one.expected, one.source) == ("One", "a", "sessiondb")
    assert two == replace(one, task_input="Fix", where=two.where)
    assert "line 5: YAML drops all from ` #` on" in notes[0]


def test_a_reply_over_the_limit_is_not_read():
    padding = " " * MAX_REPLY_CHARS
    for read in (read_score, lambda reply: read_revision(reply, "Old.")):
        with pytest.raises(Unreadable, match="limit of 1,000,000 characters"):
            read("# Score: 1" + padding)
    assert read_objects(f'{{"a": 1}}{padding}{{"a": 2}}', "a") == [{"a": 1}]


def test_a_model_in_a_loop_gives_no_object_that_is_too_deep():
    assert read_objects('{"a": ' * 3000, "a") == []
    assert read_objects('{"a": ' + "[" * 500 + "]" * 500 + "}", "a") == []
