"""What is asked of an agent, and how its reply is scored."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from evolution.domain.world import Assertion, Copied, Recorded, StandIn

Split = Literal["train", "val", "holdout"]
SPLITS: tuple[Split, ...] = ("train", "val", "holdout")
HOLDOUT_SHARE, VAL_SHARE = 0.45, 0.2
Source = Literal["golden", "synthetic", "sessiondb", "auto"]
CORRECTION_MARK = "It needs no such correction as this, which the person gave to an earlier reply:"
"""In a rubric from history, the person's own words follow this."""


def fingerprint(*values: object) -> str:
    """A short, stable name for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Turn:
    """An earlier request of the same conversation, and what the agent did about it."""

    request: str
    reply: str
    calls: tuple[Recorded, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A case without its answer: all that an agent is given."""

    text: str
    files: Mapping[str, str] = field(default_factory=dict)
    history: tuple[Turn, ...] = ()
    """The conversation so far, when `text` is a follow-up."""
    stand_ins: Path | None = None
    """A folder of programs that the agent's commands must find first on their PATH."""
    recorded: tuple[Recorded, ...] = ()

    @property
    def messages(self) -> list[dict[str, str]]:
        """The history, as a chat holds it."""
        return [
            {"role": role, "content": content}
            for turn in self.history
            for role, content in (("user", turn.request), ("assistant", turn.reply))
        ]


@dataclass(frozen=True, kw_only=True)
class Case:
    task_input: str
    expected: str | None = None
    expected_behavior: str | None = None
    check: str | None = None
    expected_tool: str | None = None
    expected_arguments: Mapping[str, Any] | None = None
    should_trigger: bool | None = None
    asserts: tuple[Assertion, ...] | None = None
    """`assert` in a case file."""
    must_pass: bool = False
    files: Mapping[str, str] = field(default_factory=dict)
    copies: Mapping[str, Copied] = field(default_factory=dict)
    """Those of a case file's `files` that are given by their path."""
    setup: str | None = None
    commands: tuple[StandIn, ...] = ()
    recorded: tuple[Recorded, ...] = ()
    follow_ups: tuple[str, ...] = ()
    id: str | None = None
    group: str | None = None
    split: Split | None = None
    source: Source = "golden"
    is_approved: bool = True
    """False for one that came with a skill or a public set, whose `setup` nobody may have read."""
    where: str = ""
    """The file and line, for messages. It holds none of the case's text."""
    past_failure: str = ""
    """What went wrong when a person asked this. The proposer is told, and the judge is not."""

    @property
    def task(self) -> Task:
        return Task(self.task_input, self.files, recorded=self.recorded)

    @property
    def has_world(self) -> bool:
        """Whether it holds anything that only an agent with tools can get at."""
        return bool(self.copies or self.setup or self.commands or self.recorded)

    @property
    def asserts_deeds(self) -> bool:
        """Whether it looks at what the agent ran, or at the files that it left."""
        return any(a.path or a.kind in ("ran", "file-exists") for a in self.asserts or ())

    @property
    def needs_tools(self) -> bool:
        """Whether an agent could not pass it by its reply alone."""
        wants_a_tool = (self.expected_tool or "none") != "none"
        checks_files = bool(self.check and self.files)
        return self.has_world or self.asserts_deeds or wants_a_tool or checks_files

    @property
    def rubrics(self) -> list[str]:
        """All that a judge must mark."""
        asserted = [a.value for a in self.asserts or () if a.kind == "rubric"]
        return [*filter(None, [self.expected_behavior]), *asserted]

    @cached_property
    def question(self) -> str:
        """Equal for two cases that ask the same thing, but for letter case and spacing."""
        text = normalize("NFC", self.task_input).casefold()
        return fingerprint(" ".join(text.split()), dict(self.files), *self._world())

    @property
    def unit(self) -> str:
        """Equal for the cases that a proof counts as one."""
        return self.group or self.question

    @cached_property
    def key(self) -> str:
        """Equal for two cases that run and score alike."""
        scoring = [getattr(self, name) for name in (*_ALWAYS_IN_THE_KEY, "expected_arguments")]
        scoring += map(asdict, self.asserts or ())
        return fingerprint(self.task_input, dict(self.files), scoring, *self._world())

    def _world(self) -> list[object]:
        """Empty for a case without one, so that the names in stored runs still hold."""
        if not (self.has_world or self.follow_ups):
            return []
        digests = {name: copied.digest for name, copied in self.copies.items()}
        answers = [[asdict(one) for one in some] for some in (self.commands, self.recorded)]
        return [digests, self.setup, answers, self.follow_ups]

    def as_written(self) -> dict[str, Any]:
        """The fields that are set, as a case file holds them."""
        unset = Case(task_input="")
        written = {
            name: _as_written(getattr(self, attribute))
            for name, attribute in _ATTRIBUTES.items()
            if getattr(self, attribute) != getattr(unset, attribute)
        }
        if self.copies:
            paths = {name: {"path": copied.path} for name, copied in self.copies.items()}
            written["files"] = {**self.files, **paths}
        return written


def _as_written(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_written, value))
    if isinstance(value, StandIn | Assertion | Recorded):
        held = asdict(value)
        return {f.name: held[f.name] for f in fields(value) if held[f.name] != f.default}
    return value


_ALWAYS_IN_THE_KEY = ("expected", "expected_behavior", "check", "expected_tool", "should_trigger")
SCORING_FIELDS = (*_ALWAYS_IN_THE_KEY, "asserts")
_ATTRIBUTES = {
    "assert" if f.name == "asserts" else f.name: f.name
    for f in fields(Case)
    if f.name not in ("where", "past_failure", "copies", "is_approved")
}
FILE_FIELDS = tuple(_ATTRIBUTES)
