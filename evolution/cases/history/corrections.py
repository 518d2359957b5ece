"""Tell from its English wording what a person's next message does, without a model."""

import re

_SEARCHED_CHARS = 600


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


# These see the text as `_plain` leaves it: in lower case, with its contractions written out.
_CLAUSE = (
    r"(?:^|[.!?,;:] |- )(?:(?:and|but|also|so|just|please|pls|ok|okay|hey|hm+|um+|oh|wait),? )*"
)
_THEIRS = r"(?:that|this|it|these|those|they|(?:the|your|that|this|those|these)(?: [\w'-]+){1,3})"
_OWN_SLIP = _any(
    r"\bmy (?:own )?(?:bad|mistake|fault|error|typo|slip|apologies|\w+ was wrong)\b",
    r"\b(?:oops|whoops|scratch that|second thoughts?|changed my mind|change of plans?)\b",
    r"\b(?:typo|mistake|error) (?:on my|in my (?:last |first )?(?:message|request))",
    r"\bi (?:\w+ )?(?:mis(?:typed|spoke|read|remembered)|was wrong|mixed|got (?:\w+ ){1,2}wrong)",
    r"\bi (?:\w+ )?(?:gave|sent|pasted|typed|wrote|told|attached|had|copied) (?:you )?(?:the|a|an)"
    r" (?:wrong|old)",
    r"\bi (?:forgot to|meant to|should have|did not (?:say|mention))\b",
    r"\bsorry\b[^.!?]{0,20}[.!]? ?(?:i meant?|wrong|make (?:that|it))\b|\bi meant\b.{0,40}\bsorry",
)
_HARMLESS = _any(
    r"\bno (?:worries|problems?|rush|hurry|complaints?|notes|changes?|more|further|issues?)\b",
    r"\b(?:no|nope|nah)\W+(?:thanks?\b|i am (?:good|fine|done)|all good|we are (?:good|done)"
    r"|nothing else|not (?:now|yet|today|for now)|(?:that|it) (?:is|will be|will do|looks)"
    r" ?(?:all|it|fine|ok|okay|good|great|perfect|enough|everything|(?=\W*$)))",
    r"\b(?:do not (?:worry|bother|mind)|never ?mind|not (?:too |half )?bad|nothing (?:is )?\w+)",
    r"\byou (?:did not miss|(?:are|were) right)\b",
    r"\bi (?:\w+ )?(?:never|always|still)\b|\bas (?:always|usual)",
    r"\b(?:exactly|just|is|precisely|as) (?:what|how|as) i (?:asked|wanted|meant|expected|said)",
    r"\bwhat(?: is| went)? (?:wrong|missing|broken)\b|\bnext time,? (?:i|we) will\b",
    r"\b(?:that|it|this) (?:is|was|looks) (?:\w+ly |much |very |all )?(?:perfect|great|good|fine"
    r"|better|right|correct|helpful|useful|clear|fast|quick|it\b)|\b(?:that|it) work(?:s|ed)\b",
)
_BLAME = _any(
    r"\byou(?: have| had| are| were)? (?:\w+ly |just |still |also |even )?(?:forg[eo]t\w*|miss\w*"
    r"|dropped|ignor\w+|broke\w*|left (?:out|off)|skip\w+|omitted|overlooked|mis[a-z]{4,}|messed"
    r"|mixed|confus\w+|made (?:\w+ ){0,2}up|invented|hallucinat\w+|failed|wiped|overwr\w+|keep \w+"
    r"|never|did not|not (?:supposed|meant|allowed)|should(?: not)? have|supposed to|went ahead)\b",
    r"\byou have not\b|\byou\b[^.!?]{0,60}\b(?:wrong|incorrect\w*|without (?:ask|check|my|tell))",
    r"\b(?:why (?:\w+ ){0,2}(?:did|would|are|have|do) you|who (?:told|asked|said) you)\b",
    r"\bi (?:did not|never) (?:ask|say|said|tell|told|want|approve)|\bnobody (?:asked|told)",
    rf"\b{_THEIRS} (?:is|are|was|were|looks?|seems?) (?:\w+ )?(?:wrong|incorrect"
    r"|not (?:\w+ )?(?:right|correct|true|what|how|the (?:right|one)))\b(?<!\bnot wrong)",
    r"\bnot what i\b",
)
_DENIAL = _any(
    r"^\W*(?:(?:oh|um+|uh|hm+|er+|wait|actually|well)\W+)?"
    r"(?:no+|nope|nah)\b\s*(?:[,.!:;-]|$|that|it\b|you|not\b|no\b|i\b|wait|the\b|we\b|do not)"
)
_PLAIN = _any(
    r"^\W*(?:ugh|argh|wtf|whoa|woah|yikes|come on|seriously|close|almost|nearly)\b\s*(?:\W|but)",
    r"^\W*(?:stop\s*(?:[,.!-]|$)|actually,? (?:it|that|no|i meant)\b|not (?!sure|now|yet)\w)",
    rf"{_CLAUSE}(?:wrong|incorrect|not (?:quite|like|that|really|good enough)|try again|undo"
    r"|revert (?:that|it|this|your)|redo|start (?:over|again)|(?:roll|put|change) \w+ back"
    r"|stop (?:\w+ing)\b|quit \w+ing|still (?:not|no|\w+ing|wrong|broken|the same|too)"
    r"|same (?:error|problem|mistake|issue)|again[,:!])",
    r"\bi(?: have| had)? (?:\w+ly |already |just |did )?(?:said|meant|asked|told you|wanted)\b",
    r"\b(?:how many times|(?:next time|from now on|going forward|in (?:the )?future)\b(?!\W*$))",
    r"\b(?:that|it|this|still) (?:did|does) not (?:work|help|match|answer|make sense|follow)",
    r"\bdid not i (?:say|tell|ask)|\bi (?:needed|expected) (?:it|them|this|that|a|the)\b",
    r"\b(?:supposed|meant) to\b|\bshould(?: not)? have (?:been|\w+ed)\b",
)
_FAULT = _any(
    r"\btoo (?:long|short|many|much|few|little|verbose|wordy|vague|formal|casual|harsh|\w+ly)\b",
    r"\b(?:way|far|much|bit|is|are|was) too \w+|\bwall of text",
    r"\b(?:wrong|incorrect|mistaken?|missing|outdated|out of date|useless|unreadable|broken"
    r"|backwards|swapped|garbled|cut off|made up|irrelevant|unacceptable|nonsense|a mess)\b",
)
# Also the words of a new request, so they count only in a message that makes none.
_LIKELY = _any(
    rf"{_CLAUSE}(?:do not|never|always|avoid|we (?:\w+ )?(?:do not|never|always|use|only|call)"
    r"|(?:i|we)(?: would)? (?:prefer|rather|expected|was expecting|can not|do not (?:want|see|need"
    r"|like|think (?:that|this|it|so)))|where(?: is| are| did)|what happened to|are you sure"
    r"|there (?:is|are|was|were) no|i (?:see|got) no|only (?:the|\w+ of)|less\b|fewer|shorter"
    r"|you (?:need|have|must|should|can not|only)|did you even|ask (?:me )?(?:first|before)"
    r"|(?:remove|drop|lose|cut|skip|leave out|take out) (?:the|those|that|all)|no \w+.*please)",
    _FAULT.pattern,
    r"\b(?:instead|rather than|without (?:ask|check|tell|runn|wait)ing)\b|[\w\"'`)], not (?!sure)",
    rf"{_CLAUSE}(?:half of |none of |some of )?{_THEIRS} (?:\w+ly |still |all )?(?:should|must"
    r"|needs? to|ha(?:s|ve) (?:to|no)|ought|(?:is|are|was|were|do|does|did|has|have|will) not"
    r"|(?:is|are) off|fail\w*|crash\w*|broke|lacks?|gave (?:me )?an error|errors?|throws?|never)\b",
    r"\b(?:should (?:be|go|not)|does not exist|no such|not found|did not work)\b",
    r"\byou\b[^.!?]{0,60}\b(?:again|twice|but)\b|\b(?:again|still)\W*$",
    r"\bwhy (?:is|are|was|were) (?:there|it|this|these|everything)\b",
    r"\bmake (?:it|them|that|this) (?:\w+ ){0,2}(?:\w+er|less|more)\b",
    rf"{_CLAUSE}(?:(?:half|none|some|most|two|all) of (?:those|these|them|the|that)|(?:only )?use"
    r"|keep (?:it|them|the)|put (?:it|them|the)|you (?:\w+ )?(?:\w+ed|did|put|sent|wrote|gave|ran"
    r"|made|took|got|left)|(?:those|these|that) (?:is|are|was|were) (?:the|last|from|for|in|\d))\b",
)
_NEW_REQUEST = _any(
    r"^\W*(?:(?:thanks?(?: you)?|thx|ty|great|perfect|good|nice|cool|ok|okay|yes|right|lovely"
    r"|excellent|awesome|got it|looks good|that works|and|please)\W+)*"
    r"(?:now(?! (?:it|the|that|i|there|nothing))|next(?! time)|then|also|another|one more|same for"
    r"|do the same|(?:can|could|would|will) you (?:also|now|tell|explain|check|find|look|help)"
    r"|what|how|which|when|who|is|are(?! you)|does|should|why (?:does|do)|let's|help me|i need|my"
    r"|write|draft|create|review|find|search|look (?:at|up|into)|check|summari[sz]e|explain|show"
    r"|list|tell|book|send|open|go ahead|debug|fix|translate|here is)\b",
)
_PRAISE = _any(
    r"^\W*(?:thanks?|thx|ty|cheers|great|perfect|good|nice|cool|lovely|excellent|awesome|yes|yep"
    r"|brilliant|lgtm|ok|okay|got it|looks (?:good|great|right)|that (?:works|worked|will do|did)"
    r"|that is (?:it|all|great|perfect|good|fine|right)|you are right|ah\b)"
)
_ASKED_BACK = _any(r"(?<!else)(?<!help)\?\W*$")
_BUT = _any(r"\b(?:but|though|however|except|although|one thing)\b")
_CHANGE_OF_SUBJECT = _any(
    r"^.{0,30}\b(?:unrelated|by the way|btw|separately|(?:another|different|new|other)"
    r" (?:topic|question|subject|note|matter)|something else|moving on|switching)\b"
)
_REFERS_BACK = _any(
    r"\b(?:it|its|that|this|these|those|them|they|one|ones|same|also|too|again|and|now|next|then"
    r"|there|yes|you|your|go ahead|more)\b"
)
_WRITTEN_OUT = (
    (r"```.*?(?:```|\Z)|^>.*?$", " "),
    (r"\bcan'?t\b|\bcannot\b", "can not"),
    (r"\bwon'?t\b", "will not"),
    (r"\b(do|does|did|is|are|was|were|has|have|had|should|would|could)n'?t\b", r"\1 not"),
    (r"\b(that|it|there|where|what|here)'s\b|\b(that|where|what)s\b", r"\1\2 is"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'d\b", " would"),
    (r"'ll\b", " will"),
    (r"'m\b", " am"),
    (r"\bu\b", "you"),
    (r"\s*[—–]\s*", " - "),
    (r"\s*\n\s*", ". "),
    (r"\s+", " "),
)


def is_correction(message: str, reply: str = "") -> bool:
    """Whether it finds fault with `reply`. Mending one's own slip, or answering, does not."""
    text = _plain(message)
    rest = _HARMLESS.sub("~", text)
    if _BLAME.search(rest) and not (_OWN_SLIP.search(text) and "you" not in rest.split()):
        return not (_NEW_REQUEST.match(text) and not re.search(r"\byour?\b|\bthat\b", text))
    if _OWN_SLIP.search(text) or _CHANGE_OF_SUBJECT.match(text):
        return False
    if _PLAIN.search(rest):
        return True
    if _ASKED_BACK.search(reply[-20:]):  # "No" and "use the other" may well be the answer.
        return bool(_FAULT.search(rest)) and not _NEW_REQUEST.match(text)
    if _DENIAL.match(rest):
        return True
    is_content = (_PRAISE.match(text) or "~" in rest[:12]) and not _BUT.search(text)
    return bool(_LIKELY.search(rest)) and not (is_content or _NEW_REQUEST.match(text))


def is_pleasantry(message: str) -> bool:
    """Thanks or the like, which asks for nothing."""
    text = _plain(message)
    opens_so = _PRAISE.match(text) or _HARMLESS.match(text)
    asks = _NEW_REQUEST.match(text) or "?" in text or text.startswith(("yes", "yep"))
    return bool(opens_so) and not asks and len(text.split()) <= 8


def changes_subject(message: str, earlier: str) -> bool:
    """Whether it says so, or has nothing at all in common with what was said `earlier`."""
    text = _plain(message)
    if _CHANGE_OF_SUBJECT.match(text):
        return True
    if len(text.split()) < 4 or _REFERS_BACK.search(text) or is_correction(message):
        return False
    return not _stems(text) & _stems(earlier.casefold())


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text)} - {"what", "with", "pleas", "about"}


def _plain(message: str) -> str:
    text = message[: 4 * _SEARCHED_CHARS].strip().casefold().replace("’", "'")
    for pattern, replacement in _WRITTEN_OUT:
        text = re.sub(pattern, replacement, text, flags=re.DOTALL | re.MULTILINE)
    return text.strip()[:_SEARCHED_CHARS]
