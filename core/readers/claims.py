"""What each number in a reply claims: of which object, how firmly, and whether as the last word."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from numhal.items import Name
from numhal.readers.numerals import Numeral, numerals
from numhal.readers.objects import mentions
from numhal.readers.text import ANNOUNCEMENT, is_doubted

_CONTEXT = 90
_ABOUT = r"(?:(?:about|around|approximately|roughly|exactly|only|just|likely|probably|clearly|indeed|of) |~ ?){0,3}"
_THERE_ARE = r"(?:(?:there (?:are|is|appears? to be)|there's|(?:i|we) (?:can )?(?:see|count|have)|it's|it is|that's) )?"
_TOTAL_BEFORE = re.compile(
    rf"(?:{ANNOUNCEMENT}|(?:^|[.,:;\n] ?|\b(?:so|and) )(?:in total|in all|altogether|overall|all together)[,:]? ?"
    r"|(?<!in )\btotal(?:s|l?ing)?(?: (?:count|number))?(?: of(?: [a-z]+){1,9}?)?(?: is| are| to| comes to"
    r"| would be)? ?[:=]?\s?"
    r"|\b(?:final count|in a single number|single number)(?: is)? ?:?\s?|\b(?:that makes|making(?: it)?) |= ?)"
    rf"{_THERE_ARE}{_ABOUT}$"
)
_TOTAL_AFTER = re.compile(r"(?: (?!and\b|but\b)[a-z]+){0,6}?,? (?:in total|in all|altogether|total(?! of| ?:| is))\b")
_CONCLUSION_BEFORE = re.compile(
    r"\b(?:so|therefore|thus|hence|actually|wait|correction|i mean|on closer (?:look|inspection)|however,? only"
    r"|but only)"
    rf"[,:]? (?:(?:no|actually|in (?:this|the) \w+),? )?{_THERE_ARE}(?:actually )?{_ABOUT}$"
)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:at least|at most|(?:more|less|fewer|greater) than|over|under|up to|upwards of|between) |[<>≤≥] ?)$"
)
_BOUND_AFTER = re.compile(r"\+(?! ?\d)|-plus|(?: [a-z]+){0,2}? or (?:more|fewer|less)\b|(?: [a-z]+){0,2}? and a half")
_ALTERNATIVE = re.compile(
    r" ?[-/~] ?|,? ?|[ -]to[ -]|(?: [a-z]+){0,6}?[,.]? \(?(?:(?:or|but|and) )?(?:or|maybe|possibly|perhaps)(?: even"
    r"| more like)? "
)
_PHRASE = re.compile(r"\)?(?: \(\d+\))?((?:,? [a-z][\w'-]*){0,6})")
_PHRASE_END = re.compile(
    r"\b(?:in|on|at|by|near|next|to|with|without|from|for|behind|beside|under|above|inside|around|and|or|but|so|is|are"
    r"|was|were|that|which|who|there|here|can|has|have|as|if|because|since|the|an?|i|it|they|total|altogether|more)\b"
)
_NO_NOUN = re.compile(
    r"\b(?:of|them|those|these|visible|present|shown|seen|pictured|depicted|only|exactly|clearly|partially|objects?"
    r"|items?|instances?|such|\w+ing)\b|,"
)
# What joins a name to the number after it: "dogs: 3", "the number of dogs in the picture is 3".
_NAME_TO_NUMBER = re.compile(
    rf"(?: count)? ?[:=(|-] ?{_ABOUT}|(?: [a-z]+){{0,7}}? (?:is|are|equals|would be):?\s{_ABOUT}"
)
CLAUSE_END = re.compile(r"\s*(?:[.!\n)]|$)")
_COUNTED_ONE = re.compile(
    r"(?:^|[.:;,(=\n-]|\b(?:is|are|be|(?:only|just)(?: the)?|exactly|see|count|and|but|so|shows|has|of)|'s) ?$"
)


class Claim(NamedTuple):
    """A number in a reply, and what the words around it make of it."""

    start: int
    end: int
    # None where the number is a hedge, a bound or no count.
    value: int | None
    of: Literal["asked", "nothing", "unknown", "other"]
    final: bool


def claims_in(text: str, name: Name) -> Iterator[Claim]:
    found = list(numerals(text))
    at = 0
    while at < len(found):
        first = last = found[at]
        hedged = False
        at += 1
        while at < len(found) and _is_alternative(text, last, found[at]):
            hedged |= found[at].value != first.value
            last = found[at]
            at += 1
        before, after = text[max(first.start - _CONTEXT, 0) : first.start], text[last.end : last.end + _CONTEXT]
        subject = _subject(before, after, name)
        word = text[first.start : last.end]
        if word in ("no", "any") and subject != "asked":
            continue
        if word == "one" and subject == "nothing" and not _COUNTED_ONE.search(before):
            continue
        if is_doubted(text, first.start):
            continue
        hedged |= bool(_BOUND_BEFORE.search(before) or _BOUND_AFTER.match(after))
        ends_clause = bool(CLAUSE_END.match(after))
        is_addend = bool(re.match(r"(?: [a-z]+){0,3} ?(?:\([^()]*\) ?)?[+=]", after))
        alone_at_end = before.endswith("\n") and not text[last.end : last.end + 3].strip(".")
        concluded = _CONCLUSION_BEFORE.search(before) and (ends_clause or subject == "asked")
        final = alone_at_end or concluded or _TOTAL_BEFORE.search(before) or _TOTAL_AFTER.match(after)
        if not is_addend:
            yield Claim(first.start, last.end, None if hedged else first.value, subject, bool(final))


def _is_alternative(text: str, one: Numeral, other: Numeral) -> bool:
    """Whether two numbers stand as one hedge ("2 or 3", "2-3") or one enumeration ("1, 2, 3")."""
    between = text[one.end : other.start]
    if between == " and ":
        return text.endswith("between ", 0, one.start)
    # "3, two of them brown" goes on to say something else.
    restarts = between == ", " and text[one.start].isdigit() != text[other.start].isdigit()
    return len(between) < _CONTEXT and not restarts and bool(_ALTERNATIVE.fullmatch(between))


# A reply that loops has the same words around hundreds of numbers.
@lru_cache(maxsize=1024)
def _subject(before: str, after: str, name: Name) -> Literal["asked", "nothing", "unknown", "other"]:
    """What a number counts: the noun after it, or else the one that it is attached to."""
    found = _PHRASE.match(after)
    words = found[1] if found and not found[1].startswith(",") else ""
    # Names may hold digits, brackets or joining words, so look for the asked one before cutting the phrase.
    opening = mentions(after, name)[:1]
    if opening and opening[0].name and after[: opening[0].start] == " ":
        words = after[: opening[0].end] + _PHRASE_END.split(re.split(r"[^\w ']", after[opening[0].end :])[0])[0]
    else:
        words = _PHRASE_END.split(re.sub(r"\b(black|white|red|blue|brown|green|yellow) and ", r"\1 ", words))[0]
    if named := mentions(words, name):
        # In "2 orange cats" and "3 dog bowls" the last of the adjoining names is the noun.
        head = named[0]
        for following in named[1:]:
            if words[head.end : following.start] == " " and not words[: head.end].endswith("s"):
                head = following
        return "asked" if head.name else "other"
    if _NO_NOUN.sub("", words).strip():
        return "unknown"
    if (named := mentions(before, name)) and _NAME_TO_NUMBER.fullmatch(before, named[-1].end):
        labelled = before[named[-1].end :].removeprefix(" count").lstrip()[:1] in ":=(|-"
        if labelled or re.search(r"\b(?:number|count) of\b", before):
            return "asked" if named[-1].name else "other"
    return "nothing"
