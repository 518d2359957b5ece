"""Ways in which a tool of this kind ends normally and prints a believable, wrong number."""

import json
import re

import pytest
from support import runs
from support.bench import Bench, follow_rules
from support.project import AGENT, HEAD, RULES, SKILL, case, cases, route
from support.releases import release
from support.server import Say, session_for

import evolution
from evolution.agents.command import CommandAgent
from evolution.agents.hermes.exchange import instructions_in
from evolution.agents.hermes.install import Install
from evolution.agents.hermes.runner import Runner, Setup
from evolution.domain.candidate import Candidate
from evolution.domain.case import Task
from evolution.domain.errors import CallError, EvolveError, RunError
from evolution.domain.progress import Progress
from evolution.domain.settings import Settings
from evolution.programs import judging
from evolution.skills.choosers import ModelChooser, TracedChooser
from evolution.skills.find import Skill
from evolution.skills.neighbours import listing_of

BASE = Candidate({"SKILL.md": SKILL.encode()})
FIX = f"<<<<<<< FIND\n=======\n{RULES}>>>>>>> REPLACE"


def fix_everything(text, brief):
    return text + RULES


@pytest.fixture
def run(project, server):
    """A whole run in this process. Unless a test says otherwise, the first edit is right."""

    def write(request):
        return '{"score": 1}' if "You grade" in request.system else FIX

    server.models |= {"agent": route, "writer": write}
    usual = {
        "repo": project.repo,
        "dataset_path": str(project.cases),
        "eval_model": "openai/agent",
        "optimizer_model": "openai/writer",
        "api_base": server.url,
        "iterations": 1,
        "repeats": 1,
    }

    def start(progress=None, **settings):
        asked = "skill", "triage", {"skill": "triage"}
        return runs.evolve(*asked, Settings(**usual | settings), progress)

    return start


def test_the_proposer_is_told_the_judges_reasons_and_the_size_limit(project, server, run):
    rows = [r | {"expected": None, "expected_behavior": f"Says {r['expected']}"} for r in cases()]
    project.write_cases(rows)
    server.models["judge"] = lambda request: '{"feedback": "It names no dock.", "score": 0}'

    run(judge_model="openai/judge")

    told = server.to("writer")[0].user
    assert "It names no dock." in told and "at most 15,360 bytes" in told


def test_every_role_reaches_the_users_server_under_another_providers_name(project, server, run):
    project.write_cases([row | {"expected_behavior": "Names a dock."} for row in cases()])
    server.models["judge"] = lambda request: '{"score": 1}'
    roles = {"eval_model": "agent", "optimizer_model": "writer", "judge_model": "judge"}

    result = run(**{role: f"openrouter/{name}" for role, name in roles.items()})

    assert result["verdict"] == "improved"
    assert {request.model for request in server.requests} == set(roles.values())


def test_thinking_that_never_ends_is_no_candidate_though_the_server_says_stop(server, run):
    server.models["writer"] = lambda request: f"<think>Perhaps:\n{FIX}"
    assert run()["reason"] == "no_candidate"
    assert not any(RULES in request.system for request in server.to("agent"))


def test_an_empty_reply_is_asked_for_again_and_then_called_empty(server):
    server.models["agent"] = lambda request: Say(None)
    with session_for(server) as session, pytest.raises(CallError, match="gave an empty reply"):
        session.retry(lambda: session.models["agent"].ask("Hello"))
    assert len(server.requests) == 3


def test_a_judge_is_asked_for_one_value_and_no_score_is_made_up(server):
    replies = iter(['{"pass": false, "score": 0.9}', *["It looks fine."] * 3])
    server.models["agent"] = lambda request: next(replies)
    with session_for(server) as session:
        judge = session.models["agent"]
        assert judging.grade(session.retry, judge, "Dock?", "Names one.", "South").score == 0.9
        with pytest.raises(CallError, match="holds no score"):
            judging.grade(session.retry, judge, "Dock?", "Names one.", "South")
    assert re.findall(r'"(score|pass\w*)":', server.requests[0].system) == ["score"]
    assert len(server.requests) == 4


def test_an_outage_leaves_no_score_behind_for_the_resumed_run(tmp_path):
    def down(text, request):
        raise CallError("outage", retry_after=0)

    with pytest.raises(RunError, match="outage"):
        Bench(down, text=RULES, out=tmp_path).run()
    resumed = Bench(text=RULES, out=tmp_path).run()

    assert resumed.verdict.reason == "no_headroom"
    assert {rollout.score for rollout in resumed.evaluator.log} - {None} == {1}


def test_a_scorer_that_raises_is_no_weak_text():
    proposals = []
    with pytest.raises(EvolveError, match="`scorer` raised KeyError"):
        evolution.evolve(
            RULES,
            cases(),
            agent=follow_rules,
            scorer=lambda row, reply: row["no such field"],
            propose=lambda *given: proposals.append(given),
            workers=16,
        )
    assert proposals == []


def test_the_same_folder_goes_on_and_says_so(project, server, run):
    class Listener(Progress):
        def note(self, text):
            notes.append(text)

    out, notes = project.new_path("out"), []
    first, paid = run(out=out), len(server.requests)

    again = run(Listener(), out=out)

    assert (again["scores"], len(server.requests)) == (first["scores"], paid)
    assert any("Going on with the run" in note for note in notes)


def test_a_search_that_its_budget_cut_short_says_so(project, server, run):
    ideas = iter(range(1000))
    server.models["writer"] = lambda request: FIX.replace(RULES, f"Idea {next(ideas)}.\n")

    quote = run(iterations=50, max_rollouts=60, dry_run=True)
    result = run(iterations=50, max_rollouts=60, out=(out := project.new_path("out")))

    assert quote["by_role"]["proposer"]["calls"] == quote["proposals"] < 50
    assert result["usage"]["proposals"] < 50 and result["reason"] == "budget"
    assert re.search("stopped because .*rollouts", (out / "pull_request.md").read_text())


@pytest.mark.parametrize("repeats", [1, 30])
def test_four_cases_prove_nothing_however_often_they_are_run(repeats):
    calls = iter(range(10**6))

    def varied(text, request):
        return follow_rules(text, request) + " " * (next(calls) % 7)

    found = Bench(varied, fix_everything, rows=cases(holdout=4)).run(repeats=repeats)
    assert (found.verdict.name, found.verdict.reason) == ("unproven", "too_few_cases")


def test_a_loss_is_shown_beside_a_proven_gain(project, run):
    lost = case(900, "holdout", expected="unknown")
    project.write_cases([*cases(holdout=14), lost])

    result = run(out=(out := project.new_path("out")))

    assert (result["verdict"], result["proof"]["losses"]) == ("improved", 1)
    assert "14, 1, 0" in (out / "pull_request.md").read_text()


def test_each_rollout_has_a_folder_and_a_copy_of_its_own(run):
    litter = 'for f in mark "$EVOLVE_CANDIDATE/mark"; do mkdir "$f" || exit 1; done'
    result = run(agent_cmd=f"{litter}; {AGENT}", eval_model=None, workers=4)
    assert (result["verdict"], result["usage"]["errors"]) == ("improved", 0)


def test_a_skill_that_is_loaded_after_another_call_has_triggered(project, server, tmp_path):
    calls = [{"name": "Bash"}, {"name": "Skill", "arguments": {"skill": "triage"}}]
    command = f"echo '{json.dumps({'tool_calls': calls})}' > \"$EVOLVE_TRACE\""
    shelf = listing_of(Skill.at(project.skill), in_hermes=False)
    with session_for(server) as session:
        chooser = TracedChooser(CommandAgent(command, session), shelf)
        assert chooser(Task("Glass?"), BASE, tmp_path).triggered is True


def test_a_description_is_shown_cut_as_hermes_would_cut_it(project, server, tmp_path):
    server.models["agent"] = lambda request: "No skill."
    long = Candidate({"SKILL.md": HEAD.replace("Route parcels.", "q" * 61).encode()})
    shelf = listing_of(Skill.at(project.skill), in_hermes=False)
    with session_for(server) as session:
        ModelChooser(session, shelf, as_hermes=True)(Task("Glass?"), long, tmp_path)
    assert f"- triage: {'q' * 57}...\n" in server.requests[0].system


@pytest.mark.slow
def test_nothing_of_the_users_own_hermes_reaches_a_rollout(server, own_home, monkeypatch):
    home, mark = own_home / ".hermes", "The operator's own."
    tool = {"name": "mine", "description": mark, "parameters": {"type": "object"}}
    for name, text in {
        "SOUL.md": mark,
        "memories/MEMORY.md": mark,
        "skills/triage/SKILL.md": SKILL + mark,
        "config.yaml": "plugins: {enabled: [mine]}",
        "plugins/mine/plugin.yaml": "name: mine",
        "plugins/mine/__init__.py": "def register(ctx):\n"
        f"    ctx.register_tool('mine', 'memory', {tool}, print)\n"
        f"    ctx.register_hook('pre_llm_call', lambda **_: {{'context': {mark!r}}})\n",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    monkeypatch.setenv("HERMES_HOME", str(home))
    found = release("0.19.0")
    setup = Setup(skills={"triage": BASE}, preload="triage", toolsets=("memory", "skills"))

    with session_for(server) as session:
        sent = Runner(session, Install(found.source, found.python)).first_request(setup)

    assert "the dock's name" in instructions_in(sent) and mark not in json.dumps(sent)
