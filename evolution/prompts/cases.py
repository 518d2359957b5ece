"""A section's cases: the user's own, the built-in scenarios, or those that a model writes."""

from evolution.cases import golden
from evolution.cases.sources import Sources, gather
from evolution.cases.spec import CaseSpec
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent
from evolution.flow.budgeting import most_cases
from evolution.flow.groundwork import require_proposer
from evolution.prompts.behaviours import Scenarios
from evolution.prompts.find import Sections
from evolution.prompts.places import SOUL
from evolution.prompts.target import FIRST_SOUL, IDENTITY, SectionTarget
from evolution.session import Session

_FILES = {
    IDENTITY: "identity",
    FIRST_SOUL: "identity",
    "MEMORY_GUIDANCE": "memory",
    "SESSION_SEARCH_GUIDANCE": "session_search",
    "SKILLS_GUIDANCE": "skills",
}
_BOTH_KINDS = (
    "The agent's system prompt holds this section. In half of the requests the section should make "
    "the agent act. The others are near misses, in which acting on it would be wrong."
)


def scenarios_for(sections: Sections, target: SectionTarget) -> Scenarios:
    name = "platform" if target.platform else _FILES.get(target.family)
    # A persona that the user wrote may want anything but a terse, plain assistant.
    if target.name == SOUL and target.original.strip() in _stock_identities(sections):
        name = "identity"
    return Scenarios.read(name, target.original) if name else Scenarios()


def cases_for(
    session: Session, target: SectionTarget, scenarios: Scenarios, agent: Agent | None
) -> list[Case]:
    """As many are written as the limits let `agent` run. None sends the section alone."""

    def most(has_worlds: bool) -> int | None:
        require_proposer(session)  # Before cases are paid for.
        return most_cases(session, target, agent, has_worlds)

    settings = session.settings
    sources = set(settings.eval_source)
    if "auto" in sources and not scenarios.cases:
        raise InputError(
            f"There are no built-in scenarios for {target.name}. Use --eval-source synthetic, or "
            "give your own cases with --dataset-path."
        )
    has_own = settings.dataset_path or golden.saved_cases(target, lambda _: None)
    if not scenarios.cases or not ("auto" in sources or not (sources or has_own)):
        return gather(session, target, Sources(spec=_spec(target, scenarios)), most=most).cases
    session.note(f"Cases: {len(scenarios.cases)} built-in scenarios, model-labelled.")
    if settings.agent_cmd and scenarios.tool:
        session.note(
            f"They are scored by whether {scenarios.tool} is called, so --agent-cmd must write "
            "its `tool_calls` to the file that EVOLVE_TRACE names."
        )
    if not (sources - {"auto"} or settings.dataset_path):
        return scenarios.cases
    both = Sources(spec=_spec(target, scenarios), built_in=lambda: scenarios.cases)
    return gather(session, target, both, most=most).cases


def _spec(target: SectionTarget, scenarios: Scenarios) -> CaseSpec:
    subject = f"{target.name}:\n{target.original}"
    if tool := scenarios.tool:
        goal = f"{_BOTH_KINDS} The first need {tool} at once, and the others need no tool at all."
        return CaseSpec(subject=subject, goal=goal, scored_by="expected_tool", tools=(tool,))
    return CaseSpec(subject=subject, goal=f"{_BOTH_KINDS} It has no network and no accounts.")


def _stock_identities(sections: Sections) -> list[str]:
    found = []
    for name in (IDENTITY, FIRST_SOUL):
        try:
            found.append(sections.target(name).original.strip())
        except InputError:
            continue
    return found
