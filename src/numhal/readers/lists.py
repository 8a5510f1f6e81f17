"""Counting the objects that a reply points at or lists, one by one."""

import re
from collections.abc import Iterable

from numhal._util.inflection import is_plural_in_replies
from numhal.protocol.records import Subject
from numhal.readers.more import ALSO, FURTHER, VAGUE
from numhal.readers.objects import is_a_likeness, mentions
from numhal.readers.referents import Referent, places_of_kinds, referent_of_label
from numhal.readers.structured import Mark
from numhal.readers.text import DOUBT, preceding

_ITEM = re.compile(r"^(\d{1,3})[.)] (.+)\n?", re.MULTILINE)
_INLINE_MARKER = re.compile(r"(?<=\S) (?=\d{1,3}[.)] [a-z])")
_INLINE_LIST = re.compile(r"(?:^|: )1[.)] [^\n]{1,200} 2[.)] [a-z]")
_BEFORE_THE_NOUN = re.compile(
    r"(?:there is |there's |i (?:can )?see )?(?:(?:a (?:second|third|fourth|fifth)|an?|one|another|the) )?"
)
_A_STEP = re.compile(
    r"(?:step|first,|then|next|finally|identif|count|look|scan|check|locat|find|examin|analy[sz]|observ|verif|determin"
    r"|inspect|search|detect|confirm|review|note|mark|exclud|ignor|add |sum |each |every |the \w+ (?:is|has|\w+s)\b)"
)
_NOT_ONE = re.compile(
    rf"\b(?:{VAGUE}|{FURTHER}|no|not|possibl[ey]|maybe|perhaps|might|same|reflection|group|pair|stack|pile|bunch|etc"
    r"|two|three|four|five)\b|n't|\.\.\."
)
_A_SAMPLE = re.compile(rf"\b(?:{VAGUE}|{ALSO}|includ\w+|examples?|etc|steps?)\b")
# Not "let me know if you need more".
_GOES_ON = re.compile(rf"\b(?<!need )(?<!like )(?<!want )(?<!for ){FURTHER}\b")
# "A dog, and a puppy behind it" is not one.
_COMPANION = re.compile(r"\b(?:and|with|holding|carrying|beside|next to) (?:\w+ ){0,3}$")
_ONE_OF_THEM = ("asked", "shortened", "kind")


def count_of_marks(marks: Iterable[Mark], name: Subject) -> int | None:
    referents = [referent_of_label(mark.label, name) for mark in marks]
    counted = sum(referent in (*_ONE_OF_THEM, "nothing") for referent in referents)
    # A label that is not known may be another word for the object.
    return counted if (counted or not referents) and "unknown" not in referents else None


def goes_on(around: str) -> bool:
    """Whether the words around a list speak of one that it leaves out."""
    return bool(_GOES_ON.search(around))


def names_several(text: str, name: Subject) -> bool:
    """Whether more than one item of a numbered list names the object."""
    return sum(any(each.name for each in mentions(item, name)) for _, item in _ITEM.findall(text)) > 1


def one_item_a_line(text: str) -> str:
    return _INLINE_MARKER.sub("\n", text) if _INLINE_LIST.search(text) else text


def items_in(text: str) -> list[str]:
    return [item for _, item in _ITEM.findall(text)]


def without_items(text: str) -> str:
    return _ITEM.sub("", text)


def count_of_items(text: str, name: Subject) -> int | None:
    """How many items of a numbered list are one of the object each. None for steps, groups or a sample."""
    items = _ITEM.findall(text)
    if len(items) < 2 or [int(number) for number, _ in items] != list(range(1, len(items) + 1)):
        return None
    around = without_items(text)
    if goes_on(around) or _A_SAMPLE.search(around) or DOUBT.search(around):
        return None
    referents = [_referent_of_item(item, name) for _, item in items]
    counted = sum(referent in _ONE_OF_THEM for referent in referents)
    return counted if counted and counted + referents.count("other") == len(items) else None


def _referent_of_item(item: str, name: Subject) -> Referent:
    found = [each for each in mentions(item, name) if each.name]
    named = [item[each.start : each.end] for each in found]
    is_plural = any(word != name.singular.lower() and is_plural_in_replies(word) for word in named)
    if is_plural or _NOT_ONE.search(_BEFORE_THE_NOUN.sub("", item, count=1)) or _A_STEP.match(item):
        return "unknown"
    # "Left: a brown dog", or "Brown dog: on the left".
    for part in re.split(r": | - |, ", item)[:2]:
        referent = referent_of_label(_BEFORE_THE_NOUN.sub("", part, count=1), name)
        if referent in _ONE_OF_THEM:
            starts = sorted({*(each.start for each in found), *places_of_kinds(item, name)})
            befores = [preceding(item, at, 40) for at in starts]
            is_likeness = befores and is_a_likeness(name.singular, befores[0])
            return "unknown" if is_likeness or any(map(_COMPANION.search, befores[1:])) else referent
        if referent == "other":
            return "unknown" if named else referent
    return "unknown"
