"""What a change took out of a skill. Text that moved, or was reworded, is not lost."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from evolution.check.base import Change
from evolution.check.edition import Edition
from evolution.check.finding import Finding, Level, listed
from evolution.skills.find import FILE_NAME
from evolution.text.lines import split_lines, with_line_feeds, words
from evolution.text.markdown import blocks, protected_passages, section_end

LOST = "lost_content"
GUTTED_IF_REVIEWED, GUTTED_IF_NOT = 0.5, 0.3
"""The share of a text that may go with nothing in its place. An unread edit gets less room."""
_WORTH_A_WORD, _MOVED, _FEWEST_WORDS, _A_NEW_PASSAGE = 0.15, 0.6, 4, 25
_REWORDED, _REPLACED = 0.7, 0.2
"""Shares of a text's vocabulary that are still there."""
_READ_OR_RUN = ("references/", "reference/", "scripts/", "templates/", "assets/")
_PROSE = re.compile(r"^references?/|\.(?:mdx?|rst|txt)$")
_SCAFFOLDING = re.compile(r"(?:^|/)(?:__init__\.py|test_[^/]*|[^/]*[_.]test\.\w+|\.[^/]*)$")

Runs = set[tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class _Remains:
    runs: Runs
    vocabulary: set[str]
    new_runs: int
    """How much the skill gained."""

    def with_texts(self, texts: Sequence[str]) -> "_Remains":
        return _Remains(self.runs | _runs(texts), set(words(" ".join(texts))), self.new_runs)

    def share_of(self, text: str) -> float:
        runs = _runs([text])
        return len(runs & self.runs) / len(runs) if runs else 1

    def vocabulary_of(self, text: str) -> float:
        used = set(words(text))
        return len(used & self.vocabulary) / len(used) if used else 1


def losses(changes: Sequence[Change], is_reviewed: bool) -> Iterator[tuple[Change, Finding]]:
    gained = {change: _gained(change) for change in changes}
    anywhere: Runs = set().union(*gained.values())
    for change in changes:
        old, new = change.before, change.after
        if old and not new:
            yield change, _deleted(old, anywhere, is_reviewed)
        elif old and new and change.reaches_agent and not new.unread:
            # What other skills gained counts too, since a skill may have been split.
            elsewhere = _Remains(_runs(_texts(old)) & anywhere, set(), len(gained[change]))
            for finding in (*_of_header(old, new), *_of_files(old, new, elsewhere, is_reviewed)):
                yield change, finding


def _deleted(skill: Edition, gained: Runs, is_reviewed: bool) -> Finding:
    if _Remains(gained, set(), 0).share_of(skill.document.body) >= _MOVED:
        return skill.found(LOST, "warning", "The skill was merged into another.")
    if is_reviewed and not any((skill.folder / name).exists() for name in skill.read_by_agent()):
        return skill.found(LOST, "warning", "The whole skill was deleted.")
    return skill.found(LOST, "error", f"{FILE_NAME} was deleted, so no agent finds the skill.")


def _of_header(old: Edition, new: Edition) -> Iterator[Finding]:
    had, has = len(words(old.description)), len(words(new.description))
    if had and not has:
        yield new.found(LOST, "error", "The description was deleted.", marks=["description"])
    elif has < min(3, had / 2):
        detail = f"The description was cut from {had} words to {has}."
        yield new.found(LOST, "warning", detail, at="description", marks=["description"])


def _retired(old: Edition, new: Edition) -> set[str]:
    """Deleted scripts and assets that rewritten instructions do without. Prose is never so."""
    if len(_runs([new.document.body]) - _runs([old.document.body])) < _A_NEW_PASSAGE:
        return set()
    said = "\n".join(_texts(new))

    def is_called(path: PurePosixPath) -> bool:
        stem = re.escape(path.stem)
        return path.name in said or bool(re.search(rf"\b{stem} import\b|import {stem}\b", said))

    gone = map(PurePosixPath, old.content.files.keys() - new.content.files.keys())
    return {str(path) for path in gone if not (_PROSE.search(str(path)) or is_called(path))}


def _of_files(
    old: Edition, new: Edition, elsewhere: _Remains, is_reviewed: bool
) -> Iterator[Finding]:
    limit = GUTTED_IF_REVIEWED if is_reviewed else GUTTED_IF_NOT
    retired = _retired(old, new) if is_reviewed else set()
    remains = elsewhere.with_texts(_texts(new))
    deleted: dict[Level, list[str]] = {"error": [], "warning": []}
    mentions, held = "\n".join(_texts(old)), set(new.content.files.values())
    for name in old.read_by_agent():
        data, text = old.content.files[name], _text(old, name)
        if data in held:
            continue
        is_used = name.startswith(_READ_OR_RUN) or name in mentions
        is_used &= not (_SCAFFOLDING.search(name) or name in retired)
        if name == FILE_NAME:
            yield from _of_text(new, name, text, elsewhere.with_texts(_in_reach(old, new)), limit)
        elif name in new.content.files:
            yield from _of_text(new, name, text, remains, limit if is_used else None)
        elif not text or remains.share_of(text) < _MOVED:
            is_reworded = (
                bool(text)
                and remains.vocabulary_of(text) >= _REWORDED
                and remains.new_runs >= len(_runs([text])) / 2
            )
            is_sure = is_used and bool(data.strip()) and not is_reworded
            deleted["error" if is_sure else "warning"].append(name)
    for level, names in deleted.items():
        if names:
            yield new.found(LOST, level, f"Deleted: {listed(names)}.", marks=names)


def _in_reach(old: Edition, new: Edition) -> list[str]:
    """An old copy of the instructions, in a file that they do not name, does not replace them."""
    edited = new.content.changed_from(old.content)
    return [
        _text(new, name)
        for name in new.read_by_agent()
        if name in edited or PurePosixPath(name).name in new.document.body
    ]


def _of_text(
    new: Edition, name: str, text: str, remains: _Remains, limit: float | None
) -> Iterator[Finding]:
    size, now = len(_runs([text])), _text(new, name)
    gone = round(size * (1 - remains.share_of(text)))
    net = (gone - remains.new_runs) / max(1, size)
    sections = _lost_sections(text, now, remains) if name.endswith(".md") else []
    with_sections = f" Sections gone: {listed(sections)}." if sections else ""
    level: Level = "warning" if limit is None else "error"
    if any(passage not in now for passage in protected_passages(text)):
        yield new.found(LOST, level, f"Text marked evolve:keep was changed in {name}.", file=name)
    elif text.strip() and not now.strip():
        yield new.found(LOST, level, f"{name} was emptied.{with_sections}", file=name)
    elif gone < _FEWEST_WORDS:
        return
    elif gone >= size * _MOVED and remains.vocabulary_of(text) < _REPLACED:
        detail = f"{name} keeps almost nothing of what it said.{with_sections}"
        yield new.found(LOST, level, detail, file=name)
    elif net >= _WORTH_A_WORD:
        detail = f"{name} lost {net:.0%} of its text, with nothing in its place.{with_sections}"
        yield new.found(LOST, level if net >= (limit or 0) else "warning", detail, file=name)
    elif sections:
        yield new.found(LOST, "warning", f"{name} lost some text.{with_sections}", file=name)


def _lost_sections(old: str, new: str, remains: _Remains) -> list[str]:
    lines, titles = split_lines(old), {block.title for block in blocks(new)}
    return [
        block.title
        for block in blocks(old)
        if block.title
        and block.title not in titles
        and remains.share_of("".join(lines[block.end : section_end(old, block)])) < 0.3
    ]


def _gained(change: Change) -> Runs:
    if not change.after or (change.before and not change.reaches_agent):
        return set()
    return _runs(_texts(change.after)) - _runs(_texts(change.before) if change.before else [])


def _texts(skill: Edition) -> list[str]:
    return [_text(skill, name) for name in skill.read_by_agent()]


def _text(skill: Edition, name: str) -> str:
    return with_line_feeds(skill.document.body) if name == FILE_NAME else skill.text(name)


def _runs(texts: Iterable[str]) -> Runs:
    """Each three words in a row. A text of fewer is one run."""
    runs: Runs = set()
    for held in filter(None, map(words, texts)):
        runs.update(zip(held, held[1:], held[2:], strict=False) if held[2:] else [tuple(held)])
    return runs
