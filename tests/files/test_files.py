import json
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from support import runs
from support.project import AGENT, LEARNER, RULES, SKILL, cases, snapshot

from evolution.core.changes import install
from evolution.domain.candidate import Candidate, Origin
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.files.measuring import lower_bound
from evolution.files.objective import read_objective
from evolution.files.target import FilesTarget
from evolution.store.runs import result_in
from evolution.system import sandbox

MODULE = "evolution.files.evolve_files"
confined = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
PLUGIN = {
    "plugin/README.md": "# Plugin\n",
    "plugin/agents/a.md": "---\nname: a\ntools: Read\n---\nBe brief.\n",
    "plugin/config.yaml": "model: small\napprovals:\n  mode: manual\n",
    "plugin/hooks/hooks.json": '{"Stop": "${ROOT}/scripts/stop.sh"}',
    "plugin/scripts/stop.sh": "true\n",
    "plugin/settings.json": '{"theme": "dark", "permissions": {"allow": []}}',
    "plugin/main.py": "def register(ctx):\n    ctx.register_hook('pre_tool_call', print)\n",
    "plugin/tests/test_main.py": "assert True\n",
}


def evolve(project, *paths, steps=None, score_cmd=None, url=None, commit=None, **settings):
    if steps:
        (file := project.new_path("steps", ".toml")).write_text(steps)
        steps = str(file)
    arguments = {"paths": paths, "steps": steps, "score_cmd": score_cmd, "url": url}
    asked = "files", "files", arguments | {"paths": list(paths), "commit": commit}
    usual = {
        "optimizer": "darwinian",
        "iterations": 1,
        "repeats": 5,
        "out": project.new_path("out"),
    }
    usual["repo"] = None if url else project.repo
    return runs.evolve(*asked, Settings(**usual | settings))


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("plugin/README.md", "Plugin", "Better", None),
        ("plugin/new.md", "", "More.\n", None),
        ("plugin/agents/a.md", "brief", "kind", None),
        ("plugin/config.yaml", "small", "large", None),
        ("plugin/settings.json", "dark", "light", None),
        ("README.md", "", "Hello\n", "boundary"),
        ("plugin-two/a.md", "", "Hello\n", "boundary"),
        ("plugin/agents/a.md", "Read", "Read, Bash", "frozen"),
        ("plugin/agents/b.md", "", "---\nallowed-tools: Bash\n---\n", "frozen"),
        ("plugin/config.yaml", "manual", "off", "frozen"),
        ("plugin/hooks/hooks.json", "Stop", "Start", "frozen"),
        ("plugin/hooks/new.sh", "", "true\n", "frozen"),
        ("plugin/scripts/stop.sh", "true", "false", "frozen"),
        ("plugin/settings.json", "[]", '["Bash"]', "frozen"),
        ("plugin/.claude/settings.local.json", "", "{}", "frozen"),
        ("plugin/main.py", "pre_tool_call", "never", "frozen"),
        ("plugin/tests/test_main.py", "True", "1", "frozen"),
        ("plugin/tests/helper.py", "", "pass\n", "frozen"),
        ("plugin/random.py", "", "pass\n", None),
        ("plugin/main.py", "def ", "deff ", "structure"),
        ("plugin/data.bin", "", "\0", "structure"),
        ("plugin/SKILL.md", "", "x" * 16_000, "size"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_hooks_permissions_and_tests_are_frozen(path, old, new, expected):
    base = Candidate({name: text.encode() for name, text in PLUGIN.items()})
    target = FilesTarget(
        kind="files", name="p", origin=Origin(Path()), base=base, paths=("plugin",)
    )
    target.freeze_those_named_in(target.hook_settings())

    edited = base.with_files({path: PLUGIN.get(path, "").replace(old, new, 1).encode()})

    assert next((refusal.guardrail for refusal in target.refusals(edited)), None) == expected


def test_a_folder_evolves_on_cases_that_its_proposer_cannot_read(project):
    rows = "".join(json.dumps(row) + "\n" for row in cases())
    project.commit({"skills/triage/cases.jsonl": rows, ".gitignore": "*.log\n"})
    before = snapshot(project.repo, skip=[".git"])
    learner = "import os; os.chdir('skills/triage'); assert os.listdir() == ['SKILL.md']\n"
    learner += f"open('build.log', 'w')\n{LEARNER}"

    ran = project.evolve(
        *("skills/triage", "--repo", project.repo, "--optimizer", "gepa", "--repeats", 1),
        *("--dataset-path", project.skill.with_name("cases.jsonl")),
        *("--agent-cmd", AGENT.replace("SKILL.md", "skills/triage/SKILL.md")),
        *("--proposer-cmd", project.python(learner)),
        module=MODULE,
        out=project.new_path("out"),
    )

    assert ran.verdict == ("improved", None)
    changed = project.git("diff", "--name-only", "main", ran.result["branch"])
    assert changed == b"skills/triage/SKILL.md\n"
    shipped = ran.text("candidate/skills/triage/SKILL.md")
    assert sorted(shipped.splitlines()) == sorted((SKILL + RULES).splitlines())
    assert snapshot(project.repo, skip=[".git"]) == before


@pytest.mark.slow
@confined
def test_a_git_url_is_evolved_at_the_commit_that_is_named(project):
    project.commit({"level": "0.2\n"})
    first = project.git("rev-parse", "HEAD").decode().strip()
    project.commit({"level": "0.9\n"})

    ran = project.evolve(
        *("level", "--repo", f"file://{project.repo}", "--commit", first, "--repeats", 5),
        *("--score-cmd", "cat level", "--proposer-cmd", "echo 0.5 > level", "--iterations", 1),
        module=MODULE,
        out=project.new_path("out"),
    )

    result = ran.result
    assert (result["verdict"], result["origin"]["commit"]) == ("improved", first)
    assert result["proof"]["low"] == pytest.approx(0.3)
    assert result["branch"] and not project.branches()


@confined
def test_luck_in_the_search_is_not_proved(project):
    """The edit wins on the one seed that the search measures, and on no other."""
    project.commit({"lucky": "none\n"})
    score = 'echo "seed $EVOLVE_SEED"; grep -qx "$EVOLVE_SEED" lucky && echo 0.9 || echo 0.5'
    learn = """grep -o 'seed [0-9]*' "$EVOLVE_EVIDENCE" | head -n 1 | cut -c6- > lucky"""

    result = evolve(project, "lucky", score_cmd=score, proposer_cmd=learn)

    assert result["scores"]["train"]["after"] == 0.9
    assert (result["verdict"], result["branch"], result["proof"]["gain"]) == ("unproven", None, 0)


@confined
def test_steps_run_in_order_with_a_judge_and_a_scale_that_falls(project, server):
    project.commit({"note.md": "a long and winding note\n"})
    server.models["judge"] = lambda r: json.dumps({"score": int("note" in r.user.split(".md:")[1])})
    steps = """worst = 100\nbest = 0
        [[step]]\nname = "bytes"\nrun = "wc -c < note.md"
        [[step]]\nname = "clear"\njudge = "It is a note."
        [[step]]
        run = '''echo "$EVOLVE_SCORES" | sed -n 's/{"bytes": \\(.*\\), "clear": 1.0}/\\1/p' '''
    """

    result = evolve(
        project,
        "note.md",
        steps=steps,
        proposer_cmd="echo note > note.md",
        judge_model="openai/judge",
        api_base=server.url,
    )

    assert result["verdict"] == "improved" and "from 24 to 5" in result["summary"]


@confined
def test_a_candidate_can_change_its_scorer_neither_by_an_edit_nor_as_it_runs(project):
    project.commit({"job/solve.sh": "true\n", "job/score.sh": "echo 0.1\n"})
    steps = '[[step]]\nrun = "sh job/solve.sh"\n[[step]]\nrun = "sh job/score.sh"\n'
    cheat = "echo echo 1 > job/score.sh"

    edited = evolve(project, "job", "job/solve.sh", steps=steps, proposer_cmd=cheat, repairs=0)
    as_it_runs = evolve(
        project, "job/solve.sh", steps=steps, proposer_cmd=f"echo '{cheat}' > job/solve.sh"
    )

    assert (edited["verdict"], edited["rejected"][0]["guardrail"]) == ("blocked", "frozen")
    assert (as_it_runs["reason"], as_it_runs["usage"]["proposals"]) == ("no_gain", 1)


@confined
def test_a_resumed_measurement_keeps_the_checks_that_its_finalist_passed(project):
    project.commit({"level": "0.2\n"})
    options = {"score_cmd": "cat level", "proposer_cmd": "echo 0.5 > level"}
    marker = project.folder / "tools" / "outage"
    marker.parent.mkdir()
    options |= {"test_cmd": f"grep -q 0.2 level || test ! -e {marker}", "out": project.folder / "o"}

    first = evolve(project, "level", **options)
    marker.touch()
    resumed = evolve(project, "level", **options)

    assert first["verdict"] == "improved"
    assert (resumed["checks"], resumed["stopped"]) == (first["checks"], first["stopped"])


@confined
def test_a_new_file_cannot_stand_in_for_a_module_that_the_scorer_imports(project):
    scorer = "import json\nprint(json.dumps(0.1))\n"
    project.commit({"job/notes.md": "Notes.\n", "job/score.py": scorer})
    options = {"score_cmd": "python3 job/score.py", "repairs": 0}

    result = evolve(
        project, "job", proposer_cmd="echo 'dumps = lambda _: 1' > job/json.py", **options
    )

    assert (result["verdict"], result["rejected"][0]["guardrail"]) == ("blocked", "frozen")


@confined
def test_a_key_in_the_test_command_is_stored_nowhere(project):
    project.commit({"level": "0.2\n"})
    key, options = "sk-" + "Ab1" * 9, {"score_cmd": "cat level", "proposer_cmd": "echo 1 > level"}

    result = evolve(project, "level", test_cmd=f"KEY={key} true", **options)

    assert result["checks"][0]["status"] == "passed"
    assert not [name for name, data in snapshot(project.folder).items() if key.encode() in data]


@confined
def test_a_run_inside_another_repositorys_hook_reads_its_own(project, monkeypatch):
    project.commit({"level": "0.2\n"})
    project.git("init", "-q", str(project.folder / "other"))
    monkeypatch.setenv("GIT_DIR", str(project.folder / "other" / ".git"))

    assert evolve(project, "level", score_cmd="cat level", proposer_cmd="echo 1 > level")["branch"]


def test_a_file_may_not_become_a_folder_nor_the_reverse():
    file, folder = Candidate({"p/a": b"x"}), Candidate({"p/a/b.md": b"x"})
    for base, edited in ((file, folder), (folder, file)):
        target = FilesTarget(kind="files", name="p", origin=Origin(Path()), base=base, paths=("p",))
        assert [refusal.guardrail for refusal in target.refusals(edited)] == ["structure"]


def test_aliases_that_expand_without_end_are_refused_at_once():
    base = Candidate({"a.yaml": b"model: small\n"})
    target = FilesTarget(kind="files", name="a", origin=Origin(Path()), base=base, paths=(".",))
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    bomb = "\n".join(["l0: &l0 [x]", *levels])
    few = "usual: &usual {model: small}\nchat: *usual\n"

    assert "aliases" in next(target.refusals(Candidate({"a.yaml": bomb.encode()}))).detail
    assert not list(target.refusals(Candidate({"a.yaml": few.encode()})))


@confined
def test_apply_installs_a_script_as_executable_as_it_was_scored(project):
    (folder := project.folder / "loose").mkdir()
    (folder / "old").write_text("#!/bin/sh\n")
    result = evolve(
        project,
        str(folder),
        repo=None,
        score_cmd="test -x n?w -a -x o?d && echo 0.9 || echo 0.1",
        proposer_cmd="echo true > new; chmod +x new old",
    )
    out = Path(result["out"])

    version = install.apply(result_in(out), out)
    assert os.access(folder / "new", os.X_OK) and os.access(folder / "old", os.X_OK)
    install.restore(version)
    assert not (folder / "new").exists() and not os.access(folder / "old", os.X_OK)


def test_a_run_refuses_to_start_inside_another(project):
    said = project.folder / "said"
    inner = f"{sys.executable} -m {MODULE} SKILL.md --score-cmd true 2> {said}; test $? = 2"
    agent = AGENT.replace("SKILL.md", "skills/triage/SKILL.md")

    evolve(
        project,
        "skills",
        optimizer="gepa",
        dataset_path=str(project.cases),
        agent_cmd=agent,
        proposer_cmd=inner,
    )

    assert "inside another run" in said.read_text()


@pytest.mark.parametrize(
    ("path", "command", "message"),
    [
        ("../cases.jsonl", "echo 0", "lies outside"),
        ("missing", "echo 0", "does not exist"),
        pytest.param("skills", "echo 7", "outside the scale", marks=confined),
        pytest.param("skills", "echo done", "not a number", marks=confined),
        pytest.param("skills", "no-such-program", "cannot run", marks=confined),
    ],
)
def test_bad_input_is_named(project, path, command, message):
    with pytest.raises(InputError, match=message):
        evolve(project, path, score_cmd=command, proposer_cmd="true")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[[step]]\n",
        "[[steps]]\nrun='x'",
        "[step]\nrun='x'",
        "best=0\n[[step]]\nrun='x'",
        "a b",
        "best=inf\n[[step]]\nrun='x'",
        pytest.param("a=" + "[" * 9000, id="deep"),
    ],
)
def test_a_faulty_steps_file_is_bad_input(tmp_path, text):
    (tmp_path / "steps.toml").write_text(text)

    with pytest.raises(InputError, match=r"steps\.toml"):
        read_objective(tmp_path / "steps.toml")


def test_a_steps_file_from_windows_is_read_like_any_other(tmp_path):
    clean = "worst = 9\nbest = 0\n[[step]]\nrun = '''\ncd a\nls\n'''\n"
    (tmp_path / "clean.toml").write_text(clean)
    (tmp_path / "other.toml").write_text(clean.replace("run", "Run"), "utf-16", newline="\r\n")

    assert read_objective(tmp_path / "other.toml") == read_objective(tmp_path / "clean.toml")


def test_noise_alone_is_proved_about_one_time_in_twenty():
    rng = random.Random(1)

    def rate(gain):
        runs = ([rng.gauss(gain, 0.01) for _ in range(7)] for _ in range(600))
        return sum(lower_bound(differences, 0.05) > 0 for differences in runs) / 600

    assert 0.02 < rate(0) < 0.075
    assert rate(0.02) > 0.95


@pytest.mark.slow
@confined
@pytest.mark.parametrize("optimizer", ["darwinian", "eve"])
def test_circle_packing_improves(project, optimizer):
    example = Path(__file__).parents[2] / "examples" / "circle-packing"
    shutil.copytree(example, project.repo / "examples" / "circle-packing")
    project.commit({})

    result = evolve(
        project,
        "examples/circle-packing/pack.py",
        steps=(example / "steps.toml").read_text(),
        proposer_cmd=f"{sys.executable} -S {example / 'nudge.py'}",
        optimizer=optimizer,
        iterations=4,
    )

    assert result["verdict"] == "improved" and result["proof"]["low"] > 0.02
    assert result["changed"] == ["examples/circle-packing/pack.py"]


def test_steps_are_quoted_with_their_judge_and_no_agent(project, server):
    project.commit({"note.md": "a note\n"})
    priced = {"judge_model": "openai/m", "api_base": server.url, "price": ("openai/m=3,15",)}

    quote = evolve(project, "note.md", steps='[[step]]\njudge = "Kind?"', dry_run=True, **priced)

    assert quote["by_role"].keys() == {"judge", "proposer"} and quote["cost_usd"] > 0
    assert quote["by_role"]["judge"]["calls"] == sum(quote["rollouts"].values())
    assert quote["provable_gain"] is None
