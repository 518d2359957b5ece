"""Have a model write cases, in batches, and keep those that can tell replies apart."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from evolution.cases import similar, store
from evolution.cases.read import cases_from
from evolution.cases.shared_worlds import kept_apart
from evolution.cases.spec import CaseSpec, WhyUnsound
from evolution.cases.store import Answer, NothingUsable
from evolution.domain.candidate import Target
from evolution.domain.case import Case
from evolution.domain.errors import InputError
from evolution.models.estimates import foresee
from evolution.programs import judging
from evolution.programs.asking import UnusableAnswer, ask
from evolution.session import Session
from evolution.store.rows import Row
from evolution.text.lines import count, shorten

_AN_ANGLE, _WITH_WORLDS = 10, 20
"""Cases a call. Worlds are paid for once a call, so more cases share them."""
_ROOM_FOR_WORLDS = 16_384
"""Tokens. A capable model's four worlds can take 8,000 before its first case."""
_BATCHES_A_ROUND = 6
_MOST_TRIED = 3
"""Times the wanted number of cases. A writer that needs more has run out of ideas."""
_NEARLY_ALL = 0.85
"""Where this share of the wanted cases is usable, the rest are not worth another call."""
_EMPTY_PASS = 0.5
_SHOWN, _SHOWN_CHARS = 60, 120
_BROKEN, _TOO_EASY = "whose set-up fails", "that an empty reply passes"
_OF_A_WORLD = ("setup", "commands", "follow_ups", "assert")

Written = dict[str, JsonValue]
"""A case as a file holds it. Empty for one that was malformed."""
_BATCH = Row[Answer[list[Written]]]("batch")
_EMPTY = Row[Answer[float]]("empty")


def written_cases(
    session: Session, target: Target, wanted: Mapping[CaseSpec, int], why_unsound: WhyUnsound
) -> list[Case]:
    """The same cases each time, for as long as the specs and the models stay the same."""
    orders = [_Order(spec, number, place) for place, (spec, number) in enumerate(wanted.items())]
    with store.opened(target, session.workers, session.settings.dry_run) as stored:
        return _Writer(session, stored, orders, why_unsound).write()


@dataclass(slots=True)
class _Order:
    """How far the writing for one spec has come."""

    spec: CaseSpec
    wanted: int
    place: int
    kept: list[Case] = field(default_factory=list)
    batches: int = 0
    written: int = 0
    has_run_dry: bool = False

    @property
    def lacking(self) -> int:
        return max(0, self.wanted - len(self.kept))

    @property
    def is_filled(self) -> bool:
        return self.written >= self.wanted and len(self.kept) >= _NEARLY_ALL * self.wanted

    @property
    def per_call(self) -> int:
        return _WITH_WORLDS if self.spec.with_worlds else _AN_ANGLE

    def next_batches(self) -> range:
        is_over = self.has_run_dry or self.batches * _AN_ANGLE >= _MOST_TRIED * self.wanted
        more = 0 if is_over or self.is_filled else math.ceil(self.lacking / self.per_call)
        return range(self.batches, self.batches + min(_BATCHES_A_ROUND, more))


class _Writer:
    def __init__(
        self,
        session: Session,
        stored: store.Store,
        orders: Sequence[_Order],
        why_unsound: WhyUnsound,
    ) -> None:
        self._session, self._stored, self._orders = session, stored, orders
        self._why_unsound = why_unsound
        self._model = session.models["writer"]
        has_rubrics = any(order.spec.scored_by == "expected_behavior" for order in orders)
        self._judge = judging.case_judge(session.models) if has_rubrics else None
        self._seen: set[str] = set()
        self._dropped: Counter[str] = Counter()

    @property
    def _kept(self) -> list[Case]:
        return [case for order in self._orders for case in order.kept[: order.wanted]]

    def write(self) -> list[Case]:
        session, wanted = self._session, sum(order.wanted for order in self._orders)
        session.progress.stage(f"Getting {wanted} cases from {self._model.endpoint.model}")
        while open_orders := [order for order in self._orders if order.next_batches()]:
            self._round(open_orders)
        for order in self._orders:
            order.kept = kept_apart(order.kept)
        unfilled = [order for order in self._orders if not order.is_filled]
        if session.settings.dry_run and unfilled:
            return self._kept + self._placeholders(unfilled)
        dropped = "; ".join(f"{number:,} {why}" for why, number in self._dropped.items() if number)
        if not self._kept:
            raise NothingUsable(
                f"No written case is usable. Dropped: {dropped}. Name a stronger --optimizer-model "
                "or --judge-model, or give your own cases with --dataset-path."
            )
        if dropped:
            session.note(f"Written cases that were dropped: {dropped}.")
        if unfilled:
            session.note(
                f"The writer gave only {count(len(self._kept), 'usable case')} of the {wanted} "
                "wanted. A stronger --optimizer-model may give more."
            )
        return self._kept

    def _round(self, orders: Sequence[_Order]) -> None:
        asked = [dict(self._calls(order)) for order in orders]
        answers = self._stored.answers(_BATCH, {k: c for calls in asked for k, c in calls.items()})
        self._dropped["unreadable batches"] += list(answers.values()).count(None)
        for order, calls in zip(orders, asked, strict=True):
            rows = [row for key in calls for row in answers.get(key) or ()]
            usable = [case for row in rows if (case := _case_from(row, order.spec))]
            fresh = self._unlike_the_rest(usable)
            kept = self._sound(fresh)
            self._dropped["malformed"] += len(rows) - len(usable)
            self._dropped["duplicates"] += len(usable) - len(fresh)
            order.kept += kept
            order.batches += len(calls)
            order.written += len(rows)
            order.has_run_dry = not kept

    def _calls(self, order: _Order) -> Iterator[tuple[str, Callable[[], list[Written]]]]:
        spec, batches, angles = order.spec, order.next_batches(), order.per_call // _AN_ANGLE
        size = min(order.per_call, max(_AN_ANGLE, math.ceil(order.lacking / len(batches))))
        shown = order.kept[:: math.ceil(len(order.kept) / _SHOWN) or 1]
        for batch in batches:
            number = batch * len(self._orders) + order.place
            taken = (spec.angles[(batch * angles + n) % len(spec.angles)] for n in range(angles))
            call = partial(
                self._batch,
                spec,
                batch=number + 1,
                size=size,
                angle="; and ".join(taken),
                written_already=[" ".join(c.task_input.split())[:_SHOWN_CHARS] for c in shown],
            )
            yield f"{spec.name(self._model.endpoint.model)} {number}", call

    def _batch(self, spec: CaseSpec, **inputs: Any) -> list[Written]:
        from evolution.programs.case_writing import WriteCases

        def attempt() -> list[Written]:
            answer = ask(
                self._model,
                WriteCases,
                max_tokens=self._room(spec),
                subject=spec.subject + spec.background,
                goal=spec.goal,
                scored_by=spec.scored_by,
                with_worlds=spec.with_worlds,
                has_tools=spec.has_tools,
                **inputs,
            )
            rows: Iterator[Written] = (
                c.model_dump(by_alias=True, exclude_defaults=True) if c else {}
                for c in answer.cases
            )
            cases = [_case_from(row, spec) for row in rows]
            if not any(cases):
                cause = (
                    "was cut off before its first case" if answer.cut_off else "holds no whole case"
                )
                raise UnusableAnswer(f"the writer's answer {cause}")
            if answer.cut_off:
                self._session.note("A batch of cases was cut off. Only its whole cases were kept.")
            return [case.as_written() if case else {} for case in cases]

        return self._session.retry(attempt)

    def _room(self, spec: CaseSpec) -> int:
        terms = self._model.terms
        if terms.rambles or not spec.has_worlds:
            return self._session.models.longest_proposal()
        return min(_ROOM_FOR_WORLDS, terms.max_output_tokens or _ROOM_FOR_WORLDS)

    def _unlike_the_rest(self, cases: Sequence[Case]) -> list[Case]:
        fresh, kept = [], self._kept
        for case in cases:
            if case.question not in self._seen:
                self._seen.add(case.question)
                fresh.append(case)
        families = similar.families(kept + fresh)
        later = {n for found in families if len(found) <= similar.MAX_FAMILY for n in found[1:]}
        return [case for n, case in enumerate(fresh, len(kept)) if n not in later]

    def _sound(self, cases: list[Case]) -> list[Case]:
        """Those whose set-up runs, and which an empty reply fails."""
        if not (judge := self._judge):
            return cases
        faults = list(self._session.workers.map(self._why_unsound, cases))
        self._dropped.update(_BROKEN if "`setup`" in why else _TOO_EASY for why in faults if why)
        if broken := next((why for why in faults if why and "`setup`" in why), None):
            self._session.progress.note(f"Dropped: {shorten(broken, 300)}")
        cases = [case for case, why in zip(cases, faults, strict=True) if not why]

        def score(case: Case) -> float:
            rubric = "\n".join(case.rubrics)
            return judging.grade(self._session.retry, judge, case.task_input, rubric, "").score

        # The judge is paid only where its rubric is all that an empty reply could fail.
        keyed = {f"{judge.endpoint.model} {c.key}": c for c in cases if _rests_on_a_rubric(c)}
        scores = self._stored.answers(_EMPTY, {k: partial(score, c) for k, c in keyed.items()})
        judged = {keyed[key].key: found for key, found in scores.items() if found is not None}
        self._dropped["that the judge could not score"] += len(keyed) - len(judged)
        self._dropped["whose rubric an empty reply passes"] += sum(
            s >= _EMPTY_PASS for s in judged.values()
        )
        return [c for c in cases if not _rests_on_a_rubric(c) or judged.get(c.key, 1) < _EMPTY_PASS]

    def _placeholders(self, orders: Sequence[_Order]) -> list[Case]:
        """Of a likely size, so that a dry run can be quoted."""
        first, lacking = orders[0], sum(order.lacking for order in orders)
        calls = sum(math.ceil(order.lacking / order.per_call) for order in orders)
        size = len((first.spec.subject + first.spec.background).encode()) + 3000
        tokens = (400 if first.spec.has_worlds else 120) * lacking // calls
        foresee(self._session.budget, self._model, calls, size, tokens)
        if self._judge:
            foresee(self._session.budget, self._judge, lacking, 1300, 130)
        answers = {"expected_behavior": "x" * 240, "expected_tool": "none", "should_trigger": True}
        rows: list[tuple[dict[str, Any], CaseSpec]] = [
            ({"task_input": f"{order.place}0{n} {'x' * 240}", **answers}, order.spec)
            for order in orders
            for n in range(order.lacking)
        ]
        return [case for row, spec in rows if (case := _case_from(row, spec))]


def _rests_on_a_rubric(case: Case) -> bool:
    demands = (a for a in case.asserts or () if a.kind != "rubric" and not a.is_negated)
    return bool(case.rubrics) and not any(demands)


def _case_from(row: Written, spec: CaseSpec) -> Case | None:
    """With only the fields that were asked for."""
    names = ("task_input", spec.scored_by, "files", *(_OF_A_WORLD if spec.with_worlds else ()))
    asked_for = {name: row[name] for name in names if name in row}
    try:
        [case] = cases_from([("a written case", asked_for)], lambda _: None)
    except InputError:
        return None
    if spec.tools and case.expected_tool not in (*spec.tools, "none"):
        return None
    if case.needs_tools and not spec.has_tools:
        return None
    if "git " in (case.setup or ""):  # One stand-in for git would hide the repository.
        case = replace(case, commands=tuple(c for c in case.commands if c.program != "git"))
    name = f"{spec.label}-{case.question[:6]}" if spec.label else None
    return replace(case, source="synthetic", id=name)
