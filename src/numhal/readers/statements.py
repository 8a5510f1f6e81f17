"""Each number of the asked kind in a reply, with its clause and how that fits the question."""

import re
from typing import NamedTuple

from numhal.readers.asked import Asked
from numhal.readers.claims import Claim
from numhal.readers.fit import NEGATION, Fit, content, fit_of, wanted_by
from numhal.readers.more import VAGUE
from numhal.readers.objects import mentions
from numhal.readers.phrases import AUXILIARIES, PREPOSITIONS, RELATIVES, is_a_participle
from numhal.readers.text import preceding

_CLAUSE_END = re.compile(
    rf"[.;:!?()\n]|,(?! (?:all|both|each)\b)| - |\b(?:but|while|whereas|(?:al)?though|including|{VAGUE}|most)\b"
    r"|\band (?=(?:an?|the|they|it|there|i|no|another|others|all|both|each|only|just)\b)"
)
NEARBY = 140


class Statement(NamedTuple):
    claim: Claim
    # Of the clause that the number stands in.
    start: int
    end: int
    fit: Fit
    has_a_noun: bool


def statements_in(text: str, claims: list[Claim], asked: Asked) -> tuple[list[Statement], list[Claim]]:
    """The numbers that are of the asked kind, and those of something else that the question names."""
    wanted = wanted_by(asked)
    statements, strangers, end = [], [], 0
    is_named = any(claim.of == "asked" for claim in claims)
    for claim, following in zip(claims, [*(each.start for each in claims[1:]), len(text)], strict=False):
        start = max(end, claim.start - len(claim.before))
        clause = own_clause(text, claim.end, following)
        named = [each for each in mentions(clause, asked.name) if each.name]
        noun = named[0] if named and claim.of == "asked" and not _follows_a_verb(clause[: named[0].start]) else None
        # "5 people near a man with a hat"
        if wanted.is_selective and noun and named[1:] and named[1].start > noun.end + 1:
            clause = clause[: named[1].start]
        lead, end = text[start : claim.start], claim.end + len(clause)
        lead = re.split(r";|\b(?:but|while|and)\b(?! \w+ \w+:)", lead)[-1]
        first = clause.split()[0] if clause.strip() else ""
        is_bare = claim.of == "nothing" or (not noun and _is_a_predicate(clause, asked))
        if not noun and not is_bare and claim.of != "asked":
            if claim.of == "other" or (claim.of == "unknown" and is_named):
                continue
            if claim.of == "unknown" and content(_noun_of(clause), asked) & wanted.condition:
                strangers.append(claim)
                continue
        if noun:
            describing, condition = clause[: noun.start], clause[noun.end :]
        else:
            describing = "" if is_bare or not first else _noun_of(clause)
            condition = clause[len(describing) :]
            # Its last word stands for the noun, unless the question has that word too.
            if not content(describing.rstrip().rpartition(" ")[2], asked) & wanted.describing:
                describing = describing.rstrip().rpartition(" ")[0]
        # In "5 red cars, and 2 are parked", the 2 are red.
        earlier = content(preceding(text, claim.start), asked) if is_bare and wanted.condition else frozenset()
        if is_bare and wanted.condition and wanted.describing <= earlier:
            describing = asked.describing
        # In "9 slices of pizza, and 2 are left", they are of pizza.
        if is_bare and (place := _before_the_verb(asked)) and content(place, asked) <= earlier:
            condition = f"{condition}, {place}"
        # In "I do not see any", the "not" is the zero's.
        lead = NEGATION.sub("", lead) if claim.value == 0 and not text[claim.start].isdigit() else lead
        fit = fit_of(lead, describing, condition, asked)
        statements.append(Statement(claim, start, end, fit, not is_bare))
    return statements, strangers


def own_clause(text: str, start: int, limit: int) -> str:
    return _CLAUSE_END.split(text[start : min(limit, start + NEARBY)])[0]


def remainder(text: str, statements: list[Statement], start: int = 0) -> list[str]:
    """The clauses that have none of the numbers."""
    starts = [start, *(each.end for each in statements)]
    ends = [*(each.start for each in statements), len(text)]
    gaps = (text[max(one, start) : other] for one, other in zip(starts, ends, strict=True))
    return [clause for gap in gaps for clause in re.split(r"[.,;!?\n]", gap) if clause.strip()]


def _noun_of(clause: str) -> str:
    words = clause.split(" ")
    ends = AUXILIARIES | PREPOSITIONS | RELATIVES
    end = next((at for at, word in enumerate(words) if word in ends or (at > 1 and is_a_participle(word))), len(words))
    return " ".join(words[:end])


def _before_the_verb(asked: Asked) -> str:
    """The "on the sign" of "how many letters on the sign are red"."""
    words = asked.condition.split()
    verb = next((at for at, word in enumerate(words) if word in AUXILIARIES), 0)
    return " ".join(words[:verb]) if wanted_by(asked).predicate else ""


def _follows_a_verb(words: str) -> bool:
    return not AUXILIARIES.isdisjoint(words.split())


def _is_a_predicate(clause: str, asked: Asked) -> bool:
    """As after the "2" of "2 wear hats"."""
    first, *rest = clause.split() or [""]
    verbs = [word for word in asked.condition.split()[:3] if word.endswith("ing") or asked.condition.startswith(word)]
    is_its_verb = content(first, asked) & content(" ".join(verbs), asked)
    return first in AUXILIARIES or bool(is_its_verb) or (first in ("wear", "wears", "hold", "holds") and bool(rest))
