"""What a rollout is expected to cost, before any call."""

import json
import re

import pytest
from support import runs
from support.server import session_for

from evolution.domain.footprint import Footprint
from evolution.domain.settings import Settings
from evolution.models.estimates import unit_costs


class Text:
    base = None

    def parts(self, candidate):
        return {"body": "x" * 4000}


class Agent:
    footprint = Footprint(prompt_bytes=40_000, calls=3)


def rollout_usd(server, price, **settings):
    with session_for(server, price=(f"agent={price}",), **settings) as session:
        session.models["agent"]
        return unit_costs(session.models, session.settings, Text(), Agent()).agent.cost_usd


def test_the_agents_own_prompt_its_turns_caching_and_reasoning_count(server):
    assert rollout_usd(server, "1,0") == pytest.approx(3 * 10_000 / 1e6, rel=0.1)
    assert rollout_usd(server, "1,0,0.1") == pytest.approx(4000 / 1e6, rel=0.1)
    thinking = rollout_usd(server, "0,1", reasoning_effort="high") - rollout_usd(server, "0,1")
    assert thinking == pytest.approx(3 * 1500 / 1e6)


def test_one_tools_quote_counts_the_schemas_of_all(project, server):
    schema = {"type": "object", "properties": {}}
    tools = [
        {"name": f"t{n}", "description": "Word " * 80, "inputSchema": schema} for n in range(40)
    ]
    project.commit({"tools.json": json.dumps({"tools": tools})})
    project.write_cases([{"task_input": f"Parcel {n}", "expected_tool": "t0"} for n in range(20)])
    settings = Settings(
        repo=project.repo,
        dataset_path=str(project.cases),
        eval_model="openai/agent",
        api_base=server.url,
        dry_run=True,
    )
    asked = {"file": str(project.repo / "tools.json"), "only": ["t0"]}

    agent = runs.evolve("tools", "tools", asked, settings)["by_role"]["agent"]

    assert agent["tokens"] / agent["calls"] == pytest.approx(len(json.dumps(tools)) / 4, rel=0.2)


@pytest.mark.parametrize("limit", [0.2, 2, "inf"])
def test_a_cost_limit_buys_only_the_cases_that_its_proof_can_use(project, server, limit):
    flags = *server.flags(eval="agent"), "--price", "agent=3,15", "--max-cost", limit
    ran = project.evolve("skill", "triage", "--repo", project.repo, *flags, "--dry-run", "--json")

    plan = json.loads(ran.stdout)
    assert plan["cost_usd"] <= float(limit)
    if limit == 0.2:
        assert "needs a --max-cost of about $" in plan["cost_note"]
    else:
        held_out, used = re.search(r"(\d+) holdout\.\s+(\d+) independent", ran.stderr).groups()
        assert int(used) >= 0.7 * int(held_out)


def test_a_price_under_a_misspelt_name_is_pointed_out(server):
    with session_for(server, price=("openai/agnet=1,2", "openai/other=1,2")) as session:
        assert session.models["agent"].price is None
    assert session.notes == ["The --price of openai/agnet does not apply to openai/agent."]
