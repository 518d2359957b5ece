"""Damaged input gives a result or the parser's own error, and sound input survives any wrapping."""

import contextlib
import json

import pytest
import yaml
from hypothesis import assume, example, given
from hypothesis import strategies as st

from evolution.cases.history import claude, codex, hermes
from evolution.cases.history.turns import exchanges_in
from evolution.core.gates.gate_file import GateFile
from evolution.core.gates.readers import read_scores
from evolution.domain.errors import InputError
from evolution.files.objective import read_objective
from evolution.monitor.schedule import Weekly
from evolution.store.config import read_config
from evolution.text import hunks, markdown
from evolution.text.frontmatter import Document
from evolution.text.json_strings import json_strings
from evolution.text.lines import split_lines
from evolution.text.nested import TextLoader, bounded_yaml
from evolution.text.replies import (
    Unreadable,
    read_objects,
    read_score,
    without_thinking,
)
from evolution.text.revisions import read_revision
from evolution.tools.target import tools_in

SIGNS = [*"{}[]()\"',.:;=-+?&*!|#<>\\/~\n\r\t\0 0é\xa0\u2028", "\r\n", "null", "1e999", "```"]


def soup(*words):
    return st.lists(st.sampled_from([*SIGNS, *words * 3]), max_size=25).map("".join)


@st.composite
def damaged(draw, text, *words):
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(text)))
        added = draw(st.lists(st.sampled_from([*SIGNS, *words]), max_size=3))
        text = text[:start] + "".join(added) + text[start + draw(st.integers(0, 6)) :]
    return text


ODD = st.sampled_from(
    [None, True, 0, -1, 0.5, 10**400, "", "\ud800\0", [], [1], [{}], {}, {"": []}]
)


@st.composite
def mutated(draw, value):
    """The same JSON, with a value of the wrong type here and there."""
    value = json.loads(json.dumps(value))
    for _ in range(draw(st.integers(0, 3))):
        places, held = [], [value]
        for item in held:
            keys = list(item if isinstance(item, dict) else range(len(item)))
            places += [(item, key) for key in keys]
            held += [item[key] for key in keys if isinstance(item[key], dict | list)]
        item, key = places[draw(st.integers(0, len(places) - 1))]
        item[key] = json.loads(json.dumps(draw(ODD)))
    return value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


HEAD = "---\nname: a\ndescription: >-\n  One\n  two.\ntags: [x, 'y']\n---\n"


@given(damaged(HEAD + "Body\n", "---\n", "description: ", "\n  ", "&a ", "*a", " # c"))
@example(HEAD.replace("One", "# One"))
@example(HEAD.replace("  One", "\u2028  One"))
@example(HEAD.replace(" >-", "\n>-"))
def test_frontmatter_is_split_without_loss_and_read_without_error(text):
    document = Document.of(text)
    fields, warning = document.fields()
    assert document.head + document.body == text
    if not warning and fields.get("description") and document.around("description"):
        edited = Document.of(document.with_field("description", "New: #1"))
        assert edited.body == document.body
        assert edited.fields() == (fields | {"description": "New: #1"}, None)


@given(soup("&a ", "*a", "- ", "a: ", "<<: ", "---\n", "? "))
def test_yaml_within_the_limits_can_be_written_out(text):
    with contextlib.suppress(yaml.YAMLError):
        assert len(repr(list(yaml.load_all(bounded_yaml(text), TextLoader)))) <= 100 * len(text) + 2


EDIT = ("<<<<<<< FIND\n", "=======\n", ">>>>>>> REPLACE\n")


@given(soup(*EDIT, "<think>", "</think>", "score", '"feedback": "', "5", "%", "Old\n", '{"a": '))
def test_any_reply_is_read_or_called_unreadable(reply):
    assert all("a" in found for found in read_objects(reply, "a"))
    with contextlib.suppress(Unreadable):
        assert 0 <= read_score(without_thinking(reply))[0] <= 1
    with contextlib.suppress(Unreadable):
        lines = read_revision(without_thinking(reply), "Old\n").splitlines(keepends=True)
        assert EDIT[0] not in lines and EDIT[2] not in lines


@given(st.floats(0, 1), soup("score: 0.3"), st.sampled_from([json.dumps, repr]))
@example(1e-5, "score: 0.3", repr)
def test_a_score_is_the_one_given_or_none(score, feedback, write):
    with contextlib.suppress(Unreadable):
        assert read_score(f"Here: {write({'feedback': feedback, 'score': score})}.")[0] == score


@given(st.lists(soup("true", "null"), max_size=3), st.sampled_from([json.dumps, repr]))
def test_objects_come_back_whatever_their_text(texts, write):
    rows = [{"a": text, "b": [None, True]} for text in texts]
    assert read_objects(f"It's [these]: {write({'cases': rows})} {{done}}", "a") == rows


LINES = st.lists(st.sampled_from(["a", "b", "- c", "", " d", "# e", "```", "\r", "|"]), max_size=6)


@given(LINES, LINES, LINES)
def test_a_merge_invents_no_line_and_keeps_what_their_side_added(old, ours, theirs):
    merged, _ = hunks.merge(*map("\n".join, (old, ours, theirs)))
    assert set(theirs) - {*old, "", "\r"} <= set(merged.split("\n")) <= {*old, *ours, *theirs, ""}


@given(soup("\n# a", "\n- ", "\n    ", "~~~", "\n|a|\n|-|", "\n## Worked examples\n", "\n==="))
def test_markdown_blocks_are_the_texts_own_lines_in_order(text):
    found, lines = markdown.blocks(text), split_lines(text)
    edges = [edge for block in found for edge in (block.start, block.end)]
    assert edges == sorted(edges) and all(edge <= len(lines) for edge in edges)
    assert "".join(markdown.split_examples(text)) == text
    assert not markdown.has_open_fence(markdown.fenced(text))


SCHEMA = {"properties": {"p": {"description": "P", "anyOf": [{"items": {"description": "I"}}]}}}
TOOL = {"name": "a", "description": 'Say "é", {x}', "parameters": SCHEMA}


@given(mutated({"tools": [TOOL, {"type": "function", "function": TOOL}]}), st.booleans())
def test_every_json_string_is_found_where_it_is(value, escapes):
    data = json.dumps(value, ensure_ascii=escapes).encode(errors="replace")
    for path, literal in json_strings(data).items():
        held = json.loads(data)
        for step in path:
            held = held[step]
        assert held == literal.value == json.loads(data[literal.start : literal.end])


MODULE = f"T = {TOOL}\nregistry.register(name='b', schema={{**T, 'description': f'{{T}}' + 'x'}})\n"


@given(
    st.tuples(st.just("t.json"), mutated([TOOL]).map(json.dumps) | damaged(json.dumps([TOOL])))
    | st.tuples(st.just("t.py"), mutated(TOOL).map("T = {}".format) | damaged(MODULE, "T", "**"))
)
def test_tools_are_read_or_refused(file):
    try:
        tools = tools_in(file[0], file[1].encode())
    except ValueError:
        return
    assert all(tool.name in tool.signature and tool.name in tool.definition for tool in tools)


FILES = {
    read_config: 'repo = "~/a"\ntoolsets = ["a"]\n[monitor]\nthreshold = 1\n[targets.a]\nseed = 1',
    lambda path: GateFile.named(str(path)): 'command = "a"\nout_of = 2\nreader = "harbor"',
    read_objective: 'best = 2\n[[step]]\nrun = "a"\n[[step]]\njudge = "b"\n',
}


@given(st.data(), st.sampled_from(list(FILES)))
def test_a_damaged_toml_file_is_read_or_named(folder, data, read):
    text = data.draw(damaged(FILES[read], "inf", "true", "\\u0000", "2027-01-01"))
    (folder / "a.toml").write_bytes(text.encode())
    try:
        assert read(folder / "a.toml")
    except InputError as error:
        assert "a.toml" in str(error)


RESULT = {
    "score": {"a": 1},
    "task_name": "a",
    "verifier_result": {"rewards": {"reward": 1}},
    "exception_info": {"exception_type": "AgentTimeoutError"},
    "sim_time": "2025-06-01",
    "horizon_end": "2026-01-01",
    "funds_cents": 5,
}


@given(st.sampled_from(["json", "harbor", "yc-bench"]), mutated(RESULT))
def test_damaged_results_give_numbers_or_a_cause(folder, reader, result):
    (folder / "job" / "trial").mkdir(parents=True, exist_ok=True)
    for name in ("result.json", "seed-1.json", "job/trial/result.json"):
        (folder / name).write_text(json.dumps(result))
    with contextlib.suppress(ValueError):
        scores = read_scores(reader, folder, "", "score")
        assert all(score is None or isinstance(score, float) for score in scores.values())


CALL = {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "a"}}
ANSWER = {"type": "tool_result", "tool_use_id": "1", "content": "x", "is_error": False}
VIEW = [{"id": "1", "function": {"name": "skill_view", "arguments": {"name": "a"}}}]
HISTORIES = {
    claude.steps: [
        {"type": "user", "timestamp": "2026-03-01", "message": {"content": "Hi"}},
        {"type": "assistant", "message": {"content": [CALL, {"text": "Done"}]}},
        {"type": "user", "message": {"content": [ANSWER]}},
    ],
    codex.steps: [
        {"type": "session_meta", "payload": {"source": "cli"}},
        {"payload": {"type": "message", "role": "user", "content": [{"text": "Hi"}]}},
        {"payload": {"type": "function_call", "arguments": {"c": ["cat", "skills/a/SKILL.md"]}}},
        {"payload": {"type": "function_call_output", "output": "x"}},
        {"payload": {"type": "item_completed", "item": {"type": "AgentMessage", "content": "Ok"}}},
    ],
    lambda rows: hermes._steps(
        (
            row["role"],
            row.get("text") or json.dumps(row.get("result")),
            "1",
            json.dumps(row["calls"]),
            row["at"],
        )
        for row in rows
    ): [
        {"role": "user", "text": "Hi", "calls": None, "at": 1},
        {"role": "assistant", "text": "Ok", "calls": VIEW, "at": 2},
        {
            "role": "tool",
            "result": {"success": True, "name": "a", "error": ""},
            "calls": 0,
            "at": 3,
        },
    ],
}


@given(st.data(), st.sampled_from(list(HISTORIES)))
def test_a_damaged_history_gives_plain_text(data, steps):
    records = [data.draw(mutated(record)) for record in HISTORIES[steps]]
    found = [exchange.redacted() for exchange in exchanges_in("agent", "talk", steps(records))]
    assume(found)
    for exchange in found:
        assert b"\0" not in f"{exchange.request}{exchange.reply}{exchange.tool_calls}".encode()
        assert all(isinstance(skill, str) for skill in exchange.skills)


@given(damaged("0 3 * * 1", "%", "MON", "/5"))
def test_a_schedule_is_refused_or_is_five_fields_that_no_scheduler_misreads(cron):
    try:
        accepted = Weekly(cron, None, None).cron
    except InputError:
        return
    assert (
        len(accepted.split()) == 5 and accepted.isprintable() and not set(accepted) & {*"%#'\"\\"}
    )


def test_a_schedule_that_names_no_real_time_is_refused():
    assert Weekly("*/90 0-23 1,31 12 7", None, None)
    assert Weekly("0 3 * jan MON-FRI", None, None)
    for cron, field in {"0 1-24 * * *": "hour", "a b c d e": "minute", "0 3 31 2 *": "day"}.items():
        with pytest.raises(InputError, match=f"bad {field}"):
            Weekly(cron, None, None)
