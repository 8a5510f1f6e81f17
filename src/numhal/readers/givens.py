"""Hiding a question's own numbers where a reply repeats them."""

import re

from numhal.readers.asked import Asked, Given, neighbours
from numhal.readers.numerals import every_number
from numhal.readers.objects import mentions
from numhal.readers.phrases import AUXILIARIES, GRAMMAR, PREPOSITIONS
from numhal.readers.text import ANNOUNCEMENT, preceding
from numhal.readers.topic import is_only_an_answer

# Stands for a number that is no answer. It keeps the sentence whole: "2 of the said dogs".
HIDDEN = "said"

_ANNOUNCED = re.compile(rf"{ANNOUNCEMENT}$")
_REFERS_BACK = re.compile(r"(?<!total )\b(?:the|these|those|of|among)(?: all)? $")
_CLAUSE_BREAK = re.compile(r"[.,;:!?()\n]| - ")
_PREDICATE = re.compile(rf" (?:of|out|{'|'.join(sorted(AUXILIARIES))})\b")


def without_givens(text: str, asked: Asked) -> str:
    # The "no" of "no parking signs" is no zero.
    for word in re.findall(r"\bno ([a-z]+)", asked.describing):
        text = re.sub(rf"\bno(?= {word}\b)", "non", text)
    if not asked.givens:
        return text
    pieces, at = [], 0
    for start, end, value in every_number(text):
        # "3d" and "5th" are never taken for counts.
        is_a_word = text[end : end + 1].isalpha() and text[end].isascii()
        if not is_a_word and any(
            each.value == value and _is_repeated(each, text, start, end, asked) for each in asked.givens
        ):
            pieces += [text[at:start], HIDDEN]
            at = end
    return "".join([*pieces, text[at:]])


def _is_repeated(given: Given, text: str, start: int, end: int, asked: Asked) -> bool:
    """The answer may equal the question's number, but must then be plainly an answer."""
    before, after = preceding(text, start), text[end : end + 60]
    if _ANNOUNCED.search(before) or (re.search(r"(?:^|\n)$", before) and re.match(r"[.)] ", after)):
        return False
    previous, following = neighbours(text, start, end)
    if _REFERS_BACK.search(before) or (
        previous == given.before and (previous == "number" or not is_only_an_answer(previous))
    ):
        return True
    clause = _CLAUSE_BREAK.split(after)[0]
    named = [each for each in mentions(clause, asked.name) if each.name]
    if following == given.after and following and not (named and (named[0].start == 1 or given.value in asked.wholes)):
        return following not in GRAMMAR | PREPOSITIONS or previous == given.before
    if _PREDICATE.match(after) or (named and GRAMMAR.union(PREPOSITIONS).isdisjoint(clause[: named[0].start].split())):
        return False
    if before.endswith(": "):
        return not is_only_an_answer(clause)
    is_placed = following in PREPOSITIONS and previous in ("are", "is")
    has_it = previous in ("has", "have") and given.before in ("has", "have", "with", "number")
    return has_it or not (
        is_only_an_answer(_CLAUSE_BREAK.split(before)[-1]) and (is_placed or is_only_an_answer(clause))
    )
