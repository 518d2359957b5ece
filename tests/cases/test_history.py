"""Reading what people asked of Hermes, Claude Code and Codex."""

import importlib
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner
from support.history import HermesHistory, write_lines
from support.project import snapshot

from evolution.cases.history.exchange import Ran
from evolution.cases.history.stream import exchanges
from evolution.cli.main import main
from evolution.domain.errors import InputError
from evolution.text.personal import redactor

KEY = "sk-test-" + "A1b2" * 8
SLASH = '[IMPORTANT: The user has invoked the "triage" skill, and so on.]\n\n# Steps\n\n'
TYPED = "The user has provided the following instruction alongside the skill invocation: "


@pytest.fixture
def hermes(own_home):
    history = HermesHistory(own_home / ".hermes")
    yield history
    history.db.close()


def read(**options):
    return list(exchanges(lambda _: None, **options))


def uses():
    return [(found.request, *found.skills) for found in read() if found.skills]


def test_only_a_real_load_is_a_use(hermes):
    hermes.talk("chosen by the model")
    hermes.talk(f"{SLASH}{TYPED}typed\n\n[Runtime note: x]", skill=None)
    hermes.talk("is there a triage skill?", skill=None)
    hermes.talk("\0json:" + json.dumps([{"type": "text", "text": "with a picture"}, {"a": 1}]))
    hermes.talk(
        '[IMPORTANT: The user has invoked the "/a /b" stacked skill bundle, so.]\n\nSkills loaded: '
        'a, b\n\nUser instruction: both\n\n[Loaded as part of the stacked skill invocation "a".]',
        skill=None,
    )
    hermes.start()
    hermes.say("user", "a support file, and a failed load")
    hermes.call("skill_view", {"name": "triage", "file_path": "a.md"}, {"success": True})
    hermes.call("skill_view", {"name": "triage"}, {"success": False, "error": "not found"})
    hermes.turn("taken back", skill="triage", active=0)

    assert uses() == [
        ("chosen by the model", "triage"),
        ("typed", "triage"),
        ("with a picture", "triage"),
        ("both", "a", "b"),
    ]


def test_only_people_make_requests(hermes):
    parent = hermes.start()
    hermes.turn("a person")
    hermes.turn("[System: continue]")
    hermes.turn("Review the conversation above and update the skill library.", skill="triage")
    for source, parent_id in (
        ("cron", None),
        ("subagent", parent),
        ("cli", parent),
        *((name, None) for name in ("tool", "kanban", "oneshot", "curator", "webhook")),
    ):
        hermes.start(source, parent_session_id=parent_id)
        hermes.turn(f"no person: {source}")
    hermes.end(parent, "compression")
    assert [(found.request, found.skills) for found in read()] == [("a person", ())]


@pytest.mark.parametrize("in_place", [True, False])
def test_a_compressed_conversation_counts_once(hermes, in_place):
    old = {"active": 0, "compacted": 1} if in_place else {}
    parent = hermes.start()
    hermes.turn("first", skill="triage", call_id="a", **old)
    hermes.turn("second", skill="other", call_id="b", **old)
    if not in_place:
        hermes.end(parent, "compression")
        hermes.start(parent_session_id=parent)
    hermes.turn("first", "[CONTEXT COMPACTION] ...", skill="triage", call_id="a")
    hermes.turn("third", skill="triage", call_id="c")

    assert uses() == [("first", "triage"), ("second", "other"), ("third", "triage")]
    assert len({found.conversation for found in read()}) == 1


def test_an_exchange_has_its_calls_errors_correction_and_time(hermes):
    hermes.talk("old")
    since = hermes.clock
    hermes.start()
    hermes.say("user", "new")
    hermes.call("terminal", {"command": "ls"}, {"output": "a", "exit_code": 0, "error": None})
    hermes.call("terminal", {"command": "cat b"}, {"output": "no b", "exit_code": 1})
    hermes.turn("No, look in c.")

    new, correction = read(since=since)

    assert [(c.arguments["command"], c.error) for c in new.tool_calls] == [
        ("ls", None),
        ("cat b", "no b"),
    ]
    assert (new.corrected, new.follow_up, correction.corrected) == (True, "No, look in c.", False)


@pytest.mark.parametrize("is_running", [True, False])
def test_mining_changes_no_byte_of_the_home_and_shows_no_key(project, hermes, is_running):
    hermes.talk(f"My key is {KEY}", f"{KEY} it is", then=f"Wrong, I said {KEY}")
    hermes.talk(f"my  key is {KEY}")
    if not is_running:
        hermes.db.close()
    # Closing a file in this process would drop the writer's locks.
    listing = ["sh", "-c", "cksum *"]
    before = subprocess.run(listing, cwd=hermes.home, capture_output=True).stdout

    ran = project.evolve("cases", "mine", "--skill", "triage", "--json")

    assert [row["task_input"] for row in json.loads(ran.stdout)] == ["My key is [secret removed]"]
    assert KEY not in ran.stdout + ran.stderr
    assert "Hermes gave 2 of 3 requests in 2 conversations" in ran.stderr
    assert subprocess.run(listing, cwd=hermes.home, capture_output=True).stdout == before
    assert (b"-wal" in before) == is_running


def test_hermes_may_start_and_write_while_its_history_is_read(hermes):
    for number in range(40):
        hermes.talk(f"request {number}", "long " * 500)
    hermes.db.close()
    stream = exchanges(lambda _: None)
    found = [next(stream)]

    with closing(sqlite3.connect(hermes.home / "state.db", isolation_level=None)) as db:
        db.executescript("DELETE FROM messages WHERE id <= 4; VACUUM")  # Every row moves.

    assert [e.request for e in (*found, *stream)] == [f"request {n}" for n in range(40)]


def test_no_history_is_an_empty_list_and_a_damaged_one_is_named(own_home):
    ran = CliRunner().invoke(main, ["cases", "mine", "--skill", "triage", "--json"])
    assert (ran.exit_code, json.loads(ran.stdout), snapshot(own_home)) == (0, [], {})
    (own_home / ".hermes").mkdir()
    (own_home / ".hermes" / "state.db").write_text("not a database, " * 20)
    with pytest.raises(InputError, match=r"state\.db"):
        read()


def claude(kind, content, **more):
    return {"type": kind, "entrypoint": "cli", "message": {"content": content}, **more}


def launch(call_id, **result):
    call = {"type": "tool_use", "id": call_id, "name": "Skill", "input": {"skill": "shop:triage"}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": "x", **result}
    return claude("assistant", [call]), claude("user", [answer])


def test_claude_code(own_home):
    command = "<command-name>/{}</command-name>\n<command-args>{}</command-args>".format
    skill_text = claude("user", "Base directory for this skill: /x", isMeta=True)
    first = [
        claude("user", "<system-reminder>x</system-reminder>chosen"),
        *launch("a"),
        skill_text,
        claude("assistant", "North."),
        claude("user", command("model", "big")),
        claude("user", "<local-command-stdout>Set</local-command-stdout>"),
        claude("user", "No, south."),
        *launch("b"),
    ]
    later = [
        claude("user", command("triage", "typed")),
        skill_text,
        claude("user", "refused"),
        *launch("c", is_error=True),
        claude("user", "a script", entrypoint="sdk-cli"),
        claude("user", "a sub-agent", isSidechain=True),
    ]
    folder = own_home / ".claude" / "projects" / "-shop"
    write_lines(folder / "1.jsonl", first)
    write_lines(folder / "2-resumed.jsonl", first + later)

    found = read()

    assert [e.request for e in found] == ["chosen", "No, south.", "typed", "refused"]
    assert uses() == [("chosen", "triage"), ("typed", "triage")]
    assert (found[0].reply, found[0].corrected) == ("North.", True)
    assert len({e.conversation for e in found}) == 1


def item(**payload):
    return {"type": "response_item", "payload": payload}


def message(role, text):
    return item(type="message", role=role, content=[{"text": text}])


def event(**payload):
    return {"type": "event_msg", "payload": payload}


def shell(command, output="# Steps"):
    return (
        item(
            type="function_call", name="sh", call_id=command, arguments=json.dumps({"c": command})
        ),
        item(type="function_call_output", call_id=command, output=output),
    )


def test_codex(own_home):
    path = ".agents/skills/triage/SKILL.md"
    records = [
        message("user", "<environment_context>\nx\n</environment_context>"),
        message("user", "$triage named"),
        event(type="user_message", message="$triage named"),
        message("user", "<skill>\n<name>triage</name>\n</skill>"),
        event(type="agent_message", message="East."),
        message("assistant", "East."),
        event(type="item_completed", item={"type": "UserMessage", "content": [{"text": "read"}]}),
        message("user", "read"),
        *shell(f"sed -n 1,99p {path}"),
        message("user", "edited"),
        *shell(f"cat {path}"),
        *shell(f"sed -i s/a/b/ {path}"),
        message("user", "missing"),
        *shell(f"cat {path}", "Process exited with code 1"),
    ]
    home = own_home / ".codex"
    script = {"type": "session_meta", "payload": {"source": "exec"}}
    write_lines(home / "sessions/2026/rollout-1.jsonl", [script, *records])
    write_lines(plain := home / "archived_sessions" / "plain", records)
    zstd = importlib.import_module(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    plain.with_name("rollout-2.jsonl.zst").write_bytes(zstd.compress(plain.read_bytes()))
    plain.with_name("rollout-3.jsonl.zst").write_bytes(b"damaged")
    notes = []

    found = list(exchanges(notes.append))

    assert [e.request for e in found] == ["named", "read", "edited", "missing"]
    assert uses() == [("named", "triage"), ("read", "triage")]
    assert found[0].reply == "East."
    assert "1 codex history file could not be read" in notes[0]


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("Write to kit.marlow@example.org today", "kit.marlow"),
        ("Ring +44 20 7946 0958 or (212) 555-0142", "7946"),
        ("Card 4111 1111 1111 1111, please", "4111"),
        ("Pay GB82 WEST 1234 5698 7654 32", "WEST"),
        ("The host is 203.0.113.7", "203.0"),
        ("my password is tulip-42x, ok", "tulip"),
        ('{"api_key": "plain words"}', "plain"),
        ("DB_PASSWORD=swordfish", "swordfish"),
        ("postgres://app:s3cr3tpw@db/shop", "s3cr3tpw"),
        (json.dumps(f"a\n{KEY}"), KEY),
        ("Send eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJraXQifQ.c2lnbmVk", "c2lnbmVk"),
        ("It shows sk-tes...9999 now", "9999"),
        ("Open /Users/kmarlow/a.txt", "kmarlow"),
    ],
)
def test_private_details_are_removed(text, private):
    assert private not in redactor([text])(text)


def test_ordinary_text_is_kept_and_a_repeated_password_is_not():
    text = "Fix PR 12345 by 2026-03-01: token = get_token(), v1.2.3, 2402.03300, on 127.0.0.1."
    redact = redactor([text, "password: tulip-42x"])
    assert redact(text) == text
    assert redact("I tried tulip-42x") == "I tried [secret removed]"


def test_a_correction_counts_at_any_turn_of_the_same_subject(hermes):
    hermes.talk("review the parser change", then="Now the lexer one too")
    hermes.turn("Why did you merge it?", skill="triage")
    hermes.talk("review the cache change", then="Give me tomorrow's weather for Leeds")
    hermes.turn("That's wrong")
    hermes.talk("review the queue change", then="Thanks")
    hermes.turn("route this crate", skill="other")
    hermes.turn("That's wrong")

    assert [(*e.skills, e.correction) for e in read() if e.skills] == [
        ("triage", "Why did you merge it?"),
        ("triage", ""),
        ("triage", ""),
        ("other", "That's wrong"),
    ]


def test_what_a_command_printed_is_kept_from_claude_code_and_codex(own_home):
    call = {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "gh pr list"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Exit code 4\nlog in"}
    records = claude("assistant", [call]), claude("user", [result | {"is_error": True}])
    write_lines(own_home / ".claude/projects/-a/1.jsonl", [claude("user", "list"), *records])
    command = json.dumps({"command": ["bash", "-lc", "gh pr list"]})
    records = [
        message("user", "list"),
        item(type="function_call", name="shell", call_id="a", arguments=command),
        item(type="function_call_output", call_id="a", output="Exit code: 4\nOutput:\nlog in"),
    ]
    write_lines(own_home / ".codex/sessions/rollout-1.jsonl", records)
    assert [e.ran for e in read(with_results=True)] == [(Ran("gh pr list", "log in", 4),)] * 2


def test_what_an_editor_puts_before_a_request_is_left_out(own_home):
    sent = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nhi\n"
    records = [event(type="user_message", message=sent), message("assistant", "Hello.")]
    write_lines(own_home / ".codex/sessions/rollout-1.jsonl", records)
    assert [found.request for found in read()] == ["hi"]
