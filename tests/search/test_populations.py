import json
import os
import re
import shlex
from pathlib import Path

import pytest
from support.bench import Bench, body, one_rule
from support.bugs import FILES, FIXED, PATH, fix
from support.project import DOCKS
from support.releases import release
from support.server import Say

from evolution.agents.hermes.inside.worker import QUIET
from evolution.domain.errors import InputError
from evolution.search import darwinian, eve, evolver_adapter, population
from evolution.system import sandbox

ROOT = Path(__file__).parents[2]
confined = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
outside_engine = pytest.mark.skipif(
    not os.environ.get(evolver_adapter.VARIABLE), reason="Darwinian Evolver is not installed"
)
ENGINES = [
    "darwinian",
    "eve",
    pytest.param("darwinian-evolver", marks=[outside_engine, pytest.mark.slow]),
]


@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_improves_a_skill_and_stops_when_nothing_fails(engine):
    run = Bench().run(optimizer=engine, iterations=80, workers=1)

    assert run.verdict.name == "improved"
    assert all(f"{topic} goes to {dock}" in run.text for topic, dock in DOCKS.items())
    assert run.findings.best.files.keys() == {"SKILL.md"}
    assert run.lab.history.proposals < 80


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stopped_search_pays_for_no_proposal_twice(engine, tmp_path):
    def edit(text, brief):
        if len(bench.briefs) == 4:
            raise KeyboardInterrupt
        return text + f"note {len(bench.briefs)}\n"

    bench = Bench(edit=edit, out=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        bench.run(optimizer=engine, iterations=6, workers=1)
    run = bench.run(optimizer=engine, iterations=6, workers=1)

    assert (run.lab.history.proposals, len(bench.briefs)) == (6, 7)


def test_parents_are_weighted_by_score_and_by_novelty():
    low, middle, best = darwinian.weights([0.1, 0.5, 0.9], [0, 0, 0])
    fresh, worn = darwinian.weights([0.5, 0.5], [0, 3])

    assert 0 < low < middle < best
    assert fresh == pytest.approx(4 * worn)
    assert darwinian.weights([0.901, 0.905, 0.909], [0] * 3) == pytest.approx([low, middle, best])


def test_darwinian_keeps_a_loser_and_tells_the_next_proposer_of_it():
    bench = Bench(edit=lambda text, brief: text + f"idea {len(bench.briefs)}\n")

    run = bench.run(optimizer="darwinian", iterations=8, workers=1)

    assert len(population.members(run.lab)) == 9
    assert any(brief.parent != run.base for brief in bench.briefs)
    assert "+ idea 1" in bench.briefs[1].context and "from 0 to 0" in bench.briefs[1].context


def test_elo_moves_by_how_surprising_the_result_is():
    assert eve.rated({0: 1500, 1: 1500}, [(0, 0.9), (1, 0.2)]) == {0: 1516, 1: 1484}
    assert eve.rated({0: 1900, 1: 1500}, [(0, 0.5), (1, 0.5)])[1] == pytest.approx(
        1513.09, abs=0.01
    )
    assert eve.rated({0: 1500}, [(0, 0.9), (0, 0.2)]) == {0: 1500}


def test_guidance_that_wins_races_rises_and_never_ships():
    """Only a racer that is told to learn does so. The first one leaves that note."""

    def edit(text, brief):
        files = brief.parent.files
        was_told = files[eve.GUIDANCE_FILE] == b"Learn a rule."
        if len(bench.briefs) == 1:
            files[eve.GUIDANCE_FILE] = b"Learn a rule."
        return one_rule(text, brief) if was_told else text + f"idle {len(bench.briefs)}\n"

    bench = Bench(edit=edit)
    run = bench.run(optimizer="eve", iterations=8, workers=1)

    first, learner = eve.agents(run.lab)
    assert learner.guidance == "Learn a rule." and learner.rating > 1500 > first.rating
    assert run.findings.best.files.keys() == {"SKILL.md"} and "Learn" not in body(run.findings.best)
    references = [re.findall(r"Reference \d scores \S+", brief.context) for brief in bench.briefs]
    assert references[0::2] == references[1::2] and len(references[-1]) == 4


@pytest.mark.slow
@confined
def test_under_eve_a_model_revises_its_own_guidance(project, server):
    project.commit(FILES)

    def model(request):
        if "working notes" in request.system:
            return "```\nSplit on any space.\n```"
        new = "split()" if "Split on any space." in request.user else 'split(" ", 99)'
        old = re.findall(r"lower\(\)\.(split.*)", request.user)[-1]
        return f"<<<<<<< FIND\n{old}\n=======\n{new}\n>>>>>>> REPLACE"

    server.models["coder"] = lambda r: "none" if "edge cases" in r.system else model(r)
    flags = {"optimizer_model": "openai/coder", "api_base": server.url, "iterations": 4}

    assert fix(project, None, optimizer="eve", **flags)["verdict"] == "improved"


def test_a_missing_outside_engine_is_named_before_anything_is_spent(monkeypatch):
    monkeypatch.delenv(evolver_adapter.VARIABLE, raising=False)
    bench = Bench()

    with pytest.raises(InputError, match=evolver_adapter.VARIABLE):
        bench.run(optimizer="darwinian-evolver")
    assert not bench.calls


def test_the_package_never_imports_the_outside_engine():
    imports = re.compile(r"^\s*(?:from|import) (?:darwinian_evolver|evolution_darwinian)", re.M)
    having = [path for path in ROOT.glob("[de]*/**/*.py") if imports.search(path.read_text())]

    assert [path.parent.name for path in having] == ["darwinian-bridge"]


@pytest.mark.slow
@confined
def test_the_documented_command_has_the_real_hermes_write_the_fix(project, server, monkeypatch):
    hermes, home = release("0.19.0"), project.folder / "hermes-home"
    model = {"provider": "custom", "base_url": server.url, "default": "coder"}
    home.mkdir()
    (home / ".env").touch()
    config = QUIET | {"model": model | {"context_length": 131072, "api_key": "unused"}}
    (home / "config.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("HERMES_HOME", str(home))
    monkeypatch.setenv("HERMES_DISABLE_LAZY_INSTALLS", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    edits = [
        ("patch", {"path": PATH, "old_string": 'split(" ")', "new_string": "split()"}),
        ("write_file", {"path": eve.GUIDANCE_FILE, "content": "Look at how text is split."}),
    ]
    server.models["coder"] = lambda request: (
        "Done." if request.body["messages"][-1]["role"] == "tool" else Say(None, "stop", edits)
    )
    documented = re.search(r"^HERMES='(.*)'$", (ROOT / "docs/fix-a-bug.md").read_text(), re.M)[1]
    command = f"PATH={shlex.quote(str(hermes.python.parent))}:$PATH; {documented}"
    project.commit(FILES)

    result = fix(project, command, optimizer="eve")

    assert project.git("show", f"{result['branch']}:{PATH}").decode() == FIXED
    assert "got big--red-bus" in server.requests[0].user
    assert "You are racer 1" in server.requests[0].user
