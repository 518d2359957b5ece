"""Finding a Hermes as its installer leaves it today."""

import hashlib
import json
import os
import shutil
import venv
from pathlib import Path

import pytest
from support.server import session_for

from evolution.agents.hermes.choice import chosen_hermes
from evolution.agents.hermes.configured import _endpoint
from evolution.agents.hermes.install import Install, find_install
from evolution.core.gates.repository_tests import RepositoryTests
from evolution.core.gates.workspace import python_for
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings
from evolution.skills.find import Skill
from evolution.skills.target import load
from evolution.system.sandbox import python_folders

SOURCE = {"run_agent.py": "", "hermes_cli/__init__.py": ""}


def environment(folder, *modules):
    """It has neither PyYAML nor pytest."""
    venv.create(folder, symlinks=True)
    for name in modules:
        (next(folder.glob("lib/*/site-packages")) / f"{name}.py").touch()
    return folder / "bin" / "python"


def record(root, source):
    folder = root / "installs" / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
    python = environment(folder / "environments" / ("0a" * 16) / "venv", "openai", "dotenv")
    facts = {"schema": 1, "packages": {"venv": {"environment": str(python.parents[1])}}}
    (folder / "facts.json").write_text(json.dumps(facts), encoding="utf-8-sig")
    return folder, python


@pytest.fixture
def source(project):
    project.commit(SOURCE)
    return project.repo


@pytest.mark.parametrize(
    ("root", "home"),
    [("home/.hermes", None), ("data", "data"), ("data", "data/profiles/work"), (".", None)],
)
def test_the_record_outranks_a_stale_venv(source, tmp_path, monkeypatch, root, home):
    if home:
        monkeypatch.setenv("HERMES_HOME", str(tmp_path / home))
    environment(source / "venv", "openai", "dotenv")
    _, python = record(tmp_path / root, source)
    assert find_install(Settings(repo=source)) == Install(source, python)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder, python: (folder / "facts.json").write_text("{"), "cannot be read"),
        (lambda folder, python: shutil.rmtree(python.parents[1]), "is not there"),
        (lambda folder, python: shutil.rmtree(python.parents[1] / "lib"), "lacks openai"),
        (lambda folder, python: python.unlink(), "cannot be started"),
    ],
)
def test_an_installed_hermes_that_cannot_run_stops_the_run(source, own_home, server, damage, cause):
    damage(*record(own_home / ".hermes", source))
    with session_for(server, repo=source) as session, pytest.raises(InputError, match=cause):
        chosen_hermes(session)
    with session_for(server, repo=source, agent="dspy") as session:
        assert chosen_hermes(session) is None


def test_the_doctor_starts_hermes_to_see_that_its_environment_is_whole(project):
    project.commit(SOURCE | {"run_agent.py": "import httpx"})
    environment(project.repo / "venv", "openai", "dotenv")

    said = project.evolve("doctor", "--repo", project.repo, status=1).stdout

    assert "fail  Hermes" in said and "No module named 'httpx'" in said


@pytest.mark.parametrize("is_linked", [True, False])
def test_the_sandbox_shows_packages_that_a_venv_takes_from_another(tmp_path, is_linked):
    environment(tmp_path / "lender", "openai")
    python = environment(tmp_path / "venv")
    lent, own = (next(tmp_path.glob(f"{name}/lib/*/site-packages")) for name in ("lender", "venv"))
    if is_linked:
        (own / "openai.py").symlink_to(lent / "openai.py")
    else:
        (own / "more.pth").write_text(f"{lent}\n{tmp_path}\n")

    shown = python_folders(python)

    assert lent in shown and tmp_path not in shown


def test_a_bare_clone_is_no_install(source, server):
    with session_for(server, repo=source) as session:
        assert chosen_hermes(session) is None
        assert "The agent is DSPy, not Hermes" in session.notes[0]


def test_its_tests_run_though_its_environment_has_no_pytest(project, source, own_home, server):
    test = "def test_it(): assert 'Rude' not in open('skills/triage/SKILL.md').read()"
    project.commit({"tests/test_triage.py": test})
    folder, python = record(own_home / ".hermes", source)
    target = load(Skill.at(project.skill), print)

    with session_for(server, repo=source, run_tests=True) as session:
        check = RepositoryTests(session, target)(target.with_parts(target.base, {"body": "Rude"}))
        assert Path(python_for(session.settings, target)) == python
        (folder / "test-environment").mkdir()
        (folder / "test-environment/active.json").write_text('{"generation": "g"}')
        for_tests = environment(folder / "test-environment/g/venv")
        assert Path(python_for(session.settings, target)) == for_tests

    assert check.detail == "it breaks 1 test: tests.test_triage.test_it"


@pytest.mark.parametrize(
    ("provider", "model", "sent"),
    [
        ("anthropic", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5"),
        ("custom", "glm-4.6", "glm-4.6"),
        ("bedrock", "claude-sonnet-4.5", "claude-sonnet-4.5"),
    ],
)
def test_a_model_is_named_as_hermes_names_it_to_anthropics_api(provider, model, sent):
    found = {"provider": provider, "model": model, "api_mode": "anthropic_messages"}
    found |= {"base_url": "http://localhost", "api_key": "made-up-key"}
    assert _endpoint(found).model == f"anthropic/{sent}"
