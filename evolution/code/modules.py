"""Rank a repository's modules by how well their words match a bug report. Calls no model."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from evolution.code.target import is_test, python_files
from evolution.domain.candidate import Origin
from evolution.system.committed import read_committed
from evolution.text.lines import shorten

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]+")
_DEFINED = re.compile(r"(?m)^\s*(?:async def|def|class) (\w+)")
_SUMMARY = re.compile(r'(?s)\A(?:#[^\n]*\n|\s)*"""\s*(.{0,240}?)(?:"""|(?<=.{200})\s)')
_STEM_CHARS, _NAMES_SHOWN, _FILES_AT_ONCE = 5, 25, 500


class Modules:
    def __init__(self, origin: Origin) -> None:
        top = Origin(origin.root, origin.commit)
        paths = [
            p
            for p in python_files(origin)
            if p.startswith(origin.prefix) and not (is_test(p) or p.startswith("tests/"))
        ]
        self.sources: Mapping[str, str] = {
            path: data.decode(errors="replace")
            for start in range(0, len(paths), _FILES_AT_ONCE)
            for path, data in read_committed(
                top, paths[start : start + _FILES_AT_ONCE]
            ).files.items()
        }

    def ranked(self, report: str) -> list[str]:
        """BM25 over the text, the names in it and the path. A module must share some word."""
        asked, scores = _stems(report), defaultdict[str, float](float)
        names = {path: " ".join(_DEFINED.findall(text)) for path, text in self.sources.items()}
        for texts in (self.sources, names, {path: path for path in self.sources}):
            _add_scores(scores, asked, {path: text.lower() for path, text in texts.items()})
        for path in scores:  # A traceback or an import names the module outright.
            if path in report or re.search(
                rf"\b{re.escape(path[:-3].replace('/', '.'))}\b", report
            ):
                scores[path] *= 2
        return sorted(scores, key=lambda path: -scores[path])

    def outlines(self, paths: Sequence[str], report: str) -> str:
        asked, parts = _stems(report), []
        for path in paths:
            text = self.sources[path]
            summary = _SUMMARY.match(text[:4000])
            names = sorted(
                dict.fromkeys(_DEFINED.findall(text)), key=lambda n: -len(_stems(n) & asked)
            )
            about = " ".join(summary[1].split()) if summary else ""
            parts.append(f"{path}: {about}\n  {shorten(', '.join(names[:_NAMES_SHOWN]), 700)}")
        return "\n".join(parts)

    def among(self, named: Sequence[str]) -> list[str]:
        """The end of a path, or a name to import, counts if only one module has it."""
        found = []
        for given in named:
            stem = re.split(r"\.py\b", given.strip("` "))[0].removeprefix("./")
            name = f"{stem if '/' in stem else stem.replace('.', '/')}.py"
            same = [path for path in self.sources if path.endswith(f"/{name}")]
            found += [name] if name in self.sources else same if len(same) == 1 else []
        return list(dict.fromkeys(found))


def _stems(text: str) -> set[str]:
    return {word.lower()[:_STEM_CHARS] for word in _WORD.findall(text[:4000]) if len(word) > 2}


def _add_scores(scores: dict[str, float], asked: set[str], texts: Mapping[str, str]) -> None:
    usual = sum(map(len, texts.values())) / max(1, len(texts)) or 1
    for stem in sorted(asked):
        counts = {path: n for path, text in texts.items() if (n := text.count(stem))}
        rarity = math.log(1 + (len(texts) - len(counts) + 0.5) / (len(counts) + 0.5))
        for path, n in counts.items():
            scores[path] += rarity * n / (n + 0.6 + 0.6 * len(texts[path]) / usual)
