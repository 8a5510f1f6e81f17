"""What a question or a phrase asks to count: a noun, and the words that pick out some of its kind."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from numhal._util.inflection import likely_singulars, looks_plural
from numhal.protocol.records import Subject
from numhal.readers import chinese
from numhal.readers.numerals import every_number
from numhal.readers.phrases import AUXILIARIES, DETERMINERS, PREPOSITIONS, is_narrowed, split_phrase
from numhal.readers.vocabulary import SYNONYMS

ANYTHING = Subject("thing", "things")
KNOWN_NAMES = {word: category for category, words in SYNONYMS.items() for word in (category, *words)}

_ASKING = re.compile(r"\b(?:how many|(?:number|count|amount|quantity) of|count(?! (?:of|the \w* ?number|how))) ")
_OUT_OF = re.compile(r"(?:(?:all|out|of|up|the|these|those|total) )*")
_INSTRUCTION = re.compile(r"[?.!;:\n](?!\d)|,? and (?:what|who|which|where|give|tell|answer)\b")
_AFTER_THE_NOUN = AUXILIARIES | {"there", "here", "you", "we", "i", "it", "they", "total", "appear", "exist"}
_UNCHANGED_PLURALS = ("sheep", "fish", "deer", "cattle", "bison", "aircraft")
_LONGEST = 500


class Given(NamedTuple):
    """A number in the question, and the word on either side of it."""

    value: int | None
    before: str
    after: str


class Asked(NamedTuple):
    # ANYTHING where the question is not understood.
    name: Subject
    # The words before the noun and after it, in lower case: "red" and "are parked on the left".
    describing: str
    condition: str
    givens: tuple[Given, ...]
    words: str

    @property
    def wholes(self) -> set[int | None]:
        """How many the question says that there are of the kind: the 5 of "how many of the 5 dogs"."""
        own = (*self.describing.split(), *self.name.plural.split())
        return {
            each.value for each in self.givens if each.after in own and each.before in ("of", "the", "these", "those")
        }


@lru_cache(maxsize=4096)
def asked_by_name(name: Subject) -> Asked | None:
    """None for a name that picks out none of its kind, as every category's does."""
    if not is_narrowed(name.singular):
        return None
    (one, _), (many, rest) = (split_phrase(form.lower()) for form in name)
    return _asked(many, rest, name.plural.lower(), one.rpartition(" ")[2])


@lru_cache(maxsize=4096)
def asked_by_question(question: str) -> Asked:
    text = " ".join(re.sub(r'["“”*]|\(s\)', "", unicodedata.normalize("NFKC", question)).lower().split())
    text = text.replace("’", "'")[-_LONGEST:]
    asking = _ASKING.search(text, max(text.find("how many "), 0))
    if not asking:
        return Asked(ANYTHING, "", "", _givens(text), text)
    phrase = _INSTRUCTION.split(text[asking.end() :])[0]
    words = phrase[len(_OUT_OF.findall(phrase)[0]) :].replace(",", "").split()
    end = _end_of_noun(words)
    # "On the shelf, how many books are there?"
    lead = re.split(r"[.?!] ", text[: asking.start()])[-1]
    lead = lead if lead.endswith(", ") and lead.partition(" ")[0] in PREPOSITIONS else ""
    return _asked(" ".join(words[:end]), " ".join([*words[end:], lead]), text)


def _end_of_noun(words: list[str]) -> int:
    head = split_phrase(" ".join(words))[0].split()
    for at, word in enumerate(head):
        following = head[at + 1] if at + 1 < len(head) else ""
        if word in _AFTER_THE_NOUN or (at and word in DETERMINERS) or (not at and word in ("of", "in", "on")):
            return at
        # A verb follows in "children wear hats", and the noun in "sports cars".
        is_plural = (looks_plural(word) and word != "sports") or word in _UNCHANGED_PLURALS
        if (
            is_plural
            and (not looks_plural(following) or following in _AFTER_THE_NOUN)
            and following not in ("and", "or")
        ):
            return at + 1
    return len(head)


def _asked(head: str, rest: str, text: str, singular: str = "") -> Asked:
    *describing, noun = head.split() or [ANYTHING.plural]
    singulars = [singular] if singular else likely_singulars(noun)
    name = Subject(next((each for each in singulars if each in KNOWN_NAMES), singulars[0]), noun)
    if name.singular == noun and not singular:
        name = Subject(noun, noun + "s")
    # A hot dog is no dog that is hot.
    if describing and f"{describing[-1]} {name.singular}" in KNOWN_NAMES:
        first = describing.pop()
        name = Subject(f"{first} {name.singular}", f"{first} {name.plural}")
    return Asked(name, " ".join(describing), rest.strip(), _givens(text), text)


def _givens(text: str) -> tuple[Given, ...]:
    found = [Given(each.value, *neighbours(text, each.start, each.end)) for each in every_number(text)]
    return (*found, *(Given(value, "", "") for value in sorted(chinese.numbers_in(text))))


def neighbours(text: str, start: int, end: int) -> tuple[str, str]:
    before = re.search(r"([a-z]+) $", text[max(start - 20, 0) : start])
    after = re.match(r"[ -]?([a-z]+)", text[end : end + 20])
    return before[1] if before else "", after[1] if after else ""
