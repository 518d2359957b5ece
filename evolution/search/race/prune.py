"""Take out each hunk that does not earn its place, and say which cases the others fix."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from evolution.core.constraints import is_quotable
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import BudgetSpent
from evolution.search import edits
from evolution.search.edits import Edit
from evolution.search.history import PROBE
from evolution.search.lab import Lab
from evolution.search.race.beliefs import Beliefs
from evolution.search.race.compare import Bar, compare
from evolution.text.hunks import heading_level
from evolution.text.lines import count, shorten

PRUNING = "pruning"
_MOST_CASES = 6
_ALONE, _TOGETHER = Bar(same=0.7, different=1.9), Bar(same=1.2, different=2.6, to_differ=3)
_FEWEST_ROLLOUTS = 3
"""A hunk has won a race already, so it keeps its place unless this many show it to be idle."""
_LEAST, _LEAST_NOISY = 60, 20
"""Rollouts for trying hunks, if a share of the search's gives fewer. Untried hunks stay."""


class Pruning:
    def __init__(self, lab: Lab, whole: Candidate) -> None:
        self._lab, self._whole = lab, whole
        is_divisible = edits.is_made_of_edits(lab.target, lab.base, whole)
        self._edits = edits.edits_between(lab.target, lab.base, whole) if is_divisible else []
        won = [outcome.notes for _, outcome in lab.history.settled if outcome.accepted]
        self._won = won[: Beliefs.of(lab).heads.index(whole)]
        self._hunks = [n for n, edit in enumerate(self._edits) if not _is_heading(edit)]
        self._cases = {n: self._cases_of(self._edits[n]) for n in self._hunks}
        self._fixes = {n: fixed for n in self._hunks if (fixed := self._earned(self._edits[n]))}
        self._dropped: set[int] = set()
        spent = len(lab.evaluator.log)
        is_noisy = Beliefs.of(lab).has_varied
        allowed = max(_LEAST_NOISY, spent // 4) if is_noisy else max(_LEAST, spent // 2)
        self._stops_at = spent + allowed

    def smallest(self) -> Candidate:
        """Hunks for different cases are tried at the same time, and then taken out together."""
        if len(self._hunks) < 2:
            return self._whole
        groups = self._groups([n for n in self._hunks if n not in self._fixes])
        groups.sort(key=lambda group: all(self._near(self._edits[n]) for n in group))
        with ThreadPoolExecutor(self._lab.settings.workers, "lane") as lanes:
            idle = [group for group in lanes.map(self._idle_among, groups) if group]
        while len(idle) > 1:
            everything = set().union(*idle)
            gaps = self._gaps(everything, self._cases_for(everything), _TOGETHER)
            if gaps is not None and sum(gaps.values()) >= 0:
                break
            lost = {key for key, gap in (gaps or {}).items() if gap < 0}
            hurt = (g for g in idle if any(case.key in lost for case in self._cases_for(g)))
            idle.remove(next(hurt, idle[0]))
        self._dropped = set().union(*idle)
        return (self._dropped and self._without(self._dropped)) or self._whole

    def evidence(self, candidate: Candidate) -> Check:
        """For the reviewer. `candidate` is the smallest version or the whole one."""
        dropped = self._dropped if candidate != self._whole else set()
        kept = [n for n in self._hunks if n not in dropped]
        rows = [self._row(n, is_alone=len(kept) == 1) for n in kept]
        detail = f"{count(len(rows), 'hunk')} kept, and {len(dropped)} taken out as idle"
        if not self._edits:
            return Check("pruning", "not run", "the change adds or removes files")
        return Check("pruning", "passed", detail, (("Hunk", "Training cases that it fixes"), *rows))

    def dropped_lines(self) -> list[str]:
        return [line for n in self._dropped for line in self._edits[n].lines]

    def _earned(self, edit: Edit) -> list[Case]:
        """What it fixed in a race of its own, if nothing since has put that in doubt."""
        lab, beliefs = self._lab, Beliefs.of(self._lab)
        own = [n for n, notes in enumerate(self._won) if notes["lines"] == list(edit.lines)]
        # With a steady agent, trying it again costs next to nothing.
        if len(own) != 1 or beliefs.is_steady or beliefs.has_spilled_over:
            return []
        fixed = set(self._won[own[-1]]["fixed"])
        for later in self._won[own[-1] + 1 :]:
            fixed -= {*later["fixed"], *later["broken"], *later["near"]}
        cases = [case for case in lab.train if case.key in fixed]
        return [case for case in cases if (beliefs.about(self._whole, case).seen or 0) > 0.7]

    def _cases_of(self, edit: Edit) -> list[Case]:
        """Those that its proposal fixed and those that its words point to, nearest first."""
        lab, lines = self._lab, set(edit.lines)
        won = [notes for notes in self._won if lines.intersection(notes["lines"])] or self._won
        keys = {key for notes in won for key in notes["fixed"]}
        fixed = [case for case in lab.train if case.key in keys]
        if Beliefs.of(lab).has_spilled_over:
            failed = [c for c in lab.train if lab.score(lab.base, c) == 0 and c not in fixed]
            return [*fixed, *failed][:_MOST_CASES]
        near = self._near(edit)
        closest = [case for case in near if case.key in keys]
        if not Beliefs.of(lab).has_varied:  # Each case then costs one rollout.
            closest += [case for case in near if closest and case not in closest]
        if len(won) == 1 and set(won[0]["lines"]) <= lines:
            return (closest or fixed)[:_MOST_CASES]
        return (closest or [*near[:2], *(c for c in fixed if c not in near[:2])])[:_MOST_CASES]

    def _groups(self, hunks: Sequence[int]) -> list[list[int]]:
        """Hunks that are about the same cases may cover for each other, so they go one by one."""
        groups: list[tuple[list[int], set[str]]] = []
        for number in hunks:
            near = self._near(self._edits[number])[:_MOST_CASES]
            members, keys = [number], {case.key for case in (*self._cases[number], *near)}
            for group in [group for group in groups if group[1] & keys]:
                groups.remove(group)
                members, keys = members + group[0], keys | group[1]
            groups.append((members, keys))
        return [members for members, _ in groups]

    def _idle_among(self, group: Sequence[int]) -> set[int]:
        """First those that no case seems to need. Then the longest, and of equals the oldest."""
        idle: set[int] = set()

        def place(n: int) -> tuple[bool, int, int]:
            return bool(self._near(self._edits[n])), -len("".join(self._edits[n].lines)), n

        for number in sorted(group, key=place):
            if len(self._lab.evaluator.log) >= self._stops_at:
                break
            own = [*self._cases[number], *self._near(self._edits[number])]
            cases = [case for case in self._cases_for({number, *idle}) if case in own]
            for least in (1, math.ceil(_FEWEST_ROLLOUTS / max(1, len(cases)))):
                gaps = self._gaps({number, *idle}, cases, replace(_ALONE, least=least))
                if gaps is None or sum(gaps.values()) < 0:
                    self._fixes[number] = [c for c in cases if (gaps or {}).get(c.key, 0) < 0]
                    break
            else:
                idle.add(number)
        return idle

    def _gaps(self, hunks: set[int], cases: Sequence[Case], bar: Bar) -> dict[str, float] | None:
        """What taking them out does. None if a guardrail refuses the rest, or a limit is met."""
        if cases and (rest := self._without(hunks)):
            with contextlib.suppress(BudgetSpent):
                gaps = compare(self._lab, self._whole, rest, cases, bar)
                return gaps if len(gaps) == len(cases) else None
        return None

    def _cases_for(self, hunks: set[int]) -> list[Case]:
        return list({case.key: case for n in sorted(hunks) for case in self._cases[n]}.values())

    def _near(self, edit: Edit) -> list[Case]:
        return Beliefs.of(self._lab).relevance.nearest([" ".join(edit.lines)], self._lab.train)

    def _without(self, hunks: set[int]) -> Candidate | None:
        lab = self._lab
        rest = edits.with_edits(lab.target, lab.base, self._kept(hunks))
        if rest.id == lab.base.id:
            return None
        return lab.derive(rest, [self._whole], PRUNING, notes={PROBE: True}).candidate

    def _kept(self, dropped: set[int]) -> Iterator[Edit]:
        """A new heading goes with the last of the statements that were added under it.

        The blank line that closes an insertion stays, or what is left would run into the old text.
        """
        is_open: set[tuple[str, int]] = set()
        for number, edit in enumerate(self._edits):
            level, under = heading_level(edit.hunk.lines), set()
            for later in range(number + 1, len(self._edits)) if _is_heading(edit) else ():
                other = self._edits[later]
                is_elsewhere = (other.part, other.hunk.start) != (edit.part, edit.hunk.start)
                if is_elsewhere or 0 < heading_level(other.hunk.lines) <= level:
                    break
                under |= set() if _is_heading(other) else {later}
            place = edit.part, edit.hunk.start
            if number not in dropped and not (under and under <= dropped):
                is_open.add(place)
                yield edit
            elif place in is_open and not edit.removed and not edit.hunk.lines[-1].strip():
                yield replace(edit, hunk=replace(edit.hunk, lines=edit.hunk.lines[-1:]))

    def _row(self, number: int, *, is_alone: bool) -> tuple[str, str]:
        edit = self._edits[number]
        several_parts = len({other.part for other in self._edits}) > 1
        lines = shorten(" ".join(edit.lines), 160) or "blank lines"
        if is_alone:
            keys = {key for notes in self._won for key in notes["fixed"]}
            self._fixes[number] = [case for case in self._lab.train if case.key in keys]
        fixed = {case.key for case in self._fixes.get(number, ())}
        cases = [case for case in self._lab.train if case.key in fixed]  # Not as calls ended.
        fixes = "; ".join(map(_name, cases[:_MOST_CASES])) if cases else "none was singled out"
        return (f"{edit.part}: {lines}" if several_parts else lines), fixes


def _is_heading(edit: Edit) -> bool:
    return not edit.removed and bool(heading_level(edit.hunk.lines))


def _name(case: Case) -> str:
    name = case.id or case.where.rpartition("/")[2] or case.key[:8]
    if is_quotable(case):
        return f'{name} ("{shorten(" ".join(case.task_input.split()), 80)}")'
    return name
