"""Set up a run for a skill: its target, its cases and its agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.agents.built_in import IN_STEPS
from evolution.agents.coding.roles import CodingAgent
from evolution.agents.command import CommandAgent
from evolution.agents.hermes.choice import chosen_hermes
from evolution.agents.hermes.install import ENTRY
from evolution.cases.complaints import typed_complaints
from evolution.cases.mending import mended
from evolution.cases.sources import Gathered, Sources, gather
from evolution.domain.candidate import Candidate, Origin, Target
from evolution.domain.case import SCORING_FIELDS, Case
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.domain.rollout import Agent
from evolution.domain.settings import CODING_AGENTS
from evolution.flow.budgeting import most_cases
from evolution.flow.comparing import comparison_job
from evolution.flow.complaints import complaint_job
from evolution.flow.groundwork import publisher_for, require_proposer
from evolution.flow.job import Job
from evolution.flow.on_cases import Setup
from evolution.session import Session
from evolution.skills import target as skills
from evolution.skills.agents import WithoutCaseFiles, dspy_agent
from evolution.skills.cases import OF_A_REPLY, for_body, for_description
from evolution.skills.choosers import IfInstalled, ModelChooser, TracedChooser
from evolution.skills.copies import skill_to_evolve
from evolution.skills.description import DESCRIPTION, describing
from evolution.skills.find import Skill, find_skill
from evolution.skills.in_hermes import DiscoveredSkill, PreloadedSkill
from evolution.skills.neighbours import listing_of
from evolution.skills.supporting import with_local_files
from evolution.store.rows import Row
from evolution.system import checkout, committed
from evolution.system.folders import hermes_home, read_candidate
from evolution.text.lines import count

NONE = "none"


@dataclass(frozen=True, slots=True)
class _Scope:
    """What a run may work on. One that began without this row had neither, and goes on so."""

    installed_copy: bool
    markdown: bool


_SCOPE = Row[_Scope]("skill_scope")


def prepare(
    session: Session, skill: str, part: str = skills.BODY, complaint: Sequence[str] = ()
) -> Job:
    typed, is_shortening = typed_complaints(complaint), session.settings.objective == "shorter"
    if typed and is_shortening:
        raise InputError("--complaint asks for a better score. Drop --objective shorter.")
    settings, note = session.settings, session.note
    scope = _SCOPE.once(session.journal, lambda: _Scope(*[not session.has_spent] * 2))
    found, merged = skill_to_evolve(
        skill, settings.repo, session.progress.note, as_installed=scope.installed_copy
    )
    target = skills.load(found, note)
    if part == DESCRIPTION:
        sources = replace(for_description(describing(target), note), complaints=typed)
        return complaint_job(session, *_description_setup(session, found, target, sources))
    # A cut from a file that the cases never open would always be proven harmless.
    with_markdown = scope.markdown and settings.objective == "score"
    target = (
        replace(target, base=with_local_files(target.origin, target.base, note))
        if scope.markdown
        else target
    )
    target = skills.for_search(target, settings, note, with_markdown=with_markdown)
    sources = replace(
        for_body(session, target, merged), complaints=typed, hears_corrections=not is_shortening
    )
    setup, gathered = _setup(session, target, [found], [target.base], sources)
    repair = partial(mended, session, target, sources.why_unsound)
    return complaint_job(session, replace(setup, absent=skills.NO_SKILL, repair=repair), gathered)


def prepare_comparison(session: Session, before: str, after: str) -> Job:
    old, new = (
        None if side == NONE else find_skill(side, session.settings.repo)
        for side in (before, after)
    )
    named = new or old
    if named is None:
        raise InputError("Both sides are `none`. Name a skill on at least one.")
    folder = (old or named).path.resolve().parent
    target = skills.ComparedSkill(
        named.name,
        checkout.repository_of(folder) or Origin(folder),
        _on_disk(old),
        max_bytes=session.settings.max_bytes,
        after_folder=named.path.resolve().parent,
    )
    given = _on_disk(new)
    for warning in target.warnings(given):
        session.note(warning)
    sides = list(filter(None, (old, new)))
    setup, _ = _setup(session, target, sides, [target.base, given], for_body(session, target))
    return comparison_job(session, setup, given)


def comparison_on(
    session: Session, old: Skill | None, new: Skill, cases: Sequence[Case], *, of_description: bool
) -> Job:
    """For `evolve check`, which chooses the cases and has looked at the files by itself."""
    target = skills.CheckedSkill(new.name, Origin((old or new).path.parent), _on_disk(old or new))
    given, sources = _on_disk(new), Sources(own=lambda: list(cases))
    if of_description:
        setup, _ = _description_setup(session, new, target, sources)
    else:
        setup, _ = _setup(session, target, [old or new, new], [target.base, given], sources)
    if not old:
        target = replace(target, base=skills.NO_SKILL)
        setup = replace(setup, agent=IfInstalled(setup.agent))
    return comparison_job(session, replace(setup, target=target), given)


def _setup(
    session: Session,
    target: Target,
    sides: Sequence[Skill],
    arms: Sequence[Candidate],
    sources: Sources,
) -> tuple[Setup, Gathered]:
    hermes, command = chosen_hermes(session), session.settings.agent_cmd

    is_coding = session.settings.agent in CODING_AGENTS

    def agent_for(session: Session) -> Agent:
        if command:
            return _announced(session, CommandAgent(command, session), sides)
        if is_coding:
            return _announced(session, CodingAgent(session, target.name), sides)
        if hermes:
            return _announced(session, PreloadedSkill(session, hermes, target.name, arms), sides)
        return _announced(session, dspy_agent(session, cases), sides)

    # What is missing shows before cases are paid for. Only DSPy's agent depends on them.
    early = agent_for(session) if command or hermes or is_coding else None
    if not (command or is_coding):
        session.models["agent"]
    if len(arms) == 1:
        require_proposer(session)
        publisher_for(session, target)
    gathered = gather(session, target, sources, most=partial(most_cases, session, target, early))
    cases = gathered.cases
    # A coding agent chooses to load the skill, so a comparison can score that choice too.
    if not (command or (is_coding and len(arms) > 1)):
        cases = _scored_by(OF_A_REPLY, cases, session.note)
    agent = early or agent_for(session)
    return Setup(target=target, cases=cases, agent=agent, agent_for=agent_for), gathered


def _description_setup(
    session: Session, skill: Skill, whole: skills.SkillTarget, sources: Sources
) -> tuple[Setup, Gathered]:
    if session.settings.agent in IN_STEPS:
        raise InputError(f"--agent {session.settings.agent} does not choose among skills. Drop it.")
    target, hermes = describing(whole), chosen_hermes(session)
    above = skill.path.parents
    is_of_hermes = hermes_home() in above or any((folder / ENTRY).exists() for folder in above)
    listing = listing_of(skill, in_hermes=bool(hermes) or is_of_hermes)
    command = session.settings.agent_cmd

    def chooser(session: Session) -> DiscoveredSkill | ModelChooser | TracedChooser:
        if command:
            return TracedChooser(CommandAgent(command, session), listing)
        if session.settings.agent in CODING_AGENTS:
            files = listing.folders()
            others = {s.name: files[path] for path, s in listing.neighbours.items()}
            return TracedChooser(CodingAgent(session, skill.name, others), listing)
        if hermes:
            return DiscoveredSkill(session, hermes, listing, target.base)
        return ModelChooser(session, listing, as_hermes=is_of_hermes)

    agent = chooser(session)
    if is_search := not isinstance(whole, skills.ComparedSkill):
        require_proposer(session)
        publisher_for(session, target)
    target.shown_chars = agent.shown_chars
    gathered = gather(session, target, sources, most=partial(most_cases, session, target, agent))
    cases = gathered.cases
    if not command:
        cases = _scored_by(["should_trigger"], cases, session.note)
        session.note(f"The skill is offered among {count(len(listing.neighbours), 'other')}.")
    if is_search and len({case.should_trigger for case in cases} - {None}) == 1:
        session.note(
            "Every case has the same `should_trigger`, so a description that is always or never "
            "chosen would win. Add cases of the other kind."
        )
    return Setup(
        target=target,
        cases=cases,
        agent=_announced(session, agent, [skill]),
        agent_for=lambda other: _announced(other, chooser(other), [skill]),
    ), gathered


def _scored_by(fields: Sequence[str], cases: Sequence[Case], note: Note) -> list[Case]:
    """One file may hold cases for both parts of a skill. A run scores those for its own."""
    others = {name: None for name in SCORING_FIELDS if name not in fields}
    kept = [
        replace(case, **others)  # type: ignore[arg-type]
        for case in cases
        if any(getattr(case, name) is not None for name in fields)
    ]
    if not kept and "should_trigger" in fields:
        raise InputError(
            "--part description needs cases with `should_trigger`, such as: "
            '{"task_input": "Review my pull request", "should_trigger": true}'
        )
    if not kept:
        raise InputError(
            "The cases have only `should_trigger`, which says when the skill should be loaded. "
            "Tune that with: evolve skill NAME --part description"
        )
    if left_out := len(cases) - len(kept):
        note(f"Left out: {count(left_out, 'case')} for the skill's other --part.")
    if "should_trigger" not in fields and (
        both := sum(case.should_trigger is not None for case in cases) - left_out
    ):
        note(f"`should_trigger` is not checked in {count(both, 'case')}. See --part description.")
    return kept


def _announced(session: Session, agent: Agent, sides: Sequence[Skill]) -> Agent:
    if not session.settings.agent_cmd:
        session.pin("agent or model", agent.name)
    if not (session.settings.agent_cmd or session.settings.dry_run):
        session.progress.note(f"Agent: {agent.name}.")
    return WithoutCaseFiles(agent, session.settings, [side.path.resolve().parent for side in sides])


def _on_disk(skill: Skill | None) -> Candidate:
    if skill is None:
        return skills.NO_SKILL
    if origin := checkout.repository_of(skill.path.resolve().parent):
        committed.require_submodules(origin)
    return skills.require_text(read_candidate(skill.path.parent), skill)
