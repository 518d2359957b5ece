"""Count the skill's commands that got an answer, and those that met only an empty sandbox."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from evolution.domain.candidate import Candidate
from evolution.domain.rollout import Reply, ToolCall
from evolution.text.shell import program_of, programs_not_found, simple_commands

NO_ANSWER = "matches none of the case's `commands`"
_ABSENT = "is not installed"
_WANTS = {
    "needs a login": r"auth login|not (?:logged|signed) in|authentication (?:failed|required)"
    r"|bad credentials|could not read username|unable to locate credentials|\(publickey",
    "needs the network": r"could(?: not|n't) resolve host|name resolution|name or service not known"
    r"|network is unreachable|error connecting to|failed to connect to|no such host|getaddrinfo",
    "needs a repository": r"not (?:appear to be )?a git repository|no such remote|no git remotes"
    r"|couldn't find remote ref",
}
# With -s it says nothing, and only its status or the next program in the pipe shows it.
_CURL_GOT_NOTHING = re.compile(r"\Aexit status [67]:|Expecting value: line 1 column 1")
# Any sandbox has these, so they would only water the count down.
_EVERYDAY = re.compile(
    r"\W+|cd|ls|cat|echo|printf|pwd|grep|sed|awk|head|tail|wc|sort|cut|tr|find|test|true|false"
    r"|mkdir|rm|cp|mv|set|export|for|fi|done|command|which|type|source|sh|bash"
)
_MAX_COMPLAINT_CHARS = 1000
"""A longer output of a command that went well may only be quoting such words."""


@dataclass(frozen=True, slots=True)
class Unanswered:
    line: str
    program: str
    cause: str


@dataclass(frozen=True, slots=True)
class Reach:
    answered: int = 0
    unanswered: tuple[Unanswered, ...] = ()

    @classmethod
    def of(cls, replies: Iterable[Reply], named: Set[str]) -> "Reach":
        """`named` holds the skill's words: a program is its own if it is among them."""
        found = [outcome for reply in replies for outcome in _outcomes(reply, named)]
        return cls(found.count(None), tuple(filter(None, found)))

    @property
    def total(self) -> int:
        return self.answered + len(self.unanswered)

    @property
    def missing(self) -> list[str]:
        """Most frequent first. It quotes no case."""
        counts = Counter(f"`{call.program}` {call.cause}" for call in self.unanswered)
        return [text for text, _ in counts.most_common(5)]


def words_of(*versions: Candidate) -> frozenset[str]:
    texts = (data[: 2**20].decode(errors="replace") for v in versions for data in v.files.values())
    return frozenset(word for text in texts for word in re.findall(r"\w(?:[\w.+-]*[\w+])?", text))


def _outcomes(reply: Reply, named: Set[str]) -> Iterator[Unanswered | None]:
    for call in reply.stand_in_calls:
        yield None if call.answered else Unanswered(call.line, program_of(call.line), NO_ANSWER)
    standing_in = {program_of(call.line) for call in reply.stand_in_calls}
    for made in reply.tool_calls:
        programs = map(program_of, simple_commands(made.command or ""))
        own = [
            p for p in programs if p in named and not (p in standing_in or _EVERYDAY.fullmatch(p))
        ]
        if own and (made.error or made.result is not None):
            yield _want(made, own, reply)
    if not any(made.command for made in reply.tool_calls):  # Its shell's words may still show.
        absent = (programs_not_found(reply.text) | set(reply.not_found)) & named
        yield from (Unanswered(program, program, _ABSENT) for program in sorted(absent))


def _want(call: ToolCall, own: list[str], reply: Reply) -> Unanswered | None:
    said = call.error or call.result or ""
    if absent := [program for program in own if program in programs_not_found(said)]:
        return Unanswered(call.command or "", absent[0], _ABSENT)
    if not call.error and len(said) > _MAX_COMPLAINT_CHARS:
        return None
    if "curl" in own and _CURL_GOT_NOTHING.search(said):
        return Unanswered(call.command or "", "curl", "needs the network")
    for answered in reply.stand_in_calls:  # A case may be about a login that has failed.
        said = said.replace(answered.output.strip(), "")
    wants = (name for name, pattern in _WANTS.items() if re.search(pattern, said, re.IGNORECASE))
    return next((Unanswered(call.command or "", own[0], name) for name in wants), None)
