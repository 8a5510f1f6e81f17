"""Finding the objects that a reply names."""

import re
from functools import lru_cache
from typing import NamedTuple

from numhal._util.inflection import ENDINGS_IN_REPLIES
from numhal.protocol.records import Subject
from numhal.readers.phrases import GRAMMAR
from numhal.readers.vocabulary import SYNONYMS

_WORD = re.compile(r"[^\W_]+")
_QUALIFIER = re.compile(r" ?\([^()]*\)")
_LONGEST_NAME = 12

# What can follow a noun that is not the first half of another, as in "one pizza slice".
AFTER_A_NOUN = re.compile(
    r"\s*(?:[.,;:!?)\n]|$)| (?:\w+(?:ing|ed|ly|[^su]s)|is|isn't|are|aren't|was|has|have|can|cannot|do|in|on|at|by|to"
    r"|for|of|with|near|next|and|or|nor|that|which|who|behind|beside|under|inside|closer?|toward|further|visible"
    r"|present|also|here|there|anywhere|shown|seen|within|among)\b"
)
# Before a noun: a stuffed bear is no bear, and a train car no car.
_LIKENESS = re.compile(
    r"\b(?:stuffed|plush|toy|model|miniature|fake|cartoon|ceramic|train|rail|railroad|cable|subway|freight|trolley|sea)"
    r"(?: (?!or\b|and\b|an?\b|the\b)\w+)? $"
)
_HAVE_LIKENESSES = {*("bear", "bird", "car", "cat", "cow", "dog"), *("elephant", "giraffe", "horse", "sheep", "zebra")}


class Mention(NamedTuple):
    start: int
    end: int
    # None for a known object that was not asked about.
    name: Subject | None


def is_a_likeness(category: str, before: str) -> bool:
    return category in _HAVE_LIKENESSES and bool(_LIKENESS.search(before))


def without_name(text: str, name: Subject) -> str:
    return text.replace(name.plural.lower(), "").replace(name.singular.lower(), "")


def _spellings(*names: str) -> set[tuple[str, ...]]:
    phrases = filter(None, (_WORD.findall(name.lower()) for name in names))
    return {(*first, last + ending) for *first, last in phrases for ending in ENDINGS_IN_REPLIES}


_KNOWN = set().union(*(_spellings(category, *synonyms) for category, synonyms in SYNONYMS.items()))


@lru_cache(maxsize=4096)
def _lexicon(asked: tuple[Subject, ...]) -> dict[tuple[str, ...], Subject | None]:
    lexicon: dict[tuple[str, ...], Subject | None] = {}
    # A loose name counts only if it fits one of the asked objects: "bike" says nothing of bicycle against motorcycle.
    for name in asked:
        bare = [_QUALIFIER.sub("", form) for form in name]
        # Between a red circle and a blue star, "circle" and "red" are enough.
        words = [word for word in _WORD.findall(bare[0]) if word not in GRAMMAR] if len(asked) > 1 else []
        loose = SYNONYMS.get(name.singular.lower(), [word for word in words if len(word) > 2])
        for spelling in _spellings(*bare, *loose):
            lexicon[spelling] = None if spelling in lexicon else name
    for name in asked:
        lexicon.update(dict.fromkeys(_spellings(*name), name))
    for name in asked:
        lexicon.update({tuple(_WORD.findall(form.lower())): name for form in name})
    return lexicon


def mentions(text: str, *asked: Subject) -> list[Mention]:
    """The objects in lower-case text, longest name first, so that a hot dog is not a dog."""
    lexicon = _lexicon(asked)
    longest = min(max([2, *map(len, lexicon)]), _LONGEST_NAME)
    found = list(_WORD.finditer(text))
    words = tuple(word[0] for word in found)
    result, at = [], 0
    while at < len(words):
        for size in range(min(longest, len(words) - at), 0, -1):
            phrase = words[at : at + size]
            if phrase in lexicon or phrase in _KNOWN:
                result.append(Mention(found[at].start(), found[at + size - 1].end(), lexicon.get(phrase)))
                at += size - 1
                break
        at += 1
    return result
