"""Find the files that a Markdown text sends its reader to."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt

_PATH = r"[\w./-]*\w\.[A-Za-z]\w{0,7}(?![\w/*{<$-])"
_IN_OWN_FOLDER = re.compile(rf"(?:\$\{{?\w*SKILL_DIR\}}?|\{{baseDir\}})/({_PATH})")
_IN_USUAL_FOLDER = re.compile(
    rf"(?<![\w./~$}}>-])(?:\./)?((?:references?|scripts|assets|templates|examples)/{_PATH})"
)
_LIKE_A_TARGET = re.compile(
    r"""\](?:\(|:(?=\s*(?:<|\S++[ \t]*(?:[\r\n"'(]|\Z))))"""
    r"\s*(<[^>\n]*|(?:[^\s()\]]|\([^\s()]*\))+)"
)
_BLOCKS, _INLINE = MarkdownIt("commonmark").enable("table").disable("inline"), MarkdownIt()
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|[/~#]|www\.|[\w.-]+\.(?:com|org|net|io|dev)(?:/|$)")
_MADE_UP = re.compile(r"[{}<>$*]|\.\.\.|…|path/to/")
_TO_READ = re.compile(
    r"(?i)\b(?:see|read|consult|refer to|follow|(?:is|are|listed|described) in):? (?:the |file )*"
    r"[`*@]*(\w[\w./-]*\.md)\b|<(?:a|img) [^>\n]*(?:href|src)=[\"']([\w./-]+\.\w+)"
)
_FENCED = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
MAY_BE_MADE_UP = re.compile(
    r"(?i)\b(?:e\.g\.|examples?\b|such as|like\b|if (?:it |there |present)|if .* exists?\b"
    r"|optional|(?:creat|writ|sav|generat|mov|stor)(?:e|es|ing)\b|(?:add|put|mkdir|touch)\b)"
    r"|\ban? `$|\s>>?\s|\s(?:-o|--out\w*)[ =]"
)
"""In the words before a path."""


def needed_paths(text: str) -> list[str]:
    """What the reader is told to open or run, without a link. Such a file may be a project's."""
    found = [*_IN_USUAL_FOLDER.finditer(text), *_TO_READ.finditer(_FENCED.sub("", text))]
    return [
        path[1] or path[2]
        for path in found
        if not MAY_BE_MADE_UP.search(path.string[: path.start()].rpartition("\n")[2][-300:])
    ]


def dead_links(name: str, text: str, exists: Callable[[str], bool]) -> list[str]:
    """The paths, as `text` writes them, that lead to no file or folder.

    `name` is the text's own path. `exists` is asked about paths from the same root, which may
    start with `../`. Agents resolve a path from the skill's folder as readily as from the file's,
    so any folder above `name` will do.
    """
    folders = list(map(str, PurePosixPath(name).parents))

    def is_there(path: str) -> bool:
        return any(exists(posixpath.normpath(f"{folder}/{path}")) for folder in folders)

    # `scripts/test.sh` may be a file of the project that the agent works on.
    mentioned = [
        path
        for line in text.split("\n")
        if "s/" in line or "reference/" in line  # The pattern is slow.
        for path in _IN_USUAL_FOLDER.findall(line)
        if path.startswith("references/") or is_there(path.partition("/")[0])
    ]
    # Parsing is slow, and most texts have no link that could be dead, in code or out of it.
    plain = (_path(target) for target in _LIKE_A_TARGET.findall(text))
    may_be_dead = any(path and not is_there(path) for path in plain)
    linked = linked_paths(text) if may_be_dead else _IN_OWN_FOLDER.findall(text)
    paths = dict.fromkeys([*linked, *mentioned])
    return [path for path in paths if not (_MADE_UP.search(path) or is_there(path))]


@lru_cache(maxsize=256)
def linked_paths(text: str) -> tuple[str, ...]:
    """Relative links and images outside code, and paths that start with the skill's folder."""
    linked = filter(None, map(_path, _targets(text)))
    return tuple(dict.fromkeys([*linked, *_IN_OWN_FOLDER.findall(text)]))


def _path(target: str) -> str | None:
    target = target.removeprefix("<")
    path = unquote(re.split("[#?]", target)[0])
    # A bare word, as in [title](url), shows a form and names no file.
    return path if not _ELSEWHERE.match(target) and ("." in path or "/" in path) else None


def _targets(text: str) -> Iterator[str]:
    if "](" not in text and "]:" not in text:
        return
    references: dict[str, Any] = {}
    for block in _BLOCKS.parse(text, references):
        if block.type != "inline" or "]" not in block.content:
            continue
        for token in _INLINE.parseInline(block.content, references)[0].children or ():
            if target := token.attrs.get("href") or token.attrs.get("src"):
                yield str(target)
