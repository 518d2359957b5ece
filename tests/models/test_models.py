"""Runs through the real DSPy, GEPA and MIPROv2, against a scripted model."""

import itertools
import json
import re

import pytest
from support.project import HEAD, RULES, SKILL, cases, route, snapshot
from support.server import Fail, Say

PATH = "skills/triage/SKILL.md"
AWKWARD = SKILL.replace("\n", "\r\n") + "\tKeep {braces}, ${SHELF} and  spaces.  \r\n"


def learn(request):
    rules = re.findall(r'"task_input": "(\w+).*?Expected reply: (\w+)', request.user)
    added = "".join(f"{topic} goes to {dock}\n" for topic, dock in dict(rules).items())
    return f"<<<<<<< FIND\n=======\n{added}>>>>>>> REPLACE"


@pytest.fixture
def run(project, server):
    server.models |= {"agent": route, "writer": learn}
    flags = server.flags(eval="agent", optimizer="writer")
    return lambda *more, **options: project.evolve_skill(
        *flags, *more, agent=None, proposer=None, **options
    )


def test_no_holdout_case_reaches_the_proposer_and_the_scored_bytes_ship(project, server, run):
    project.commit({PATH: AWKWARD})
    unseen = [row["task_input"] for row in cases() if row["split"] != "train"]

    ran = run()

    assert ran.verdict == ("improved", None)
    assert server.to("writer")
    assert not any(text in request.everything for request in server.to("writer") for text in unseen)
    held = [n for n, request in enumerate(server.requests) if request.user in unseen[4:]]
    assert (
        max(n for n, request in enumerate(server.requests) if request.model == "writer") < held[0]
    )
    committed = project.git("cat-file", "blob", f"{ran.result['branch']}:{PATH}").decode()
    assert {server.requests[n].system for n in held} == {AWKWARD, committed, ""}
    assert ran.result["usage"]["rollouts"] == len(server.to("agent"))
    assert ran.result["proof"]["after"]["tokens"] > ran.result["proof"]["before"]["tokens"]


def test_miprov2_really_runs_and_ships_what_it_scored(project, server, run):
    def instruct(request):
        fields = {"observations": "Docks.", "summary": "Docks."}
        fields["proposed_instruction"] = "# Steps\n\nAnswer with the dock's name.\n" + RULES
        return "\n".join(f"<{k}>\n{v}\n</{k}>" for k, v in fields.items() if k in request.system)

    server.models["writer"] = instruct

    ran = run("--optimizer", "miprov2", "--iterations", 2)

    assert (ran.verdict[0], ran.result["optimizer"]) == ("improved", "miprov2")
    assert sum("proposed_instruction" in request.system for request in server.to("writer")) == 2
    assert not any(re.search(r"number 00(0[89]|1\d)", r.everything) for r in server.to("writer"))
    assert ran.text("candidate/SKILL.md") == SKILL + RULES
    assert SKILL + RULES in {request.system for request in server.to("agent")}


@pytest.mark.parametrize("optimizer", ["gepa", "miprov2"])
def test_neither_engine_swallows_a_refused_key(server, run, monkeypatch, optimizer):
    monkeypatch.setenv("OPENAI_API_KEY", "my-own-key-value")
    server.models["writer"] = lambda request: Fail(401, "bad key my-own-key-value")

    ran = run("--optimizer", optimizer, "--schedule", "serial", status=1)

    assert "key was refused" in ran.stderr and "my-own-key-value" not in ran.stderr
    assert len(server.to("writer")) == 1
    assert not (ran.out / "result.json").exists()
    assert not any(b"my-own-key-value" in data for data in snapshot(ran.out).values())


@pytest.mark.parametrize("optimizer", ["gepa", "miprov2"])
@pytest.mark.parametrize(
    "reply",
    [
        Say(f"```\n{RULES}```<proposed_instruction>{RULES}", "length"),
        Say("I'm sorry, I can't help."),
    ],
    ids=["cut-off", "refusal"],
)
def test_a_cut_off_or_refused_proposal_is_no_candidate(server, run, reply, optimizer):
    server.models["writer"] = lambda request: reply
    ran = run("--iterations", 2, "--optimizer", optimizer)
    assert ran.verdict == ("unproven", "no_candidate")
    assert {request.system for request in server.to("agent")} - {""} == {SKILL}


def test_passing_faults_are_retried_and_never_scored(project, server, run):
    project.commit({PATH: SKILL + RULES})
    faults = iter(
        [Fail(429, headers={"Retry-After": "0"}), Fail(500), None, Say(""), None, Fail(503)]
    )
    server.models["agent"] = lambda request: next(faults, None) or route(request)

    ran = run("--workers", 1)

    assert ran.verdict == ("unproven", "no_headroom")
    assert ran.result["usage"]["rollouts"] == len(server.to("agent")) == 12 + 4 + 4


def test_an_outage_is_a_failed_run_and_not_a_low_score(server, run):
    server.models["agent"] = lambda request: Fail(500, headers={"Retry-After": "0"})
    ran = run(status=1)
    assert "evolve resume" in ran.stderr and "scripted failure" in ran.stderr
    assert server.to("writer") == []


def test_the_judge_sees_no_skill_and_its_failures_are_errors(project, server):
    rows = [
        {
            "task_input": r["task_input"],
            "expected_behavior": f"Says {r['expected']}",
            "split": r["split"],
        }
        for r in cases()
    ]
    project.write_cases(rows)
    calls = itertools.count()

    def judge(request):
        if next(calls) == 0:
            return '{"score": 7}'
        wanted = re.search(r"Says (\w+)", request.user)[1]
        return json.dumps(
            {"feedback": "Read.", "score": 0.9 if wanted in request.user.split("Reply:")[1] else 0}
        )

    server.models["judge"] = judge

    ran = project.evolve_skill(
        *server.flags(judge="judge"), "--iterations", 1, proposer=project.appending(RULES)
    )

    assert ran.result["scores"]["holdout"] | {"no_skill": 0} == {
        "cases": 8,
        "before": 0,
        "after": 0.9,
        "no_skill": 0,
    }
    assert ran.result["scores"]["val"]["before"] == 0
    assert not any(
        "goes to" in r.everything or "dock's name" in r.everything for r in server.requests
    )


def test_the_optimizer_model_can_veto_a_change_of_purpose(server, run):
    def rewrite_then_object(request):
        if "You grade" in request.system:
            return '{"feedback": "It now writes poems.", "score": 0}'
        return f"```\nWrite a poem.\n{RULES}```"

    server.models["writer"] = rewrite_then_object
    ran = run("--iterations", 1)
    assert (ran.verdict[0], ran.result["rejected"][0]["guardrail"]) == ("blocked", "purpose")


def test_evidence_shrinks_until_it_fits(project, server, run):
    project.write_cases([row | {"task_input": row["task_input"] + " x" * 2000} for row in cases()])
    too_long = Fail(400, "This model's maximum context length is 2048 tokens")
    server.models["writer"] = lambda r: too_long if len(r.user) > 9000 else learn(r)
    assert run().verdict == ("improved", None)


def test_a_dry_run_quotes_without_a_call(project, server):
    project.commit({PATH: HEAD + "Padding. " * 500})
    flags = server.flags(eval="gpt-4o")
    ran = project.evolve_skill(*flags, "--dry-run", agent=None, proposer=None)
    assert re.search(r"Cost: \$\d", ran.stdout) and "can prove a gain" in ran.stderr
    assert server.requests == [] and not ran.out.exists()
