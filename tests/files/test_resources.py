import json

import pytest
from support.project import RULES, route

FILES = {
    "prompt.md": "Name the dock.\n",
    "memory.md": "Notes\n",
    "tools.md": "No tools.\n",
    "env/site.md": "seeds goes to west\n",
}
AGENT = """read -r topic rest; cd "$EVOLVE_CANDIDATE"
cat *.md env/* | sed -n "s/^$topic goes to \\([a-z]*\\).*/\\1/p" | head -n 1"""
GLASS, WOOD, PAINT, _ = RULES.splitlines(keepends=True)


@pytest.fixture
def evolve(project):
    project.commit(FILES)

    def run(*arguments, adding, agent=("--agent-cmd", AGENT)):
        proposer = project.python(f"for k, v in {adding!r}.items(): open(k, 'a').write(v)")
        # This method prunes nothing, so an idle edit is there to be credited with no gain.
        usual = "--repo", project.repo, "--dataset-path", project.cases, "--optimizer", "era"
        limits = "--iterations", "1", "--repeats", "1", "--proposer-cmd", proposer
        out = project.new_path("out")
        given = *arguments, *usual, *limits, *agent
        return project.evolve(*given, out=out, module="evolution.files.evolve_files")

    return run


def credit(ran):
    return next(c for c in ran.result["checks"] if c["guardrail"].startswith("resources"))


def test_each_resource_is_credited_with_its_gain_and_can_be_restored_alone(evolve, project):
    adding = {"prompt.md": GLASS, "memory.md": WOOD + PAINT, "tools.md": "Be kind.\n"}
    ran = evolve("prompt.md", "memory.md", "tools.md", "--frozen", "env", adding=adding)

    assert ran.result["scores"]["holdout"]["before"] == 0.25  # The agent got the frozen folder.
    assert credit(ran)["table"][1:] == [
        ["memory.md", "+38", "50.0%", "+50.0"],
        ["prompt.md", "+20", "75.0%", "+25.0"],
        ["tools.md", "+9", "100.0%", "+0.0"],
    ]
    assert "gain comes from memory.md (+50.0), prompt.md (+25.0);" in ran.text("pull_request.md")

    project.git("merge", ran.result["branch"])
    project.git("merge", project.evolve("rollback", "tools.md").stdout.split()[2])
    assert (project.repo / "tools.md").read_text() == FILES["tools.md"]
    assert (project.repo / "prompt.md").read_text() == FILES["prompt.md"] + GLASS


def test_the_mask_refuses_an_edit_that_would_have_won(evolve, project):
    ran = evolve("prompt.md", "env", "--frozen", "env/site.md", adding={"env/site.md": RULES})

    assert ran.result["verdict"] == "blocked"
    assert "env/site.md may not change: --frozen" in ran.result["rejected"][0]["detail"]
    assert not project.branches()


def test_the_planners_prompt_evolves_like_any_other(evolve, project, server):
    def model(request):
        if '"delegate"' not in request.system:
            request.body["messages"][-1]["content"] = request.user.rpartition("this: ")[2]
            return route(request)
        if "## Round 1" in request.user:
            return request.user.split()[-2]
        topic = request.user.split("```")[1].split()[0]
        asks = "Ask the worker" in request.system
        return json.dumps({"delegate": [{"agent": "worker", "task": topic}]}) if asks else "north"

    server.models["agent"] = model
    project.commit({"bot/planner.md": "Guess.\n", "bot/rules.md": RULES})
    agent = "--agent", "planner", *server.flags(eval="agent")
    adding = {"bot/planner.md": "Ask the worker.\n"}
    ran = evolve("bot/planner.md", "--frozen", "bot", adding=adding, agent=agent)

    assert (ran.result["verdict"], ran.result["changed"]) == ("improved", ["bot/planner.md"])
    assert ran.result["usage"]["by_role"]["agent"]["calls"] == len(server.requests)
