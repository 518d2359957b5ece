"""Tell a program's notice that it cannot work from an agent's answer."""

import re

from evolution.domain.candidate import Candidate
from evolution.domain.case import Case
from evolution.domain.errors import CallError
from evolution.domain.rollout import Reply
from evolution.text.lines import words

_MAX_CHARS, _FEWEST_WORDS = 500, 4
_NOTICE = re.compile(
    r"not (?:logged|signed)[ -]in|not authenticated|(?:logged|signed) out|login required"
    r"|(?:please|must|need to) (?:log ?in|sign in|(?:re-?)?authenticate)"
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


def refuse_a_notice(reply: Reply, case: Case, candidate: Candidate) -> None:
    """Raises CallError if no model can have written the reply. A case may be about logins."""
    did_something = reply.usage.output_tokens or reply.tool_calls or reply.stand_in_calls
    if did_something or reply.files or len(reply.text) > _MAX_CHARS:
        return
    found = _NOTICE.search(reply.text)
    if not found or len(words(reply.text)) < _FEWEST_WORDS:
        return
    own = [
        str(case.as_written()),
        *(data.decode(errors="replace") for data in candidate.files.values()),
    ]
    if not any(found[0].casefold() in text.casefold() for text in own):
        raise CallError(
            f"the agent gave a notice in place of an answer: {' '.join(reply.text.split())!r}. "
            "Run it once by hand, and do what it asks"
        )
