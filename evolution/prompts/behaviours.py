"""The built-in scenarios: what a section should make the agent do and not do, with no judge."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from evolution.core.evaluator import Grades
from evolution.core.proof.paired import Proof
from evolution.domain.candidate import Candidate
from evolution.domain.case import Case, Split, fingerprint
from evolution.domain.check import Check
from evolution.domain.rollout import Grade, Pair, Reply
from evolution.report.formats import percent
from evolution.text.lines import count, shorten

# Fixed, and by turns, so that each split has every behaviour and half is held out.
_SPLITS: tuple[Split, ...] = ("holdout", "train", "holdout", "val")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    behaviour: str
    calls: str | None = None
    avoids: str | None = None
    says: str | None = None
    """A regular expression, like `never_says`."""
    never_says: str | None = None
    most_words: int | None = None

    def fault_in(self, reply: Reply) -> str | None:
        called, flags = [call.name for call in reply.tool_calls], re.IGNORECASE | re.MULTILINE
        text = reply.text.replace("’", "'")
        if self.calls:
            return None if self.calls in called else f"It never called {self.calls}."
        if self.avoids in called:
            return f"It called {self.avoids}."
        if not text.strip():
            return "The reply is empty."
        if self.says and not re.search(self.says, text, flags):
            return "The reply lacks what was needed."
        if self.never_says and (found := re.search(self.never_says, text, flags)):
            return f"The reply has {shorten(found[0].strip(), 60)!r}."
        if self.most_words and len(text.split()) > self.most_words:
            return f"The reply has {len(text.split())} words, where {self.most_words} would do."
        return None


@dataclass(slots=True)
class Scenarios:
    """Empty for a section that has none."""

    tool: str | None = None
    """The tool whose use the section governs."""
    toolsets: tuple[str, ...] | None = None
    skills: dict[str, Candidate] = field(default_factory=dict)
    """Installed in each rollout, for the scenarios that speak of them."""
    cases: list[Case] = field(default_factory=list)
    rules: dict[str | None, Rule] = field(default_factory=dict)
    """By the id of the case."""

    @classmethod
    def read(cls, name: str, section: str) -> "Scenarios":
        """Hints differ by platform and release, so `when` and `unless` look at the `section`."""
        data = yaml.safe_load((files(__package__) / "scenarios" / f"{name}.yaml").read_bytes())
        skills = {
            skill: Candidate({"SKILL.md": text.encode()})
            for skill, text in data.get("skills", {}).items()
        }
        found = cls(data.get("tool"), tuple(data["toolsets"]), skills)
        for group in data["behaviours"]:
            when, unless = group.pop("when", ""), group.pop("unless", "(?!)")
            if re.search(when, section, re.I) and not re.search(unless, section, re.I):
                for case, rule in _scenarios_in(name, group):
                    found.cases.append(case)
                    found.rules[case.id] = rule
        return found

    def rule_of(self, case: Case) -> Rule | None:
        return self.rules.get(case.id) if case.source == "auto" else None

    def grader(self, usual: Grades) -> Grades:
        def grade(case: Case, reply: Reply, folder: Path) -> Grade:
            if (rule := self.rule_of(case)) is None:
                return usual(case, reply, folder)
            fault = rule.fault_in(reply)
            return Grade(not fault, f"{fault or 'Right.'} Expected behaviour: {rule.behaviour}.")

        return grade

    def guard(self, pairs: Sequence[Pair]) -> Check:
        """No behaviour may pay for another's gain, as when the agent starts to save everything."""
        groups = defaultdict(list)
        for pair in pairs:
            if (rule := self.rule_of(pair.case)) and pair.is_scored:
                groups[rule.behaviour].append(pair)
        if not groups:
            return Check("behaviours", "not run", "no built-in scenario is held out")
        proofs = {name: Proof.of(held) for name, held in groups.items()}
        table = (
            ("Behaviour", "Cases", "Before", "After"),
            *(
                (name, str(len(groups[name])), percent(p.before.score), percent(p.after.score))
                for name, p in proofs.items()
            ),
        )
        if worse := [name for name, proof in proofs.items() if proof.high < 0]:
            return Check("behaviours", "failed", f"it gets worse at: {'; '.join(worse)}", table)
        detail = f"none of {count(len(proofs), 'behaviour')} falls by more than noise"
        return Check("behaviours", "passed", detail, table)


def _scenarios_in(name: str, group: dict[str, Any]) -> Iterator[tuple[Case, Rule]]:
    """A request is its text, or its text and what the reply must say."""
    requests, own_answers = group.pop("requests"), group.pop("own_answers", True)
    shared = Rule(**group)
    for position, request in enumerate(requests):
        text, says = (request, shared.says) if isinstance(request, str) else request
        label = f"{name}-{fingerprint(text)[:8]}"
        case = Case(
            task_input=text,
            expected_behavior=shared.behaviour,
            id=label,
            split=_SPLITS[position % len(_SPLITS)],
            source="auto",
            where=f"built-in scenario {label}",
        )
        yield case, replace(shared, says=says) if own_answers else shared
