"""Whether a finalist still does the job of the text it replaces, in the parts no case measures."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from evolution.domain.candidate import Candidate, Target
from evolution.domain.case import Case
from evolution.domain.check import Check
from evolution.domain.errors import CallError
from evolution.domain.rollout import Grade
from evolution.models.local_model import LOCAL
from evolution.models.retry import Retrier
from evolution.models.roles import Models
from evolution.programs.judging import review
from evolution.store.journal import Journal
from evolution.store.rows import Row
from evolution.text.lines import count, shorten, words
from evolution.text.markdown import Block, blocks

MOST_LOST_SHARE = 0.25
_NEGLIGIBLE_BYTES = 120
_KEPT_WORDS = 0.6


def is_prose(path: str) -> bool:
    """Words say whether a text kept its meaning. Of code they say nothing."""
    return path.lower().endswith((".md", ".mdc", ".mdx", ".txt", ".rst"))


def lost_blocks(old: str, new: str) -> list[Block]:
    """The blocks of `old` whose words mostly appear nowhere in what `new` offers in their place."""
    old_texts, new_texts = ({block.text.strip() for block in blocks(text)} for text in (old, new))
    offered = {word for text in new_texts - old_texts for word in words(text)}
    gone = [block for block in blocks(old) if block.text.strip() not in new_texts]
    return [
        block
        for block in gone
        if len(offered.intersection(held := set(words(block.text)))) < _KEPT_WORDS * len(held)
    ]


def moved_text(target: Target, candidate: Candidate) -> str:
    """What the files beside the main text have gained. A passage that moves there is not lost."""
    if not (main := target.traits.main_part):
        return ""
    before = target.parts(target.base)
    gained = [
        block.text
        for name, text in target.parts(candidate).items()
        if name != main and text != before.get(name)
        for block in blocks(text)
        if block.text.strip() not in before.get(name, "")
    ]
    return "\n\n".join(gained)


def untested_losses(target: Target, candidate: Candidate, cases: Sequence[Case]) -> list[Block]:
    """Lost blocks that no case seems to exercise: the cases lack their telling words."""
    asked = {
        word
        for case in cases
        for word in words(f"{case.task_input} {case.expected or ''} {case.expected_behavior or ''}")
    }
    after, untested, moved = target.parts(candidate), [], moved_text(target, candidate)
    for name, old in target.parts(target.base).items():
        if after.get(name) == old or (target.traits.holds_code and not is_prose(name)):
            continue
        spread = Counter(word for block in blocks(old) for word in set(words(block.text)))
        for block in lost_blocks(old, f"{after.get(name, '')}\n\n{moved}"):
            telling = {word for word in words(block.text) if len(word) > 3 and spread[word] <= 2}
            if 2 * len(telling & asked) < len(telling) or not telling:
                untested.append(block)
    return untested


def meaning_check(
    target: Target, candidate: Candidate, cases: Sequence[Case], cuts_wanted: bool
) -> Check:
    """Where cuts are the objective, untested losses are listed for the reviewer and not refused."""
    lost = untested_losses(target, candidate, cases)
    if not lost:
        return Check("meaning", "passed", "nothing was removed that the cases do not exercise")
    lost_bytes = sum(len(block.text.encode()) for block in lost)
    before = target.parts(target.base)
    edited = _edited(target, candidate)
    edited_bytes = sum(len(before[name].encode()) for name in edited)
    negligible = target.traits.rewritable_bytes * len(edited) or _NEGLIGIBLE_BYTES
    is_much = lost_bytes > max(negligible, MOST_LOST_SHARE * edited_bytes)
    is_reference = any(block.kind in ("table", "code") for block in lost)
    refused = (is_much or is_reference) and not cuts_wanted
    first = shorten(" ".join(max(lost, key=lambda block: len(block.text)).text.split()), 80)
    return Check(
        "meaning",
        "failed" if refused else "passed",
        f"it removes {count(lost_bytes, 'byte')} that no case seems to exercise, such as: {first}",
        (("Removed, and exercised by no case",), *((shorten(b.text.strip(), 300),) for b in lost)),
    )


def purpose_check(
    target: Target, candidate: Candidate, models: Models, retry: Retrier, journal: Journal
) -> Check:
    """A model's second opinion, for an edit that removed or rewrote something."""
    before, after = target.parts(target.base), target.parts(candidate)
    edited = _edited(target, candidate)
    if all(
        set(before[name].split("\n")) <= set(after.get(name, "").split("\n")) for name in edited
    ):
        return Check("purpose", "passed", "every line of the original is still there")
    if "proposer" not in models.in_use or models.name("proposer") == LOCAL:
        return Check("purpose", "not run", "the run has no optimizer model that could judge it")
    names = [*edited, *(name for name in after if name not in before)]
    old, new = ("\n\n".join(parts[n] for n in names if n in parts) for parts in (before, after))
    from evolution.programs.judges import KeepsPurpose

    model = models["reviewer"]
    ask = partial(review, retry, model, KeepsPurpose, original=old, revision=new)
    try:
        grade = Row[Grade]("purpose").once(journal, ask, candidate.id)
    except CallError as error:
        return Check("purpose", "not run", str(error))
    said = f"the optimizer model says: {shorten(grade.feedback, 300)}"
    return Check("purpose", "passed" if grade.score >= 0.5 else "failed", said)


def _edited(target: Target, candidate: Candidate) -> list[str]:
    after = target.parts(candidate)
    return [name for name, old in target.parts(target.base).items() if after.get(name) != old]
