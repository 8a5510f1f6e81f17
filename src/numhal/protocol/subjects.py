"""From a category's label, or a phrase, to the singular and plural that prompts use."""

import re
import unicodedata
from functools import cache

from numhal._util.inflection import fixed_plural, looks_plural, singular_and_plural, verb_after_one, verb_after_several
from numhal.protocol.records import Subject
from numhal.readers.phrases import AUXILIARIES, DETERMINERS, PEOPLE, PREPOSITIONS, is_a_participle, split_phrase
from numhal.readers.vocabulary import SYNONYMS

# The "A" of "A frame" and "A 4 sheet" is no article.
_ARTICLE = re.compile(r"^(?:(?:all (?:of )?)?the|an|(?!(?-i:A) (?:frames?|pillars?|\d+)\b)a) (?=[^\s(])", re.IGNORECASE)
# "that is empty", and then "and has a handle"
_VERB = re.compile(
    r"(^(?: of [\w -]+?)?,? (?:that|which|who) (?:(?:\w+ly|still|also|never|just) )?|\b(?:and|but|or) )([\w']+)"
)
_AGREEING = re.compile(r"(?:is|are|was|were|has|have|does|do)(?:n't)?")
_NEVER_CHANGES = re.compile(
    r"i|you|he|she|it|we|they|no|one|two|three|\w+(?:one|body)|\d.*|.*'s|sat|stood|fell|ate|wore|ran|came|went|took|got"
    r"|flew|grew|broke|rode|drove|threw|won|lost|slept"
)
# Further on, these may speak of something else.
_OWN = re.compile(r"^((?: (?:that|which|who))? \w+(?: on| in)? )(its|his|her|their)(?= \w)")


@cache
def subject_of(label: str) -> Subject:
    words = " ".join(re.sub(r"[_\x00-\x1f]", " ", unicodedata.normalize("NFC", label)).split())
    phrase = _ARTICLE.sub("", words)
    if phrase in SYNONYMS:
        return Subject(phrase, fixed_plural(phrase))
    head, rest = split_phrase(phrase)
    one, many = singular_and_plural(head)
    return Subject(one + _after_one(rest, one), many + _after_several(rest))


def _after_one(rest: str, noun: str) -> str:
    owner = "their" if noun.rpartition(" ")[2].lower() in PEOPLE else "its"
    rest = _OWN.sub(lambda own: own[1] + (owner if own[2] == "their" else own[2]), rest)
    for verb in _verbs(rest):
        if not verb[2].removesuffix("n't").endswith("s") or verb[2].endswith("ss"):
            rest = rest[: verb.start(2)] + verb_after_one(verb[2]) + rest[verb.end(2) :]
    return rest


def _after_several(rest: str) -> str:
    for verb in _verbs(rest):
        if verb[2].removesuffix("n't").endswith("s") and not verb[2].endswith("ss"):
            rest = rest[: verb.start(2)] + verb_after_several(verb[2]) + rest[verb.end(2) :]
    return _OWN.sub(r"\1their", rest)


def _verbs(rest: str) -> list[re.Match[str]]:
    """Those that agree with the noun, last first. "That the man holds" has a subject of its own."""
    found = list(_VERB.finditer(rest))
    if not found or found[0].start() > 0:
        return []
    word, following = found[0][2], rest[found[0].end() :].split()[:1]
    is_a_subject = word in DETERMINERS or word.removesuffix("s") in PEOPLE or not word.islower()
    is_a_subject |= looks_plural(word) and not AUXILIARIES.isdisjoint(following)
    is_fixed = word in AUXILIARIES | PREPOSITIONS or is_a_participle(word) or _NEVER_CHANGES.fullmatch(word)
    if not _AGREEING.fullmatch(word) and (is_a_subject or is_fixed):
        return []
    return [*(each for each in found[:0:-1] if _AGREEING.fullmatch(each[2])), found[0]]
