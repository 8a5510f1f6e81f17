"""Reading a user's table: JSON objects, in a list or one after another, or CSV."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from numhal._util.files import TOO_DEEP, read_text
from numhal.errors import NumhalError, some_of

LARGEST_FILE = 2**30
# About 250,000 tokens.
LONGEST_TEXT = 1_000_000
# Spreadsheets put titles and notes above the header.
HEADER_WITHIN = 20
SEPARATORS = ",;\t|"
_BLANK = re.compile(r"\s*")
# What pandas writes for a chat message, bytes, or a list whose text it has escaped.
_PYTHON_VALUE = re.compile(r"""\[?\{'(?:role|generated_text)': |b'.*'$|\[['"].*\\[n']""")
# A typographic apostrophe, after Excel has taken UTF-8 for Windows-1252. "isn't" would read as "is".
GARBLED = "â€™"

# Each is a name, or names of which one will do. The last is the column of free text.
Columns = Sequence[str | tuple[str, ...]]
Rows = Iterator[tuple[int, dict[str, Any]]]


class OtherColumns(NumhalError):
    """The file is not a table with the wanted columns."""


def read_rows(path: Path, columns: Columns) -> Rows:
    """Each row with its line, under lower-case names. An empty CSV cell in the last of the columns is None."""
    text = table_text(path)
    for line, row in _json_rows(text, path) if is_json(text) else _csv_rows(text, path, columns):
        if not (names := _named(columns, row)):
            raise OtherColumns(f"{path}, line {line}: a row needs {_listed(columns)}, and has {some_of(row, 6)}")
        if isinstance(row[names[0]], dict | list):
            raise NumhalError(f"{path}, line {line} has whole columns, not a row: give pandas orient='records'")
        if isinstance(free := row[names[-1]], str) and len(free) > LONGEST_TEXT:
            raise NumhalError(f"{path}, line {line}: the {names[-1]} is over the limit of {LONGEST_TEXT:,} characters")
        yield line, row


def first_row(path: Path, columns: Columns) -> dict[str, Any] | None:
    """None if the file is no table with these columns."""
    try:
        return next((row for _, row in read_rows(path, columns)), None)
    except OtherColumns:
        return None


def table_text(path: Path) -> str:
    # Joined files keep each one's byte-order mark, and Windows' `copy` adds an end mark.
    return read_text(path, LARGEST_FILE).replace("\n\ufeff", "\n").removesuffix("\x1a")


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*[{\[]", text))


def _column(written: str) -> str:
    return written.strip(' \t"').lower().replace(" ", "_")


def _named(columns: Columns, header: Collection[str]) -> list[str]:
    """The columns' names in this header, or nothing if it lacks one."""
    found = [
        next((name for name in ([each] if isinstance(each, str) else each) if name in header), "") for each in columns
    ]
    return found if all(found) else []


def _listed(columns: Columns) -> str:
    return " and ".join(f"one column {each if isinstance(each, str) else ' or '.join(each)}" for each in columns)


def json_values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """The values that follow one another in the text, each with its first line."""
    decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode
    line, start, end = 1, 0, 0
    while (following := _BLANK.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decode(text, start)
        except RecursionError:
            raise NumhalError(f"{path}, line {line} {TOO_DEEP}") from None
        except ValueError as error:
            at, cause = getattr(error, "lineno", line), getattr(error, "msg", error)
            raise NumhalError(f"{path}, line {at} is not whole, valid JSON: {cause}") from None
        yield line, value


def _json_rows(text: str, path: Path) -> Rows:
    for line, value in json_values(text, path):
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise NumhalError(f"{path}, line {line} is not a JSON object")
            yield line, {_column(key): each for key, each in row.items()}


def _csv_rows(text: str, path: Path, columns: Columns) -> Rows:
    csv.field_size_limit(LARGEST_FILE)
    lines = io.StringIO(text, newline="")
    for above, line in enumerate(islice(lines, HEADER_WITHIN), start=1):
        for separator in SEPARATORS:
            header = [_column(name) for name in line.strip("\r\n").split(separator)]
            if (names := _named(columns, header)) and all(header.count(name) == 1 for name in names):
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
                yield from _csv_body(reader, header, names, above, path)
                return
    raise OtherColumns(f"{path} is neither JSON lines nor CSV with {_listed(columns)}: it starts with {text[:30]!r}")


def _csv_body(reader: Any, header: list[str], names: list[str], above: int, path: Path) -> Rows:
    key, free = names[0], names[-1]
    place = header.index(free)
    try:
        for cells in reader:
            line = above + reader.line_num
            if any(
                cell.strip() for at, cell in enumerate(cells) if at >= len(header) or (not header[at] and at > place)
            ):
                raise NumhalError(f"{path}, line {line} has more cells than the header: put each {free} in quotes")
            if len(cells) <= place and any(map(str.strip, cells)):
                raise NumhalError(f"{path}, line {line} has no {free} cell: it is cut off, or lacks its quotes")
            row = dict(zip(header, cells, strict=False))
            if _PYTHON_VALUE.match(row.get(free, "")):
                raise NumhalError(f"{path}, line {line} has a Python value for its {free}: write the text inside it")
            if GARBLED in row.get(free, ""):
                raise NumhalError(f"{path}, line {line} has {GARBLED} for an apostrophe: import the original as UTF-8")
            # An empty cell has not been filled in yet, and joined files repeat their header.
            is_filled = bool(row.get(free, "").strip())
            if (name := _column(row.get(key, ""))) != key and (name or is_filled):
                yield line, row if is_filled else {**row, free: None}
    except csv.Error as error:
        raise NumhalError(f"{path}, line {above + reader.line_num} is not valid CSV: {error}") from None
