"""Whether words answer the question at all. They are taken to, unless they show a program or another language."""

import re

from numhal.protocol.records import Subject
from numhal.readers.objects import mentions
from numhal.readers.phrases import word_set

_WORD = re.compile(r"[^\W\d_]+")
PICTURE = r"(?:picture|photo|photograph|image|scene|frame|shot|view)"


# Words that other languages in Latin script do not use.
_ENGLISH = word_set(
    "the there this that these those they them their it its you your my and but with without from about around only "
    "just exactly approximately roughly see seen count counts number answer picture photo visible shows shown appear "
    "appears seem seems look looks like would could should can cannot not one two three four five six seven eight "
    "nine ten zero none any each both which what here than more some other think say guess estimate maybe perhaps "
    "probably likely actually yes sure okay well wait therefore thus hence altogether overall found have be were how "
    "many least all same equal correct right true wrong false if after upon though although because very i"
)
_ENGLISH_ENDING = re.compile(r"[a-z]{3}(?:ing|ed|ly|ful)$")
_FOREIGN = word_set(
    "hay al menos mas más unos unas hasta entre los las el una y o il ya au aux moins ou une des les et sur dans de "
    "du es gibt sind mindestens mehr oder und etwa bis ich sehe der das im ci sono almeno più piu di che pelo mais em "
    "na er zijn minstens meer het een ada atau lebih setidaknya co najmniej az minst"
)
# All that an answer needs besides its value.
_ANSWERING = _ENGLISH - {"with", "without", "from", "other", "least"} | word_set(
    "a an i d s m t ll re ve we me is isn are aren was am do don doesn does has in of on at to as by or so no ok oh "
    "hmm total totals final result response output prediction conclusion verdict best approx single whole given "
    "provided based according image photograph scene frame present depicted pictured clearly partially fully "
    "certainly definitely indeed absolutely quite entirely completely totally really course good reasonable believe "
    "go make makes making comes get counted counting detected identified let quantity amount correction mean sorry "
    "object objects item items instance instances such eleven twelve dozen hundred statement claim question agree "
    "disagree incorrect accurate inaccurate untrue mistaken affirmative yeah yep yup nope doubt identical equally "
    "numerous tie tied neither larger greater numbers now again will far for value"
)
_ADVERB = re.compile(r"(?!unlikely|hardly|scarcely|family)[a-z]{4,}ly")
_REASON = re.compile(r"[,;(]| (?:-|as|because|since|but) ")
# Words that no program's notice has.
ABOUT_THE_PICTURE = re.compile(
    r"\bthere (?:are|is) (?!an? |no )|\bi (?:can |only )?(?:see|count|miscount)"
    r"|\b(?:in (?:the|this) (?:picture|photo|image)|(?:picture|photo|image) (?:shows|contains))\b",
    re.IGNORECASE,
)
_OF_ANSWERING = re.compile(
    rf"\b(?:(?:in|on|at|from|examining) (?:the|this|your)(?: \w+)? {PICTURE}|{PICTURE} (?:shows|contains|depicts"
    r"|features)|(?:i|me|we|let's|i'll)(?: \w+){0,2} (?:see|count|counted|look|think)|counting|visible|statement"
    r"|claim|answer|there (?:are|is)|(?:left|right|foreground|background)(?= and\b|,)|on the (?:left|right))\b"
)
MACHINERY = (
    r"api|backend|billing|connection|context|cuda|cu(?:blas|dnn)\w*|deadline|endpoint|engine|gateway|generation|gpu|hip"
    r"|http|inference|memory|model|mps|network|operation|proxy|quota|rate|requests?|resource|response|retry|retries"
    r"|attempts?|server|service|ssl|status|tokens|upstream|worker|balance|authentication|seconds|\d+m?s"
)
TROUBLE = (
    r"aborted|bad|busy|cancell?ed|closed|crashed|died|disconnected|errors?|exceed(?:ed|s)|exhausted|expired"
    r"|fail(?:ed|ure)|incorrect|insufficient|invalid|limit(?:ed)?|lost|no healthy|not found|out of|overloaded|refused"
    r"|reset|timed out|time-?out|too (?:many|low|large|long)|unavailable|unreachable|maximum"
)
# Too weak to stop a run, and enough to take no answer from among them.
_OF_A_PROGRAM = re.compile(
    rf"\b(?!incorrect\b(?! \w))(?:{MACHINERY}|{TROUBLE}|\w+error|exception|warning|code|exit|signal|queued?|job|task"
    r"|process|thread|pid|port|id|version|index|batch|shard|tensor|channels|cached?|stream\w*|file|disk|device|url|key"
    r"|config\w*|param\w*|usage|credits?|latency|elapsed|progress|pending|remaining|success|(?:un)?expected|received"
    r"|returned|unsupported|missing|killed|stopped|skipped|blocked|denied|flagged|filtered|policy|safe(?:ty)?:|done:"
    r"|gave up|please|try again|retrying|loading|(?:down|up)load\w*"
    r"|(?:not be|unable to|cannot|could not) (?:load|open|read|decode|fetch|process|parse)\w*)(?!\w)"
)
_NO_PICTURE = re.compile(
    r"(?:\bno|(?:\bnot|n't|\bcannot|\bunable to) (?:\w+ )?(?:see|view|access|provide|attach|upload|receive|share)\w*"
    r" (?:an?|any|the|your)) (?:image|picture|photo)s?(?:[.,;]|$| (?:here|to|for me|so)\b"
    r"|(?: \w+){0,2} (?:provided|attached|uploaded|given|shared|received|available)\b)"
)


def is_only_an_answer(words: str) -> bool:
    """Whether lower-case words say nothing of their own, as in "I'd say it's about"."""
    return all(word in _ANSWERING or _ADVERB.fullmatch(word) for word in _WORD.findall(words))


def opens_as_an_answer(sentence: str) -> bool:
    return is_only_an_answer(_REASON.split(sentence)[0])


def is_on_topic(text: str, *asked: Subject) -> bool:
    """Whether lower-case text speaks of the picture, of looking at it, or of what was asked about."""
    if ABOUT_THE_PICTURE.search(text) or _OF_ANSWERING.search(text):
        return True
    return any(mention.name for mention in mentions(text, *asked))


def speaks_of_a_program(text: str) -> bool:
    return bool(_OF_A_PROGRAM.search(text))


def is_a_notice(text: str, *asked: Subject) -> bool:
    """Whether lower-case text speaks of machinery or trouble, and not of the question."""
    return speaks_of_a_program(text) and not is_on_topic(text, *asked)


def lacks_the_picture(text: str) -> bool:
    """Whether the model says that it got none. To see nothing then is no answer."""
    return bool(_NO_PICTURE.search(text.lower()))


def is_english(words: str) -> bool:
    return _english_over_foreign(words) > 0


def is_foreign(words: str) -> bool:
    """Neither this nor `is_english` holds of a few nouns and adjectives."""
    return _english_over_foreign(words) < 0


def _english_over_foreign(words: str) -> int:
    return sum(
        -1 if word in _FOREIGN or not word.isascii() else word in _ENGLISH or bool(_ENGLISH_ENDING.search(word))
        for word in _WORD.findall(words)
    )
