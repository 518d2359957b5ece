"""An edit breaks nothing that it did not mean to touch: no link, placeholder or masked example."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from evolution.core.meaning import is_prose, moved_text
from evolution.domain.candidate import Candidate, Refusal, Target
from evolution.domain.case import Case
from evolution.system import committed
from evolution.text.links import dead_links, needed_paths
from evolution.text.masks import unmasked
from evolution.text.placeholders import lost_placeholders
from evolution.text.secrets import REMOVED

# What stands for text that a proposer was not shown.
_MASK = re.compile(rf"{re.escape(REMOVED)}|\[\.\.\. [\d,]+ characters left out \.\.\.\]")


def with_secrets_back(target: Target, parent: Candidate, edited: Candidate) -> Candidate:
    """For a proposal, before any guardrail sees it."""
    changed = (edited.files.get(name, b"") for name in edited.changed_from(parent))
    if not any(REMOVED.encode() in data for data in changed):
        return edited
    try:
        before, after = target.parts(parent), target.parts(edited)
    except (KeyError, ValueError):
        return edited  # The target's own guardrails say what is wrong with it.
    mended = {name: unmasked(before.get(name, ""), text) for name, text in after.items()}
    return target.with_parts(edited, {k: v for k, v in mended.items() if v != after[k]})


def damage(target: Target, candidate: Candidate) -> Iterator[Refusal]:
    """What was already broken in the base is not held against the candidate."""
    base = target.base
    before, after = target.parts(base), target.parts(candidate)
    has_lost_files = bool(base.files.keys() - candidate.files.keys())
    moved = moved_text(target, candidate)
    for name, new in after.items():
        old, is_file = before.get(name, ""), name in candidate.files
        if new == old and not has_lost_files:
            continue
        if len(masks := _MASK.findall(new)) > len(_MASK.findall(old)):
            yield Refusal("structure", f"{name} gains the mask {masks[-1]}; leave that line as is")
        if is_file and not is_prose(name):
            continue
        if lost := lost_placeholders(old, new, moved):
            yield Refusal("placeholder", f"{name} must keep {', '.join(lost)}, which is filled in")
        existed, exists = partial(_exists, target, base), partial(_exists, target, candidate)
        yield from new_dead_links(name, old, new, existed, exists)


def new_dead_links(
    name: str, old: str, new: str, existed: Callable[[str], bool], exists: Callable[[str], bool]
) -> Iterator[Refusal]:
    if dead := dead_links(name, new, exists):
        known = dead_links(name, old, existed)
        if gained := [link for link in dead if link not in known]:
            yield Refusal("dead_link", f"{name} points to {gained[0]}, which does not exist")


def invented_files(target: Target, cases: Sequence[Case], edit: Candidate) -> Iterator[Refusal]:
    """A person may name a file of some project. An edit knows only the text and the cases."""
    for name in filter(is_prose, edit.changed_from(target.base)):
        for path in needed_paths(edit.files.get(name, b"").decode(errors="replace")):
            folders = *PurePosixPath(name).parents, "../" * target.origin.prefix.count("/") or "."
            places = (posixpath.normpath(f"{folder}/{path}") for folder in folders)
            is_known = any(path.encode() in data for data in target.base.files.values())
            if is_known or any(_exists(target, edit, place) for place in places):
                continue
            if not any(_may_hold(case, posixpath.basename(path)) for case in cases):
                yield Refusal("dead_link", f"{name} points to {path}, which does not exist")


def _may_hold(case: Case, file_name: str) -> bool:
    return bool(case.copies or case.setup) or file_name in str(case.as_written())


def uncommittable(target: Target, candidate: Candidate) -> Iterator[Refusal]:
    """A branch could not hold the scored bytes of a file that git keeps in another form."""
    for name in candidate.changed_from(target.base) if target.origin.commit else ():
        if committed.is_indirect(target.origin, name):
            yield Refusal(
                "boundary", f"{name} is in a submodule or a git filter, and cannot change"
            )


def _exists(target: Target, candidate: Candidate, path: str) -> bool:
    """In what would ship: the candidate, laid over the rest of the repository."""
    if candidate.holds(path) or target.base.holds(path):
        return candidate.holds(path)
    origin = target.origin
    whole = posixpath.normpath(origin.prefix + path)
    if origin.commit and not whole.startswith("../"):
        return committed.holds(origin, whole)
    return os.path.lexists(origin.root / whole)
