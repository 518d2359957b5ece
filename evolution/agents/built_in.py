"""The agents that need only a model: DSPy's, and those that work in several steps over it."""

from collections.abc import Sequence
from dataclasses import replace

from evolution.agents.planner import PlanningAgent
from evolution.agents.refine import RefiningAgent
from evolution.agents.steps import Instructions
from evolution.domain.footprint import footprint_of
from evolution.domain.rollout import Agent
from evolution.session import Session

IN_STEPS: dict[str | None, type[RefiningAgent | PlanningAgent]] = {
    "refine": RefiningAgent,
    "planner": PlanningAgent,
}
_USUAL_STEPS = 4
"""A guess: one revision and its review, or one round of two steps."""


def built_in_agent(session: Session, instructions: Instructions, toolsets: Sequence[str]) -> Agent:
    from evolution.agents.dspy_agent import DspyAgent
    from evolution.agents.react import ReActAgent

    worker: Agent = (
        ReActAgent(session, instructions, toolsets)
        if toolsets
        else DspyAgent(session, instructions)
    )
    if (outer := IN_STEPS.get(name := session.settings.agent)) is None:
        return worker
    agent = outer(session, worker, instructions)
    agent.footprint = replace(footprint_of(worker), conversations=_USUAL_STEPS)
    if session.settings.dry_run:
        session.note(
            f"The quote counts {_USUAL_STEPS} steps a rollout. --agent {name} takes {outer.calls}."
        )
    return agent
