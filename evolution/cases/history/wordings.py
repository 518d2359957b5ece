"""How people word things to an agent, in English. Each pattern reads what `plain` gives."""

import re

_SEARCHED_CHARS = 600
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


def plain(message: str) -> str:
    """Its start, in lower case, without quoted code, and with its contractions written out."""
    text = message[: 4 * _SEARCHED_CHARS].strip().casefold().replace("’", "'")
    for pattern, replacement in _WRITTEN_OUT:
        text = re.sub(pattern, replacement, text, flags=re.DOTALL | re.MULTILINE)
    return text.strip()[:_SEARCHED_CHARS]


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


_CLAUSE = r"(?:^|[.!?,;:] |- )(?:(?:and|but|also|so|just|please|pls|ok|okay|hey|hm+|um+|oh),? )*"
_THEIRS = r"(?:that|this|it|these|those|they|(?:the|your|that|this|those|these)(?: [\w'-]+){1,3})"
_GOOD = (
    r"(?:perfect|great|good|fine|nice|lovely|brilliant|excellent|awesome|amazing|ideal|neat|better"
    r"|right|correct|helpful|useful|handy|clear|fast|quick|spot on|enough|ok|okay|green|sorted"
    r"|wonderful|fantastic|superb?|splendid|beautiful|clever|thorough|interesting|impressive)"
)

OWN_SLIP = _any(
    r"\bmy (?:own )?(?:bad|mistake|fault|error|typo|slip|apologies|\w+ was wrong)\b",
    r"\b(?:oops|whoops|scratch that|second thoughts?|changed my mind|change of plans?)\b",
    r"\b(?:typo|mistake|error|slip) (?:on my|in my (?:last |first )?(?:message|request))",
    r"\b(?:that|it|this)(?: one)?(?:'s| is| was) (?:on me|me\b)|^\W*(?:\*\w|typo\b)",
    r"\bi (?:\w+ )?(?:mis(?:typed|spoke|read|remembered)|was wrong|mixed|muddled|messed|confused)",
    r"\bi (?:got|read|spelt|spelled|wrote|typed|counted|had|remembered) (?:\w+ ){1,3}wrong",
    r"\bi (?:\w+ )?(?:gave|sent|pasted|typed|wrote|told|attached|had|copied|linked|used|put)"
    r" (?:you )?(?:the|a|an) (?:wrong|old)",
    r"\bi (?:forgot|meant to|should have|did not (?:say|mention)(?! you| to))\b|^\W*forgot to\b",
    r"\bsorry\b[^.!?]{0,20}[.!]? ?(?:i meant?|(?<!is )(?<!are )wrong|make (?:that|it))\b",
    r"\bi meant\b.{0,40}\bsorry",
    r"\bi (?:just )?(?:made an? (?:\w+ )?(?:typo|mistake|error)|accidentally|mistakenly|goofed)",
    r"\bi (?:said|typed|wrote|put|asked for)\b(?:(?!\byou)[^.!?]){1,40}"
    r"\b(?:by (?:mistake|accident)|(?:but|when) (?:i )?meant)\b",
    r"\bi (?:was \w+ing (?:at|of|from|in)|asked for|said|picked|chose|named) the wrong\b",
    r"\b(?:(?:wrong \w+|mix-?up|mistake|error) on my (?:end|side|part)|silly me|my mix-?up)\b",
    r"^\W*(?:(?:no|wait|oh|ah)\W+)*(?:sorry|apologies|pardon me)\W+"
    r"(?:i meant|(?:that|it) should (?:have been|be|read)|(?!wrong|no\b)\w+\W*$)",
)
HARMLESS = _any(
    r"\bno (?:worries|problems?|rush|hurry|complaints?|notes|changes?|further|issues?)\b",
    r"\b(?:no (?:wonder|way|mistakes?|errors)|not (?:a problem|to worry|urgent)|always a pleasure)",
    r"\bcan not (?:thank|wait|believe how)|\bwanted to (?:say|thank)|\bshould (?:do"
    r"|be (?:fine|ok))",
    r"\bdo not (?:forget|let me|wait|stop)\b|\bi (?:asked|told|said \w+ to) (?:him|her|them)\b",
    r"\b(?:no|nope|nah)\W+(?:i think |i guess )?(?:thanks?\b|all (?:good|set|done)"
    r"|(?:i am|we are) (?:all )?(?:good|fine|done|set|ok|happy)|you (?:are|did) (?:fine|good|well)"
    r"|nothing\b|no more\b|not (?:now|yet|today|for now)|no need|go (?:ahead|on)|i will\b"
    r"|you are right"
    r"|(?:that|it) (?:covers|works|helps)|(?:that|it) (?:is|will be|will do|looks)"
    rf" ?(?:all|it|everything|{_GOOD}|(?=\W*$)))",
    r"\bno more (?:questions|for|today)|\bno need\b(?! for the)|\bdo not need any"
    r"|\bcould not (?:be|have)",
    r"\b(?:do not (?:worry|bother|mind)|never ?mind|not (?:too |half |a )?bad)",
    r"\bnothing (?!happen|load|show|work|change|c[ao]me)(?:is )?\w+",
    r"\byou (?:(?:did not|never|do not) miss|(?:are|were) right|nailed|got it\b(?! wrong))",
    r"\bi (?:\w+ )?(?:never (?:have|knew|thought)|always (?:forget|wondered))"
    r"|\bas (?:always|usual)",
    r"\b(?:(?:exactly|just|is|precisely|as) (?:what|how|as)|all|everything|the one) i (?:was )?"
    r"(?:asked|wanted|meant|expected|said|needed|hoping|after)",
    r"\bwhat(?: is| went)? (?:wrong|missing|broken)\b|\bnext time,? (?:i|we) will\b",
    rf"\b(?:that|it|this) (?:is|was|looks) (?:\w+ly |much |very |all )?(?:{_GOOD}|it|the one)\b",
    r"\bnever (?:seen|knew|heard|thought)\b",
    r"\b(?:that|it) work(?:s|ed)\b|\bthanks? (?:you )?again\b|\bsame again\b",
)
BLAME = _any(
    r"\byou(?: have| had| are| were)? (?:\w+ly |just |still |also |even "
    r"|always )?(?:forg[eo]t\w*|miss\w*"
    r"|dropped|ignor\w+|broke\w*|left (?:out|off)|skip\w+|omitted|overlooked|mis[a-z]{4,}|messed"
    r"|mixed|confus\w+|made (?:\w+ ){0,2}up|invented|hallucinat\w+|failed|wiped|overwr\w+|keep \w+"
    r"|never|did not|not (?:supposed|meant|allowed)|should(?: not)? have|supposed to|went ahead)\b",
    r"\byou have not\b|\byou\b[^.!?]{0,60}\b(?:wrong|incorrect\w*|without (?:ask|check|my|tell))",
    r"\b(?:why (?:\w+ ){0,2}(?:did|would|are|have|do) (?:not )?you|who (?:told|asked|said) you)\b",
    r"\bi (?:did not|never) (?:ask|say|said|tell|told|want|approve|agree)|\bnobody (?:asked|told)",
    rf"\b{_THEIRS} (?:is|are|was|were|looks?|seems?) (?:\w+ )?(?:(?<!not )wrong|incorrect"
    r"|not (?:\w+ )?(?:right|correct|true|what|how|the (?:right|one)))\b|\bnot what i\b",
)
DENIAL = _any(
    r"^\W*(?:(?:oh|um+|uh|hm+|er+|wait|actually|well|sorry)\W+)?"
    r"(?:no+|nope|nah)\b\s*(?:[,.!:;-]|$|that|it\b|you|not\b|no\b|i\b|wait|the\b|we\b|do not)",
)
OBJECTION = _any(
    r"^\W*(?:ugh|argh|wtf|yikes|oh (?:dear|no)|uh oh|come on|seriously|close|almost"
    r"|nearly|nice try|bad idea)\s*(?:[,.!?-]| but)",
    r"^\W*(?:stop\s*(?:[,.!-]|$)|actually,? (?:it|that|the|we|no|i meant)\b)",
    r"^\W*not (?!sure|now|yet)\w|\b(?:would you mind not|(?:second|third|\w+th) time you)\b",
    rf"{_CLAUSE}(?:wrong|incorrect|not (?:quite|like|that|really|good enough)|try (?:\w+ )?again"
    r"|undo|revert (?:that|it|this|your)|redo|start (?:over|again)|(?:roll|put|change) \w+ back"
    r"|(?:stop|quit) \w+ing|(?:i )?still (?:not|no|\w+ing|wrong|broken|the same|too|get|see)"
    r"|same (?:error|problem|mistake|issue)|again[,:!]|(?:can|could"
    r"|would) you (?:please )?(?:not|stop))\b",
    r"\bi (?:am not (?:\w+ )?(?:happy|keen|convinced)|do not (?:think (?:that|this"
    r"|it|so|the)|agree)"
    r"|disagree|hate|(?:only|just) (?:needed|wanted))\b",
    rf"\b{_GOOD},? (?:except|apart from)\b|^\W*(?:how is that relevant|you call that|try harder)",
    r"^\W*(?:is|was|are|should|did) not (?!know|realise|realize|expect)",
    r"\bi(?: have| had)? (?:\w+ly |already |just |did )?(?:said|meant|asked|told you|wanted)\b",
    r"\b(?:how many times|(?:next time|from now on|going forward|in (?:the )?future)\b(?!\W*$))",
    r"\b(?:that|it|this|still) (?:did|does) not (?:work|help|match|answer|make sense|follow)",
    r"\bdid not i (?:say|tell|ask)|\bi (?:would have )?(?:needed|expected"
    r"|was (?:expecting|hoping))",
    r"\b(?:supposed|meant) to\b|\bshould(?: not)? have (?:been|\w+ed)\b",
)
FAULT = _any(
    r"\btoo (?:long|short|many|much|few|little|verbose|wordy|vague|formal|casual|harsh|\w+ly)\b",
    r"\b(?:way|far|much|bit|is|are|was) too \w+|\bwall of text",
    r"\b(?:wrong|incorrect|mistaken?|missing|outdated|out of date|useless|unreadable|broken"
    r"|backwards|swapped|garbled|cut off|made up|irrelevant|unacceptable|nonsense|a mess)\b",
)
DEMAND = _any(
    rf"{_CLAUSE}(?:do not|never|always|avoid|we (?:\w+ )?(?:do not|never|always|use|only|call)"
    r"|(?:i|we)(?: would)? (?:prefer|rather|can not|never want|do not (?:want|see|need|like)"
    r"|(?:like|want|need) you to (?:ask|check with|stop|always|never|not))"
    r"|where (?:is|are|did) (?:the(?! \w+est\b)|my|your)|check your|(?:just|only) give me"
    r"|what happened to|are you sure|is that really"
    r"|(?:did|have) you (?:even|actually|.* at all)"
    r"|there (?:is|are|was|were) no|i (?:see|got) no|you (?:need|have to|must|should|can not|only)"
    r"|ask (?:me )?(?:first|before)|(?:check|confirm) with me|no \w+.*please|less|fewer|shorter)\b",
    r"\b(?:rather than|without (?:ask|check|tell|runn|wait)ing)\b|[\w\"'`)], not (?!sure)",
    r"\b(?:should (?:be|go|not)|does not exist|no such|not found|did not work)\b",
    r"\byou\b[^.!?]{0,60}\b(?:again|twice)\b|\b(?:again|still)\W*$",
    r"\bwhy (?:is|are|was|were) (?:there|it|this|these|everything)\b|\b(?:be|bit) (?:less|more)\b",
    r"\byou\b[^.!?]{0,40}\bbefore i\b|\bbetter (?:without|if)\b|\bi (?:get|got) an? (?:\d|error)",
    r"\bmake (?:it|them|that|this|the) (?:\w+ ){0,2}(?:\w+er|less|more)\b",
)
NEW_REQUEST = _any(
    rf"^\W*(?:(?:thanks?(?: you)?|thx|ty|cheers|cool|yes|{_GOOD}|got it|looks good|that works|and"
    r"|please)\W+)*"
    r"(?:now(?! (?:it|that|i|there|nothing|the(?: \w+){1,2} (?:is|are|does|do"
    r"|\w+s)\b))|next(?! time)|then|also|another|one more|same for"
    r"|(?:do|use) the same|(?:can|could|would|will) you (?:also|now|tell|explain|check|find|look)"
    r"|what(?! happened|[?!])|how(?! many times)|which|when|who|is(?! that really)|are(?! you)|does"
    r"|should(?! have| not| be)|why (?:does|do)|let's|help me|i need|my(?!.*, not )|here is"
    r"|go ahead"
    r"|write|draft|create|review|find|search|look (?:at|up|into)|check(?! with| your)|summari[sz]e"
    r"|explain|show|list|tell|book|send|open|debug|fix|translate)\b",
)
ASKS_FOR_MORE = _any(
    r"\b(?:(?:can|could|would) you (?:\w+ )?(?:find|look|check|take|help|review|do|send|tell|see)"
    r"|(?:is|the) next|next(?: one| up| week|(?=\W*$))|(?:one|two|few) more|as well|also"
    r"|too\b(?! \w)"
    r"|too please|the same (?:for|with)|fyi|tomorrow|later)\b"
)
PRAISE = _any(
    r"^\W*(?:(?:oh|ah|wow|ha|very|much|so|all)\W+)*"
    rf"(?:thanks?|thx|ty|cheers|cool|yes|yep|yeah|lgtm|got it|{_GOOD}|(?:looks|sounds) {_GOOD}"
    r"|that (?:works|worked|will do|did|helps)|that is (?:it|all)|you are right|ah|interesting)\b"
)
CONTENT = _any(
    rf"\b(?:{_GOOD}|thanks?|cheers|love[ds]?|liked|happy|glad|help(?:s|ed)?|work(?:s|ed)|well|fixed"
    r"|pass(?:es|ed|ing)?|makes sense|explains|answers (?:it|my|that)|saved|solved"
    r"|the trick|done|appreciated?"
    r"|delighted|pleased|thrilled|impressed|grateful|approved|agree[sd]?|confirmed"
    r"|accepted|succe\w+"
    r"|smoothly|on time|in time|sorts|covers|settles|clears|checks out|matches|ready|easy|plenty"
    r"|exactly|a (?:star|lifesaver|relief)|all (?:for|i)|will do|went through|arrived)\b",
    r"\b(?:funny|gold|painless|news to me|what i thought|reminds me|did it|my day)",
)
NEWS = _any(
    r"^(?:it|they|he|she|every\w+|(?:that|the|our)(?: (?!is |are )\w+){0,2})"
    r"(?: all| just| already| has| have| been)* "
    r"(?:\w\w+[^e]ed|left|went|came|got|took|made|sent|said|wrote|ran|paid|has it)\b",
    r"(?<!you) (?:is|are) (?:\w+ing|on (?:its|their) way|here|live|up)\b|\bwill\b",
    r"\b(?:now|already|soon|tonight|in \w+ minutes)\W*$",
)
"""A remark on the work says what it is. What has happened, or is under way, is only news."""
GOES_ON = _any(
    r"^(?:the (?:\w+ )?(?:one|option)|option \w+|that one|(?:one|two|three"
    r"|\d+) \w+)(?: please)?\W*$",
    r"^(?:keep (?:going|me|an eye|it up|on|at it)|use (?:that|this|whichever|whatever|either)"
    r"|drop me|follow up|(?:put|quote) (?:it|that|this) (?:in|on) (?:the|my))\b",
    r"\b(?:when(?:ever)?|once) (?:you|it)|\bwe are (?:done|finished)",
)
"""A choice or a further step, in words that could otherwise be an instruction on the work."""
TROUBLE = _any(
    r"\b(?:not|no|never|none|nothing|hardly|only|still|because|should|must|instead|twice|worse|old"
    r"|fail\w*|crash\w*|br[eo]aks?|broke|errors?|reject\w+|refus\w+|bounc\w+|complain\w+|closed"
    r"|gone|empty|blank|dead|late|lost|away|came back|out of|off by|confusing|annoying"
    r"|misleading)\b"
)
BUT = _any(r"\b(?:but|though|however|except|although|one thing)\b")
REMARK = _any(
    r"^(?:the|this|that|those|these|it|they|there|your|our|half|none|some|most"
    r"|every\w*|(?:one|two|three) of)\b",
    r"^you (?:have |just |are )?(?:\w+ed|\w+ing|did|put|sent|wrote|gave|ran|made|took|got"
    r"|left|set|said)\b",
    r"^(?!i |we |here |my |you are an? )(?:[\w'-]+ ){1,4}(?:is|are|was|were|go(?:es)?"
    r"|comes?|starts?|ends?"
    r"|belongs?|must|never|always|would have|needs?|has to|have to|should|sounds?|reads?|looks?)\b",
    r"^(?:now )?nothing\b|^we \w+ (?:every|all|each)\b|^\w+ (?:[\w'-]+ ){1,3}in \w+,? please\W*$",
    r"^(?:needs?|lacks|only|without|more|bit|a bit|way)\b|\binstead\b"
    r"|^(?:[\w-]+,? ){1,4}please\W*$",
    r"^(?:re(?:write|word|phrase|move|place|order|do)|use|keep|put|stick|cite|drop"
    r"|lose|cut|skip|trim"
    r"|leave (?:out|off|the)|take out|shorten|spell|lead with|start with|include|follow|mention"
    r"|round|quote|sort|tone|be|limit|wait for|give me (?:just|only|.* first)"
    r"|make sure|remember)\b",
)
"""At the start of a sentence: it says something of the work, or how it should be done."""
FILLER = _any(r"^(?:\W*(?:and|but|so|just|please|pls|hey|hm+|um+|er+|oh|wait|hang on|sorry)\b)*\W*")
ADMISSION = _any(
    r"^.{0,40}\b(?:you are (?:\w+ )?(?:right|correct)|my (?:mistake|apolog\w+|bad)|i apologi[sz]e"
    r"|apologies|sorry(?:[,.!]| about| for| -)(?! (?:but )?i can)|good catch"
    r"|i should(?: not)? have)"
)
ASKED_BACK = _any(r"(?<!else)(?<!help)\?\W*$")
CHANGE_OF_SUBJECT = _any(
    r"^(?!you ).{0,30}\b(?:unrelated|by the way|btw|separately|(?:another|different|new|other)"
    r" (?:topic|question|subject|note|matter)|something else|moving on|switching)\b"
)
REFERS_BACK = _any(
    r"\b(?:it|its|that|this|these|those|them|they|one|ones|same|also|too|again|and|now|next|then"
    r"|there|yes|you|your|go ahead|more)\b"
)
