"""Set up a run for tool descriptions: its target, its cases, its agent and its guardrails."""

from collections.abc import Sequence
from functools import partial

from evolution.agents.command import CommandAgent
from evolution.agents.hermes.configured import adopt_model
from evolution.agents.hermes.install import find_install, find_source
from evolution.cases.sources import Sources, gather
from evolution.domain.case import Case
from evolution.domain.check import on_finalists, on_holdout
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent
from evolution.flow.budgeting import most_cases
from evolution.flow.groundwork import publisher_for
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup, search_job
from evolution.search.methods import chosen_method
from evolution.session import Session
from evolution.tools import find
from evolution.tools.cases import case_spec, mined_cases
from evolution.tools.guards import NONE, per_tool_check
from evolution.tools.in_hermes import HermesChooser
from evolution.tools.proposers import proposer_for
from evolution.tools.review import ClaimsCheck, size_check
from evolution.tools.target import ToolsTarget


def prepare(
    session: Session, file: str | None = None, only: Sequence[str] = (), calling: str | None = None
) -> Job:
    return search_job(session, setup_for(session, file, only, calling))


def setup_for(
    session: Session, file: str | None, only: Sequence[str] = (), calling: str | None = None
) -> Setup:
    settings = session.settings
    target = find.load(file, settings.repo, only, session.note)
    _require_something_to_evolve(target)
    if settings.proposer == "examples" and settings.objective == "shorter":
        raise InputError(
            "--proposer examples only adds text, so it cannot serve --objective shorter. "
            "Name an --optimizer-model, or give --proposer-cmd."
        )
    chosen_method(settings)  # A mistake in it shows before cases are paid for.
    agent, target = _agent(session, target, calling)
    proposer, claims = proposer_for(session, target), ClaimsCheck(session, target)
    publisher_for(session, target)
    sources = Sources(
        spec=case_spec(target),
        from_history=partial(mined_cases, target, session.progress, session.note),
    )
    cases = gather(session, target, sources, most=partial(most_cases, session, target, agent)).cases
    _require_known_tools(target, cases)
    if not settings.agent_cmd and (case := next((c for c in cases if c.asserts_deeds), None)):
        raise InputError(
            f"{case.where} asserts on a command or a file, but only the choice of a tool is "
            "scored, and none is run. Use `expected_tool`, or give an --agent-cmd that runs them."
        )
    return Setup(
        target=target,
        cases=cases,
        agent=agent,
        proposer=proposer,
        guardrails=[
            on_finalists(partial(size_check, session.progress.note, target)),
            on_finalists(claims),
            on_holdout(per_tool_check),
        ],
        agent_for=lambda other: _agent(other, target, calling)[0],
    )


def _agent(session: Session, target: ToolsTarget, calling: str | None) -> tuple[Agent, ToolsTarget]:
    """Hermes runs only on request: it offers just the tools that are set up on this machine."""
    settings = session.settings
    if settings.toolsets and settings.agent != "hermes":
        raise InputError("Every tool is offered, so --toolsets needs --agent hermes here.")
    if calling and (settings.agent_cmd or settings.agent == "hermes"):
        raise InputError("--tool-calling does not reach an agent that makes its own calls.")
    if settings.agent_cmd:
        return CommandAgent(settings.agent_cmd, session), target
    if settings.agent == "hermes":
        adopt_model(session, install := find_install(settings))
        hermes = HermesChooser(session, install, target)
        return hermes, hermes.target
    if not session.models.name("agent") and find_source(settings):
        adopt_model(session, find_install(settings))
    from evolution.tools.chooser import Chooser

    return Chooser(session, target, calling), target


def _require_something_to_evolve(target: ToolsTarget) -> None:
    if not target.evolvable:
        chosen = (t for t in target.tools(target.base) if t.name in (target.only or target.homes))
        first = next(chosen).descriptions[0]
        raise InputError(
            f"No description can be evolved: that of {first.name} {first.reason}. "
            "`evolve tools --list` shows which can."
        )


def _require_known_tools(target: ToolsTarget, cases: Sequence[Case]) -> None:
    """A misspelt name would fail every rollout, and send the search after it."""
    tools = {tool.name: tool for tool in target.tools(target.base)}
    for case in cases:
        if (wanted := case.expected_tool) is None or wanted.lower() == NONE:
            continue
        if wanted not in tools:
            raise InputError(f"{case.where}: {find.no_such_tool(wanted, tools)}")
        known = tools[wanted].parameters.get("properties")
        for name in case.expected_arguments or ():
            if known and name not in known:
                raise InputError(
                    f"{case.where}: {wanted} has no parameter {name!r}. It has: {', '.join(known)}."
                )
