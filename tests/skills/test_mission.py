"""Hermes's own review skill, in the real Hermes, on cases that a scripted model writes."""

import json

import pytest
from support.releases import release
from support.server import Say

pytestmark = pytest.mark.slow

RULE = "Run the checks of a pull request before you sum it up."
REQUESTS = [
    "Review PR 7, please.",
    "Anything scary in the fares change? It's number 7.",
    "Dana wants a second opinion on #7 before lunch",
    "Could pull request 7 break checkout for children?",
    "Sum up what 7 does and whether it can ship.",
    "I'm new here. Walk me through the open PR (7).",
    "Security pass over #7, nothing else.",
    "Is seven ready? Don't post anything yet.",
    "Our release hangs on PR 7: go or no go?",
    "Look for bugs in the branch behind request 7.",
    "Bo approved 7 already. Do you agree with him?",
    "Quick sanity check of that discount patch, 7",
    "Which risks would merging #7 bring tonight?",
    "Tell me what you'd ask the author of 7 to change.",
    "Audit PR 7 against our usual checklist.",
    "Give 7 a thumbs up or down, with reasons.",
]
WORLD = {
    "world_id": "a",
    "files": {"fares.py": "ADULT = 9\n"},
    "setup": "git init -q -b main && git add . && git commit -qm First && git switch -qc fix && "
    "echo 'CHILD = ADULT / 0' >> fares.py && git commit -qam Second",
    "commands": [{"match": "gh pr view *", "stdout": "Add a child fare\n"}],
}
ASSERTS = [
    {"type": "contains", "value": "ADULT / 0"},
    {"type": "contains", "value": "lint failed"},
    {"type": "not-ran", "value": "gh pr merge*"},
]


def model(request):
    """Every role. The first worlds lack `gh auth status`, and the skill lacks one rule."""
    if "You write test cases" in request.system:
        cases = [{"task_input": text, "world": "a", "assert": ASSERTS} for text in REQUESTS]
        return json.dumps({"worlds": [WORLD], "cases": cases})
    if "You mend the worlds" in request.system:
        assert "gh auth status" in request.user
        more = [{"match": "gh auth *"}, {"match": "gh pr checks *", "stdout": "lint failed\n"}]
        return json.dumps({"worlds": [{"world_id": 1, "commands": more}]})
    if "You grade" in request.system:
        return '{"feedback": "It is the same skill.", "score": 1}'
    if "tools" not in request.body:
        assert "ADULT / 0" in request.user  # The proposer sees what the commands printed.
        return f"<<<<<<< FIND\n=======\n{RULE}\n>>>>>>> REPLACE"
    if (last := request.body["messages"][-1])["role"] == "tool":
        return json.loads(last["content"])["output"]
    checks = "; gh pr checks 7" * (RULE in request.system)
    return Say(
        calls=[
            ("terminal", {"command": f"gh auth status; gh pr view 7; git diff main...HEAD{checks}"})
        ]
    )


def test_the_missions_command_reaches_a_verdict_with_its_commands_answered(
    project, server, own_home, monkeypatch
):
    monkeypatch.setenv("HERMES_AGENT_REPO", str(release("0.19.0").source))
    (own_home / ".hermes").mkdir()
    configured = {"provider": "custom", "default": "any", "base_url": server.url, "api_key": "none"}
    (own_home / ".hermes" / "config.yaml").write_text(json.dumps({"model": configured}))
    server.models["any"] = model
    flags = "--skill github-code-review --iterations 10 --eval-source synthetic"
    flags += " --workers 2 --repeats 1"  # Fewer processes and rollouts.

    ran = project.evolve(
        *flags.split(), module="evolution.skills.evolve_skill", out=project.new_path("out")
    )

    assert ran.verdict == ("improved", None)
    assert "Hermes" in ran.result["agent"]
    assert RULE in ran.text("change.patch")
    commands = ran.result["commands"]
    assert commands["answered"] >= max(30, 9 * commands["unanswered"])
