import os
import signal

import pytest
from hypothesis import settings
from support.project import Project
from support.server import ScriptedServer

# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin in each process that loads NumPy.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")

_PREFIXES = ("HERMES_", "GIT_", "GITHUB_", "GH_", "OPENAI_", "CLAUDE_", "CODEX_", "ANTHROPIC_")
_REAL_CACHE = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the developer's agents, keys or git settings. Only downloads are shared."""
    for name in list(os.environ):
        if name.startswith(_PREFIXES) or name.endswith(("_API_KEY", "_TOKEN")):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", _REAL_CACHE)
    monkeypatch.setenv("EVOLUTION_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running
