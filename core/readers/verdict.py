"""Reading which of two objects a reply finds more numerous, whatever order they were asked in."""

import re
from typing import Final, Literal

from numhal.items import Name
from numhal.readers.number import count_in
from numhal.readers.objects import mentions
from numhal.readers.text import ANNOUNCEMENT, DOUBT, plain, sentences

Verdict = Name | Literal["same"]
SAME: Final = "same"

# Statements are matched with the two objects' names replaced by these marks, which `plain` never leaves in a text.
_MARKS = "①②"
_OBJECT = f"([{_MARKS}])"
_GAP = f"[^{_MARKS},;]{{0,50}}?"
_MORE = r"\b(?:more|larger|greater|higher|bigger|largest|highest|most|majority|outnumbers?|exceeds?|wins)\b"
_FEWER = r"\b(?:fewer|less|smaller|lower|lesser|fewest|outnumbered)\b"
_DIRECTION = f"(?:(?P<more>{_MORE})|{_FEWER})"
_SUBJECT = f"(?P<subject>[{_MARKS}])"
_COMPARISONS = [
    re.compile(pattern)
    for pattern in (
        # "more dogs than cats", "a larger number of dogs"
        rf"(?!outnumber|exceed){_DIRECTION}(?: (?:number|count|quantity|amount|instances))?(?: of)?(?: the"
        rf"| visible)? {_SUBJECT}",
        # "the object with the larger number is the dog"
        rf"{_DIRECTION}(?:(?!than|compared)[^{_MARKS},;]){{0,50}}?(?:\bis\b|\bare\b|\bbe\b|\bbelongs to"
        rf"|:)[ :]{{1,2}}(?:the |an? )?{_SUBJECT}",
        # "the dogs outnumber the cats", "the number of dogs is larger"
        rf"{_SUBJECT}(?:, with \w+,)?{_GAP}{_DIRECTION}",
    )
]
_EQUAL = re.compile(
    r"\b(?:same|equal|equally|identical|tied|a tie\b(?! (?:has|is))|as many|neither (?:\w+ ){0,2}(?:more|larger"
    r"|greater))"
)
_NEGATED = re.compile(r"(?:\bnot|n't|\bno)\b(?: \w+){0,4} ?$")
_CONDITION = re.compile(
    r"\b(?:if|whether|which (?:object|one|of|has|is)|to (?:determine|compare|find|answer)|let's|let me|maybe"
    r"|perhaps)\b|\?"
)
_CONCLUSION = re.compile(rf"{ANNOUNCEMENT}|\b(?:so|therefore|thus|hence)\b,? ")
_ANSWER = re.compile(ANNOUNCEMENT)

_LETTER = r"(?:(?i:option|choice|letter) )?[(\[]?(?P<letter>[A-Ea-e])(?![\w'-])[)\]]?"
_OTHER_LETTER = r"(?P<hedge> ?(?:,|/|&|,? or|,? and) ?(?:maybe |possibly )?(?i:option )?\(?[A-E]\b)?"
# The article is not an option: "A careful look".
_NO_ARTICLE = r"(?![Aa] (?!(?:is|or|and|because|since|as|seems|appears|would)\b)[a-z0-9])"
_PICK = _NO_ARTICLE + _LETTER + _OTHER_LETTER
_ANNOUNCED_LETTER = re.compile(
    rf"(?i:{ANNOUNCEMENT}|\b(?:correct|right|best|accurate|final|appropriate) (?:option|choice|statement|one|selection)"
    r"(?: [^.\n]{0,60}?)??(?: is| would be|:)[:\s]{1,3}|\b(?:choose|select|pick|go with|say) "
    rf"|\b(?:so|therefore|thus|hence|actually),? (?=\(?[A-E]\)?(?:\.|$)))(?:- )?{_PICK}"
)
_APPROVED_LETTER = re.compile(
    rf"(?<![\w'])(?<!or )(?<!and ){_PICK}(?:,? [^.\n]{{0,90}}?)?? (?:is|seems|would be|appears to be)(?: the)?"
    rf"(?: most| only)?"
    r" (?:correct|right(?! [a-z]{2})|true|accurate|best|answer)\b"
)
_OPENING_LETTER = re.compile(rf"^[- ]{{0,2}}{_PICK}", re.MULTILINE)
_NAMED_LETTER = re.compile(rf"(?=(?i:option|choice) |\([A-E]\)|(?<=[.:] )[A-E](?:[.)]|$)){_PICK}")
_REJECTED = re.compile(r"\b(?:incorrect|wrong|false|not)\b|n't")


def larger(one: Name, one_count: int | None, other: Name, other_count: int | None) -> Verdict | None:
    """The verdict that two counts imply."""
    if one_count is None or other_count is None:
        return None
    return SAME if one_count == other_count else one if one_count > other_count else other


def read_open(reply: str, prompt: str, first: Name, second: Name) -> Verdict | None:
    return _in_words(plain(reply, prompt).lower(), first, second)


def read_choice(reply: str, prompt: str, first: Name, second: Name) -> Verdict | None:
    """The chosen option's verdict. A letter beats the words after it, which small models often garble."""
    text = plain(reply, prompt)
    options: dict[str, Verdict] = {"A": first, "B": second, "C": SAME}

    def chosen(picks: list[re.Match[str]]) -> Verdict | None:
        letters = {None if pick["hedge"] else pick["letter"].upper() for pick in picks}
        return options.get(letters.pop() or "") if len(letters) == 1 else None

    if announced := list(_ANNOUNCED_LETTER.finditer(text)):
        return chosen(announced[-1:])
    if approved := list(_APPROVED_LETTER.finditer(text)):
        return chosen(approved)
    lower = text.lower()
    if (announced := list(_ANSWER.finditer(lower))) and (
        said := _in_words(lower[announced[-1].end() :], first, second)
    ):
        return said
    picks = list(_OPENING_LETTER.finditer(text)) or list(_NAMED_LETTER.finditer(text))
    if not picks:
        return _in_words(lower, first, second)
    if picks[-1].start() > 0 and text[picks[-1].start() - 1] == "\n" and len(text) - picks[-1].end() < 2:
        return chosen(picks[-1:])
    if len(picks) > 1 and picks[0].start() == 0 and len(picks) != len({pick["letter"] for pick in picks}) == 3:
        # It answers, and then goes through the options.
        return chosen(picks[:1])
    judged = [(pick, text[pick.end() : pick.end() + 200].split("\n")[0]) for pick in picks]
    if len(picks) == 1:
        judged = [(pick, rest.split(".")[0][:20]) for pick, rest in judged]
    standing = [pick for pick, rest in judged if not _REJECTED.search(rest.lower())]
    return chosen(standing)


def _in_words(text: str, first: Name, second: Name) -> Verdict | None:
    marked = _marked(text, first, second).replace(":\n", ": ")
    verdicts: dict[str, Verdict] = {_MARKS[0]: first, _MARKS[1]: second, SAME: SAME}
    firm = [each for each in sentences(marked) if not DOUBT.search(each) and not _CONDITION.search(_conclusion(each))]
    for sentence in reversed(firm):
        if _CONCLUSION.search(sentence):
            conclusion = _conclusion(sentence)
            if said := _stated(conclusion) or (_ANSWER.search(sentence) and _named(conclusion)):
                return verdicts[said.pop()] if len(said) == 1 else None
    for sentence in (firm[-1:] + firm[:1]) if len(firm) > 1 else ():
        if (alone := re.sub(r"^(?:the|an?) ", "", sentence).strip(" .!'")) in verdicts:
            return verdicts[alone]
    if said := set().union(*map(_stated, firm)):
        return verdicts[said.pop()] if len(said) == 1 else None
    counts = [count_in(text, name, by_name=True) for name in (first, second)]
    if None not in counts:
        return larger(first, counts[0], second, counts[1])
    # Only a short reply commits by naming an object: a description that happens to hold one does not.
    said = _named(firm[0]) if firm and len(firm[0].split()) <= 6 and counts == [None, None] else set()
    return verdicts[said.pop()] if len(said) == 1 else None


def _marked(text: str, first: Name, second: Name) -> str:
    pieces, at = [], 0
    for mention in mentions(text, first, second):
        if mention.name:
            pieces += [text[at : mention.start], _MARKS[mention.name != first]]
            at = mention.end
    return "".join([*pieces, text[at:]])


def _conclusion(sentence: str) -> str:
    return _CONCLUSION.split(sentence)[-1]


def _named(sentence: str) -> set[str]:
    return (
        set()
        if _REJECTED.search(sentence) or re.search(r"\b(?:no|than)\b", sentence)
        else set(re.findall(_OBJECT, sentence))
    )


def _stated(sentence: str) -> set[str]:
    """The verdicts that a sentence states outright."""
    said = (
        {SAME, _MARKS[0]} if re.search(rf"same or (?:the )?{_OBJECT}|{_OBJECT} or (?:the )?same", sentence) else set()
    )
    for clause in re.split(r";|,? \b(?:but|while|whereas|because|since|or)\b", sentence):
        equal = _EQUAL.search(clause)
        if equal and not _is_negated(clause, equal.start()) and not re.search(r"(?:twice|times|half) as many", clause):
            said.add(SAME)
        elif found := next(filter(None, (pattern.search(clause) for pattern in _COMPARISONS)), None):
            rival = _MARKS[found["subject"] == _MARKS[0]]
            # "more dogs than dogs" compares nothing.
            circular = re.match(rf" than (?:the )?{found['subject']}", clause[found.end() :])
            if not circular and not _is_negated(clause, found.start()) and not _REJECTED.search(found[0]):
                said.add(found["subject"] if found["more"] else rival)
    return said


def _is_negated(clause: str, at: int) -> bool:
    return bool(_NEGATED.search(clause[max(at - 40, 0) : at]))
