"""Have the writer answer the calls that its worlds left unanswered."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from evolution.cases import store
from evolution.cases.read_world import READERS
from evolution.cases.shared_worlds import by_world
from evolution.cases.spec import WhyUnsound
from evolution.domain.candidate import Target
from evolution.domain.case import Case, fingerprint
from evolution.domain.world import StandIn
from evolution.models.llm import Model
from evolution.programs.asking import UnusableAnswer, ask
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import count, shorten

_WORLDS_A_CALL, _MOST_LINES = 12, 30


@dataclass(frozen=True, slots=True)
class _Addition:
    world: int
    commands: tuple[StandIn, ...]
    setup: str


_ADDITIONS = Row[store.Answer[list[_Addition]]]("mend")


def mended(
    session: Session,
    target: Target,
    why_unsound: WhyUnsound,
    cases: Sequence[Case],
    unanswered: Sequence[str],
) -> list[Case]:
    """The same cases, in order. Every world is mended, as the held-out ones will get such calls."""
    worlds, model = dict(enumerate(by_world(cases), 1)), session.models["writer"]
    lines = "\n".join(shorten(line, 300) for line in unanswered[:_MOST_LINES])
    calls = {}
    for first in range(1, len(worlds) + 1, _WORLDS_A_CALL):
        some = {f"World {n}": _shown(worlds[n]) for n in worlds if 0 <= n - first < _WORLDS_A_CALL}
        sections = {"Calls that nothing answered, in one world or another": lines, **some}
        asking = partial(_additions, model, sections, session.models.longest_proposal())
        calls[fingerprint(model.endpoint.model, sections)] = partial(session.retry, asking)
    try:
        with store.opened(target, session.workers, dry_run=False) as stored:
            answers = stored.answers(_ADDITIONS, calls).values()
    except store.NothingUsable:
        session.note("The writer gave no usable repair for the worlds of its cases.")
        return list(cases)
    better: dict[str, Case] = {}
    for addition in (one for answer in answers for one in answer or () if one.world in worlds):
        members = worlds[addition.world]
        if addition.setup and why_unsound(_with(members[0], addition)):
            addition = replace(addition, setup="")
        better |= {case.key: _with(case, addition) for case in members}
    session.note(
        f"The writer mended the worlds of {count(len(better), 'case')}, to answer more calls."
    )
    return [better.get(case.key, case) for case in cases]


def _shown(sharing: Sequence[Case]) -> str:
    case = sharing[0]
    world = {
        "requests": [shorten(other.task_input, 200) for other in sharing[:3]],
        "files": {name: shorten(text, 600) for name, text in list(case.files.items())[:8]},
        "setup": shorten(case.setup or "", 2000),
        "commands": [{"match": c.match, "stdout": shorten(c.stdout, 400)} for c in case.commands],
    }
    return json.dumps(world, ensure_ascii=False)


def _additions(model: Model, sections: Mapping[str, str], max_tokens: int) -> list[_Addition]:
    from evolution.programs.case_writing import MendWorlds

    worlds = ask(model, MendWorlds, max_tokens=max_tokens, broken=dict(sections)).worlds
    try:
        return [
            _Addition(w.world_id, READERS["commands"]("commands", w.commands), "\n".join(w.setup))
            for w in worlds
        ]
    except ValueError as error:
        raise UnusableAnswer(f"the writer's repair is unusable: {error}") from None


def _with(case: Case, addition: _Addition) -> Case:
    setup = "\n".join([case.setup or "set -e", addition.setup]) if addition.setup else case.setup
    added = [c for c in addition.commands if c.program != "git" or "git " not in (setup or "")]
    return replace(case, setup=setup, commands=(*case.commands, *added))
