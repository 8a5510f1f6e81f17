"""Whether the words around a number describe the objects that were asked about, or others of their kind."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from numhal._util.inflection import likely_singulars
from numhal.readers.asked import KNOWN_NAMES, Asked
from numhal.readers.phrases import ADJECTIVES, AUXILIARIES, COLOURS, DETERMINERS, PEOPLE, PREPOSITIONS, RELATIVES
from numhal.readers.ties import Phrase, phrases_in
from numhal.readers.topic import is_only_an_answer
from numhal.readers.vocabulary import words_in

# Of people wearing hats: "with hats" is exact, "in red hats" narrower, "in the picture" silent, "without hats" a rival.
Fit = Literal["exact", "narrower", "silent", "rival"]
FITTING = frozenset(("exact", "narrower"))

NEGATION = re.compile(r"\b(?:not|no|non|without|never|neither|nor|cannot|lack\w*)\b|n't")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_NUMBER = re.compile(r"\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty")
_SAME = {"below": "under", "beneath": "under", "underneath": "under", "over": "above", "atop": "on", "grey": "gray"}
_SAME |= {"near": "beside", "next": "beside", "worn": "wear", "held": "hold", "carry": "hold", "laying": "lying"}
_SAME |= {word: category for word, category in KNOWN_NAMES.items() if word in ("sofa", "television", "fridge", "plane")}
_SAME |= {"bike": "bicycle", "seated": "sitting", "doughnut": "donut", "big": "large", "little": "small"}
_SAME |= {"completely": "fully", "entirely": "fully", "partly": "partially", "center": "middle", "centre": "middle"}
# Words that say nothing of which objects are meant.
_EMPTY = (DETERMINERS | RELATIVES | AUXILIARIES | PREPOSITIONS).union(
    words_in(
        "said and or he she him different distinct separate individual unique pic located placed positioned situated "
        "showing displayed featured features contains containing depicts displays captured observe observed spot "
        "identify make find exist exists looking being having got get tell including includes consists area side part "
        "non never nor lack lacks lacking too also however while"
    )
)
_NEVER_EMPTY = words_in(
    "right wrong correct far larger under above behind beside outside on off fully completely entirely partially "
    "partly elderly butterfly dragonfly family"
)


def _stem(word: str) -> str:
    """Enough to match "wears" with "wearing", and "smile" with "smiling"."""
    word = likely_singulars(word.removesuffix("'s"))[0]
    word = re.sub(r"(?<=\w{3})(?:ing|ed)$", "", _SAME.get(word, word))
    return re.sub(r"(?<=\w{2})(?:e|(?<=(\w))\1)$", "", _SAME.get(word, word))


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


# A reply may leave these out: "2 have hats" and "2 in hats" are wearing them.
_OPTIONAL = _stems("on wear hold")
_POSTURES = _stems("sitting standing lying")
_HAVING = _OPTIONAL | _POSTURES | _stems("riding sporting")
_ADJECTIVES = _stems(" ".join(ADJECTIVES))
_COLOURS = _stems(" ".join(COLOURS))
# One of each rules out the others.
_OPPOSED = (
    _COLOURS,
    *map(_stems, ("on under above behind beside outside", "wear hold", "left right middle", "foreground background")),
    *map(_stems, ("sitting standing lying walking", "top bottom", "front back", "open closed", "full empty")),
    *map(_stems, ("large small", "on off", "fully partially")),
)
_ON_SOMETHING = re.compile(r"\bon (?:the|an?|top)\b")
_IS_SO = re.compile(rf"\b(?:is|are) (?!(?:{'|'.join(sorted(PREPOSITIONS))})\b|\w+(?:ing|ed) \w)")


class Wanted(NamedTuple):
    """The stems that a question's objects are picked out by."""

    describing: frozenset[str]
    condition: frozenset[str]
    is_negated: bool
    # Whether some of the kind are likely to fail it, as with "red" and "wearing hats" but not "on the table".
    is_selective: bool
    # What the condition says of the objects themselves: the "missing" of "are missing from the pizza".
    predicate: frozenset[str]

    @property
    def stems(self) -> frozenset[str]:
        return (self.describing | self.condition) - _OPTIONAL or self.condition


class _Tie(NamedTuple):
    """The role of a word in its clause."""

    relation: str
    # Of an adjective, the words for the thing that it describes, unless that is the counted object.
    owner: frozenset[str]
    is_worn: bool


@lru_cache(maxsize=1024)
def wanted_by(asked: Asked) -> Wanted:
    describing, condition = content(asked.describing, asked), content(asked.condition, asked)
    if condition == {"on"} and not re.search(r"\bon(?: in\b|$)", asked.condition):
        condition = frozenset()
    is_negated = bool(NEGATION.search(f"{asked.describing} {asked.condition}"))
    words = asked.condition.split()
    first = next((word for word in words if word in PREPOSITIONS or content(word, asked)), "")
    # "Does the dog have" names an owner, as "on the table" names a place.
    is_a_place = (first in PREPOSITIONS and first != "with") or not DETERMINERS.isdisjoint(
        words[: _index(words, first)]
    )
    is_selective = (
        is_negated or (bool(condition) and not is_a_place) or not ADJECTIVES.isdisjoint(asked.describing.split())
    )
    own = " ".join(word for each in phrases_in(asked.condition) if not each.is_apart for word in each.words)
    return Wanted(describing, condition, is_negated, is_selective, content(own, asked) - _OPTIONAL - _POSTURES)


def _index(words: list[str], word: str) -> int:
    return words.index(word) if word else 0


def content(words: str, asked: Asked) -> frozenset[str]:
    """The stems of those words that say something, besides the noun."""
    stems = frozenset(filter(None, map(_content_of, _WORD.findall(words))))
    return stems - _names(asked.name.singular, asked.name.plural)


@lru_cache(maxsize=4096)
def _content_of(word: str) -> str:
    is_empty = word in _EMPTY or is_only_an_answer(word) or _NUMBER.fullmatch(word)
    return "" if is_empty and _SAME.get(word, word) not in _NEVER_EMPTY else _stem(word)


@lru_cache(maxsize=256)
def _names(singular: str, plural: str) -> frozenset[str]:
    # That players play tells none of them apart.
    doing = re.sub(r"(?<=\w{3})er$", "ing", singular)
    return _stems(" ".join((singular, plural, doing, *(PEOPLE if singular == "person" else ()))))


@lru_cache(maxsize=1024)
def fit_of(lead: str, describing: str, condition: str, asked: Asked) -> Fit:
    """By the words before a number, between it and its noun, and after the noun."""
    wanted = wanted_by(asked)
    # "Looking at the harbour, I count 3" says nothing of which, and "On the floor, I count 3" does.
    near = lead if lead.lstrip().partition(" ")[0] in PREPOSITIONS else lead.rpartition(",")[2]
    before, after = content(describing, asked), content(f"{near} {condition}", asked)
    said, own = before | after | content(lead, asked), wanted.describing | wanted.condition
    if any(own & group and (before | after) & group and not own & group & said for group in _OPPOSED):
        return "rival"
    if _is_tied_otherwise(f"{near}, {describing}, {condition}", asked):
        return "rival"
    is_negated = bool(NEGATION.search(f"{near} {describing} {condition}"))
    if is_negated != wanted.is_negated and (is_negated or said & wanted.stems):
        return "rival"
    before, after = before - own - _OPTIONAL, after - own - _OPTIONAL
    if not (missing := wanted.stems - said):
        return "narrower" if before or after - _POSTURES else "exact"
    # "3 brown dogs" may be those on the bed, and "3 cars in the street" the red ones.
    if missing & wanted.condition and (after or (before and wanted.is_selective)):
        return "rival"
    # "The pizza has 8 slices" takes up the question, and leaves out that they were eaten.
    if wanted.predicate and wanted.predicate <= missing and said & wanted.condition:
        return "rival"
    is_described = before or (after and _IS_SO.search(condition))
    return "rival" if missing & wanted.describing and wanted.is_selective and is_described else "silent"


def _is_tied_otherwise(clause: str, asked: Asked) -> bool:
    """Whether a word of the question is there only in another role, as in "away from the camera" or "a red bus"."""
    # The lights that are on are not those on the ceiling.
    if wanted_by(asked).condition == {"on"} and "on" not in content(_ON_SOMETHING.sub("", clause), asked):
        return bool(_ON_SOMETHING.search(clause))
    questioned, said = (_ties(each, asked) for each in (f"{asked.describing}, {asked.condition}", clause))
    return any(
        not any(_agree(one, other) for one in questioned[stem] for other in said[stem])
        for stem in questioned.keys() & said.keys()
    )


def _ties(clause: str, asked: Asked) -> dict[str, set[_Tie]]:
    ties: dict[str, set[_Tie]] = {}
    for phrase in phrases_in(clause):
        for stem, tie in _ties_within(phrase, asked):
            ties.setdefault(stem, set()).add(tie)
    return ties


def _ties_within(phrase: Phrase, asked: Asked) -> Iterator[tuple[str, _Tie]]:
    condition, names = wanted_by(asked).condition, _names(*asked.name)
    opener = _content_of(phrase.opener)
    # Those who are selling hats do not have them on.
    verb = opener if phrase.opener.endswith("ing") and opener not in condition | _HAVING else ""
    is_worn = phrase.opener in ("in", "with") or opener == "wear" or "wear" in map(_content_of, phrase.words)
    owner: frozenset[str] = frozenset()
    for stem in filter(None, map(_content_of, reversed(phrase.words))):
        if stem in _ADJECTIVES:
            is_anothers = (phrase.is_apart or phrase.opener or is_worn) and owner.isdisjoint(names)
            yield stem, _Tie("at", owner - {opener} if is_anothers else frozenset(), is_worn)
        else:
            owner |= {stem}
            if stem in condition - _OPTIONAL:
                yield stem, _Tie(phrase.relation or verb or "at", frozenset(), is_worn)


def _agree(asked: _Tie, said: _Tie) -> bool:
    # "Wearing blue" is met by a blue shirt, and "are blue" is not.
    is_any_garment = asked.is_worn and said.is_worn and not asked.owner
    return asked.relation == said.relation and (not said.owner or bool(asked.owner & said.owner) or is_any_garment)
