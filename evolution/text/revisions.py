"""Read a proposer's reply: its edits or its whole new text, and what it says of them."""

import re
from collections.abc import Callable, Mapping
from itertools import dropwhile

from evolution.text.lines import in_margins_of, with_line_feeds
from evolution.text.replies import Unreadable, bounded

_EDIT_START = re.compile(r"^<{5,} ?(?:FIND|SEARCH)[ \t]*$\n?", re.MULTILINE)
_EDIT_END = re.compile(r"^>{5,} ?REPLACE[ \t]*$", re.MULTILINE)
_DIVIDER = re.compile(r"^(={5,})[ \t]*\n", re.MULTILINE)
_FENCE = re.compile(r"(`{3,}|~{3,})\s*+([\w+#.-]*)\s*")
_LABEL = r"^[ \t*_#>-]*+({})[*_]*+:[*_ \t]*+(.*)$"
_ACCOUNT = re.compile(_LABEL.format("title|wrong|why"), re.IGNORECASE | re.MULTILINE)
_ALL_THREE = r"\n++".join(_LABEL.format(label) for label in ("title", "wrong", "why"))
_MISPLACED = re.compile(
    rf"^```\w*\n{_ALL_THREE}\n++```$|{_ALL_THREE}\n*", re.IGNORECASE | re.MULTILINE
)
"""The account in a fence of its own, inside the text's fence, or after a text that has none."""
_PART = re.compile(_LABEL.format("PART"), re.MULTILINE)


def read_revision(reply: str, old: str) -> str:
    """The new text that a proposer means, given as FIND/REPLACE edits or whole."""
    return read_revisions(reply, {"": old})[""]


def read_revisions(
    reply: str, parts: Mapping[str, str], may_add: Callable[[str], bool] = lambda name: False
) -> dict[str, str]:
    """The same for several texts. What names no other, and fits the first, is meant for that."""
    reply, main = with_line_feeds(bounded(reply)), next(iter(parts))
    chat, *edits = _EDIT_START.split(reply)
    if _EDIT_END.search(chat):
        raise Unreadable("an edit has no opening line")
    if not edits:
        part = _known(_named(reply.partition("```")[0]) or main, parts, may_add)
        old = parts.get(part, "")
        return {part: in_margins_of(old, _unwrapped(_after_labels(reply, old), old))}
    texts, named = dict(parts), main
    changed = {}
    for edit in edits:
        named = _named(chat) or named
        find, replacement, chat = _sides(edit)
        part = _holder(find, texts, named) if find.strip() else _known(named, texts, may_add)
        changed[part] = texts[part] = _edited(texts.get(part, ""), find, replacement)
    return changed


def read_account(reply: str, *texts: str) -> dict[str, str]:
    """Its `title`, `wrong` and `why`, where it gives them. A line of the texts is none of these."""
    account: dict[str, str] = {}
    for line in _ACCOUNT.finditer(with_line_feeds(reply)):
        if (said := line[2].strip("*_ \t")) and not any(line[0] in text for text in texts):
            account.setdefault(line[1].lower(), said)
    return account


def _after_labels(reply: str, old: str) -> str:
    def is_label(line: str) -> bool:
        return not line.strip() or bool(
            (_ACCOUNT.match(line) or _PART.match(line)) and line not in old
        )

    reply = _MISPLACED.sub(lambda found: found[0] if found[0].strip() in old else "", reply)
    return "\n".join(dropwhile(is_label, reply.split("\n"))).strip("\n")


def _named(chat: str) -> str | None:
    names = _PART.findall(chat)
    return names[-1][1].strip("`'\"*_ \t") if names else None


def _known(name: str, parts: Mapping[str, str], may_add: Callable[[str], bool]) -> str:
    if name in parts or may_add(name):
        return name
    if name == "SKILL.md" and "body" in parts:
        return "body"
    raise Unreadable("it names a text that may not change")


def _holder(find: str, texts: Mapping[str, str], named: str) -> str:
    """Models forget to name the text, so the passage itself tells which is meant."""
    main = next(iter(texts))
    holders = [name for name, text in texts.items() if find.removesuffix("\n") in text]
    if named in holders:
        return named
    return holders[0] if len(holders) == 1 else main


def _sides(edit: str) -> tuple[str, str, str]:
    """What to find, what to put there, and the chat that follows."""
    inside, *after = _EDIT_END.split(edit)
    if len(after) != 1:
        raise Unreadable("an edit has no opening line" if after else "an edit is not closed")
    dividers = list(_DIVIDER.finditer(inside))
    if len(dividers) > 1:  # A heading may be underlined with the same sign.
        dividers = [divider for divider in dividers if divider[1] == "======="]
    if len(dividers) != 1:
        raise Unreadable("an edit does not have exactly one ======= line")
    return inside[: dividers[0].start()], inside[dividers[0].end() :], after[0]


def _edited(text: str, find: str, replacement: str) -> str:
    if not find.strip():
        return text + ("" if text.endswith("\n") or not text else "\n") + replacement
    if text.count(find) != 1:  # The passage may be part of a line.
        find, replacement = find.removesuffix("\n"), replacement.removesuffix("\n")
    if (times := text.count(find)) != 1:
        # The text is not quoted: it may come from a private case, and this reaches the reviewer.
        raise Unreadable(f"an edit's FIND text occurs {times} times, not once")
    return text.replace(find, replacement)


def _unwrapped(reply: str, old: str) -> str:
    lines = reply.split("\n")
    fences = [(n, fence) for n, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))]
    opening = lines[: fences[0][0]] if fences else lines
    old_lines = {line.strip() for line in old.split("\n") if len(line.strip()) > 3}
    # What comes before a wrapper is chat. A heading or a line of the old text is the text itself.
    if any(line.strip() in old_lines for line in opening) or re.match(r"#+ |---\n", reply):
        return reply
    if not fences:
        raise Unreadable("it holds neither edits nor a fenced text")
    (start, wrapper), open_marks = fences[0], [fences[0][1][1]]
    for number, fence in fences[1:]:
        is_last = number == fences[-1][0]
        if fence[2] or not fence[1].startswith(open_marks[-1]):
            if fence[1].startswith(open_marks[-1]):  # Shorter fences are plain content.
                open_marks.append(fence[1])
        elif len(open_marks) > 1:
            open_marks.pop()
        elif is_last and fence[1].startswith(wrapper[1]):
            return "\n".join(lines[start + 1 : number])
        elif fence[1] == wrapper[1] and re.search(rf"^{fence[1]}\s*$", old, re.MULTILINE):
            open_marks.append(fence[1])  # The old text has bare fences of its own.
        else:
            raise Unreadable("it holds several fenced texts")
    raise Unreadable("its fence is not closed")
