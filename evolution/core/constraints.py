"""The cheap guardrails that every candidate passes before it costs a rollout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.case import CORRECTION_MARK, Case
from evolution.domain.settings import MAX_SKILL_BYTES as MAX_SKILL_BYTES
from evolution.text.lines import words
from evolution.text.markdown import EXAMPLES_HEADING, protected_passages, split_examples
from evolution.text.secrets import find_secrets

# A shorter phrase is a rule's ordinary vocabulary. Of a long text, any one run counts as a copy.
_FEWEST_WORDS, _FEWEST_CHARS, _RUN_WORDS = 4, 16, 12
# History is private, so far less of it counts.
_PRIVATE_CHARS, _PRIVATE_RUN_WORDS, _PRIVATE_RUN_CHARS = 10, 6, 30
_IDENTIFIER = re.compile(r"(?=.*\d)\w{8,}")
_PLACEHOLDER = re.compile(
    r"^[ \t>*_#/-]*(?:[\[(]|<!--|\.{3}|…)[^\n]{0,60}?"
    r"(?:\b(?:unchanged|omitted|truncated|as before|as above|(?:remains?|stays?) the same)\b"
    r"|\b(?:rest of|remainder of|existing|previous) (?:the )?"
    r"(?:skill|file|text|content|sections?|code)\b)"
    r"[^\n]{0,40}$",
    re.IGNORECASE | re.MULTILINE,
)


def protection_refusals(target: Target, candidate: Candidate) -> Iterator[Refusal]:
    for name, old, new in edited_parts(target, candidate):
        if any(passage not in new for passage in protected_passages(old)):
            yield Refusal("protected", f"text marked evolve:keep was changed in {name}")


def elision_refusals(target: Target, candidate: Candidate) -> Iterator[Refusal]:
    for name, old, new in edited_parts(target, candidate):
        if set(_PLACEHOLDER.findall(new)) - set(_PLACEHOLDER.findall(old)):
            yield Refusal("structure", f"a placeholder stands for missing text in {name}")


def edited_parts(target: Target, candidate: Candidate) -> Iterator[tuple[str, str, str]]:
    """The name of each part that differs from the base's, and its text before and after."""
    after = target.parts(candidate)
    for name, old in target.parts(target.base).items():
        if (new := after.get(name, "")) != old:
            yield name, old, new


class PastedCases:
    """Finds a case's request or answer that a candidate has newly copied."""

    def __init__(self, target: Target, cases: Sequence[Case]) -> None:
        self._target = target
        self._owners: dict[tuple[str, ...], Case] = {}
        # Quotable cases come last and so win a shared phrase.
        for case in sorted(cases, key=is_quotable):
            self._owners |= dict.fromkeys(_phrases(case), case)
        self._lengths = {len(phrase) for phrase in self._owners}
        self._quotable = [f" {' '.join(words(c.task_input))} " for c in cases if is_quotable(c)]
        self._in_base = self._found("\n".join(target.parts(target.base).values()))

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        case = self.first_in(candidate)
        if case and case.source == "sessiondb":
            yield Refusal("pasted_case", "it copies private text from history; use other words")
        elif case:
            allowed = "outside" if is_quotable(case) else "not allowed even under"
            yield Refusal(
                "pasted_case",
                f'it copies text from a case, {allowed} a "{EXAMPLES_HEADING}" heading',
            )

    def first_in(self, candidate: Candidate) -> Case | None:
        for text in self._target.parts(candidate).values():
            before, examples, after = split_examples(text)
            for phrase in sorted(self._found(before + after) - self._in_base):
                return self._owners[phrase]
            for phrase in sorted(self._found(examples) - self._in_base):
                spaced = f" {' '.join(phrase)} "
                case = self._owners[phrase]
                if not is_quotable(case) and not any(spaced in known for known in self._quotable):
                    return case
        return None

    def are_in(self, text: str) -> bool:
        return bool(self._found(text) - self._in_base)

    def _found(self, text: str) -> set[tuple[str, ...]]:
        held = words(text)
        runs = (tuple(held[i : i + n]) for n in self._lengths for i in range(len(held) - n + 1))
        return {run for run in runs if run in self._owners}


def copies_a_case(text: str, cases: Sequence[Case]) -> bool:
    spaced = f" {' '.join(words(text))} "
    return any(f" {' '.join(phrase)} " in spaced for case in cases for phrase in _phrases(case))


def is_quotable(case: Case) -> bool:
    """Only training cases that the user supplied may become worked examples."""
    return case.split == "train" and case.source == "golden"


def secret_refusals(base: Candidate, candidate: Candidate) -> Iterator[Refusal]:
    for name in candidate.changed_from(base):
        old, new = (v.files.get(name, b"").decode(errors="replace") for v in (base, candidate))
        if find_secrets(new) - find_secrets(old):
            yield Refusal("secrets", f"{name} would gain something that looks like a key")


@dataclass(frozen=True, slots=True)
class Oversize(Refusal):
    excess: int
    limit: int
    unit: str


def size_refusals(what: str, size: int, before: int, limit: int, unit: str) -> Iterator[Refusal]:
    """Within the limit or, for a text that was already over it, no longer than it was."""
    if size > max(limit, before):
        over = f"the limit of {limit:,}" + (f" and its former {before:,}" if before > limit else "")
        most = max(limit, before)
        yield Oversize("size", f"{what}{size:,} {unit}, over {over}", size - most, most, unit)


def _phrases(case: Case) -> Iterator[tuple[str, ...]]:
    if case.source == "sessiondb":
        yield from _private_phrases(case)
    request, answer = words(case.task_input), words(case.expected or "")
    if len(request) >= _FEWEST_WORDS and len(" ".join(request)) >= _FEWEST_CHARS:
        yield from _runs(request)
    if len(answer) >= _RUN_WORDS:
        yield from _runs(answer)


def _private_phrases(case: Case) -> Iterator[tuple[str, ...]]:
    """What the person typed may not be copied whole, however short, nor a sentence at a time."""
    rubric, _, correction = (case.expected_behavior or "").partition(CORRECTION_MARK)
    for typed in (case.task_input, *case.follow_ups, correction):
        sentences = map(words, re.split(r"[.!?:]\s|[\n。]", typed))
        for held in (words(typed), *(s for s in sentences if len(s) >= _FEWEST_WORDS)):
            if len(" ".join(held)) >= _PRIVATE_CHARS and len(held) <= _RUN_WORDS:
                yield tuple(held)
    printed = [*(c.stdout + c.stderr for c in case.commands), *(r.result for r in case.recorded)]
    said = case.task_input, *case.follow_ups, correction, case.past_failure
    for text in (*said, *case.files.values(), *printed):
        yield from _short_runs(text)
    # A judge wrote the rest, in words that any edit might share by chance.
    yield from (run for run in _runs(words(rubric)) if len(run) == _RUN_WORDS)
    yield from (run for run in _short_runs(rubric) if len(run) == 1)


def _short_runs(text: str) -> Iterator[tuple[str, ...]]:
    """Each run of about six words, and each long identifier."""
    held = words(text)
    yield from ((word,) for word in held if _IDENTIFIER.fullmatch(word))
    for start in range(len(held)):
        for length in range(_PRIVATE_RUN_WORDS, min(_RUN_WORDS, len(held) - start) + 1):
            run = held[start : start + length]
            if length == _RUN_WORDS or len(" ".join(run)) >= _PRIVATE_RUN_CHARS:
                yield tuple(run)
                break


def _runs(held: list[str]) -> Iterator[tuple[str, ...]]:
    for start in range(max(1, len(held) - _RUN_WORDS + 1)):
        yield tuple(held[start : start + _RUN_WORDS])
