"""A dry run's quote, beside what the same run then spends."""

import itertools
import re

import pytest
from support import runs
from support.project import HEAD, RULES, cases, route

from evolution.domain.settings import Settings

BODY = "# Steps\n\n" + "Answer with the dock's name, and with nothing else at all.\n" * 12


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["race", "gepa", "miprov2", "adas", "textgrad"])
def test_the_quote_is_within_a_quarter_of_what_is_spent(project, server, optimizer):
    steps = itertools.count()

    def write(request):
        """Right every other time, and never for the last topic, so that no iteration is spare."""
        if "You grade" in request.system:
            return '{"feedback": "Same purpose.", "score": 1}'
        if "proposed_instruction" in request.system:
            text = (
                BODY + "".join(RULES.splitlines(True)[: 1 + next(steps) % 3]) + f"No. {next(steps)}"
            )
            return f"<proposed_instruction>\n{text}\n</proposed_instruction>"
        if "FIND" not in request.user and "Current text" not in request.user:
            return "<observations>Docks.</observations><summary>Docks.</summary>"
        failed = re.findall(
            r'"task_input": "(glass|wood|paint).*?Wrong. Expected reply: (\w+)', request.user
        )
        step = next(steps)
        line = "{} goes to {}".format(*failed[0]) if failed and step % 2 else f"Idea {step}."
        return f"<<<<<<< FIND\n=======\n{line}\n>>>>>>> REPLACE"

    project.commit({"skills/triage/SKILL.md": HEAD + BODY})
    project.write_cases(cases(16, 12, 24))
    server.models |= {"gpt-4o": route, "gpt-4o-mini": write}
    given = {
        "repo": project.repo,
        "dataset_path": str(project.cases),
        "eval_model": "openai/gpt-4o",
        "optimizer_model": "openai/gpt-4o-mini",
        "api_base": server.url,
        "optimizer": optimizer,
        "iterations": 6,
        "temperature": 0.0,
        "workers": 1,
    }
    asked = "skill", "triage", {"skill": "triage"}

    quote = runs.evolve(*asked, Settings(**given, dry_run=True))
    assert server.requests == []
    spent = runs.evolve(*asked, Settings(**given))["usage"]

    assert spent["proposals"] == 6
    assert sum(quote["rollouts"].values()) == pytest.approx(spent["rollouts"], rel=0.25)
    if optimizer != "miprov2":  # It also has the model describe the cases, a few times in all.
        assert quote["by_role"]["proposer"]["calls"] == spent["by_role"]["proposer"]["calls"]
    assert quote["cost_usd"] == pytest.approx(spent["cost_usd"], rel=0.25)
