"""The weekly loop, from a history to a rollback."""

import json
import time
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.github import MockGitHub
from support.project import AGENT, RULES, SKILL, cases, snapshot
from support.uses import record_uses

from evolution.core.proof import allowance
from evolution.domain.errors import InputError
from evolution.monitor.metrics import DAY, WORSE_ALPHA, Use, got_worse
from evolution.store.config import read_config
from evolution.system.folders import state_home

LAST_WEEK = time.time() - 7 * DAY


def configure(project, proposer=None, more=""):
    state_home().mkdir(exist_ok=True)
    settings = {
        "repo": str(project.repo),
        "dataset_path": str(project.cases),
        "agent_cmd": AGENT,
        "proposer_cmd": proposer or project.appending(RULES),
        "iterations": 1,
        "repeats": 1,
    }
    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    (state_home() / "evolution.toml").write_text(lines + more)


def monitor(project, *flags, status=0):
    return project.evolve(*flags, module="evolution.monitor", status=status).stdout


def states(project):
    return [row["state"] for row in json.loads(project.evolve("history", "--json").stdout)]


def test_the_whole_story(project, own_home, monkeypatch):
    github = MockGitHub(project, monkeypatch)
    configure(project, more="open_pr = true\n[monitor]\nweekly_runs = 2\n")
    record_uses(own_home, "triage", LAST_WEEK, good=17, corrected=3)
    hermes = snapshot(own_home)

    first = monitor(project)
    (pull,) = github.pulls
    assert pull["html_url"] in first and "at most 1.0%" in pull["body"]
    assert monitor(project, "--quiet") == ""
    assert snapshot(own_home) == hermes

    project.git("merge", "-q", "--squash", pull["head"]["ref"]), project.commit({})
    project.git("push", "-q", "origin", "main")
    pull |= {"state": "closed", "merged": True}
    assert "version 1 was merged" in monitor(project, "--quiet")

    record_uses(own_home, "triage", time.time(), good=2, corrected=8)
    assert "8 of 10 uses failed, against 3 of 20 before" in monitor(project, "--weekly-runs", 0)
    assert "version 1 merged" in (state_home() / "trends.html").read_text()

    files = snapshot(project.repo, [".git"])
    project.evolve("rollback", "triage")
    (revert,) = (branch for branch in project.branches() if "rollback" in branch)
    assert (snapshot(project.repo, [".git"]), states(project)) == (files, ["merged"])
    project.git("merge", "-q", revert)
    assert (project.skill.read_text(), states(project)) == (SKILL, ["rolled back"])


def test_a_refused_change_is_not_offered_again_and_the_comment_is_passed_on(
    project, own_home, monkeypatch
):
    github, told = MockGitHub(project, monkeypatch), project.folder / "told"
    configure(
        project, f'cat "$EVOLVE_CONTEXT" >> {told}; {project.appending(RULES)}', "open_pr = true\n"
    )
    record_uses(own_home, "triage", LAST_WEEK, corrected=4)
    monitor(project)
    github.pulls[0]["state"], github.comments = "closed", [{"body": "Use a table."}]

    digest = monitor(project, "--weekly-runs", 2)

    assert "version 1 was refused" in digest and "review guardrail refused" in digest
    assert "Use a table." in told.read_text()
    assert len(github.pulls) == 1


def test_triage_allows_for_small_counts_and_writes_nothing(project, own_home):
    record_uses(own_home, "busy", LAST_WEEK, good=30, corrected=10)
    record_uses(own_home, "once", LAST_WEEK, corrected=1)
    record_uses(own_home, "sound", LAST_WEEK, good=60)
    record_uses(own_home, None, LAST_WEEK, good=6, command="grep -r dock .")

    rows = json.loads(monitor(project, "--dry-run", "--json"))

    assert [(row["target"], row["uses"]) for row in rows] == [
        ("skill:busy", 40),
        ("tools:descriptions", 6),
        ("skill:sound", 60),
        ("skill:once", 1),
    ]
    assert "has passed its gates" in rows[1]["held_back"] and "threshold" in rows[3]["held_back"]
    assert not state_home().exists()


def test_it_tries_again_only_on_new_evidence_and_within_the_weeks_budget(project, own_home):
    configure(project, "echo Hm >> SKILL.md", "[monitor]\nweekly_runs = 2\n")
    record_uses(own_home, "triage", LAST_WEEK, corrected=4)
    assert "Nothing is proven" in monitor(project)
    assert "no new evidence" in monitor(project)
    record_uses(own_home, "triage", LAST_WEEK + DAY, corrected=2)
    assert "Nothing is proven" in monitor(project)
    project.write_cases(cases(train=9))
    assert "--weekly-runs 2 is used up" in monitor(project)


def test_one_targets_failure_does_not_stop_the_next(project, own_home):
    project.commit({"skills/broken/SKILL.md": "Broken.\n"})
    tables = (
        '[monitor]\nweekly_runs = 2\n[targets.broken]\nagent_cmd = "exit 9"\n[targets.triage]\n'
    )
    configure(project, more=tables)
    digest = monitor(project, status=1)
    assert "skill:broken failed" in digest and project.branches()[0] in digest


def test_corrections_become_cases(project, own_home, server):
    configure(project)
    record_uses(own_home, "triage", LAST_WEEK, corrected=3)
    server.models["judge"] = lambda request: (
        '{"score": 0, "feedback": "North.", "rubric": "Says south."}'
    )
    monitor(project, *server.flags(judge="judge"))
    (result,) = state_home().glob("runs/*/result.json")
    assert json.loads(result.read_text())["case_sources"] == {"golden": 20, "sessiondb": 3}


def test_two_monitors_cannot_run_at_once(project):
    state_home().mkdir()
    with FileLock(state_home() / "monitor.lock"):
        assert "Another monitor" in project.evolve("monitor", status=2).stderr
    assert project.evolve("monitor", "--price", "3", status=2).stderr.count("--price is") == 1


@given(st.lists(st.booleans(), min_size=156, max_size=156), st.integers(1, 3))
def test_a_years_error_rates_add_up_to_the_allowance(were_used, runs_a_week):
    alphas = []
    for was_used in were_used[: 52 * runs_a_week]:
        alphas.append(
            allowance.alpha_for(was_used, alphas.count(allowance.FRESH_ALPHA), runs_a_week)
        )
    assert sum(alphas) <= allowance.YEARLY_ALLOWANCE + 1e-9


@given(*[st.integers(0, 12)] * 4)
def test_worse_use_is_fishers_exact_test(bad_before, good_before, bad_after, good_after):
    def uses(bad, good):
        return [Use("", 0, number < bad, False) for number in range(bad + good)]

    exact = stats.fisher_exact(
        [[bad_after, good_after], [bad_before, good_before]], "greater"
    ).pvalue
    assert got_worse(uses(bad_before, good_before), uses(bad_after, good_after)) == (
        exact <= WORSE_ALPHA
    )


def test_a_flag_overrides_the_settings_file(project):
    configure(project, more="seed = 5\n")
    ran = project.evolve("skill", "triage", "--proposer", "examples", out=project.new_path("out"))
    assert (ran.result["seed"], ran.result["proposer"]) == (5, "worked examples (no model)")


def test_settings_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes('\ufeffMax-Cost = 2\r\nrepo = "src"\r\neval_source = "golden"\r\n'.encode())
    assert read_config(path).settings == {
        "max_cost": 2.0,
        "repo": Path(tmp_path / "src"),
        "eval_source": ("golden",),
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_cots = 2", "Did you mean max_cost?"),
        ('workers = "many"', "must be a whole number"),
        ("workers = true", "must be a whole number"),
        ("eval_model = openai/x", "line 1"),
        ("monitor = 1", "must be a table"),
        ("format = 2", "Upgrade"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, said):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        read_config(tmp_path / "settings.toml")
    assert said in str(raised.value)


def test_apply_backs_up_refuses_a_changed_file_and_rolls_back(project):
    skill = project.folder / "loose" / "SKILL.md"
    skill.parent.mkdir()
    skill.write_text(SKILL)
    skill.chmod(0o600)
    ran = project.evolve_skill("--repeats", 1, name=skill.parent)

    skill.write_text(SKILL + "Mine.\n")
    assert "has changed since" in project.evolve("apply", ran.out, status=2).stderr
    assert skill.read_text() == SKILL + "Mine.\n"

    skill.write_text(SKILL)
    project.evolve("apply", ran.out)
    assert (skill.read_text(), skill.stat().st_mode & 0o777) == (
        ran.text("candidate/SKILL.md"),
        0o600,
    )
    assert json.loads(project.evolve("status", "--json").stdout)[0]["state"] == "improved"

    project.evolve("rollback", "triage")
    assert (skill.read_text(), states(project)) == (SKILL, ["rolled back"])


def test_deleting_a_branch_refuses_its_change_for_that_skill_alone(project):
    flags = {"proposer": project.appending(RULES)}
    first = project.evolve_skill("--iterations", 1, "--repeats", 1, **flags)
    project.git("branch", "-D", first.result["branch"])
    namesake = project.folder / "elsewhere" / "SKILL.md"
    namesake.parent.mkdir()
    namesake.write_text(SKILL)

    again = project.evolve_skill("--iterations", 1, "--repeats", 1, **flags)
    other = project.evolve_skill("--iterations", 1, "--repeats", 1, name=namesake, **flags)

    assert (again.verdict[0], other.verdict[0]) == ("blocked", "improved")
