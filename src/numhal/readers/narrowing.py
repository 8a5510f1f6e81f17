"""Rewriting a reply so that the only counts left in it are of the objects that were asked about.

"There are 5 people, and 2 of them wear hats" becomes "there are said people, and 2 people wear hats", which the reader
of counts takes as it would any reply about people.
"""

import re
from typing import NamedTuple

from numhal._util.inflection import likely_singulars
from numhal.protocol.records import Subject
from numhal.readers import chinese
from numhal.readers.asked import ANYTHING, KNOWN_NAMES, Asked
from numhal.readers.claims import CLAUSE_END, Claim, claims_in
from numhal.readers.fit import FITTING, NEGATION, content, fit_of, wanted_by
from numhal.readers.givens import HIDDEN, without_givens
from numhal.readers.lists import items_in, without_items
from numhal.readers.more import ALSO, FURTHER, VAGUE
from numhal.readers.objects import mentions
from numhal.readers.phrases import PREPOSITIONS
from numhal.readers.statements import NEARBY, Statement, own_clause, remainder, statements_in
from numhal.readers.structured import Mark
from numhal.readers.text import ANNOUNCEMENT, preceding, sentences
from numhal.readers.topic import is_only_an_answer

_NUMBER = r"(?:\d{1,9}|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w{3,5}(?:teen|ty))"
_OUT_OF = re.compile(
    rf"\b({_NUMBER}|neither) (?:out )?of (?:(?:them|which|whom)\b|(?:the|these|those)\b"
    rf"(?: {_NUMBER}\b| {HIDDEN}\b)?|{_NUMBER}\b|{HIDDEN}\b)"
)
_THE_WHOLE = re.compile(
    rf"\b((?:out of|among|(?<![a-z] )of|(?<!all )(?<!each )of(?= the | these | those ))"
    rf"(?: all)?(?: the| these| those)?(?: a total of)? ){_NUMBER}\b"
)
_ALL_OF_THEM = re.compile(r"\W*(?:and )?(?:they|it|he|she|all|both|each)\b")
_INDEFINITE = re.compile(r"\W*(?:and )?(?:an?|some) ")
_EXCEPT = re.compile(r"\b(?:all but|every\w+ but|except|apart from|other than)\b")
_SEEN = r"(?:visible|seen|shown)\b"
# "It has four legs, but only three are visible"
_FEWER_SEEN = re.compile(
    rf"\b(?:only {_NUMBER}(?: of them)?|{_NUMBER} of (?:its|his|her|the) {_NUMBER}(?: \w+)?) (?:are|is|can be) {_SEEN}"
)
_EACH = re.compile(r"\b(?:each|every|per)\b")
_ANNOUNCED = re.compile(rf"{ANNOUNCEMENT}[^.\n]{{0,30}}$")
_TOTAL = re.compile(r"\b(?:total|altogether|in all|overall)")
_ANOTHER = re.compile(rf"\b(?:{ALSO}|{FURTHER}|too|as well|so (?:is|are|does|do))\b")
_COMPANY = re.compile(rf"\b(?:and|as well as|along|{ALSO}|{FURTHER}|{VAGUE})\b")
_BROAD = re.compile(r"thing|object|item|animal|mammal|creature|pet|vehicle|fruit|vegetable|appliance|utensil|device")
_VERDICT = re.compile(r"\b(?:(?:in)?correct|true|false|(?:in)?accurate|wrong|right|agree|disagree|yes)\b")


class Narrowed(NamedTuple):
    text: str
    name: Subject


def narrowed(text: str, asked: Asked, has_marks: bool = False) -> Narrowed | None:
    """Lower-case text, and the name to read it by. None if it cannot be told which number is of the asked objects."""
    text = _with_whole_numbers(without_givens(text, asked), asked)
    # In "3 glass doors", the glass would be taken for the noun.
    if mentions(asked.describing, asked.name) and f"{asked.describing} {asked.name.singular[:-1]}" in text:
        asked = asked._replace(name=Subject(*(f"{asked.describing} {form}" for form in asked.name)), describing="")
    claims = list(claims_in(text, asked.name))
    if renamed := _renamed(text, claims, asked):
        asked = asked._replace(name=renamed)
        claims = list(claims_in(text, renamed))
    if answers := {claim for claim in claims if _is_the_answer(claim, text)}:
        # Only a correction outlasts it, and no total of the whole kind.
        totals = [each for each in claims if each not in answers and _TOTAL.search(each.before + each.after)]
        return Narrowed(_rewritten(text, totals if wanted_by(asked).stems else [], []), asked.name)
    if len(claims) > 1 and _FEWER_SEEN.search(text) and re.search(rf"\b(?:see\b|{_SEEN})", asked.words):
        return None
    if re.search(r"s (?:and|or)\b", asked.describing):
        return _of_several_kinds(text, claims, asked)
    if not _is_understood(asked):
        is_plain = len({claim.value for claim in claims}) < 2 and text.isascii() and not NEGATION.search(text)
        return Narrowed(text, asked.name) if is_plain or not any(claim.value for claim in claims) else None
    about = _by_fit(text, claims, asked, has_marks) if wanted_by(asked).stems else text
    return None if about is None else Narrowed(about, asked.name)


def narrowed_marks(marks: frozenset[Mark] | None, asked: Asked) -> frozenset[Mark] | None:
    """Points and boxes under the noun alone, or None if some may be of others."""
    if not marks or not wanted_by(asked).stems:
        return marks
    fits = {mark: fit_of("", "", mark.label.lower().replace("_", " "), asked) for mark in marks}
    fitting = frozenset(mark for mark, fit in fits.items() if fit in FITTING)
    if fitting and wanted_by(asked).is_selective:
        return None if "silent" in fits.values() else fitting
    return None if wanted_by(asked).is_selective and "rival" in fits.values() else marks


def without_verdicts(text: str, asked: Asked) -> str:
    """Where the question is how many sums are correct, "2 sums are correct" is no yes."""
    own = set(_VERDICT.findall(asked.words))
    if not own:
        return text

    def hidden(word: re.Match[str]) -> str:
        before = re.split(r"[.,;:!\n]", preceding(text, word.start()))[-1]
        judges = not re.search(rf"\b(?:{_NUMBER}|no|all|both)\b", before) and is_only_an_answer(before)
        return word[0] if word[0] not in own or judges else word[0] + "s"

    return _VERDICT.sub(hidden, text)


def _is_understood(asked: Asked) -> bool:
    return asked.name != ANYTHING or bool(re.search(r"how many|\bthings\b", asked.words))


def _is_the_answer(claim: Claim, text: str) -> bool:
    if claim.of == "nothing" and not preceding(text, claim.start, 1).strip("\n") and CLAUSE_END.match(text, claim.end):
        return claim.start == 0 or claim.end + 1 >= len(text)
    return claim.final and bool(_ANNOUNCED.search(preceding(text, claim.start, NEARBY)))


def _of_several_kinds(text: str, claims: list[Claim], asked: Asked) -> Narrowed | None:
    """For "how many cups and bowls", only a number of them all will do."""
    if not claims or not (claims[-1].final or len(claims) == 1):
        return None
    last = claims[-1]
    if last.of != "nothing" and not last.after.startswith(f" {asked.describing} {asked.name.plural}"):
        return None
    if last.of == "nothing":
        return Narrowed(_rewritten(text, claims[:-1], []), ANYTHING)
    return Narrowed(_rewritten(text, claims[:-1], [last], asked.name.plural + ","), asked.name)


def _with_whole_numbers(text: str, asked: Asked) -> str:
    """From "2 of the 5 dogs" to "2 dogs", and from "2 of them" to "2"."""
    # A "500-piece puzzle" has 500 pieces.
    text = re.sub(rf"(?<=\d)-(?={re.escape(asked.name.singular)} )", " ", text)
    # A number for each is no count, unless it was asked for.
    if _EACH.search(asked.words):
        text = _EACH.sub(lambda each: "in" if each[0] == "per" else "the", text)
    if not wanted_by(asked).stems:
        return text

    def part(found: re.Match[str]) -> str:
        # "One of the dogs" is not how many there are on a sofa, unless the sofa follows.
        clause = own_clause(text, found.end(), len(text))
        if found[1] in ("one", "neither") and fit_of("", "", clause, asked) not in FITTING:
            return found[0]
        return "none" if found[1] == "neither" else found[1]

    return _THE_WHOLE.sub(rf"\1{HIDDEN}", _OUT_OF.sub(part, text))


def _renamed(text: str, claims: list[Claim], asked: Asked) -> Subject | None:
    """The reply's own word, where its one count is of "2 zebras" for animals or of "2 dogs" for puppies."""
    if len(claims) != 1 or claims[0].of != "other" or any(each.name for each in mentions(text, asked.name)):
        return None
    after = claims[0].after
    found = mentions(after, asked.name)
    if not found or _COMPANY.search(text) or not PREPOSITIONS.isdisjoint(after[: found[0].start].split()):
        return None
    noun, own = after[found[0].start : found[0].end], asked.name.singular
    first, space, last = noun.rpartition(" ")
    word = next((each for one in likely_singulars(last) if (each := first + space + one) in KNOWN_NAMES), noun)
    category = KNOWN_NAMES.get(word)
    if not _is_understood(asked):
        nouns = chinese.nouns_in(asked.words)
        # In "how many people ride horses", the horses are not what is counted.
        is_meant = nouns in ([], [category]) or (len(nouns) == 2 and nouns[0] + " " + nouns[1] in after)
    elif _BROAD.fullmatch(own):
        is_meant = (category != "person" or own not in asked.words) and len(
            mentions(sentences(after)[0], asked.name)
        ) < 3
    else:
        # Women are not men, and bicycles may be bikes.
        is_meant = own in KNOWN_NAMES and (word == KNOWN_NAMES[own] or (own, word) == ("bike", "bicycle"))
    return Subject(word, noun) if is_meant and not content(noun, asked) & wanted_by(asked).condition else None


def _by_fit(text: str, claims: list[Claim], asked: Asked, has_marks: bool) -> str | None:
    if wanted_by(asked).is_selective and _EXCEPT.search(text) and not _EXCEPT.search(asked.words):
        return None
    statements, strangers = statements_in(text, claims, asked)
    fitting = [each for each in statements if each.fit in FITTING]
    if fitting:
        kept = _of_the_fitting(text, statements, fitting, asked)
    elif statements and not has_marks:
        kept = _of_the_silent(text, statements, asked)
    else:
        kept = statements if has_marks or _shows_only_the_asked(text, asked) else None
    if kept is None:
        return None
    hidden = [*strangers, *(each.claim for each in set(statements) - set(kept))]
    unnamed = [each.claim for each in kept if each.fit in FITTING and not each.has_a_noun]
    text = _rewritten(text, hidden, unnamed, asked.name.plural)
    # A list of all of the kind would outweigh a count of some.
    return text if not kept or _lists_only_the_asked(text, asked) else without_items(text)


def _of_the_fitting(
    text: str, statements: list[Statement], fitting: list[Statement], asked: Asked
) -> list[Statement] | None:
    first, last = fitting[0].claim, fitting[-1].claim
    wanted = wanted_by(asked)
    parts = sum(each.claim.value or 0 for each in fitting)
    wholes = [each for each in statements if each.fit == "silent" and each.claim.start < first.start]
    if wholes and len(fitting) > 1 and wholes[0].claim.value == parts:
        return wholes[:1]
    if _shares_its_clause(text, fitting[0], statements, asked) and not last.final:
        return None
    # After "there are 3", "one wears a red hat" may tell of one of the three.
    is_a_remark = wholes and fitting[0].fit == "narrower" and first.value not in (0, wholes[0].claim.value)
    endings = [
        each for each in statements if each.fit == "silent" and each.claim.final and each.claim.start > last.start
    ]
    for claim in (each.claim for each in endings):
        has_rivals = any(each.fit == "rival" for each in statements)
        if _TOTAL.search(claim.before + claim.after) and claim.value != parts and (has_rivals or len(fitting) == 1):
            return None if claim.value != first.value else fitting
    if endings or any(each.claim.final for each in fitting):
        return [*fitting, *endings]
    for clause in remainder(text, statements) if wanted.is_selective or wanted.condition else ():
        tells_of_more = _ANOTHER.search(clause) or (wholes and wanted.is_selective and _INDEFINITE.match(clause))
        if tells_of_more and fit_of("", "", clause, asked) in FITTING:
            return None
    return None if is_a_remark else fitting


def _shares_its_clause(text: str, statement: Statement, statements: list[Statement], asked: Asked) -> bool:
    """As the "one" of "two men and one woman wear hats" does."""
    before = preceding(text, statement.claim.start)
    follows_a_noun = any(
        each.name and before[each.end :] in (" and ", ", and ") for each in mentions(before, asked.name)
    )
    follows_a_rival = any(each.fit == "rival" and each.end == statement.start for each in statements)
    return statement.has_a_noun and follows_a_noun and bool(statement.claim.value) and not follows_a_rival


def _of_the_silent(text: str, statements: list[Statement], asked: Asked) -> list[Statement] | None:
    """A plain "there are 3 people" answers how many wear hats, unless the reply goes on to tell them apart."""
    first, *later = statements
    wanted = wanted_by(asked)
    final = next((each for each in reversed(statements) if each.claim.final and each.fit == "silent"), None)
    if final and not final.has_a_noun and not _TOTAL.search(final.claim.before + final.claim.after):
        return [final]
    if first.fit == "rival":
        return [final] if final and not wanted.is_selective and not wanted.condition else None
    if first.claim.value == 0 and not later:
        return statements
    if wanted.is_selective and any(each.claim.value != first.claim.value or each.fit == "rival" for each in later):
        return None
    if wanted.condition and any(
        PREPOSITIONS.intersection(each.claim.after.split()) for each in later if each.fit == "rival"
    ):
        return None
    for clause in remainder(text, statements, 0 if wanted.is_selective else first.end):
        said = content(clause, asked)
        if _ALL_OF_THEM.match(clause) and fit_of("", "", clause, asked) in FITTING:
            return statements
        if said & wanted.stems or (wanted.is_selective and (said or NEGATION.search(clause))):
            return None
    # "There are 5 dogs" only repeats "how many of the 5 dogs".
    return None if first.has_a_noun and first.claim.value in asked.wholes else statements


def _shows_only_the_asked(text: str, asked: Asked) -> bool:
    """Whether a reply with no number may be read by its list, or by "there is a"."""
    if items_in(text):
        return _lists_only_the_asked(text, asked)
    naming = next((each for each in sentences(text) if any(found.name for found in mentions(each, asked.name))), "")
    if re.search(r"\bnot (?:see|show|contain)|n't see", naming):
        return fit_of("", "", NEGATION.sub("", naming, count=1), asked) in ("exact", "silent")
    return fit_of("", "", naming[: NEARBY * 2], asked) in FITTING


def _lists_only_the_asked(text: str, asked: Asked) -> bool:
    items = items_in(text)
    wanted = wanted_by(asked)
    fits = {fit_of("", "", item[:NEARBY], asked) for item in items}
    if fits <= FITTING or not (wanted.is_selective or wanted.condition):
        return True
    heading = without_items(text)[:NEARBY].partition("\n")[0]
    is_told_apart = any(NEGATION.search(item) or content(item, asked) & wanted.stems for item in items)
    return fit_of("", "", heading, asked) in FITTING and not is_told_apart


def _rewritten(text: str, hidden: list[Claim], unnamed: list[Claim], noun: str = "") -> str:
    edits = [(each, HIDDEN) for each in hidden] + [(each, f"{text[each.start : each.end]} {noun}") for each in unnamed]
    pieces, at = [], 0
    for claim, words in sorted(edits, key=lambda edit: edit[0].start):
        pieces += [text[at : claim.start], words]
        at = claim.end
    return "".join([*pieces, text[at:]])
