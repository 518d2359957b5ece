import json
import re

import pytest
from support import runs
from support.project import LEARNER, case, route
from support.server import Fail
from support.toolbox import PATH, SOURCE, evolve_tools, picker, replacing, tool_cases

from evolution import InputError
from evolution.domain.settings import Settings

OTHER_CASES = [case(number) for number in range(100, 110)]


@pytest.fixture
def evolve(project, server):
    server.models["first"] = route
    usual = {
        "repo": project.repo,
        "dataset_path": str(project.cases),
        "eval_model": "openai/first",
        "api_base": server.url,
        "proposer_cmd": project.python(LEARNER),
        "iterations": 2,
        "repeats": 1,
        "out": project.folder / "out",
    }
    asked = "skill", "triage", {"skill": "triage"}
    return lambda **more: runs.evolve(*asked, Settings(**usual | more))


def saved(project, rows):
    path = project.new_path("other", ".jsonl")
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def transfers(result):
    return [check for check in result["checks"] if check["guardrail"].startswith("transfer")]


def test_the_pull_request_shows_the_proof_and_both_transfers(evolve, project, server):
    server.models["second"] = lambda r: route(r) if r.user.startswith("glass") else "no idea"
    other = saved(project, [*OTHER_CASES, case(0), case(19)])
    result = evolve(transfer_model="openai/second", transfer_dataset=other)

    assert [row[:5] for row in transfers(result)[-1]["table"][1:]] == [
        ["the holdout (the proof)", "8", "0.0%", "100.0%", "+100.0"],
        ["the second model, openai/second", "8", "0.0%", "25.0%", "+25.0"],
        ["the second set of cases", "10", "0.0%", "100.0%", "+100.0"],
    ]
    assert result["scores"]["holdout"]["after"] == 1
    assert len(server.to("second")) == 16
    assert result["usage"]["rollouts"] == len(server.requests)
    assert any("2 cases that the run has" in note for note in result["notes"])
    body = (project.folder / "out" / "pull_request.md").read_text()
    assert re.search(r"\| the second model, openai/second \| 8 \| 0.0% \| 25.0% \|", body)


def test_a_loss_elsewhere_is_stated_first_and_changes_no_verdict(evolve, project, server):
    def contrary(request):
        return (
            "no" if "goes to" in request.system else case(int(request.user.split()[4]))["expected"]
        )

    server.models["second"] = contrary
    result = evolve(transfer_model="openai/second")

    assert (result["verdict"], result["rejected"]) == ("improved", [])
    assert transfers(result)[0]["status"] == "failed"
    assert "shows a loss" in (project.folder / "out" / "pull_request.md").read_text().split("|")[0]


def test_a_second_model_that_fails_loses_nothing_and_is_tried_again_on_resume(evolve, server):
    server.models["second"] = lambda request: Fail(401)
    result = evolve(transfer_model="openai/second")

    assert result["verdict"] == "improved" and result["branch"]
    assert transfers(result)[0]["status"] == "not run"

    server.models["second"], paid = route, len(server.to("first"))
    assert transfers(evolve(transfer_model="openai/second"))[0]["status"] == "passed"
    assert len(server.to("first")) == paid


def test_no_report_quotes_a_held_out_case_from_the_second_models_error(evolve, project, server):
    server.models["second"] = lambda request: Fail(400, f"context length: {request.user}")
    result = evolve(transfer_model="openai/second")

    assert transfers(result)[0]["status"] == "not run" and server.to("second")
    quoted = re.findall(r"parcel number (\d+)", json.dumps(result))
    assert all(int(number) < 8 for number in quoted)  # Those are the training cases.


def test_a_gain_elsewhere_does_not_stand_in_for_the_proof(evolve, project, server):
    server.models["first"] = lambda r: "no" if 12 <= int(r.user.split()[4]) < 20 else route(r)
    result = evolve(transfer_dataset=saved(project, OTHER_CASES))

    assert result["verdict"] == "unproven"
    assert transfers(result)[0]["status"] == "not run"
    assert not any("0100" in request.user for request in server.requests)


@pytest.mark.parametrize("optimizer", ["race", "gepa"])
def test_a_tight_limit_leaves_room_for_the_transfer(evolve, project, server, optimizer):
    other = saved(project, OTHER_CASES)
    result = evolve(transfer_dataset=other, max_rollouts=66, iterations=10, optimizer=optimizer)

    assert transfers(result)[0]["status"] == "passed", result["summary"]
    assert len(server.requests) <= 66


def test_mistakes_show_before_any_call(evolve, project, server):
    for flags, said in [
        ({"transfer_model": "openai/first"}, "the agent's own"),
        ({"transfer_model": "openai/second", "agent_cmd": "cat"}, "cannot change the model"),
        ({"transfer_dataset": str(project.cases)}, "among the run's own"),
        ({"transfer_dataset": "missing.jsonl"}, "does not exist"),
    ]:
        with pytest.raises(InputError, match=said):
            evolve(**flags)
    assert not server.requests


def test_tool_descriptions_transfer_too(project, server):
    project.commit({PATH: SOURCE})
    project.write_cases(tool_cases())
    server.models["second"] = picker
    proposer = replacing(project, "Look in files.", "Look in files. FIND text.")
    result = evolve_tools(project, server, proposer_cmd=proposer, transfer_model="openai/second")

    assert transfers(result)[0]["detail"].endswith("shows a gain")
    assert len(server.to("second")) == 2 * result["scores"]["holdout"]["cases"]
