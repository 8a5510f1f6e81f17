"""Finding numbers, in digits or words, and leaving out those that count nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from numhal.readers.text import preceding

_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **dict.fromkeys(("zero", "none", "nobody", "no", "any"), 0),
    **{word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split(), start=1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), start=2)},
    **dict.fromkeys(("single", "lone", "solitary"), 1),
    "pair": 2,
    "trio": 3,
}
_FACTORS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}


def _either(words: str) -> str:
    return f"(?:{words.replace(' ', '|')})"


_SMALL = rf"(?:{_either(_TENS)}(?:[ -]{_either(_UNITS)})?|{_either(_TEENS)}|{_either(_UNITS)})\b"
_FACTOR = _either(" ".join(_FACTORS)) + r"\b"
_NUMERAL = re.compile(
    r"(?<![a-z0-9])(?:"
    rf"(?:half (?:a )?|a half[ -])dozen\b|(?:a |{_SMALL} |\d{{1,9}}(?:\.\d{{1,3}})? )?{_FACTOR}"
    rf"(?:(?:,? (?:and )?{_SMALL})? {_FACTOR}){{0,4}}(?: (?:and )?{_SMALL})?"
    rf"|(?:a|one) (?:single|lone|solitary|pair|trio)\b|no[ -]one\b|{_SMALL}|(?:zero|none|nobody|no|any|single)\b"
    r"|(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d+)(?:\.\d+)?)"
)
# More than any picture shows, and small enough to sum safely.
_LARGEST = 10**9
_LONGEST = 100
_VAGUE_BEFORE = re.compile(r"\b(?:several|few|many|some|couple(?: of)?) $")
_LIST_MARKER = re.compile(r"^(\d{1,3})[.)] (?=\S)", re.MULTILINE)
_COORDINATES = re.compile(r"[\[(] ?\d[\d.]{0,8}(?:, ?\d[\d.]{0,8}){1,7} ?[\])]")
# "image 1", "bus number 42", "#3", "not 4", "the one", "x1: 70"
_LABEL_BEFORE = re.compile(
    r"(?:\b(?:step|image|picture|photo|figure|option|row|route|not|n't|than just) |#|\b[xy]\d?[:=] ?"
    r"|(?<!\btotal)(?<!\bsingle)\b number )$"
)
# "2d", "1st", "50%", "two-story", "3:30", "5 feet", "one another"
_LABEL_AFTER = re.compile(
    r"[a-z%°]|-(?!\d|ish|plus|or-|to-)(?!" + _SMALL + r")[a-z]|:\d\d|/10\b| ?(?:percent|o'clock|years?|[ap]m|pixels)\b"
    r"| (?:another|(?:single )?number\b(?! of))"
)
_PRONOUN_BEFORE = re.compile(r"\b(?:the|this|that|each|every|which|another|other|any|each and every)(?: \w+)? $")
_PRONOUN_AFTER = re.compile(r" (?:of (?:the|them|which|these|those|whom)|can|could|might|would|must|should)\b")
_NEGATION_BEFORE = re.compile(r"(?:\bnot|n't|\bcannot|\bwithout)(?: \w+){0,3} $")
_NOT_ZERO_AFTER = re.compile(r" (?:other|more|additional|further|longer|doubt|way|idea|of (?!the\b|them\b))")


class Numeral(NamedTuple):
    start: int
    end: int
    # None for a number that no count can be: a fraction, or a negative, vague or huge one.
    value: int | None


def numerals(text: str) -> Iterator[Numeral]:
    """The numbers in lower-case text that could be counts."""
    markers = list(_LIST_MARKER.finditer(text))
    is_list = len(markers) > 1 or any(marker.start() > 0 for marker in markers)
    skipped = {marker.start() for marker in markers} if is_list else set()
    skipped |= {at for box in _COORDINATES.finditer(text) for at in range(*box.span())}
    for found in _NUMERAL.finditer(text):
        start, end = found.span()
        before, after = preceding(text, start, 40), text[end : end + 40]
        if start not in skipped and _counts(found[0], before, after):
            negative = before[-1:] == "-" and not before[-2:-1].strip() and found[0][0].isdigit()
            vague = found[0].split()[0] in _FACTORS and _VAGUE_BEFORE.search(before)
            value = None if negative or vague else _value(found[0], after)
            if found[0] == "a single" and _NEGATION_BEFORE.search(before) and not before.endswith(("just ", "only ")):
                value = 0
            yield Numeral(start, end, value if value is not None and value <= _LARGEST else None)


def every_number(text: str) -> Iterator[Numeral]:
    """Labels and measures too, as in "number 23" and "2-door"."""
    for found in _NUMERAL.finditer(text):
        if found[0] not in ("no", "any", "none", "nobody", "no one", "no-one") and len(found[0]) < _LONGEST:
            yield Numeral(*found.span(), _value(found[0], ""))


def _counts(numeral: str, before: str, after: str) -> bool:
    if _LABEL_AFTER.match(after):
        return False
    if numeral in ("no", "any", "none") and _NOT_ZERO_AFTER.match(after):
        return False
    if numeral == "single" and re.search(r"\b(?:every|each|any) $", before):
        return False
    if numeral == "a single" and _NEGATION_BEFORE.search(before):
        return True
    if numeral == "any":
        return bool(_NEGATION_BEFORE.search(before))
    if numeral == "no":
        return after.startswith(" ")
    if numeral == "one" and _PRONOUN_AFTER.match(after):
        return False
    if numeral == "one" and _PRONOUN_BEFORE.search(before):
        return bool(re.search(r"\b(?:is|shows|has|contains|features|depicts|includes|just the|only the) $", before))
    # "In this picture 3 dogs run" is a count; "picture 3" alone is a label.
    in_a_phrase = re.search(r"\b(?:this|the) (?:image|picture|photo) $", before)
    return bool(in_a_phrase) or not _LABEL_BEFORE.search(before)


def _value(numeral: str, after: str) -> int | None:
    if numeral[-1].isdigit():
        number = float(numeral.replace(",", ""))
        # In much of Europe, 1.000 is a thousand.
        return int(number) if number.is_integer() and not numeral.endswith(".000") else None
    if "half" in numeral:
        return 6
    if numeral in ("no one", "no-one"):
        return 0
    words = [word for word in re.split(",? |-", numeral) if word not in ("a", "and")]
    if words[-1] in ("single", "lone", "solitary", "pair", "trio"):
        # One pair of these is one object.
        return 1 if re.match(r" of (?:\w+ )?(?:skis|scissors)", after) else _VALUES[words[-1]]
    total = group = 0.0
    for word in words:
        if word not in _FACTORS:
            group += _VALUES[word] if word in _VALUES else float(word)
        elif _FACTORS[word] < _FACTORS["thousand"]:
            group = (group or 1) * _FACTORS[word]
        else:
            total, group = total + (group or 1) * _FACTORS[word], 0
    return round(total + group)
