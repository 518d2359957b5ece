"""Links to files that are not there."""

import os
import posixpath
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from evolution.check.edition import Edition
from evolution.check.finding import Finding, listed
from evolution.skills.find import FILE_NAME
from evolution.text.links import MAY_BE_MADE_UP, dead_links, linked_paths

_LONGEST_PAGE = 100_000
"""A longer supporting file is a copy of someone's manual, whose links were never the skill's."""
_OF_ANOTHER = re.compile(
    r"(?<![Tt]his)(?<![Tt]he) skill\b|(?<!skill)['’]s `|\b(?:repo|repository|project) root\b"
    r"|\b[Ii]n the [\w`-]+ (?:repo|repository|project)\b"
)
_WRAPPED = re.compile(r"(?<=[\w,`])(?<!```)\n[ \t]*(?=`[^`])")
"""A line that starts with a path in mid-sentence. The words before it say whose it is."""
_OFFERED = re.compile(
    r"(?i)(?:^[\W\d]*|[:$|&=]\W*|\./|\b(?:run|execute|call|use|using|with|see|read|source"
    r"|python[\d.]*|node|\w*sh|ruby|perl|bun|tsx)\b\W+(?:\w+\W+){0,3})$"
)
"""Before a script that is listed or run. One that is only spoken of is mostly a project's."""
_PURPOSE = re.compile(r"(?i)^\W*(?:to|for(?! example,)) [^,.]*, (?=(?:see|read|run)\W*$)")
_MAKES = re.compile(r"(?i)(?:\b(?:create|(?:write|save) [\w ]*(?:to|as|in))|\s>|\s-o) `?$")
_SAMPLE_PAGE = re.compile(r"(?ms)^(`{3,})(?:markdown|md)[ \t]*$.*?^\1[ \t]*$")
_LONG_PATH = re.compile(r"(?<![\w./:$}~-])(\w[\w-]*)/[\w.-]+/[\w./-]+")


def link_findings(skill: Edition, place: Path) -> Iterator[Finding]:
    top = next((folder for folder in (place, *place.parents) if (folder / ".git").exists()), place)
    above = [folder for folder in skill.folder.parents if folder.is_relative_to(top)]

    def exists(path: str) -> bool:
        return path in skill.content.files or skill.exists(os.path.normpath(skill.folder / path))

    def is_elsewhere(path: str) -> bool:
        """An agent that works at the top of the repository finds it from there."""
        return not path.startswith("..") and any(skill.exists(str(f / path)) for f in above)

    for name in skill.read_by_agent():
        is_page = name.endswith(".md") and len(skill.content.files[name]) <= _LONGEST_PAGE
        if name != FILE_NAME and not (is_page and name.startswith(("references/", "reference/"))):
            continue
        text = skill.text(name)
        dead = [path for path in dead_links(name, text, exists) if not is_elsewhere(path)]
        if name == FILE_NAME:
            yield from (_in_instructions(skill, path, text) for path in dead)
        elif dead:
            detail = f"{name} points to what does not exist: {listed(dead)}. Mend or remove each."
            yield skill.found("dead_link", "warning", detail, file=name, at=dead[0], marks=dead)


def _in_instructions(skill: Edition, path: str, text: str) -> Finding:
    if path in linked_paths(text):
        is_sure = not path.startswith("../../..") and (
            "." in posixpath.basename(path) or "/" in path
        )
    else:
        is_sure = _is_needed(skill, path, _WRAPPED.sub(" ", _SAMPLE_PAGE.sub("", text)))
    same_name = (
        n for n in skill.content.files if posixpath.basename(n) == posixpath.basename(path)
    )
    near = next(same_name, None) if not path.endswith(FILE_NAME) else None
    near = near or next(iter(get_close_matches(path, list(skill.content.files), 1, 0.88)), None)
    advice = f"Did you mean {near}?" if near else "Add the file, or remove the mention."
    return skill.found(
        "dead_link",
        "error" if is_sure else "warning",
        f"{FILE_NAME} points to {path}, which does not exist. {advice}",
        at=path,
        marks=[posixpath.normpath(path)],
    )


def _is_needed(skill: Edition, path: str, text: str) -> bool:
    """Not if the text only gives an example or makes the file, or ever says it is another's."""
    own = {name.partition("/")[0] for name in skill.content.files} | {path.partition("/")[0]}
    lines = [line for line in text.split("\n") if path in line]
    if re.search(rf"\w/{re.escape(path)}", text) or any(
        _OF_ANOTHER.search(line) or set(_LONG_PATH.findall(line)) - own for line in lines
    ):
        return False
    leads = [_PURPOSE.sub("", line.partition(path)[0][-300:]) for line in lines]
    if any(map(_MAKES.search, leads)):
        return False
    if path.startswith("scripts/"):
        has_folder = skill.content.holds(posixpath.dirname(path))
        leads = [lead for lead in leads if has_folder and _OFFERED.search(lead)]
    return not all(map(MAY_BE_MADE_UP.search, leads))
