"""Tell from its English wording what a person's next message does, without a model.

A correction can be worded in any way, but thanks, news, questions and new requests cannot. So a
remark on the work that is none of those counts as one.
"""

import re

from evolution.cases.history import wordings as says
from evolution.cases.history.wordings import plain


def is_correction(
    message: str, reply: str = "", answer: str = "", *, starts_afresh: bool = False
) -> bool:
    """Whether it finds fault with `reply`. Mending one's own slip, or answering, does not.

    `answer` is what the agent said to it. With `starts_afresh`, only plain words count.
    """
    text = plain(message)
    rest, is_new = says.HARMLESS.sub("~", text), says.NEW_REQUEST.match(text)
    is_own_slip = says.OWN_SLIP.search(text)
    besides = says.OWN_SLIP.sub("~", rest)
    if says.BLAME.search(besides) and not (is_own_slip and "you" not in besides.split()):
        return not is_new or bool(re.search(r"(?<!can )(?<!could )\byour?\b|\bthat\b", text))
    if is_own_slip or says.CHANGE_OF_SUBJECT.match(text):
        return False
    if says.OBJECTION.search(rest):
        return True
    is_content = (says.PRAISE.match(text) or "~" in rest[:16]) and not says.BUT.search(text)
    if is_new or (is_content and not says.DENIAL.match(rest)):
        return False
    if says.ADMISSION.match(plain(answer)):
        return True
    if says.ASKED_BACK.search(reply[-20:]):  # "No" and "use the other" may well be the answer.
        return bool(says.FAULT.search(rest))
    if says.DENIAL.match(rest) or says.DEMAND.search(rest):
        return True
    if says.ASKS_FOR_MORE.search(text):
        return False
    return bool(says.FAULT.search(rest)) or (not starts_afresh and _remarks_on_the_work(rest))


def is_pleasantry(message: str) -> bool:
    """Thanks or the like, which asks for nothing."""
    text = plain(message)
    opens_so = says.PRAISE.match(text) or says.HARMLESS.match(text)
    asks = says.NEW_REQUEST.match(text) or "?" in text or text.startswith(("yes", "yep"))
    return bool(opens_so) and not asks and len(text.split()) <= 8


def changes_subject(message: str, earlier: str) -> bool:
    """Whether it says so, or has nothing at all in common with what was said `earlier`."""
    text = plain(message)
    if says.CHANGE_OF_SUBJECT.match(text):
        return True
    if len(text.split()) < 4 or says.REFERS_BACK.search(text):
        return False
    return not _stems(text) & _stems(earlier.casefold())


def _remarks_on_the_work(text: str) -> bool:
    after_praise = says.BUT.split(text)[-1] if says.PRAISE.match(text) or "~" in text else text
    if len(after_praise.split()) < 2:  # "..., though."
        after_praise = text.partition(" ")[2]
    for sentence in re.findall(r"(?:[^.!?]|[.!?](?=\S))+[.!?]?", after_praise):
        said = says.FILLER.sub("", sentence)
        is_at_ease = any(kind.search(said) for kind in (says.CONTENT, says.NEWS, says.GOES_ON))
        if "~" in said or (is_at_ease and not says.TROUBLE.search(said)):
            continue
        if not said.endswith("?") and says.REMARK.search(said):
            return True
    return False


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text)} - {"what", "with", "pleas", "about"}
