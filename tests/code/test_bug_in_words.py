import json
from dataclasses import fields

import pytest
from click.testing import CliRunner
from support import runs
from support.bugs import FILES, FIXED, PATH, REPRO, TOOL, fix, writing

from evolution.code.evolve_tool_code import code
from evolution.code.modules import Modules
from evolution.code.target import repository
from evolution.domain.errors import InputError
from evolution.domain.settings import Settings, flag_name
from evolution.flow.one_score import method_for
from evolution.system import sandbox

pytestmark = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
BUG = "a slug gets two dashes where the title has two spaces"
CLOCK = "def today():\n    raise OSError('no clock')\n"


@pytest.fixture
def repo(project):
    project.commit(FILES | {"tools/clock.py": CLOCK})
    return project


def from_words(repo, server, located, script=REPRO, tools=(), **more):
    def model(request):
        if "You find the module" in request.system or "You explain why" in request.system:
            return json.dumps(located)
        return '{"score": 1}' if "You check" in request.system else f"```python\n{script}```"

    server.models["coder"] = model
    usual = {"optimizer": "darwinian", "iterations": 1, "repeats": 1, "repo": repo.repo}
    usual |= {"optimizer_model": "openai/coder", "api_base": server.url}
    settings = Settings(**usual | {"proposer_cmd": writing(repo, FIXED)} | more)
    return runs.evolve("code", "bug", {"tools": tools, "bug": BUG}, settings)


def test_a_bug_in_words_finds_its_module_and_gets_a_reproduction(repo, server):
    located = {"diagnosis": "It splits at each space.", "modules": ["slug_tool.py"]}

    from_words(repo, server, located, dry_run=True)
    assert not server.requests
    result = from_words(repo, server, located)

    assert result["verdict"] == "improved" and BUG in result["warnings"][0]
    assert repo.git("show", f"{result['branch']}:{PATH}").decode() == FIXED
    assert f"```\n{PATH}: \n  slugify" in server.requests[0].user
    assert all(BUG in request.user for request in server.requests)


@pytest.mark.parametrize("name", ["tools.slug_tool", "slug_tool", f"`./{PATH}:12`", PATH])
def test_a_module_is_known_however_the_model_names_it(repo, name):
    assert Modules(repository(repo.repo)).among([name, "config.yaml", "tool.py"]) == [PATH]


def test_a_fault_outside_the_repository_ends_with_its_diagnosis(repo, server):
    with pytest.raises(InputError, match=r"outside.*The browser adds them"):
        from_words(repo, server, {"diagnosis": "The browser adds them.", "modules": []})

    assert len(server.requests) == 1


def test_the_wrong_module_ends_with_a_diagnosis_and_the_flag_that_reaches_it(repo, server):
    located = {"diagnosis": "It splits at each space.", "modules": [PATH]}
    idle = writing(repo, CLOCK + "# Nothing.\n", path="tools/clock.py")

    with pytest.raises(InputError, match=f"splits at each space.*--tool {PATH}"):
        from_words(repo, server, located, "print()\n", ["clock"])
    result = from_words(
        repo, server, located, f"import tools.clock\n{REPRO}", ["clock"], proposer_cmd=idle
    )

    assert result["verdict"] == "unproven"
    assert result["warnings"][-1].endswith(f"--tool {PATH}") and "--tool" in result["next_step"]


def test_with_no_model_the_traceback_says_where_the_fault_lies(repo):
    repro = "import tools.slug_tool, tools.clock\ntools.clock.today()\n"

    result = fix(repo, writing(repo, TOOL + "# Nothing.\n"), repro)

    assert result["warnings"][-1].endswith("--tool tools/clock.py")


def test_the_help_lists_no_flag_that_is_refused():
    listed = CliRunner().invoke(code, ["--help"]).output.split()
    shown = [item for item in fields(Settings) if flag_name(item.name) in listed]

    assert "--bug" in listed and "--agent-cmd" not in listed
    for item in shown:
        for value in item.metadata.get("choices", ["gepa"] * (item.type == str | None))[-1:]:
            method_for(Settings(**{item.name: value}))


def test_a_bug_is_quoted_in_dollars_and_planned_to_its_limit(repo, server):
    def quote(**limit):
        priced = {"price": ("openai/coder=3,15",), "proposer_cmd": None, "iterations": 10}
        return from_words(repo, server, {}, dry_run=True, **priced, **limit)

    whole = quote()
    cut, none = quote(max_cost=whole["cost_usd"] / 2), quote(max_cost=0.001)

    calls = {role: work["calls"] for role, work in whole["by_role"].items()}
    assert calls == {"writer": 4, "proposer": 10}
    assert 0 < cut["proposals"] < 5 and cut["cost_usd"] <= whole["cost_usd"] / 2
    assert (none["rollouts"], none["proposals"]) == ({}, 0) and "--max-cost" in none["cost_note"]


def test_tests_that_reach_the_module_only_through_others_refuse_a_bad_fix(repo):
    test = "from site_.pages import address\n\n\ndef test_it():\n    assert address('A') == 'a'\n"
    repo.commit(
        {
            "tools/links.py": "from .slug_tool import slugify as address\r\n",
            "site_/pages.py": "from tools.links import address\n",
            "tests/test_site.py": test,
            "tests/test_other.py": "import tools.clock\n",
        }
    )
    breaks = FIXED.replace("[:limit]", "[:limit] + '-' * (len(words) == 1)")

    result = fix(repo, writing(repo, breaks, FIXED), iterations=2, workers=1)

    assert repo.git("show", f"{result['branch']}:{PATH}").decode() == FIXED
    assert [refusal["guardrail"] for refusal in result["rejected"]] == ["tests"]
    assert "test_site.py" in json.dumps(result) and "test_other.py" not in json.dumps(result)
