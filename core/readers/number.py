"""Reading a count."""

import re
from functools import lru_cache

from numhal.items import Name
from numhal.readers.claims import CLAUSE_END, Claim, claims_in
from numhal.readers.objects import Mention, mentions
from numhal.readers.text import DOUBT, plain

LARGEST_COUNT = 1000

_PLAIN_NUMBER = re.compile(r"\s*(\d{1,3})\.?\s*", re.ASCII)
_ADDITION = re.compile(r"\b(?:also|another|additional|additionally|plus)\b[^.\n]*$")
_BREAKDOWN = re.compile(r"[.:;(\n]| - |\b(?:including|with|of which|namely)\b")
_LIST_ITEM = re.compile(r"\n(?:-|\d+\.) $")
_AND = r"\b(?:and|plus|as well as|along with)(?: also)? "
_VAGUE = r"(?:several|many|multiple|numerous|some|a few|a (?:crowd|group|lot) of|lots of)"
# "and another dog", "and several people"; "and 3 more", "and others"
_MORE_OF_THEM = re.compile(rf"{_AND}(?:{_VAGUE}|another|other|more|an?)(?: \w+)? $")
_MORE_UNNAMED = re.compile(
    rf"{_AND}(?:(?:\w+ ){{0,2}}(?:more|others)|another(?: one)?)(?= (?:in|on|at|by|behind|near|further)\b|[.,]|$)"
)
_MANY_OF_THEM = re.compile(rf"\b{_VAGUE}(?: \w+)? $")
_COUNTING = re.compile(
    r"\b(?:there (?:are|is)|count|see|estimate|about|approximately|around|exactly|specifically)[ ,:]+$"
)
_ONE_BY_ARTICLE = re.compile(
    r"\b(?:there is|there's|i (?:can )?see|shows|contains|features|and)(?: only| just)? an? "
    r"(?:(?!(?:few|couple|group|lot|number|bunch|crowd|herd|flock|of)\b)\w+ ){0,2}$"
)


# Several tasks and both waves read the same reply.
@lru_cache(maxsize=4096)
def read_count(reply: str, prompt: str, name: Name) -> int | None:
    """The number of the named object that a reply commits to."""
    if number := _PLAIN_NUMBER.fullmatch(reply):
        return int(number[1])
    value = count_in(plain(reply, prompt).lower(), name)
    return value if value is not None and value <= LARGEST_COUNT else None


def count_in(text: str, name: Name, by_name: bool = False) -> int | None:
    """The count in plain lower-case text. With `by_name`, only a number that names the object counts."""
    claims = list(claims_in(text, name))
    named = [mention for mention in mentions(text, name) if mention.name]
    asked = [claim for claim in claims if claim.of == "asked"]
    bare = [] if by_name else [claim for claim in claims if claim.of == "nothing"]
    unknown = [] if by_name or asked else [claim for claim in claims if claim.of == "unknown"]
    if finals := [claim for claim in (*asked, *bare, *unknown) if claim.final]:
        return max(finals).value
    if bare and bare[0].start == 0 and CLAUSE_END.match(text, bare[0].end):
        # "3. Two are brown." opens with its answer.
        return bare[0].value
    # "I count three: one dog on the left, ..." gives its total before it names the object.
    if asked and bare and bare[0].start < asked[0].start and _BREAKDOWN.match(text[bare[0].end :].lstrip(" ")):
        asked.insert(0, bare[0])
    if asked or bare:
        return _leading(text, asked or bare, named)
    if DOUBT.search(text):
        return None
    if named:
        return 1 if _is_one_by_article(text, named) else None
    # "3 poodles" answers a question about dogs.
    return _leading(text, unknown, named) if unknown else None


def _before(text: str, at: int) -> str:
    return text[max(at - 60, 0) : at]


def _is_one_by_article(text: str, named: list[Mention]) -> bool:
    """As in "There is a dog. The dog is brown", and "It is the only dog"."""
    if any(text.endswith("is the only ", 0, each.start) for each in named):
        return True
    first, *later = named
    if not _ONE_BY_ARTICLE.search(_before(text, first.start)) or _MORE_UNNAMED.search(text):
        return False
    same_words = all(text[each.start : each.end] == text[first.start : first.end] for each in later)
    return same_words and all(re.search(r"\b(?:the|this) (?:\w+ )?$", _before(text, each.start)) for each in later)


def _leading(text: str, claims: list[Claim], named: list[Mention]) -> int | None:
    """The first claim's value, if it is of the whole and the others only repeat it or break it down."""
    first = claims[0]
    # "the four dogs" refers back to a count.
    rest = [claim for claim in claims[1:] if claim.value != first.value or not text.endswith("the ", 0, claim.start)]
    if first.value is None or _is_a_part(text, first, named):
        return None
    if not rest:
        return first.value
    side_by_side = first.value and not _BREAKDOWN.search(text, first.end, rest[0].start)
    adds = any(claim.value and _ADDITION.search(_before(text, claim.start)[-30:]) for claim in rest)
    exceeds = any(claim.value is not None and claim.value > first.value for claim in rest)
    return None if side_by_side or adds or exceeds or _LIST_ITEM.search(_before(text, first.start)) else first.value


def _is_a_part(text: str, claim: Claim, named: list[Mention]) -> bool:
    """Whether the reply speaks of more of the object than this claim covers."""
    breakdown = _BREAKDOWN.search(text, claim.end)
    end = breakdown.start() if breakdown else len(text)
    if _MORE_UNNAMED.search(text[claim.end : end]):
        return True
    if any(claim.end < each.start < end and _MORE_OF_THEM.search(_before(text, each.start)) for each in named):
        return True
    after_many = any(each.end < claim.start and _MANY_OF_THEM.search(_before(text, each.start)) for each in named)
    return after_many and not _COUNTING.search(_before(text, claim.start))
