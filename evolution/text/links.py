"""Find the files that a Markdown text sends its reader to."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from markdown_it import MarkdownIt

_PATH = r"[\w./-]*\w\.[A-Za-z]\w{0,7}(?![\w/*{<$-])"
_IN_OWN_FOLDER = re.compile(rf"(?:\$\{{?\w*SKILL_DIR\}}?|\{{baseDir\}})/({_PATH})")
_IN_USUAL_FOLDER = re.compile(
    rf"(?<![\w./~$}}>-])(?:\./)?((?:references?|scripts|assets|templates|examples)/{_PATH})"
)
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|[/~#]|www\.")
_MADE_UP = re.compile(r"[{}<>$*]|\.\.\.|…|path/to/")


def dead_links(name: str, text: str, exists: Callable[[str], bool]) -> list[str]:
    """The paths, as `text` writes them, that lead to no file or folder.

    `name` is the text's own path. `exists` is asked about paths from the same root, which may
    start with `../`. Agents resolve a path from the skill's folder as readily as from the file's,
    so any folder above `name` will do.
    """

    def is_there(path: str) -> bool:
        folders = PurePosixPath(name).parents
        return any(exists(posixpath.normpath(folder / path)) for folder in folders)

    # `scripts/test.sh` may be a file of the project that the agent works on.
    mentioned = [
        path
        for path in _IN_USUAL_FOLDER.findall(text)
        if path.startswith("references/") or is_there(path.partition("/")[0])
    ]
    paths = dict.fromkeys([*linked_paths(text), *mentioned])
    return [path for path in paths if not (_MADE_UP.search(path) or is_there(path))]


@lru_cache(maxsize=256)
def linked_paths(text: str) -> tuple[str, ...]:
    """Relative links and images outside code, and paths that start with the skill's folder."""
    targets = (unquote(re.split("[#?]", t)[0]) for t in _targets(text) if not _ELSEWHERE.match(t))
    # A bare word, as in [title](url), shows a form and names no file.
    linked = [path for path in targets if "." in path or "/" in path]
    return tuple(dict.fromkeys([*linked, *_IN_OWN_FOLDER.findall(text)]))


def _targets(text: str) -> Iterator[str]:
    if "](" not in text and "]:" not in text:
        return
    for block in MarkdownIt("commonmark").enable("table").parse(text):
        for token in block.children or ():
            if target := token.attrs.get("href") or token.attrs.get("src"):
                yield str(target)
