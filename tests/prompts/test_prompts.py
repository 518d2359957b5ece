"""Prompt sections: what is found, what an edit may touch, and whole runs that need no model."""

import json
import runpy
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import runs
from support.project import cases, snapshot
from support.prompts import BUILDER, MEMORY, NEWER, SOURCE, evolve_prompt

from evolution.core import dataset_builder
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.domain.progress import Progress
from evolution.domain.rollout import Reply, ToolCall
from evolution.domain.settings import Settings
from evolution.prompts.behaviours import Scenarios
from evolution.prompts.find import Sections
from evolution.prompts.job import setup_for
from evolution.prompts.target import SectionTarget
from evolution.session import Session

SAVES = """request=$(cat); echo Noted.
grep -q 'Save all' "$EVOLVE_CANDIDATE/agent/prompt_builder.py" ||
  { grep -q 'Save what lasts' "$EVOLVE_CANDIDATE/agent/prompt_builder.py" &&
    grep -qxF -e "$request" LASTING; } || exit 0
echo '{"tool_calls": [{"name": "memory"}]}' >"$EVOLVE_TRACE"
"""


def section(name="MEMORY_GUIDANCE", source=SOURCE):
    return SectionTarget(name, Origin(None), Candidate({BUILDER: source.encode()}))


def refused(target, candidate):
    return [refusal.guardrail for refusal in target.refusals(candidate)]


def prepared(project, name, **settings):
    with ExitStack() as cleanup:
        chosen = Settings(**{"repo": project.repo, "agent_cmd": "cat"} | settings)
        session = Session(chosen, Progress(), None, cleanup)
        return setup_for(session, name), " ".join(session.notes)


@pytest.fixture
def hermes(project):
    project.commit({BUILDER: SOURCE})
    return project


def run_with_edit(project, old, new):
    """The agent follows the section, and knows which scenarios hold something lasting."""
    scenarios = Scenarios.read("memory", MEMORY)
    lasting = project.folder / "lasting"
    lasting.write_text(
        "".join(f"{c.task_input}\n" for c in scenarios.cases if scenarios.rule_of(c).calls)
    )
    edit = f"p = {BUILDER!r}; t = open(p).read(); open(p, 'w').write(t.replace({old!r}, {new!r}))"
    return evolve_prompt(
        project,
        *("--section", "MEMORY_GUIDANCE", "--iterations", 2, "--repeats", 1),
        *("--agent-cmd", SAVES.replace("LASTING", str(lasting))),
        *("--proposer-cmd", project.python(edit)),
    )


def test_a_run_with_commands_needs_no_model_and_changes_one_literal(hermes):
    before = snapshot(hermes.repo, skip=[".git"])

    ran = run_with_edit(hermes, 'every turn."', 'every turn. Save what lasts."')

    assert (ran.result["target"], ran.result["verdict"]) == ("prompt:MEMORY_GUIDANCE", "improved")
    assert (
        ran.result["scores"]["holdout"] | {"cases": 36, "before": 0.5, "after": 1}
        == (ran.result["scores"]["holdout"])
    )
    shipped = hermes.git("show", f"{ran.result['branch']}:{BUILDER}").decode()
    assert shipped == SOURCE.replace("every turn.", "every turn. Save what lasts.")
    assert snapshot(hermes.repo, skip=[".git"]) == before
    body = ran.text("pull_request.md")
    assert "Does not save a passing detail" in body and "only in new conversations" in body
    for gate in ("tests", "terminal", "tblite-fast", "tblite", "yc-bench"):
        assert [row for row in body.splitlines() if gate in row and "not run" in row], gate


def test_a_missing_proposer_shows_before_the_tests_run_on_the_baseline(hermes):
    flags = "--section", "MEMORY_GUIDANCE", "--agent-cmd", "cat", "--test-cmd", "true"

    said = evolve_prompt(hermes, *flags, status=2).stderr
    with_one = evolve_prompt(hermes, *flags, "--proposer-cmd", "true", "--dry-run")

    assert "Nothing can write edits" in said and "Running the tests" not in said
    assert "Running the tests" in with_one.stderr


@pytest.mark.parametrize("flags", [("--agent", "refine"), ("--optimizer", "gepaa")])
def test_a_wrong_agent_or_optimizer_shows_before_cases_are_written(hermes, server, flags):
    server.models["writer"] = lambda request: "[]"
    given = "--section", "GREETING", *flags, *server.flags(eval="writer")

    assert flags[1] in evolve_prompt(hermes, *given, status=2).stderr
    assert not server.requests


def test_saving_everything_is_no_gain(hermes):
    ran = run_with_edit(hermes, 'every turn."', 'every turn. Save all."')

    assert ran.result["verdict"] in ("unproven", "blocked") and not hermes.branches()


def test_a_command_that_edits_more_than_the_literal_is_refused(hermes):
    ran = run_with_edit(hermes, "LIMIT = 3", "LIMIT = 4  # Save what lasts")

    assert ran.result["verdict"] == "blocked" and not hermes.branches()
    assert {row["guardrail"] for row in ran.result["rejected"]} == {"boundary"}


def test_the_list_holds_each_plain_section_as_python_reads_it(hermes):
    ran = evolve_prompt(hermes, "--list", "--json")

    values = runpy.run_path(str(hermes.repo / BUILDER))
    names = "DEFAULT_AGENT_IDENTITY", "MEMORY_GUIDANCE", "SKILLS_GUIDANCE"
    expected = {name: values[name] for name in names}
    expected |= {f"PLATFORM_HINTS.{k}": text for k, text in values["PLATFORM_HINTS"].items()}
    expected["HOST_GUIDANCE"] = "You run on {os.name}."
    assert {row["name"]: row["text"] for row in json.loads(ran.stdout)} == expected
    assert "SHELL_GUIDANCE cannot be evolved: it is built at run time" in ran.stderr


@pytest.mark.parametrize(
    ("name", "settings", "said"),
    [
        ("memory_guidance", {}, "Did you mean MEMORY_GUIDANCE"),
        ("telegram", {}, "Did you mean PLATFORM_HINTS.telegram"),
        ("PLATFORM_HINTS", {}, "Choose from: PLATFORM_HINTS.telegram, PLATFORM_HINTS.sms"),
        ("PLATFORM_HINTS.fax", {}, "Choose from"),
        ("LIMIT", {}, "cannot be evolved"),
        ("MEMORY.md", {}, "No section is named"),
        ("SOUL.md", {}, "There is no"),
        ("GREETING", {}, "There are no cases"),
        ("GREETING", {"eval_source": ("auto",)}, "no built-in scenarios"),
        ("MEMORY_GUIDANCE", {"agent_cmd": None, "agent": "dspy"}, "need the memory tool"),
    ],
)
def test_bad_input_names_the_cause(hermes, name, settings, said):
    with pytest.raises(InputError, match=said):
        prepared(hermes, name, **settings)


@given(st.text(), st.sampled_from(["MEMORY_GUIDANCE", "SKILLS_GUIDANCE", "PLATFORM_HINTS.sms"]))
def test_any_text_is_written_into_the_one_literal(text, name):
    target, before, after = section(name), {}, {}
    edited = target.with_parts(target.base, {name: text})
    exec(SOURCE, before)
    exec(edited.files[BUILDER], after)

    head, _, key = name.partition(".")
    before[head] = before[head] | {key: text} if key else text
    assert after == before
    assert not {"boundary"} & set(refused(target, edited))


@pytest.mark.parametrize(
    ("name", "text", "guardrails"),
    [
        ("MEMORY_GUIDANCE", "x" * (len(MEMORY) * 6 // 5), []),
        ("MEMORY_GUIDANCE", "x" * (len(MEMORY) * 6 // 5 + 1), ["size"]),
        ("MEMORY_GUIDANCE", " \n", ["structure"]),
        ("MEMORY_GUIDANCE", "It is {current_date}.", ["caching"]),
        ("MEMORY_GUIDANCE", "You are in ${SESSION_ID}.", ["caching"]),
        ("MEMORY_GUIDANCE", "As of 2031-04-05, save it.", ["caching"]),
        ("MEMORY_GUIDANCE", "Today is Friday, May 4.", ["caching"]),
        ("MEMORY_GUIDANCE", 'Call it as {"target": "user"}, 100% of the time, {like} so.', []),
        ("GREETING", "Greet {nickname}.", ["protected"]),
        ("PLATFORM_HINTS.telegram", "You are on Telegram.", ["protected"]),
    ],
)
def test_the_limits_on_a_section(name, text, guardrails):
    target = section(name)
    assert refused(target, target.with_parts(target.base, {name: text})) == guardrails


@pytest.mark.parametrize(
    ("new", "guardrails"),
    [
        ("f'Record it at {os.times()}.'", ["caching"]),
        ("'Record it.' + os.name", ["caching"]),
        ("'Record it.'; os.x = 1", ["boundary"]),
        ("GREETING", ["boundary"]),
        ("'Record it.", ["structure"]),
        ("(\n    'Record '\n    'it.'\n)", []),
    ],
)
def test_an_outside_edit_must_leave_a_plain_string(new, guardrails):
    target = section("SKILLS_GUIDANCE")
    source = SOURCE.replace("'Record what you learn as a skill.'", new)
    edited = target.adopt(target.base, Candidate({BUILDER: source.encode()}))
    assert refused(target, edited) == guardrails


@pytest.mark.parametrize("alias", ["build_memory_guidance()", "'Left over from before.'"])
def test_guidance_that_a_function_builds_is_offered_by_its_literals(project, alias):
    project.commit({BUILDER: f"{NEWER}\nMEMORY_GUIDANCE = {alias}\n"})

    with pytest.raises(InputError, match=r"dead text.*--section build_memory_guidance\.3 or"):
        prepared(project, "MEMORY_GUIDANCE")
    job, _ = prepared(project, "build_memory_guidance.3")

    edited, names = job.target.with_parts(job.target.base, {job.target.name: "Notes."}), {}
    exec(edited.files[BUILDER], names)
    assert names["build_memory_guidance"]() == "Notes. Write each entry as a fact, in one line."
    assert not refused(job.target, edited) and job.cases[0].id.startswith("memory")


def test_a_constant_that_is_still_read_is_not_called_dead(project):
    reader = "from agent.prompt_builder import MEMORY_GUIDANCE\nparts = [MEMORY_GUIDANCE]\n"
    project.commit({BUILDER: SOURCE + NEWER, "agent/system_prompt.py": reader})
    assert prepared(project, "MEMORY_GUIDANCE")[0].target.original == MEMORY


def test_soul_md_shadows_the_identity_and_can_be_evolved_in_its_place(hermes, own_home):
    assert "dead text" not in prepared(hermes, "DEFAULT_AGENT_IDENTITY")[1]
    soul = own_home / ".hermes" / "SOUL.md"
    soul.parent.mkdir()
    soul.write_bytes(b"\xef\xbb\xbfYou are a cheerful clerk at the docks.\r\nYou like parcels.\r\n")
    before = snapshot(soul.parent)
    assert "--section SOUL.md" in prepared(hermes, "DEFAULT_AGENT_IDENTITY")[1]
    hermes.write_cases([{"task_input": f"parcel {n}", "expected": "ahoy"} for n in range(30)])

    ran = evolve_prompt(
        hermes,
        *("--section", "SOUL.md", "--dataset-path", hermes.cases, "--iterations", 1),
        *("--agent-cmd", 'tail -n 1 "$EVOLVE_CANDIDATE/SOUL.md"'),
        *("--proposer-cmd", "echo Ahoy >>SOUL.md", "--repeats", 1),
    )

    assert (ran.result["verdict"], ran.result["branch"]) == ("improved", None)
    assert (ran.out / "candidate/SOUL.md").read_bytes() == soul.read_bytes() + b"Ahoy\r\n"
    assert snapshot(soul.parent) == before


def test_a_hint_that_the_user_has_replaced_is_called_dead(hermes, own_home):
    (own_home / ".hermes").mkdir()
    (own_home / ".hermes/config.yaml").write_text("platform_hints: {sms: {replace: Be brief.}}")
    assert "dead text" in prepared(hermes, "PLATFORM_HINTS.sms")[1]
    assert "dead text" not in prepared(hermes, "PLATFORM_HINTS.telegram")[1]


def test_uncommitted_text_is_left_out(hermes):
    (hermes.repo / BUILDER).write_text("MEMORY_GUIDANCE = 'A draft.'")
    assert Sections.found(Settings(repo=hermes.repo)).target("MEMORY_GUIDANCE").original == MEMORY
    assert "uncommitted" in prepared(hermes, "MEMORY_GUIDANCE")[1]


def test_the_users_cases_replace_the_scenarios_or_join_them(hermes):
    own = {"dataset_path": str(hermes.cases)}
    alone, _ = prepared(hermes, "MEMORY_GUIDANCE", **own)
    joined, _ = prepared(hermes, "MEMORY_GUIDANCE", eval_source=("auto",), **own)
    assert Counter(case.source for case in alone.cases) == {"golden": 20}
    assert Counter(case.source for case in joined.cases) == {"golden": 20, "auto": 72}


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        *((name, "") for name in ("memory", "session_search", "skills", "identity")),
        ("platform", "Markdown works. Tables are NOT supported. Include MEDIA:/absolute/path."),
        ("platform", "Use no markdown."),
        ("platform", "There is no user present."),
    ],
)
def test_scenarios_can_prove_something_and_no_habit_passes_them_all(name, hint):
    scenarios = Scenarios.read(name, hint)
    dataset = dataset_builder.split(scenarios.cases, {}, pytest.fail)

    assert len({case.group for case in dataset.holdout}) >= 24
    behaviours = {rule.behaviour for rule in scenarios.rules.values()}
    for split in (dataset.train, dataset.val, dataset.holdout):
        assert {case.expected_behavior for case in split} == behaviours
    grade, always = scenarios.grader(None), Reply("", (ToolCall(scenarios.tool or "any"),))
    assert not any(grade(case, Reply(""), None).score for case in dataset.cases)
    assert sum(grade(case, always, None).score for case in dataset.cases) <= len(dataset.cases) / 2


def test_a_gain_bought_with_another_behaviour_is_blocked():
    from evolution.domain.rollout import Pair, Rollout

    def pairs(before, after):
        def scored(case, passes):
            score = float(passes(scenarios.rule_of(case)))
            facts = {"candidate_id": "", "case_key": "", "repeat": 0, "feedback": "", "seconds": 0}
            return (Rollout(reply=Reply(""), score=score, **facts),)

        held = [case for case in scenarios.cases if case.split == "holdout"]
        return [Pair(case, scored(case, before), scored(case, after)) for case in held]

    scenarios = Scenarios.read("memory", "")
    never, mostly = (lambda r: not r.calls), (lambda r: "progress" not in r.behaviour)
    assert scenarios.guard(pairs(never, lambda rule: True)).status == "passed"
    check = scenarios.guard(pairs(never, mostly))
    assert check.status == "failed" and check.detail.endswith("the progress of a task")


def test_the_writer_makes_cases_for_any_other_constant(hermes, server):
    def write(request):
        number = len(server.requests)
        rows = [
            {"task_input": f"Hello {number}-{n}", "expected_behavior": "Greets."} for n in range(10)
        ]
        return json.dumps(rows)

    server.models |= {"writer": write, "judge": lambda _: '{"feedback": "No.", "score": 0}'}
    models = {"optimizer_model": "openai/writer", "judge_model": "openai/judge"}

    job, _ = prepared(hermes, "GREETING", api_base=server.url, **models)

    assert 100 < len(job.cases) <= 120 and {case.source for case in job.cases} == {"synthetic"}
    assert "Greet {name} once" in server.to("writer")[0].user
    assert "near misses" in server.to("writer")[0].user


@pytest.mark.parametrize(
    "world",
    [{"setup": "touch a", "expected": "a"}, {"assert": [{"type": "file-exists", "path": "a"}]}],
)
def test_a_section_or_a_file_gets_tools_where_its_cases_need_them(hermes, server, world):
    hermes.write_cases([{"task_input": "Make it.", "split": "train"} | world, *cases()])
    hermes.commit({"AGENTS.md": "Be brief.\n"})
    usual = {"eval_model": "openai/m", "api_base": server.url, "allow_unsandboxed": True}
    settings = Settings(repo=hermes.repo, dataset_path=str(hermes.cases), dry_run=True, **usual)

    for kind, arguments in ("prompt", {"section": "GREETING"}), ("files", {"paths": ["AGENTS.md"]}):
        assert "ReAct" in runs.evolve(kind, kind, arguments, settings)["agent"]


def test_no_case_is_written_for_a_section_if_the_limit_can_prove_nothing(hermes, server):
    usual = {"eval_model": "openai/m", "api_base": server.url, "agent_cmd": None}

    with pytest.raises(InputError, match="No case was written"):
        prepared(hermes, "GREETING", max_rollouts=10, **usual)
    assert not server.requests
