"""Which words of a clause belong together: "on a rug by the red bed" has nothing on the bed, and no red rug."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from numhal.readers.phrases import ADJECTIVES, AUXILIARIES, DETERMINERS, LIVING, PREPOSITIONS, is_a_participle
from numhal.readers.vocabulary import words_in

_TOKEN = re.compile(r"in front of\b|on top of\b|close to\b|[^\W\d_]+(?:'[a-z]+)?|[,:;]")
# "On the bus", "in the bus" and "of the bus" are used for one another.
_LOOSE = words_in("in on at of with without inside within atop upon onto into to toward towards for from as up down")
_RELATIONS = {word: word for word in PREPOSITIONS | {"away"}} | dict.fromkeys((*_LOOSE, "on top of"), "at")
_RELATIONS |= dict.fromkeys(("by", "near", "next", "close to", "alongside", "adjacent"), "beside")
_RELATIONS |= dict.fromkeys(("below", "beneath", "underneath"), "under")
_RELATIONS |= {"over": "above", "in front of": "before", "ahead": "before", "out": "outside"}
_PRONOUN = re.compile(r"\b(?:them|him|her(?! \w))\b")
_RESTARTS = AUXILIARIES | set(",:;")


class Phrase(NamedTuple):
    words: list[str]
    # The preposition or the "-ing" verb that the words follow, and the kind of place that it gives.
    opener: str = ""
    relation: str = ""
    # Whether a preposition or a determiner opens it, so that it names some other thing.
    is_apart: bool = False


def phrases_in(clause: str) -> list[Phrase]:
    phrases = [each for each in _split(_PRONOUN.sub("it", clause)) if each.words]
    # "The fence has 2 giraffes behind it"
    back = next((each.relation for each in phrases if each.relation and each.words[0] == "it"), "")
    return [each._replace(relation=each.relation or back) if each.is_apart else each for each in phrases]


def _split(clause: str) -> Iterator[Phrase]:
    phrase = Phrase([])
    for word in _TOKEN.findall(clause):
        last = phrase.words[-1] if phrase.words else ""
        if word in _RELATIONS:
            # The first word of "away from" decides, as the "near" of "near the end of the bed" does.
            goes_on = phrase.relation not in ("", "at") and (word == "of" or (not last and _RELATIONS[word] == "at"))
            following = Phrase([], word, phrase.relation if goes_on else _RELATIONS[word], is_apart=True)
        elif word in _RESTARTS:
            following = Phrase([])
        elif _is_a_verb(word, last, phrase):
            following = Phrase([word], word if word.endswith("ing") else phrase.opener)
        elif word in DETERMINERS:
            following = phrase._replace(words=[], is_apart=phrase.is_apart or word not in ("both", "each", "that"))
        elif word == "and" and last and last not in ADJECTIVES:
            following = phrase._replace(words=[])
        else:
            phrase.words.append(word)
            continue
        yield phrase
        phrase = following
    yield phrase


def _is_a_verb(word: str, last: str, phrase: Phrase) -> bool:
    """Of the counted objects, unlike those of "near a red parked bus" and "near a dog wearing a hat"."""
    return is_a_participle(word) and not (phrase.is_apart and (not last or last in ADJECTIVES or last in LIVING))
