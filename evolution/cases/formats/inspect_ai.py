"""Inspect's data sets: `input` and `target`. The scorer is in Python, and not in the file."""

from collections.abc import Iterator
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from evolution.cases.formats.draft import Draft, Fields, Suite, listed, literally, sections
from evolution.cases.values import as_list, as_mapping, as_text

_KNOWN = ("input", "target", "choices", "files", "setup", "sandbox", "metadata")
_SHORT_WORDS = 4
_HOW = (
    f"Inspect's scorer is not in the file. A target of up to {_SHORT_WORDS} words must stand in "
    "the reply, a longer one goes to the judge, and with `choices` the reply is the letter."
)


def fits(row: Fields) -> bool:
    return {"input", "target"} <= set(map(str.lower, row))


def drafts(suite: Suite, row: Fields) -> Iterator[Draft]:
    draft, row = Draft(suite, {}), {name.lower(): value for name, value in row.items()}
    suite.remark(_HOW)
    request = request_in(draft, row["input"])
    targets = [as_text("target", one).strip() for one in listed(row["target"])]
    if choices := _choices(row.get("choices")):
        lettered = list(zip(ascii_uppercase, choices, strict=False))
        offered = "\n".join(f"{letter}) {choice}" for letter, choice in lettered)
        request += f"\n\n{offered}\n\nReply with only the letter of the right answer."
        if len(targets) != 1 or targets[0].upper() not in dict(lettered):
            draft.left_out = "its target is not the letter of one choice"
        draft.fields["expected"] = "".join(targets)
    elif any(len(target.split()) > _SHORT_WORDS for target in targets):
        draft.points.append("The reply agrees with this: " + "\nOr with this: ".join(targets))
    elif targets := list(filter(None, targets)):
        # Whole words and numbers: 5 is not in 15, -5 or 5.2, nor S in "it's".
        either = "|".join(map(literally, targets))
        draft.must_match(rf"(?<![\w-])(?<!\w['’.,])(?:{either})(?![\w+#]|[.,]\d)", "i")
    draft.fields["task_input"] = request
    for name, content in as_mapping("files", row.get("files")).items():
        if name.startswith("/") or ":" in name or str(content).startswith(("data:", "http")):
            draft.left_out = "its files are for a container, or at an address"
        elif _is_path(suite, content):
            draft.lay(name, suite.find(content))
        else:
            draft.files[name] = content
    if setup := row.get("setup"):
        draft.fields["setup"] = suite.text(suite.find(setup)) if _is_path(suite, setup) else setup
    draft.without(row, "sandbox")
    draft.keep_rest(row, _KNOWN)
    yield draft


def request_in(draft: Draft, given: Any) -> str:
    """Text, or chat messages. A system message stands before the user's."""
    if not isinstance(given, list):
        return as_text("input", given or "")
    texts = []
    for message in sections(given, "input"):
        if message.get("role") not in ("system", "developer", "user"):
            draft.left_out = "it starts inside a conversation"
        for part in listed(message.get("content")):
            if isinstance(part, dict) and part.get("type") != "text":
                draft.left_out = "its request is not only text"
            else:
                texts.append(as_text("content", part.get("text") if type(part) is dict else part))
    return "\n\n".join(texts)


def _choices(given: Any) -> list[str]:
    if isinstance(given, str) and not given.lstrip().startswith("["):
        given = given.split("," if "," in given else None)
    texts = (as_text("choices", one).strip() for one in as_list("choices", given or [], '"a"'))
    return list(filter(None, texts))


def _is_path(suite: Suite, value: Any) -> bool:
    with suppress(OSError):  # Too long for a name.
        return isinstance(value, str) and bool(value) and (suite.folder / value).exists()
    return False
