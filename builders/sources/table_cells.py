"""What a table's cell says, whichever format it came in."""

import re
from collections.abc import Collection
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from numhal._util.files import well_formed
from numhal.readers.numerals import numerals

LARGEST_COUNT = 10**9
LONGEST_TAG = 200
# As pandas, R, Excel and databases write a missing value. A tag may mean the words: no occlusion, North America.
_NOT_A_VALUE = frozenset({"", "nan", "NaN", "NaT", "<NA>", "#N/A", "NULL", "\\N"})
_MISSING = _NOT_A_VALUE | {"NA", "N/A", "n/a", "null", "None", "-"}

_RESPELLED = re.compile(r"(-?\d+)\.0{1,2}|(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?|(true|false)", re.IGNORECASE)
_DECIMAL = re.compile(r"\+?\d{1,30}(?:[.,]\d{0,30})?(?:e[-+]?\d{1,2})?")
_GROUPED = re.compile(r"\+?([1-9]\d{0,2}([,.'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,]0+)?")
# 1,200 and 1.200 are 1200 in one country, and 1.2 in another.
_EITHER = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}")
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s'"(\[=,;])(?:~?/[^\s/]+[^/]*/|/[^\s/]+\.\w|[A-Za-z]:[\\/]|\\\\\w|file:/)""")


def text_of(cell: Any, missing: Collection[str] = _MISSING) -> str:
    """One spelling for a value, so that it does not matter whether its format has types. Empty if it is missing."""
    if isinstance(cell, str):
        text = cell.strip() if cell.isascii() else well_formed(cell).strip()
    elif isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    else:
        text = "" if cell is None else str(cell)
    if text in missing:
        return ""
    same = _RESPELLED.fullmatch(text)
    return (same[1] or same[2] or same[3].lower()) if same else text


@lru_cache(maxsize=4096)
def count_in(text: str) -> int | None:
    """The count that is all of this text, if any."""
    text = text.lower()
    if grouped := _GROUPED.fullmatch(text):
        value = Decimal(grouped[1].replace(grouped[2], ""))
    elif _DECIMAL.fullmatch(text):
        value = Decimal(text.replace(",", "."))
    else:
        return _count_in_words(text.removesuffix("."))
    # 1.2E+03 is a spreadsheet's rounding.
    is_exact = value == int(value) and int(value.as_tuple().exponent) <= 0
    return int(value) if is_exact and value <= LARGEST_COUNT else None


def _count_in_words(text: str) -> int | None:
    # "none" may be a missing value, and "no" answers another kind of question.
    if not re.fullmatch(r"(?!no|any)[a-z -]{1,80}", text):
        return None
    return next((each.value for each in numerals(text) if (each.start, each.end) == (0, len(text))), None)


def count_of_number(cell: Any) -> int | None:
    """For a cell that is not text, in which 1.125 can be read in only one way."""
    is_number = isinstance(cell, int | float | Decimal) and not isinstance(cell, bool) and cell == cell
    return int(cell) if is_number and 0 <= cell <= LARGEST_COUNT and cell == int(cell) else None


def counts_in(texts: Collection[str]) -> tuple[dict[str, int | None], set[str]]:
    """The counts of a column's texts, and the texts of which the column leaves open what they are."""
    counts = {text: count_in(text) for text in texts}
    either = {text: found[1] for text in texts if (found := _EITHER.fullmatch(text))}
    decimal = {mark for mark in ".," for text in texts if text not in either and re.fullmatch(rf"\d+[{mark}]\d+", text)}
    # A column that is written to three places has no number without them.
    is_padded = not any(map(str.isdecimal, texts)) and any(text.endswith(",000") for text in either)
    unclear = set()
    for text, mark in either.items():
        if mark == "." and decimal == {"."}:
            counts[text] = count_in(f"{text}0")
        elif mark == "." or "," in decimal or is_padded:
            unclear.add(text)
    return counts, unclear


def tag_of(cell: Any) -> tuple[str, str]:
    """A cell as a tag, or else what it has that no tag may have."""
    if not _is_plain(cell):
        return "", "pictures or other bytes"
    if len(text := text_of(cell, _NOT_A_VALUE)) > LONGEST_TAG:
        return "", f"over {LONGEST_TAG} characters"
    return ("", "absolute paths") if has_absolute_path(text) else (text, "")


def _is_plain(cell: Any, depth: int = 4) -> bool:
    if cell is None or isinstance(cell, str | int | float | Decimal | date | time | timedelta):
        return True
    inner = cell.values() if isinstance(cell, dict) else cell
    return isinstance(cell, dict | list | tuple) and depth > 0 and all(_is_plain(each, depth - 1) for each in inner)


def has_absolute_path(text: str) -> bool:
    return ("/" in text or "\\" in text) and bool(_ABSOLUTE_PATH.search(text))


def shown(text: str) -> str:
    """A value for a message or the record, which is passed on."""
    if has_absolute_path(text):
        text = "…/" + re.split(r"[\\/]", text)[-1]
    return repr(text if len(text) <= 80 else f"{text[:80]}…") if text else "empty"
