"""One section as a target: its text may change, and no other byte."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from evolution.agents.hermes.runner import Setup
from evolution.core.constraints import size_refusals
from evolution.domain.candidate import Candidate, Origin, Refusal, Traits
from evolution.prompts.places import SOUL, fillings, literal_in
from evolution.text.frontmatter import BOM
from evolution.text.lines import line_ending, restyle, with_line_feeds
from evolution.text.literals import (
    Literal,
    NotLiteral,
    rewritten,
    same_but_for_layout,
    surroundings,
)

MOST_GROWTH_PERCENT = 20
IDENTITY, HINTS, FIRST_SOUL = "DEFAULT_AGENT_IDENTITY", "PLATFORM_HINTS", "DEFAULT_SOUL_MD"
_UNSEEN = {
    ("tblite", IDENTITY): "its Hermes writes SOUL.md, which replaces this section",
    ("tblite", "MEMORY_GUIDANCE"): "Harbor switches Hermes's memory off",
    ("yc-bench", FIRST_SOUL): "its Hermes reads no SOUL.md",
    ("yc-bench", "SESSION_SEARCH_GUIDANCE"): "its Hermes has no session_search tool",
}
_ATTACHMENT_MARK = "MEDIA:"
_FIELD = re.compile(r"\{\w*\}|%\(\w+\)s")
_VARYING = re.compile(
    r"""(?:\{|%\(|\$)[{ ]*(?:\w+[._])*
        (?:date|time|datetime|timestamp|now|today|session|user|username|uuid|random|cwd)
        (?![a-z])[\w.]*
      | \b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d)?
      | \b\d\d:\d\d:\d\d\b
      | \b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b
      | \b(?:today|today's\ date|the\ current\ (?:date|time))(?:\ is|:)
        \ (?:\w+,?\ ){0,2}\d+
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass
class SectionTarget:
    name: str
    origin: Origin
    base: Candidate
    """The one file that holds the section."""
    toolsets: tuple[str, ...] = ()
    """Those that make Hermes include it."""
    family: str = ""
    """For a function's literal, the named section whose job it does. Else its own name."""
    kind: str = "prompt"
    default_gates: tuple[str, ...] = ("tests", "terminal", "tblite-fast", "tblite", "yc-bench")
    """Every conversation reads the system prompt, so a change climbs the whole ladder."""

    @property
    def traits(self) -> Traits:
        return Traits(
            is_sent_verbatim=True, default_gates=self.default_gates, unseen_by=self.unseen_by
        )

    @cached_property
    def path(self) -> str:
        return next(iter(self.base.files))

    @cached_property
    def original(self) -> str:
        return self.text(self.base)

    @property
    def max_chars(self) -> int:
        return len(self.original) * (100 + MOST_GROWTH_PERCENT) // 100

    @property
    def platform(self) -> str | None:
        head, _, key = self.name.partition(".")
        return key if head == HINTS else None

    @property
    def brief(self) -> str:
        where = f"the string literal {self.name} in {self.path}. Change no other byte of the file"
        known = fillings(self.base.files[self.path], literal := self._literal(self.base))
        fields = "".join(
            f"- Keep {field}, which the program fills in"
            + (f" with: {known[field]!r}\n" if field in known else ".\n")
            for field in dict.fromkeys(literal.fields)
        )
        return (
            "- The text is one section of an agent's system prompt, read in every conversation. "
            f"It is {'the file ' + SOUL if self.name == SOUL else where}.\n"
            f"- It may have {self.max_chars:,} characters; it began with {len(self.original):,}.\n"
            "- It must be the same in every call: add no date, time, id, placeholder or f-string.\n"
            f"{fields}"
            "- Say when to act and when not to. Doing a thing always, or never, is no gain."
        )

    def text(self, candidate: Candidate) -> str:
        """An f-string's holds its `{fields}`."""
        return self._literal(candidate).value

    def filled_in(self, candidate: Candidate) -> str:
        """As a model would read it, as far as the source alone tells."""
        literal = self._literal(candidate)
        text = literal.value
        for field, filling in fillings(candidate.files[self.path], literal).items():
            text = text.replace(field, filling)
        return text

    def passages(self, candidate: Candidate) -> list[str]:
        """What of it reaches a model word for word."""
        return [text.strip() for text in self._literal(candidate).passages if text.strip()]

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {self.name: self.text(candidate)}

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        if self.name not in changes:
            return candidate
        data, text = candidate.files[self.path], changes[self.name]
        if self.name == SOUL:
            old = data.decode()
            new = restyle(old.removeprefix(BOM), text, line_ending(old))
            data = (BOM * old.startswith(BOM) + new).encode(errors="surrogatepass")
        else:
            data = rewritten(data, {literal_in(data, self.name): self._joinable(text)})
        return candidate.with_files({self.path: data})

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """New line endings, or new brackets round the literal, are put back as they were."""
        try:
            old, new = self._surroundings(parent), self._surroundings(edited)
            if self._literal(parent).fields != self._literal(edited).fields:
                return edited
            if self.name == SOUL or (old != new and same_but_for_layout(old, new)):
                return edited.with_files(self.with_parts(parent, self.parts(edited)).files)
        except (KeyError, ValueError):
            pass  # `refusals` says what is wrong.
        return edited

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        if stray := self._stray(candidate):
            yield stray
            return
        name, old, new = self.name, self.original, self.text(candidate)
        yield from size_refusals(f"{name} has ", len(new), 0, self.max_chars, "characters")
        if not self.passages(candidate) or re.search("[\0\ud800-\udfff]", new):
            yield Refusal("structure", f"{name} is empty, or is not plain text")
        if gained := sorted(set(_VARYING.findall(new)) - set(_VARYING.findall(old))):
            yield Refusal("caching", f"{name} gains a value that varies or goes stale: {gained[0]}")
        if (fields := set(_FIELD.findall(old))) and fields != set(_FIELD.findall(new)):
            yield Refusal("protected", f"{name} must have just {', '.join(sorted(fields))}")
        if _ATTACHMENT_MARK in old and _ATTACHMENT_MARK not in new:
            yield Refusal("protected", f"{name} must keep {_ATTACHMENT_MARK}, which Hermes acts on")

    def hermes_setup(self, candidate: Candidate) -> Setup:
        """Hermes with this version in place, set up so that it must send it."""
        text = self.text(candidate)
        return Setup(
            source=Candidate({}) if self.name in (SOUL, FIRST_SOUL) else candidate,
            soul=text if self.name in (SOUL, FIRST_SOUL) else None,
            toolsets=self.toolsets,
            platform=self.platform or "cli",
            shown=self.passages(candidate),
        )

    def unseen_by(self, gate: str) -> str | None:
        """Why a built-in benchmark would never meet this section, and so could only pass."""
        if self.platform not in (None, "cli"):
            return f"its Hermes runs on the command line, not on {self.platform}"
        return _UNSEEN.get((gate.removesuffix("-fast"), self.family))

    def _literal(self, candidate: Candidate) -> Literal:
        data = candidate.files[self.path]
        if self.name == SOUL:
            return Literal(0, len(data), with_line_feeds(data.decode("utf-8-sig")))
        return literal_in(data, self.name)

    def _joinable(self, text: str) -> str:
        """Keeps the spaces by which code joins the literal to its neighbours. Models drop them."""
        before = " " * (self.original.startswith(" ") and not text[:1].isspace())
        after = " " * (self.original.endswith(" ") and not text[-1:].isspace())
        return before + text + after

    def _stray(self, candidate: Candidate) -> Refusal | None:
        if set(candidate.files) != {self.path} or candidate.executable != self.base.executable:
            return Refusal("boundary", "a file was added, removed or given another mode")
        try:
            old, new = (Counter(self._literal(side).fields) for side in (self.base, candidate))
            if gained := list(new - old):
                return Refusal(
                    "caching", f"{self.name} may not gain the f-string field {gained[0]}"
                )
            if lost := list(old - new):
                return Refusal(
                    "placeholder", f"{self.name} must keep {lost[0]}, which is filled in"
                )
            if self._surroundings(candidate) == self._surroundings(self.base):
                return None
        except NotLiteral as error:
            return Refusal("caching", f"{self.name} must stay a literal, but it {error}")
        except ValueError as error:
            return Refusal("structure", f"{self.path} can no longer be read: {error}")
        return Refusal("boundary", f"{self.path} changed outside the string {self.name}")

    def _surroundings(self, candidate: Candidate) -> bytes:
        data = candidate.files[self.path]
        if self.name == SOUL:
            data.decode()  # Raises ValueError unless it is text.
            return b""
        return surroundings(data, {self.name: literal_in(data, self.name)})
