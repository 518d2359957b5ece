"""A set of tools as a target: their descriptions may change, and no other byte."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from evolution.core.constraints import size_refusals
from evolution.domain.candidate import Candidate, Origin, Refusal, Traits
from evolution.text.json_strings import rewritten_json
from evolution.text.literals import Literal, rewritten, same_but_for_layout, surroundings
from evolution.tools.in_json import tools_in_json
from evolution.tools.in_python import tools_in_python
from evolution.tools.schema import MAX_PARAMETER_CHARS, MAX_TOOL_CHARS, Description, Tool

_NAMED_PARAMETER = re.compile(
    r"`(\w+)` (?:parameter|argument|option)\b|\b(?:parameter|argument|option) `(\w+)`"
)


@lru_cache(maxsize=512)
def tools_in(path: str, data: bytes) -> tuple[Tool, ...]:
    """Raises ValueError for a file that cannot be parsed."""
    try:
        return tuple(tools_in_python(data) if is_python(path) else tools_in_json(data))
    except RecursionError:
        raise ValueError("it is nested too deeply, or a value holds itself") from None


def is_python(path: str) -> bool:
    return path.lower().endswith(".py")


@dataclass
class ToolsTarget:
    name: str
    origin: Origin
    base: Candidate
    homes: Mapping[str, str]
    """Each tool that is offered, and the file that defines it."""
    only: Sequence[str] = ()
    """The tools whose text may change. Default: all."""
    kept: Sequence[str] = ()
    """Passages that the agent's code finds by exact match."""
    kind: str = "tools"
    # A description is one short paragraph, which a good edit may write anew.
    traits = Traits(is_sent_verbatim=True, rewritable_bytes=MAX_TOOL_CHARS)

    @property
    def brief(self) -> str:
        chosen = f" Only those of {', '.join(self.only)} may change." if self.only else ""
        return (
            "- The texts describe tools and their parameters to a model, which is offered all "
            f"the tools at once and must call the right one.{chosen}\n"
            "- Change only description strings: no name, type, required field, comment or code.\n"
            f"- A tool's description may have {MAX_TOOL_CHARS} characters, and a parameter's "
            f"{MAX_PARAMETER_CHARS}. One that is already longer may not grow.\n"
            "- Claim nothing that the tool cannot do, and take no request that belongs to another."
        ) + "".join(f"\n- Do not reword this passage: {text.strip()}" for text in self.kept)

    def tools(self, candidate: Candidate) -> list[Tool]:
        return [
            tool
            for path in self.base.files
            for tool in tools_in(path, candidate.files[path])
            if self.homes.get(tool.name) == path
        ]

    @cached_property
    def evolvable(self) -> dict[str, Description]:
        """A literal that several descriptions share is one part, named for the first of them."""
        first: dict[tuple[str, Literal], Description] = {}
        for tool in self.tools(self.base):
            for item in tool.descriptions if tool.name in (self.only or self.homes) else ():
                if item.literal:
                    first.setdefault((self.homes[tool.name], item.literal), item)
        return {item.name: item for item in first.values()}

    def parts(self, candidate: Candidate) -> dict[str, str]:
        return {
            name: literal.value
            for path in self.base.files
            for name, literal in self._literals(candidate, path).items()
        }

    def with_parts(self, candidate: Candidate, changes: Mapping[str, str]) -> Candidate:
        files = {}
        for path in {self.homes[self.evolvable[name].tool] for name in changes}:
            literals = self._literals(candidate, path)
            wanted = {literals[name]: changes[name] for name in literals.keys() & changes.keys()}
            write = rewritten if is_python(path) else rewritten_json
            files[path] = write(candidate.files[path], wanted)
        return candidate.with_files(files)

    def adopt(self, parent: Candidate, edited: Candidate) -> Candidate:
        """New line endings, or a JSON file saved in another layout, are put back as they were."""
        for path in edited.changed_from(parent):
            if path in parent.files and path in edited.files and not self._strays(edited, path):
                continue
            try:
                old, new = (self._surroundings(version, path) for version in (parent, edited))
                texts = {name: item.value for name, item in self._literals(edited, path).items()}
                mended = self.with_parts(parent, texts).files[path]
            except (KeyError, ValueError):
                continue
            if same_but_for_layout(old, new) or _same_json(path, mended, edited.files[path]):
                edited = edited.with_files({path: mended})
        return edited

    def refusals(self, candidate: Candidate) -> Iterator[Refusal]:
        changed = candidate.changed_from(self.base)
        if strayed := [found for path in changed if (found := self._strays(candidate, path))]:
            yield from strayed
            return
        before = self.parts(self.base)
        for name, new in self.parts(candidate).items():
            if new != before[name]:
                yield from self._text_refusals(self.evolvable[name], before[name], new)

    def _text_refusals(self, item: Description, old: str, new: str) -> Iterator[Refusal]:
        name = item.name
        yield from size_refusals(f"{name} has ", len(new), len(old), item.max_chars, "characters")
        if not new.strip():
            yield Refusal("structure", f"the description of {name} is empty")
        if re.search("[\0\ud800-\udfff]", new):
            yield Refusal("structure", f"the description of {name} is not plain text")
        for text in self.kept:
            if text in old and text not in new:
                yield Refusal("protected", f"{name} must keep, word for word: {text.strip()}")
        for word in ("".join(found) for found in _NAMED_PARAMETER.findall(new)):
            if word not in self._vocabulary[item.tool]:
                yield Refusal("claims", f"{name} offers `{word}`, which {item.tool} does not have")

    @cached_property
    def _vocabulary(self) -> dict[str, set[str]]:
        return {
            tool.name: set(re.findall(r"\w+", f"{tool.text} {tool.parameters}"))
            for tool in self.tools(self.base)
        }

    def _strays(self, candidate: Candidate, path: str) -> Refusal | None:
        modes = {path in version.executable for version in (self.base, candidate)}
        if path not in self.base.files or path not in candidate.files or len(modes) > 1:
            return Refusal("boundary", f"{path} was added, removed or given another mode")
        try:
            if self._surroundings(candidate, path) == self._surroundings(self.base, path):
                return None
        except ValueError as error:
            return Refusal("structure", f"{path} can no longer be read: {error}")
        whose = f" of {', '.join(self.only)}" if self.only else ""
        return Refusal(
            "boundary",
            f"{path} changed outside the description strings{whose}. Names, types, required "
            "fields and code are frozen",
        )

    def _surroundings(self, candidate: Candidate, path: str) -> bytes:
        return surroundings(candidate.files[path], self._literals(candidate, path))

    def _literals(self, candidate: Candidate, path: str) -> dict[str, Literal]:
        return {
            item.name: item.literal
            for tool in tools_in(path, candidate.files[path])
            for item in (tool.descriptions if self.homes.get(tool.name) == path else ())
            if item.literal and item.name in self.evolvable
        }


def _same_json(path: str, first: bytes, second: bytes) -> bool:
    return not is_python(path) and json.loads(first) == json.loads(second)
