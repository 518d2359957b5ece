import json

import pytest
from support.server import Say, session_for

from evolution.programs import judging
from evolution.programs.asking import UnusableAnswer

DATE = {"point": "gives the date", "evidence": 'it wrote "score: 3 May"', "met": True}
GATE = {"point": "names the gate", "evidence": "notice.txt has none", "met": False}


def graded(server, reply, **shown):
    server.models["agent"] = lambda _: reply
    with session_for(server) as session:
        model = session.models["agent"]
        return judging.grade(
            lambda call: call(), model, "Write it.", "Date, gate.", "done", **shown
        )


def test_the_judge_sees_the_trace_and_its_missed_points_become_feedback(server):
    marking = {"points": [DATE, GATE], "feedback": "Half.", "score": 0.5}
    grade = graded(server, json.dumps(marking), trace="[made the file notice.txt: 3 May]")
    assert grade.score == 0.5
    assert grade.feedback == "Half.\nMissed: names the gate (notice.txt has none)"
    assert "What it did:\n```\n[made the file notice.txt: 3 May]" in server.requests[0].user


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (json.dumps({"points": [DATE, GATE, GATE, GATE]}), 0.25),
        (json.dumps({"points": [DATE, GATE], "score": 0}), 0),
        (json.dumps({"points": ["the date", 3], "score": "4/5"}), 0.8),
        (json.dumps({"points": None, "score": 1}), 1),
        ('<think>{"score": 0.2}</think>\n{"score": 0.9, "feedback": "Gives the date."}', 0.9),
        ('I checked the {rubric}.\n{"score": 0.7, "feedback": "A } is left.",}\nAsk for 2.', 0.7),
        ("**Score:** 85%\n\nThe tone is right but 1 step is missing.", 0.85),
    ],
)
def test_a_marking_or_a_bare_score_is_read(server, reply, score):
    assert graded(server, reply).score == score


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"points": [DATE], "score": 7}),
        json.dumps({"points": [DATE, {"point": "names the gate"}]}),
        json.dumps({"points": []}),
        json.dumps({"points": [DATE]}) + json.dumps({"points": [GATE]}),
        json.dumps({"points": [DATE | {"evidence": "score: 1"}, GATE]})[:-30],
        Say('{"feedback": "Covers most of it.", "score": 0.', "length"),
    ],
)
def test_no_score_is_made_up(server, reply):
    with pytest.raises(UnusableAnswer):
        graded(server, reply)
