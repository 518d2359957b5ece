"""Set up a run for files: scored on cases, or by an objective's steps."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from evolution.agents.built_in import built_in_agent
from evolution.agents.command import CommandAgent
from evolution.agents.hermes.choice import borrow_model
from evolution.agents.toolsets import chosen_toolsets, toolsets_for
from evolution.cases.sources import gather
from evolution.core.meaning import is_prose
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.rollout import Agent
from evolution.files import find
from evolution.files.measuring import measuring_job
from evolution.files.objective import Objective, Step, read_objective
from evolution.files.target import FilesTarget, warn_the_reviewer
from evolution.flow.budgeting import most_cases
from evolution.flow.groundwork import publisher_for, require_proposer
from evolution.flow.job import Job
from evolution.flow.lineage import keep_lineage
from evolution.flow.on_cases import Setup, search_job
from evolution.flow.one_score import method_for
from evolution.session import Session
from evolution.system.text_files import text_of


def prepare(
    session: Session,
    paths: Sequence[str],
    url: str | None = None,
    commit: str | None = None,
    steps: str | None = None,
    score_cmd: str | None = None,
    frozen: Sequence[str] = (),
) -> Job:
    settings = session.settings
    objective = Objective(steps=(Step("score", run=score_cmd),)) if score_cmd else None
    if steps:
        objective = read_objective(Path(steps).expanduser())
    answers = settings.dataset_path, settings.transfer_dataset, steps
    private = [Path(path).expanduser().resolve() for path in answers if path]
    target = find.load(
        paths,
        settings,
        session.journal,
        session.note,
        url=url,
        commit=commit,
        private=private,
        frozen=frozen,
    )
    target.freeze_those_named_in(target.hook_settings())
    if not settings.proposer_cmd or not (objective or settings.agent_cmd):
        borrow_model(session)
    if objective:
        method_for(settings)
        session.pin(
            "steps", [[asdict(s) for s in objective.steps], objective.worst, objective.best]
        )
        _freeze_scorers(session, target, [step.run for step in objective.steps])
        return measuring_job(session, target, objective)
    if not (settings.dataset_path or settings.eval_source or session.models.name("writer")):
        session.progress.note("With no cases, files can be scored by --score-cmd or --steps.")
    _freeze_scorers(session, target, [])
    runner = _agent(session, target, ())  # What it lacks shows before cases are paid for.
    require_proposer(session)
    publisher_for(session, target)
    cases = gather(session, target, most=partial(most_cases, session, target, runner)).cases
    # A check runs in the rollout's folder, so it reaches these files only by their whole path.
    root = str(target.origin.root)
    _freeze_scorers(session, target, [c.check for c in cases if c.check and root in c.check])
    setup = Setup(
        target=target,
        cases=cases,
        agent=_agent(session, target, cases),
        remarks=[partial(keep_lineage, session), warn_the_reviewer],
        resources=_resources(target),
        agent_for=partial(_agent, target=target, cases=cases),
    )
    return search_job(session, setup)


def _resources(target: FilesTarget) -> list[str]:
    """Each PATH or, where there is only one, each of its files."""
    paths = [path for path in target.paths if path not in target.masked]
    return paths if len(paths) > 1 else list(target.parts(target.base))


def _freeze_scorers(session: Session, target: FilesTarget, commands: Sequence[str | None]) -> None:
    text = "\n".join(filter(None, [*commands, session.settings.test_cmd]))
    if named := target.freeze_those_named_in(text):
        session.note(
            f"Frozen, since the scoring names them: {', '.join(named[:10])}. To let one change, "
            "give it as a PATH of its own."
        )
    if not target.parts(target.base):
        raise InputError(
            f"Nothing in {', '.join(target.paths)} can evolve: hooks, permission settings, tests, "
            "scorers and what --frozen names are frozen, and the rest is not UTF-8 text. "
            "Name another path."
        )


def _agent(session: Session, target: FilesTarget, cases: Sequence[Case]) -> Agent:
    settings = session.settings
    if settings.agent_cmd:
        return CommandAgent(settings.agent_cmd, session)
    if settings.agent == "hermes":
        raise InputError(
            "Hermes cannot be told what these files are for. Give an --agent-cmd that puts "
            "$EVOLVE_CANDIDATE where Hermes reads them, or use `evolve skill`."
        )
    if scripts := [path for path in target.parts(target.base) if not is_prose(path)]:
        session.note(
            f"The agent reads the files as its instructions, and runs none, such as {scripts[0]}. "
            "To have them run, give --agent-cmd or --steps."
        )

    def instructions(candidate: Candidate) -> str:
        masked = (p for p in candidate.files if target.is_masked(p) and text_of(candidate, p))
        shown = sorted([*target.parts(candidate), *masked])
        texts = {path: candidate.files[path].decode() for path in shown}
        if len(texts) == 1:
            return next(iter(texts.values()))
        return "\n\n".join(f"File {path}:\n\n{text}" for path, text in texts.items())

    return built_in_agent(session, instructions, chosen_toolsets(settings, toolsets_for(cases)))
