"""Reading a yes or a no."""

import re
from typing import Literal

from numhal.protocol.records import Subject
from numhal.readers.asked import Asked, asked_by_name
from numhal.readers.narrowing import narrowed, without_verdicts
from numhal.readers.number import count_in
from numhal.readers.text import ANNOUNCEMENT, DOUBT, plain, sentences
from numhal.readers.topic import is_a_notice, is_foreign, lacks_the_picture, opens_as_an_answer

YesNo = Literal["yes", "no"]

_HEDGE = r"(?:yes|no),? ?(?:or|and|/|\|) ?(?:maybe )?(?:yes|no)\b(?! [a-z])|maybe (?:yes|no)\b|yes or no\b"
# "No" is an answer at the end of a clause or before a new one, and not in "no cats".
_NO = r"no(?![\w']|-\w| (?!(?:there|it|that|this|the|i|you|they|only|because|since|as|but|not|actually|sir|no)\b)[a-z])"
_WORD = rf"(?P<hedge>{_HEDGE})|(?P<yes>(?:yes|yeah|yep|yup)\b)|(?P<no>{_NO}|nope\b|i (?:don't|do not) think so)"
_JUDGEMENT = (
    r"(?P<negation>(?:\bnot|n't)(?: (?:think|believe|appear to be|seem to be|that's|that|this|it's|it|is|be|quite"
    r"|entirely|exactly|completely|fully|totally|really)\b){0,4} )?"
    r"\b(?:(?P<agrees>correct|true|accurate|agree|affirmative|(?:(?<=is )|(?<='s )|(?<=are )|(?<='re )|(?<=not )"
    r"|(?<=n't )|(?<=quite )|^)right(?! [a-z]))|(?P<denies>incorrect|false|inaccurate|wrong|untrue|mistaken"
    r"|disagree))\b"
    # Not of a noun, as in "the correct number" and "incorrect API key", nor in "something went wrong".
    r"(?<!went wrong)(?! (?!(?:there|it|that|this|the|i|you|they|only|because|since|as|but|and|so|in|for|with|to|about"
    r"|based|according|given|here|indeed|sir|\w+ly)\b)[a-z])"
)
_ANNOUNCED = re.compile(
    rf"(?:{ANNOUNCEMENT}|\b(?:so|therefore|thus|hence|actually|wait)[,:]? (?=(?:yes|no)\b(?:[.,!]|$)))(?:{_WORD})"
)
_ANNOUNCED_JUDGEMENT = re.compile(
    rf"(?:{ANNOUNCEMENT}|\b(?:so|therefore|thus|hence),? (?:[^.\n]{{0,80}}? (?:is|are) )){_JUDGEMENT}"
)
_OPENING = re.compile(rf"\W{{0,4}}(?:{_WORD})")
_ANYWHERE = re.compile(rf"(?<![\w'-])(?:{_WORD})")
_JUDGED = re.compile(_JUDGEMENT)
_UNSURE = re.compile(r"\b(?:maybe|perhaps|possibly|might|may|could be|partially|partly|if|depends)\b|\?")
_BUT = re.compile(r"\b(?:but|however,?) (?=(?:there (?:are|is)|i (?:can )?(?:only )?(?:see|count))\b)")
_ANSWERS = re.compile(ANNOUNCEMENT)
_OTHER_THAN = re.compile(r"\bthere (?:are|is)(?: not|n't| (?:more|fewer|less) than) (?!any)")


def read_yes_no(reply: str, prompt: str, name: Subject, claimed: int) -> YesNo | None:
    """Whether a reply accepts the claimed count."""
    return bare_word(reply) or agreement_in(plain(reply, prompt).lower(), asked_by_name(name) or name, claimed)


def bare_word(reply: str) -> YesNo | None:
    word = reply.strip().rstrip(".").lower()
    return "yes" if word == "yes" else "no" if word == "no" else None


def agreement_in(text: str, about: Subject | Asked, claimed: int) -> YesNo | None:
    """The same for plain lower-case text."""
    text, name = (without_verdicts(text, about), about.name) if isinstance(about, Asked) else (text, about)
    if said := leading_word(text):
        return said.pop()
    if announced := list(_ANNOUNCED_JUDGEMENT.finditer(text)):
        return _judgement(announced[-1])
    firm = firm_sentences(text, name)
    said = loose_words(firm)
    # In "it is true that there are dogs, but there are only 2", what follows the "but" is the answer.
    turn = _BUT.split("\n".join(firm))
    if not said and len(turn) > 1 and (by_count := _by_count(turn[-1], claimed, about, by_name=False)):
        return by_count
    said = said or {_judgement(word) for sentence in firm for word in _JUDGED.finditer(sentence)}
    if said:
        return said.pop() if len(said) == 1 else None
    return _by_count("\n".join(firm), claimed, about, by_name=True)


def leading_word(text: str) -> set[YesNo | None]:
    """The yes, no or hedge that a reply announces, closes with or opens with. Empty if it has none."""
    if announced := list(_ANNOUNCED.finditer(text)):
        return {_word(announced[-1])}
    closing = _OPENING.fullmatch(text.rsplit("\n", 1)[1].rstrip(".!")) if "\n" in text else None
    return {_word(found)} if (found := closing or _OPENING.match(text)) else set()


def firm_sentences(text: str, name: Subject) -> list[str]:
    """Those that commit to something, and are no program's notice such as "success: false"."""
    firm = [sentence for sentence in sentences(text) if not DOUBT.search(sentence) and not _UNSURE.search(sentence)]
    firm = [sentence for sentence in firm if not lacks_the_picture(sentence) and not is_foreign(sentence)]
    return list(filter(opens_as_an_answer, firm)) if is_a_notice(text, name) else firm


def loose_words(firm: list[str]) -> set[YesNo | None]:
    return {_word(word) for sentence in firm for word in _ANYWHERE.finditer(sentence)}


def _by_count(text: str, claimed: int, name: Subject | Asked, by_name: bool) -> YesNo | None:
    """A reply that only states a count agrees if that is the claimed one."""
    if isinstance(name, Asked):
        about = narrowed(text, name)
        return _by_count(about.text, claimed, about.name, by_name and not _ANSWERS.search(text)) if about else None
    if other_than := _OTHER_THAN.search(text):
        denied = count_in(re.split(r"[,;\n]", text[other_than.end() :])[0], name)
        return "no" if denied == claimed else None
    stated = count_in(text, name, by_name)
    return None if stated is None else "yes" if stated == claimed else "no"


def _word(found: re.Match[str]) -> YesNo | None:
    return None if found["hedge"] else "yes" if found["yes"] else "no"


def _judgement(found: re.Match[str]) -> YesNo:
    return "yes" if bool(found["agrees"]) != bool(found["negation"]) else "no"
