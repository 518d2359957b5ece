"""What is wrong with a SKILL.md as a file, and with its frontmatter."""

import re
from collections.abc import Iterator

import yaml

from evolution.check.edition import Edition
from evolution.check.finding import Finding, Level
from evolution.skills.find import FILE_NAME, MAX_FILE_BYTES, why_unusable
from evolution.text.nested import TextLoader, bounded_yaml

SHOWN_BY_HERMES, SHOWN_BY_OTHERS = 60, 1024
_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
# Agents mend a plain value with a colon in it, and any field that they can do without.
_FORGIVEN = re.compile(
    r"""^(?:((?:name|description):)[ \t]+[^\s"'\[{|>].*|(?!name:|description:)([\w-]+:).*)"""
    r"(?:\n(?:[ \t-].*|(?=\n)))*",
    re.MULTILINE,
)


def header_findings(skill: Edition, max_bytes: int, shown_chars: int) -> Iterator[Finding]:
    data = skill.content.files.get(FILE_NAME)
    if skill.unread:
        level: Level = "error" if data is None else "warning"
        yield skill.found("unreadable", level, f"It was not checked whole: {skill.unread}")
    if data is None:
        return
    if why := why_unusable(data):
        kind = "oversize" if len(data) > MAX_FILE_BYTES else "frontmatter"
        yield skill.found(kind, "error", f"{FILE_NAME} {why}.", marks=["unusable"])
        return
    yield from _frontmatter(skill)
    if len(data) > max_bytes:
        yield skill.found(
            "oversize",
            "warning",
            f"{FILE_NAME} has {len(data):,} bytes, over the limit of {max_bytes:,}. Move detail "
            f"into references/, or run: evolve skill {skill.as_argument} --objective shorter",
            marks=[str(len(data))],
        )
    if len(skill.description) > shown_chars:
        yield skill.found(
            "cut_description",
            "warning",
            f"The agent is shown {shown_chars:,} of the description's {len(skill.description):,} "
            f'characters, up to "{skill.description[: shown_chars - 3][-30:]}". Say first when to '
            f"use it, or run: evolve skill {skill.as_argument} --part description",
            at="description",
        )
    if not skill.document.body.strip():
        yield skill.found("empty", "warning", f"{FILE_NAME} has no instructions. Write some.")


def _frontmatter(skill: Edition) -> Iterator[Finding]:
    def fault(level: Level, mark: str, detail: str) -> Finding:
        return skill.found("frontmatter", level, detail, marks=[mark])

    why = skill.document.fields()[1]
    if skill.description in ("", "null", "~"):
        yield fault(
            "error",
            "description",
            f"{FILE_NAME} {why or 'has no description'}. An agent chooses a skill by the "
            "`description` between two lines of `---` at the top: give it one.",
        )
    elif why:
        level: Level = "warning" if _is_forgiven(skill.document.head) else "error"
        yield fault(level, "yaml", f"{FILE_NAME} {why}. Mend that line; quotes often do it.")
    elif "name" not in skill.fields:
        yield fault("warning", "no name", f"It has no name. Add `name: {skill.folder.name}`.")
    elif not _NAME.fullmatch(skill.name):
        rule = "up to 64 lower-case letters, digits and single hyphens"
        yield fault("warning", "name", f"Some agents refuse the name {skill.name!r}. Use {rule}.")
    elif skill.name != skill.folder.name and skill.folder.parent.name in ("skills", "skill"):
        yield fault(
            "warning",
            "name",
            f"Its folder is named {skill.folder.name}, and some agents need the two names to be "
            "the same. Rename one.",
        )


def _is_forgiven(head: str) -> bool:
    inside = "\n".join(head.splitlines()[1:-1])
    try:
        rest = bounded_yaml(_FORGIVEN.sub(r"\1\2 x", inside))
        return isinstance(yaml.load(rest, TextLoader), dict)
    except yaml.YAMLError:
        return False
