"""The cases that judge a change. They are the base's, so that it cannot edit its own evaluator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evolution.cases import golden
from evolution.cases.read import read_cases
from evolution.check.base import Base
from evolution.check.edition import Edition
from evolution.check.finding import Finding, listed
from evolution.domain.candidate import Origin
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.domain.progress import Note
from evolution.skills.find import FILE_NAME
from evolution.skills.target import SkillTarget
from evolution.text.lines import words

_NEIGHBOURS, _REQUESTS_EACH, _OWN_REQUESTS = 5, 3, 10
_NEIGHBOURS_CASE = "a neighbour's case"


@dataclass(frozen=True, slots=True)
class Evals:
    cases: Sequence[Case] = ()
    why_unread: str | None = None


def evals_in(folder: Path, note: Note) -> Evals:
    """Paths start at the skill, since the base's copy lies in a scratch folder."""

    def near(text: str) -> str:
        return text.replace(f"{folder}/", "")

    try:
        place = golden.evals_of(folder)
        cases = read_cases(place, lambda text: note(near(text))) if place else []
    except InputError as error:
        return Evals(why_unread=near(str(error)))
    return Evals([replace(case, where=near(case.where)) for case in cases])


def saved_cases(skill: Edition, note: Note) -> list[Case]:
    """Those that the user keeps under EVOLUTION_HOME."""
    return golden.saved_cases(SkillTarget(skill.name, Origin(skill.folder), skill.content), note)


def edits_to_cases(skill: Edition, before: Evals, after: Evals) -> Iterator[Finding]:
    if after.why_unread:
        if after.why_unread != before.why_unread:
            detail = f"Its cases cannot be read: {after.why_unread}"
            yield skill.found("cases_unreadable", "error" if before.cases else "warning", detail)
        return
    kept = {(case.key, case.must_pass) for case in after.cases}
    known = {mark for case in after.cases for mark in (case.question, case.id) if mark}
    touched = [case for case in before.cases if (case.key, case.must_pass) not in kept]
    altered = [case for case in touched if known & {case.question, case.id}]
    removed = [case for case in touched if not known & {case.question, case.id}]
    said = [
        f"{what}: {listed(map(name_of, cases), 20)}."
        for what, cases in (("Cases removed", removed), ("Cases altered", altered))
        if cases
    ]
    if said:
        advice = "The change is judged by the cases as they were. Check that these edits are meant."
        yield skill.found("cases_changed", "warning", " ".join([*said, advice]))


def requests_about(skill: Edition, own: Sequence[Case], base: Base) -> list[Case]:
    """Its own requests, which it should take, and its nearest neighbours', which it should not."""
    said = set(words(skill.description))

    def nearness(other: Edition) -> float:
        its = set(words(other.description))
        return len(said & its) / len(its) if its else 0

    marked = [case for case in own if case.should_trigger is not None]
    plain = [case for case in own if case.should_trigger is None][:_OWN_REQUESTS]
    requests = [_request(c, c.should_trigger is not False, skill.name) for c in (*marked, *plain)]
    others = [s for s in base.skills if s.name != skill.name and s.folder != skill.folder]
    others = [s for s in others if (s.folder / FILE_NAME).exists()]  # It may have replaced one.
    for other in sorted(others, key=nearness, reverse=True)[:_NEIGHBOURS]:
        cases = evals_in(base.folder_of(other), lambda _: None).cases
        wanted = [case for case in cases if case.should_trigger is not False][:_REQUESTS_EACH]
        requests += [
            replace(_request(c, False, other.name), where=_NEIGHBOURS_CASE) for c in wanted
        ]
        if not wanted and other.description:
            made_up = Case(task_input=f"I need help with this: {other.description}", id="purpose")
            requests.append(_request(made_up, False, other.name))
    return list({case.question: case for case in reversed(requests)}.values())[::-1]


def is_a_neighbours(case: Case) -> bool:
    return case.where == _NEIGHBOURS_CASE


def name_of(case: Case) -> str:
    request = " ".join(case.task_input.split())
    name = case.id or case.where
    return f'{"case " * name.isdigit()}{name} ("{request[:60]}{"…" * (len(request) > 60)}")'


def _request(case: Case, should_trigger: bool, owner: str) -> Case:
    name = f"{owner}'s {case.id or case.where}"
    return Case(task_input=case.task_input, should_trigger=should_trigger, id=name, where=name)
