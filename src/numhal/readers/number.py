"""Reading a count."""

import re
from functools import lru_cache

from numhal.protocol.records import Subject
from numhal.readers.asked import Asked, asked_by_name
from numhal.readers.claims import CLAUSE_END, Claim, claims_in
from numhal.readers.framing import is_a_remark, is_given_as_the_count, says_more, setting_of
from numhal.readers.lists import count_of_items, count_of_marks, goes_on, names_several, one_item_a_line, without_items
from numhal.readers.narrowing import narrowed, narrowed_marks
from numhal.readers.objects import AFTER_A_NOUN, Mention, mentions
from numhal.readers.parts import BREAKDOWN, MORE_UNNAMED, whole_count
from numhal.readers.structured import Mark
from numhal.readers.text import ANNOUNCEMENT, DOUBT, marks_in, plain, preceding
from numhal.readers.topic import is_only_an_answer, lacks_the_picture

PLAIN_NUMBER = re.compile(r"\s*(\d{1,9})\.?\s*", re.ASCII)
# A model that knows the question from a quiz gives an option's letter too: "(B) 4".
_OPTION = re.compile(r"(?<![\w(])(?:\(([a-e])\)|([a-e])[.)]) (?=\d)")
_CHOOSING = re.compile(rf"(?:^|\n|{ANNOUNCEMENT}|\b(?:is|be|choose|select)(?: option)?:? )$")
_COMPOUND = re.compile(r"(?<=\d)-(?=[a-z]+ ([a-z]{4,}))")
_RETRACTION = re.compile(
    r"(?:[.!\n] ?|\b(?:but|no|oh),? )wait\b[,.!:]|\b(?:but|however,) (?:one|two)(?: of (?:them|these))? (?:is|are)"
    r"(?: actually| really| just| only)? (?:an? |its )?(?:reflection|shadow|statue|toy|picture|painting)"
)
_ONE_BY_ARTICLE = re.compile(
    r"\b(?:there is|there's|i (?:can )?see|shows|contains|features|and)(?: only| just)? an? "
    r"(?:(?!(?:few|couple|group|lot|number|bunch|crowd|herd|flock|of)\b)\w+ ){0,2}$"
)
_NONE_BY_ARTICLE = re.compile(
    r"(?:(?:\bnot|n't)(?: (?:appear|seem) to)? (?:see|show|contain|depict|include)|there (?:is not|isn't))(?: an?)? $"
)


# Several tasks and both waves read the same reply.
@lru_cache(maxsize=4096)
def read_count(reply: str, prompt: str, name: Subject) -> int | None:
    """The number of the named object that a reply states, or else points at or lists."""
    if number := PLAIN_NUMBER.fullmatch(reply):
        return int(number[1])
    text = answering_text(reply, prompt)
    if asked := asked_by_name(name):
        return count_of_asked(text, marks_in(reply), asked)
    # A "500-piece puzzle" counts pieces if the puzzle was asked about. A "2-person tent" counts no people.
    text = _COMPOUND.sub(lambda hyphen: " " if hyphen[1] in prompt.lower().replace("?", " ").split() else "-", text)
    return _count(text, marks_in(reply), name)


def answering_text(reply: str, prompt: str) -> str:
    return one_item_a_line(_without_option(plain(reply, prompt).lower()))


def count_of_asked(text: str, marks: frozenset[Mark] | None, asked: Asked) -> int | None:
    """The count of those objects that fit a question or a phrase."""
    about = narrowed(text, asked, has_marks=marks is not None)
    return _count(about.text, narrowed_marks(marks, asked), about.name) if about else None


def _count(text: str, marks: frozenset[Mark] | None, name: Subject) -> int | None:
    if marks is not None:
        count = _beside_a_list(text, name, None if goes_on(text) else count_of_marks(marks, name))
    elif (listed := count_of_items(text, name)) is not None:
        count = _beside_a_list(text, name, listed)
    else:
        count = count_in(text, name)
        if count == 1 and names_several(text, name):
            count = _beside_a_list(text, name, None)
    return None if count == 0 and lacks_the_picture(text) else count


def count_in(text: str, name: Subject, by_name: bool = False) -> int | None:
    """The count in plain lower-case text. With `by_name`, only a number that names the object counts."""
    claims = list(claims_in(text, name))
    named = [mention for mention in mentions(text, name) if mention.name]
    asked = [claim for claim in claims if claim.of == "asked"]
    bare = [] if by_name else [claim for claim in claims if claim.of == "nothing"]
    renamed = [] if by_name or asked else [claim for claim in claims if claim.of in ("shortened", "kind", "unknown")]
    setting = setting_of(text, name)

    def is_given(claim: Claim) -> bool:
        return is_given_as_the_count(claim, setting)

    def whole(candidates: list[Claim]) -> int | None:
        return whole_count(text, candidates, claims, named, name) if is_given(candidates[0]) else None

    finals = [claim for claim in (*asked, *bare, *renamed) if claim.final]
    if finals and not setting.on_topic:
        return max(finals).value if is_given(max(finals)) else None
    if finals and not _sums_other_objects(max(finals), claims):
        return max(finals).value
    if (asked or bare) and (retractions := list(_RETRACTION.finditer(text, min(asked + bare).end))):
        since = [claim for claim in asked if claim.start > retractions[-1].end()]
        since = since or [
            claim for claim in bare if claim.start > retractions[-1].end() and is_only_an_answer(claim.after)
        ]
        return whole(since) if since else None
    if bare and bare[0].start == 0 and CLAUSE_END.match(text, bare[0].end):
        # "3. Two are brown." opens with its answer.
        return bare[0].value if is_given(bare[0]) else None
    if asked:
        opening = next((claim for claim in claims if claim.of in ("nothing", "kind") and is_given(claim)), None)
        return whole([opening, *asked] if opening and not by_name and _leads(text, opening, asked[0]) else asked)
    if shortened := [claim for claim in renamed if claim.of == "shortened"]:
        return whole(shortened)
    # A year or a model's number is no rival.
    bare = [claim for claim in bare if (claim.value or 0) < 100 or is_given(claim)]
    if any(map(is_given, bare)) and not finals:
        # "There are 3 poodles. One is asleep" counts before its bare number does.
        return whole(renamed if renamed and renamed[0].start < bare[0].start and not named else bare)
    if DOUBT.search(text):
        return None
    if named:
        return None if bare and not finals else _by_article(text, named)
    # "3 poodles" answers a question about dogs.
    return whole(renamed) if renamed and not finals else None


def _without_option(text: str) -> str:
    """Several letters list the options, or the parts of an answer."""
    options = list(_OPTION.finditer(text))
    if len({each[1] or each[2] for each in options}) != 1 or not _CHOOSING.search(preceding(text, options[-1].start())):
        return text
    return f"{text[: options[-1].start()]}\nanswer: {text[options[-1].end() :]}"


def _beside_a_list(text: str, name: Subject, listed: int | None) -> int | None:
    """A stated count beats the list's length, and a remark on some of the listed does not."""
    around = without_items(text)
    setting = setting_of(around, name)._replace(on_topic=True, is_notice=False)
    stated = [
        claim
        for claim in claims_in(around, name)
        if claim.of not in ("other", "unknown") and is_given_as_the_count(claim, setting)
    ]
    fewer = [claim for claim in stated if claim.value and claim.value < (listed or 2) and not claim.final]
    if len(fewer) == len(stated) and all(map(is_a_remark, stated)):
        return listed
    # "There is one dog by the door" may be either.
    if listed and len(fewer) == len(stated) and says_more(stated[0]):
        return None
    return count_in(text, name)


def _leads(text: str, opening: Claim, named: Claim) -> bool:
    """Whether a total comes before the object's name does, as in "I count three: one dog on the left, ..."."""
    if opening.start > named.start:
        return False
    if opening.of == "nothing" and BREAKDOWN.match(text[opening.end : opening.end + 20].removeprefix(", ")):
        return True
    follows_a_comma = opening.of == "nothing" and text[opening.end : named.start] == ", "
    return (opening.value or 0) > (named.value or 0) and (follows_a_comma or is_a_remark(named))


def _sums_other_objects(total: Claim, claims: list[Claim]) -> bool:
    """As in "3 dogs and 2 cats, 5 in total"."""
    if total.of == "asked" or "answer" in total.before:
        return False
    parts = [claim for claim in claims if claim.start < total.start and claim.value and claim.of in ("asked", "other")]
    others = sum(claim.value or 0 for claim in parts if claim.of == "other")
    own = sum(claim.value or 0 for claim in parts) - others
    # "A dog" is one more, with no number.
    everything = sum(claim.value or 0 for claim in claims if claim.start < total.start)
    return bool(others) and total.value in (others + (own or (total.of != "nothing")), own and everything)


def _by_article(text: str, named: list[Mention]) -> int | None:
    """As in "There is a dog. The dog is brown", "It is the only dog", and "I do not see a dog"."""
    if any(text.endswith("is the only ", 0, each.start) for each in named):
        return 1
    first, *later = named
    if _NONE_BY_ARTICLE.search(preceding(text, first.start)):
        is_flat = AFTER_A_NOUN.match(text, first.end) and not re.search(r"\bbut\b", text)
        return 0 if is_flat and not later else None
    if not _ONE_BY_ARTICLE.search(preceding(text, first.start)) or MORE_UNNAMED.search(text):
        return None
    same_words = all(text[each.start : each.end] == text[first.start : first.end] for each in later)
    refers_back = all(re.search(r"\b(?:the|this) (?:\w+ )?$", preceding(text, each.start)) for each in later)
    return 1 if same_words and refers_back and not re.search(r"\banother\b", text) else None
