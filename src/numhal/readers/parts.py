"""Whether a number is of all the objects, or only of some that the reply never adds up."""

import re

from numhal.protocol.records import Subject
from numhal.readers.claims import Claim
from numhal.readers.more import ALSO, FURTHER, VAGUE
from numhal.readers.objects import AFTER_A_NOUN, Mention, mentions, without_name
from numhal.readers.referents import COLOUR, places_of_kinds
from numhal.readers.text import DOUBT, preceding, sentences
from numhal.readers.topic import PICTURE, is_only_an_answer

BREAKDOWN = re.compile(r" ?\(|[.:;\n]| - |\b(?:including|with|of which|namely|such as|(?:al)?though)\b")
_APPOSITION = re.compile(r", (?=(?:one|two|three|four|five|\d+)\b)")
_PAIRED = re.compile(r"(?<!,) and |\b(?:each|the other)\b")
_ADDITION = re.compile(rf"\b(?:{ALSO}|(?!other|more|a ){FURTHER})\b[^.\n]*$")
_LIST_ITEM = re.compile(r"(?:\n-|(?:^|\n)\d+[.)]) $")
_NEXT_ITEM = re.compile(r"\n(?:-|\d+[.)]) ")
_ADDED = re.compile(rf" (?:further|{FURTHER})\b")
_AND = rf"\b(?:and|as well as|along with|{ALSO})(?: also)? "
# "and another dog", "and several people"; "and 3 more", "and others"
_MORE_OF_THEM = re.compile(rf"{_AND}(?:{VAGUE}|{FURTHER}|an?)(?: \w+)? $")
MORE_UNNAMED = re.compile(
    rf"{_AND}(?:\w+ ){{0,2}}{FURTHER}(?: ones?)?(?= (?:is|are|in|on|at|by|behind|near|further)\b|[.,]|$)"
)
_OTHER_ONES = re.compile(rf"{_AND}(?!no |the )(?:\w+ ){{1,3}}ones?(?= (?:is|are|in|on|at|by|behind|near)\b|[.,]|$)")
_ONE_OF_THEM = re.compile(rf"\ban? (?:(?!(?:{VAGUE}|{PICTURE}|of|with|and|total)\b)[a-z-]+ ){{0,2}}$")
_ARTICLE = re.compile(r"\ban? ")
_WITH_ONE = re.compile(r"(?: [a-z]+){1,3} with( an?(?: [a-z]+){1,2})(?=[.,;]|$)")
_TURN = re.compile(r"[:;(]| - |\b(?:but|while|whereas|so|making)\b")
_MANY_OF_THEM = re.compile(rf"\b{VAGUE}(?: \w+)? $")
# What stands between the numbers of "3 red and 2 green apples".
_LACKS_ITS_NOUN = re.compile(
    rf"(?: (?:{COLOUR.pattern}|large|big|small|little|tall|short|young|old|dark|light|full|empty|whole|ripe|open|male"
    r"|female|adult|baby|[a-z]{3,}ed|larger|bigger|smaller|sitting|standing)){1,2}(?:,| and|, and) "
)
_LABEL = re.compile(r"(?:^|, )(?:- )?(?:((?:[^\W\d]+ ){0,3}\w+)(?::| -)|\(?[a-e]\)) $")
_COUNTING = re.compile(
    r"\b(?:there (?:are|is|(?:appear|seem)s? to be)|count|see|estimate|about|approximately|around|exactly"
    r"|specifically|estimate is)[ ,:]+$"
)
_PLACE = re.compile(
    r"\b(?:(?:in|on|at|by|near|under|beside) "
    rf"(?!(?:(?:the|this|your)(?: \w+)? )?(?:{PICTURE}|total|all|least)\b)|behind)"
)
# A place that implies another.
_SIDE = re.compile(
    r"\b(?:(?:the|in|on|at) (?:far |very )?|^\W*)(?:left|right|top|bottom|upper|lower|front(?! of)|back|foreground"
    r"|background|first)\b"
)
_INTRODUCED = re.compile(r"\b(?:there (?:are|is)|there's|see|has|holds|contains) (?:\w+ )?$")
_FURTHER = re.compile(rf"\b{FURTHER}\b")
# Straight after a total: "4, and one dog is asleep".
_REMARK = re.compile(r"(?: [a-z]+)?, and (?=\w+(?: \w+){0,2} (?:is|are|has|have|looks?|seems?) (?!also\b))")
_OF_THE_COUNT = re.compile(r"\b(?:total|number|count|how many)\b")


def whole_count(
    text: str, claims: list[Claim], everything: list[Claim], named: list[Mention], name: Subject
) -> int | None:
    """The first claim's value, if it is of the whole and the others only repeat it or break it down."""
    first = claims[0]
    # "the four dogs" refers back to a count.
    rest = [claim for claim in claims[1:] if claim.value != first.value or not text.endswith("the ", 0, claim.start)]
    bare = [claim for claim in everything if claim.of == "nothing"]
    later = sorted({claim for claim in (*rest, *bare) if claim.start > first.start and claim.value})
    end = _end_of_statement(text, first, rest, everything)
    if first.value is None or _speaks_of_more(text, first, end, named, name):
        return None
    if _LIST_ITEM.search(preceding(text, first.start)) and (rest or _is_named_in_a_later_item(text, first, named)):
        return None
    is_of_one_place = _is_of_one_place(text, first, end, later) or _is_one_row(
        first, everything if first.of == "nothing" else rest, name
    )
    if is_of_one_place or _is_of_one_sort(text, first, rest, everything):
        return None
    side_by_side = first.value and rest and rest[0].start < end
    adds = any(claim.value and (_ADDITION.search(claim.before[-30:]) or _ADDED.match(claim.after)) for claim in rest)
    exceeds = any(claim.value is not None and claim.value > first.value for claim in rest)
    return None if side_by_side or adds or exceeds else first.value


def _end_of_statement(text: str, claim: Claim, rest: list[Claim], claims: list[Claim]) -> int:
    """Where the reply turns from a number to what makes it up, as at the comma of "two dogs, one by the door"."""
    breakdown = BREAKDOWN.search(text, claim.end)
    end = breakdown.start() if breakdown else len(text)
    remark = _REMARK.match(text, claim.end)
    if remark and claim.value != 1 and not _PLACE.search(text, remark.end(), end):
        return remark.end()
    comma = _APPOSITION.search(text, claim.end, end)
    if not comma or claim.value == 1:
        return end
    # "2 dogs, one cat" goes on to something else, and "2 brown dogs, one black dog" to more of them.
    follower = next((each for each in claims if each.start == comma.end()), None)
    adds_up = len(rest) > 1 and sum(each.value or 0 for each in rest) == claim.value
    if follower and follower.of not in ("nothing", "unknown") and comma.start() > claim.end and not adds_up:
        return end
    # After a place, "one here and one there" breaks a number down, and "one here, and one there" adds to it.
    is_paired = _PAIRED.search(text, comma.end(), end)
    return comma.start() if is_paired or not _PLACE.search(text, claim.end, comma.start()) else end


def _is_of_one_sort(text: str, claim: Claim, rest: list[Claim], claims: list[Claim]) -> bool:
    """As in "3 red and 2 green apples", or "There are 3 red apples. There are 2 green apples"."""
    earlier = [each for each in claims if each.start < claim.start]
    if earlier and earlier[-1].of != "other" and _LACKS_ITS_NOUN.fullmatch(text, earlier[-1].end, claim.start):
        return True
    colours = [COLOUR.match(each.after, 1) for each in (claim, *rest) if each.value]
    return bool(claim.value and colours[0]) and len({colour[0] for colour in colours if colour}) > 1


def _is_one_row(claim: Claim, others: list[Claim], name: Subject) -> bool:
    """As in "Top shelf: 12", with "Bottom shelf: 9" below it."""
    label = _LABEL.search(claim.before)
    if not label or places_of_kinds(label[0], name):
        return False
    if label[1] and is_only_an_answer(without_name(label[1], name)):
        return False
    return any(each != claim and each.value != 0 and _LABEL.search(each.before) for each in others)


def _is_named_in_a_later_item(text: str, claim: Claim, named: list[Mention]) -> bool:
    item = _NEXT_ITEM.search(text, claim.end)
    return bool(item and named and named[-1].start > item.start())


def _speaks_of_more(text: str, claim: Claim, end: int, named: list[Mention], name: Subject) -> bool:
    if MORE_UNNAMED.search(text[claim.end : end]):
        return True
    # After a comma, these would say what the counted ones are.
    clause = text[claim.end : end].partition(",")[0]
    if _OTHER_ONES.search(clause):
        return True
    starts = [*(each.start for each in named), *(claim.end + at for at in places_of_kinds(clause, name))]
    if any(claim.end < at < end and _MORE_OF_THEM.search(preceding(text, at)) for at in starts):
        return True
    if _has_one_more_beside(text, claim, name):
        return True
    after_many = any(each.end < claim.start and _MANY_OF_THEM.search(preceding(text, each.start)) for each in named)
    return after_many and not _COUNTING.search(preceding(text, claim.start))


def _has_one_more_beside(text: str, claim: Claim, name: Subject) -> bool:
    """As in "a man and two children", "a woman is holding two babies" and "two children with a man"."""
    lead = preceding(text, claim.start) if _ADDITION.search(claim.before) else _TURN.split(claim.before)[-1]
    company = _WITH_ONE.match(claim.after)
    return any(_names_one(each, name) for each in (lead, company[1] if company else "") if _ARTICLE.search(each))


def _names_one(words: str, name: Subject) -> bool:
    spans = {at: at + len(re.split(r"\W", words[at:])[0]) for at in places_of_kinds(words, name)}
    spans |= {each.start: each.end for each in mentions(words, name) if each.name}
    return any(_ONE_OF_THEM.search(words, 0, start) and AFTER_A_NOUN.match(words, end) for start, end in spans.items())


def _is_of_one_place(text: str, claim: Claim, end: int, later: list[Claim]) -> bool:
    """As in "2 dogs on the sofa and one by the door", or "The left shelf has 12. I cannot give a total"."""
    statement = claim.before + text[claim.start : end]
    on_one_side = _SIDE.search(statement)
    if not on_one_side and not _PLACE.search(text, claim.end, end):
        return False
    if len(later) > 1 and later[0].start > end and sum(each.value or 0 for each in later) == claim.value:
        return False
    for each in later:
        is_placed = _PLACE.search(each.after) or _SIDE.search(each.before)
        if is_placed and (each.start < end or _INTRODUCED.search(each.before)):
            return True
    if not on_one_side:
        return False
    further = _FURTHER.search(text, claim.end, later[0].start if later else len(text))
    if further and _SIDE.search(sentences(text[further.start() :])[0]):
        return True
    return any(DOUBT.search(each) and _OF_THE_COUNT.search(each) for each in sentences(text[end:])[1:])
