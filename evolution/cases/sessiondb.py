"""Cases from what people really asked."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evolution.cases import store
from evolution.cases.complaints import correction_in
from evolution.cases.history import replay
from evolution.cases.history.corrections import is_pleasantry
from evolution.cases.history.exchange import Exchange
from evolution.cases.history.stream import exchanges
from evolution.domain.candidate import Target
from evolution.domain.case import CORRECTION_MARK, Case, fingerprint
from evolution.domain.progress import Note
from evolution.models.estimates import foresee
from evolution.models.llm import Model
from evolution.programs import judging
from evolution.programs.asking import ask
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import count, shorten

MOST_CASES = 300
_MAX_REQUEST_CHARS = 20_000
_FAILURE_BELOW = 0.5
_FRAGMENT = "history-fragment"
_RUBRIC = "The reply does what was asked, correctly and completely."


@dataclass(frozen=True, slots=True)
class _Review:
    score: float
    feedback: str
    corrected: bool
    stands_alone: bool
    rubric: str
    correction: int | None = None


_REVIEW = Row[store.Answer[_Review]]("review")


def mined(skill: str, note: Note) -> Iterator[Exchange]:
    """The requests for which the skill was loaded, once each."""
    seen: set[int] = set()
    for exchange in exchanges(note, keep=lambda found: _uses(found, skill), with_results=True):
        if (mark := hash(_question(exchange))) not in seen:
            seen.add(mark)
            yield exchange


def newest(found: Iterable[Exchange], most: int = MOST_CASES) -> list[Exchange]:
    """Each request once. Corrected ones come before newer ones, as they teach the most."""

    def rank(exchange: Exchange) -> tuple[bool, float, str]:
        return bool(exchange.correction), exchange.at, exchange.request

    best: dict[str, Exchange] = {}
    for exchange in found:
        if 0 < len(exchange.request) <= _MAX_REQUEST_CHARS:
            question = _question(exchange)
            best[question] = max(best.get(question, exchange), exchange, key=rank)
        if len(best) > 2 * most:
            best = dict(heapq.nlargest(most, best.items(), key=lambda item: rank(item[1])))
    return heapq.nlargest(most, best.values(), key=rank)


def case_of(exchange: Exchange, **scoring: Any) -> Case:
    """Marked as history, which keeps its text out of every candidate."""
    name = fingerprint(_question(exchange))[:8]
    return Case(
        task_input=exchange.request,
        id=f"history-{name}",
        group=exchange.conversation,
        source="sessiondb",
        where=f"case {name} from history",
        **scoring,
    )


def replayed_case(exchange: Exchange, corrected_at: int | None, **scoring: Any) -> Case:
    """With its world, and its turns up to the corrected reply, else to the last request."""
    turns = exchange.turns
    asking = [n for n, turn in enumerate(turns) if not (n and is_pleasantry(turn.request))]
    last = asking[-1] if corrected_at is None else corrected_at
    return replace(
        case_of(exchange, **scoring),
        follow_ups=tuple(turns[n].request for n in asking[1:] if n <= last),
        # The later turns too, since an agent that needs no correction makes their calls.
        commands=replay.stand_ins(turns),
        files=replay.files(turns),
        recorded=replay.recorded(turns),
    )


def trigger_cases(skill: str, note: Note) -> list[Case]:
    """Requests that loaded the skill, and as many that loaded only others. No model is called."""

    def accepted(keep: Callable[[Exchange], bool], most: int, note: Note) -> list[Exchange]:
        return newest(exchanges(note, keep=lambda e: keep(e) and not e.corrected), most)

    own = accepted(lambda found: _uses(found, skill), MOST_CASES // 2, note)
    others = accepted(lambda e: bool(e.skills) and not _uses(e, skill), len(own), lambda _: None)
    cases = [case_of(exchange, should_trigger=True) for exchange in own]
    asked = set(map(_question, own))
    return cases + [case_of(e, should_trigger=False) for e in others if _question(e) not in asked]


def judged_cases(session: Session, target: Target, *names: str) -> list[Case]:
    """Requests that loaded a skill so named, replayed. With no name, all requests, as typed."""
    session.progress.stage("Reading the history")
    if names:
        found = newest(exchanges(session.note, keep=lambda e: _uses(e, *names), with_results=True))
    else:
        found = [replace(exchange, later=()) for exchange in newest(exchanges(session.note))]
    if not found:
        return []
    judge = judging.case_judge(session.models)
    session.progress.stage(f"Judging {count(len(found), 'exchange')}")
    keyed = {fingerprint(judge.endpoint.model, _sections(e)): e for e in found}
    with store.opened(target, session.workers, session.settings.dry_run) as stored:
        calls = {
            key: partial(session.retry, partial(_review, judge, e)) for key, e in keyed.items()
        }
        reviews = stored.answers(_REVIEW, calls)
    if unjudged := [exchange for key, exchange in keyed.items() if key not in reviews]:  # Dry run.
        size = sum(len(str(_sections(exchange))) for exchange in unjudged) / len(unjudged)
        foresee(session.budget, judge, len(unjudged), 1000 + size, 150)
    reviewed = [_reviewed_case(keyed[key], review) for key, review in reviews.items() if review]
    cases = [case for case in reviewed if not is_fragment(case)]
    fragments = [case for case in reviewed if is_fragment(case) and correction_in(case)]
    if reviews:
        unscored = list(reviews.values()).count(None)
        session.note(
            f"Of {count(len(reviews), 'exchange')} from history, "
            f"{sum(bool(case.past_failure) for case in cases)} had gone badly. Dropped: "
            f"{len(reviews) - len(cases) - unscored} that depend on earlier messages, and "
            f"{unscored} that the judge could not score."
        )
    return (
        cases + fragments + [_reviewed_case(e, _Review(1, "", False, True, "")) for e in unjudged]
    )


def is_fragment(case: Case) -> bool:
    """It makes no sense without earlier messages, and was kept only for its correction."""
    return case.id == _FRAGMENT


def _uses(exchange: Exchange, *names: str) -> bool:
    loaded = set(map(str.casefold, exchange.skills))
    return bool(exchange.request) and any(name.casefold() in loaded for name in names)


def _question(exchange: Exchange) -> str:
    return " ".join(exchange.request.casefold().split())


def _sections(exchange: Exchange) -> dict[str, str]:
    calls = (
        f"{call.name} {dict(call.arguments)}" + (f" failed: {call.error}" if call.error else "")
        for call in exchange.tool_calls
    )
    sections = {
        "Request": exchange.request,
        "Tool calls": shorten("\n".join(calls), 3000),
        "Reply": exchange.reply or "(none)",
        "The person's next message": shorten(exchange.follow_up, 2000),
    }
    for number, turn in enumerate(exchange.later, 1):
        if turn.follow_up or not (exchange.correction or is_pleasantry(turn.request)):
            sections[f"The reply to message {number}"] = shorten(turn.reply, 2000)
            sections[f"The person's message {number + 1}"] = shorten(turn.follow_up, 2000)
    return {name: text for name, text in sections.items() if text}


def _review(judge: Model, exchange: Exchange) -> _Review:
    from evolution.programs.history_reading import ReviewExchange

    return _Review(**ask(judge, ReviewExchange, sections=_sections(exchange)))


def _corrected_at(exchange: Exchange, review: _Review) -> int | None:
    """Where the judge numbers the message, its word counts over the wording."""
    if review.correction == 0 and not review.corrected:
        return None
    if review.correction and review.correction <= len(exchange.turns):
        return review.correction - 1
    worded = exchange.corrected_at
    return 0 if worded is None and review.corrected else worded


def _reviewed_case(exchange: Exchange, review: _Review) -> Case:
    at = _corrected_at(exchange, review)
    correction = "" if at is None else shorten(exchange.turns[at].follow_up, 2000)
    detail = f"{CORRECTION_MARK}\n{correction}" if correction else review.rubric
    case = replayed_case(exchange, at, expected_behavior=f"{_RUBRIC}\n{detail}".strip())
    if not review.stands_alone:
        case = replace(case, id=_FRAGMENT)
    if not correction and review.score >= _FAILURE_BELOW:
        return case
    errors = [f"{call.name} failed: {call.error}" for call in exchange.tool_calls if call.error]
    story = [review.feedback or "The reply fell short.", *errors[:3]]
    return replace(case, past_failure="\n".join(story))
