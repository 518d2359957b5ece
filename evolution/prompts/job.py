"""Set up a run for a prompt section: its target, its cases, its agent and its guardrails."""

from collections.abc import Sequence
from dataclasses import replace

from evolution.agents.built_in import built_in_agent
from evolution.agents.command import CommandAgent
from evolution.agents.hermes.choice import chosen_hermes
from evolution.agents.toolsets import chosen_toolsets, toolsets_for
from evolution.core.fitness import Grader
from evolution.domain.case import Case
from evolution.domain.check import on_holdout
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent
from evolution.flow.groundwork import publisher_for
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup, search_job
from evolution.prompts import dead_text
from evolution.prompts.cases import cases_for, scenarios_for
from evolution.prompts.find import Sections, say_what_is_read
from evolution.prompts.in_hermes import SectionInHermes, usual_toolsets
from evolution.prompts.places import SOUL
from evolution.prompts.target import SectionTarget
from evolution.search.methods import chosen_method
from evolution.session import Session


def prepare(session: Session, section: str) -> Job:
    return search_job(session, setup_for(session, section))


def setup_for(session: Session, section: str) -> Setup:
    settings = session.settings
    chosen_method(settings)  # A mistake in it shows before cases are paid for.
    sections = Sections.found(settings)
    target = sections.target(section)
    scenarios = scenarios_for(sections, target)
    target = replace(target, toolsets=chosen_toolsets(settings, usual_toolsets(section, scenarios)))
    say_what_is_read(target, session.note)
    for shadow in dead_text.shadows(sections, target):
        session.note(shadow)
    publisher_for(session, target)

    agent: Agent
    if command := settings.agent_cmd:
        agent = CommandAgent(command, session)
        cases = cases_for(session, target, scenarios, agent)
    elif install := chosen_hermes(session, repo=sections.folder, must_be_there=section != SOUL):
        agent = SectionInHermes(session, install, target, scenarios)
        dead_text.require_sent(agent.runner, sections, target)  # Before cases are paid for.
        cases = cases_for(session, target, scenarios, agent)
        agent.stops_at_tool = all(map(scenarios.rule_of, cases))
        if toolsets_for(cases) and {"file", "terminal"}.isdisjoint(target.toolsets):
            enough = ",".join([*target.toolsets, *toolsets_for(cases)])
            session.note(f"To let Hermes get at the cases' worlds, give --toolsets {enough}.")
    else:
        cases = cases_for(session, target, scenarios, None)
        needed = scenarios.tool if any(map(scenarios.rule_of, cases)) else None
        agent = _without_hermes(session, target, cases, needed)
    if not command:
        session.pin("agent or model", agent.name)
    session.note(
        "A change takes effect only in new conversations: one under way keeps its prompt, and "
        "its prompt cache."
    )

    def agent_for(other: Session) -> Agent:
        if not isinstance(agent, SectionInHermes):
            return _without_hermes(other, target, cases, None)
        second = SectionInHermes(other, agent.runner.install, target, scenarios)
        second.stops_at_tool = agent.stops_at_tool
        return second

    others = [case for case in cases if not scenarios.rule_of(case)]
    return Setup(
        target=target,
        cases=cases,
        agent=agent,
        grader=scenarios.grader(Grader(session, others)),
        guardrails=[on_holdout(scenarios.guard)] if len(others) < len(cases) else [],
        agent_for=agent_for,
    )


def _without_hermes(
    session: Session, target: SectionTarget, cases: Sequence[Case], needed: str | None
) -> Agent:
    """The section is all of its instructions."""
    tools = [needed, *(case.expected_tool for case in cases)]
    if tool := next((name for name in tools if name and name.lower() != "none"), None):
        raise InputError(
            f"The cases need the {tool} tool, which only Hermes has. Point --repo at a whole "
            "Hermes and --hermes-python at its interpreter, or give your own --agent-cmd."
        )
    toolsets = chosen_toolsets(session.settings, toolsets_for(cases))
    return built_in_agent(session, target.filled_in, toolsets)
