"""Tell a program's notice that it cannot work from an agent's answer."""

import re
from collections.abc import Sequence

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import CallError, InputError
from evolution.domain.rollout import Reply, Rollout
from evolution.text.lines import shorten, words
from evolution.text.secrets import scrub

_MAX_CHARS, _FEWEST_WORDS = 500, 4
_NOTICE = re.compile(
    r"not (?:logged|signed)[ -]in|not authenticated|(?:logged|signed) out|login required"
    r"|run \W?(?:\w+ ){0,2}/?login"
    r"|(?:invalid|missing|expired|incorrect|no) (?:\w+ )?(?:api[ _-]?key|credentials)"
    r"|api[ _-]?key (?:is )?(?:not (?:set|found|configured)|missing|invalid|required)"
    r"|(?:login|session|token|subscription|trial) (?:has )?expired"
    r"|authentication[ _](?:failed|required|error)"
    r"|credit balance|(?:insufficient|out of) (?:credits?|quota)|quota exceeded"
    r"|exceeded your (?:current )?quota"
    r"|(?:usage|rate|weekly|session) limit (?:has been |was )?(?:reached|exceeded)"
    r"|(?:hit|reached) your (?:\w+ )?limit"
    r"|api error\W+[45]\d\d|40[13] (?:unauthorized|forbidden)",
    re.IGNORECASE,
)
_PLEA = re.compile(r"(?:please|must|need to) (?:log ?in|sign in|(?:re-?)?authenticate)", re.I)
"""A right answer may say this too."""
_OF_AN_ACCOUNT = re.compile(
    r"\b(?:(?:log|sign)(?:ged|ed)?[ -](?:in|out|on)\b|\w+ login|login \w+|auth\b"
    r"|(?:un|re-?)?authenti|(?:access|auth\w*) token|(?:un|not )authori[sz]ed|access denied"
    r"|api[ _-]?key|credentials"
    r"|(?:session|trial|licen[cs]e|token|subscription)\b.{0,20}\b(?:ended|expired|required|revoked)"
    r"|upgrade (?:your|to)|(?:usage|rate|daily|monthly|message) limit|\w+ (?:quota|credits))",
    re.IGNORECASE,
)
"""Too loose for one reply, but enough for one that every case gets."""
_VARIES = re.compile(r"https?://\S+|\S*\d\S*")
ROLLOUTS_ALIKE = 6, 12, 24
"""The lengths at which a run's log is looked at. Repeats of few cases may come first."""


def refuse_a_notice(reply: Reply, case: Case, candidate: Candidate, *, passed: bool) -> None:
    """Raises CallError if no model can have written the reply. A case may be about logins."""
    if reply.usage.output_tokens or _did_something(reply) or len(reply.text) > _MAX_CHARS:
        return
    found = _NOTICE.search(reply.text) or (None if passed else _PLEA.search(reply.text))
    if found and len(words(reply.text)) >= _FEWEST_WORDS and not _is_own(found, case, candidate):
        raise CallError(_told(reply.text))


def refuse_a_silent_notice(stderr: str) -> None:
    """For a command that ended well and printed no reply. A long log may quote anything."""
    if len(stderr) <= _MAX_CHARS and (_NOTICE.search(stderr) or _PLEA.search(stderr)):
        raise CallError(_told(stderr))


def one_notice(log: Sequence[Rollout], case: Case, candidate: Candidate) -> InputError | None:
    """If that is all that the agent has said, whatever its words or its length."""
    text = only_reply(log) or ""
    found = _OF_AN_ACCOUNT.search(text) or _NOTICE.search(text)
    return InputError(f"{_told(text)}.") if found and not _is_own(found, case, candidate) else None


def only_reply(log: Sequence[Rollout]) -> str | None:
    """What several cases all got and failed by, but for its numbers and addresses."""
    gists = {tuple(w for w in words(_VARIES.sub("", r.reply.text)) if w.isalpha()) for r in log}
    is_idle = not any(r.passed or _did_something(r.reply) for r in log)
    is_one = len(gists) == 1 and any(gists) and len({r.case_key for r in log}) > 2
    return log[0].reply.text if is_one and is_idle else None


def _did_something(reply: Reply) -> bool:
    return bool(reply.tool_calls or reply.stand_in_calls or reply.files)


def _is_own(found: re.Match[str], case: Case, candidate: Candidate) -> bool:
    files = (data.decode(errors="replace") for data in candidate.files.values())
    return any(found[0].casefold() in text.casefold() for text in (str(case.as_written()), *files))


def _told(notice: str) -> str:
    said = shorten(scrub(" ".join(notice.split())), _MAX_CHARS)
    return (
        f"the agent gave a notice in place of an answer: {said!r}. "
        "Run it once by hand, and do what it asks"
    )
