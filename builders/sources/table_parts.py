"""A table as every format gives it: named columns of cells, and where each row stands."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from numhal._util.files import well_formed
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError, some_of

MOST_ROWS = 2_000_000
MOST_COLUMNS = 1000
# What pandas and polars call a column without a name, such as an index.
_UNNAMED = re.compile(r"unnamed:_\d+(?:\.\d+)?|__index_level_\d+__|__unnamed__\d+")

T = TypeVar("T")
# Some rows' numbers, and their cells by column.
Batch = tuple[Sequence[int], Mapping[str, Sequence[Any]]]


class Part(NamedTuple):
    """One file, sheet or object."""

    header: Sequence[str]
    # Given the columns that are wanted.
    batches: Callable[[Sequence[str]], Iterable[Batch]]
    # What comes before a row's number in messages.
    unit: str = "row"
    # The columns that are known to hold pictures or other bytes.
    binary: Collection[str] = ()
    # The folder that its paths start from, below the table's.
    below: str = ""


class Table(NamedTuple):
    location: str
    # Without a checksum, its items' is taken.
    provenance: Provenance
    parts: Iterable[Part]
    folder: Path
    # For a table on the Hub, which must not name local files: fetches these files into the folder, if it has them.
    fetch: Callable[[Collection[str]], object] | None = None


def column_name(written: object) -> str:
    """The same for `File Name` and `file_name`. Empty for a column that has no name of its own."""
    name = "_".join(well_formed("" if written is None else str(written)).strip('\ufeff \t"').lower().split())
    return "" if _UNNAMED.fullmatch(name) else name


def header_of(written: Iterable[object], location: object) -> list[str]:
    header = list(map(column_name, written))
    names = [name for name in header if name]
    if len(names) > MOST_COLUMNS:
        raise NumhalError(f"{location} has more than the limit of {MOST_COLUMNS:,} columns")
    if twice := dict.fromkeys(name for name in names if names.count(name) > 1):
        raise NumhalError(f"{location} has more than one column {some_of(twice)}: rename or remove one")
    return header


def require_few_rows(rows: int, location: object) -> None:
    if rows > MOST_ROWS:
        raise NumhalError(f"{location} has more than the limit of {MOST_ROWS:,} rows")


def part_of(header: Sequence[str], columns: Iterable[Sequence[Any]], numbers: Sequence[int], unit: str) -> Part:
    """Of cells that are in memory already."""
    cells = {name: column for name, column in zip(header, columns, strict=False) if name}

    def batches(_: Sequence[str]) -> Iterator[Batch]:
        if numbers:
            yield numbers, cells

    return Part([name for name in header if name], batches, unit)


def chosen_split(splits: Mapping[str, T], split: str | None, location: object, kind: str = "split") -> tuple[str, T]:
    if split is None and len(splits) == 1:
        return next(iter(splits.items()))
    wanted = split or "test"
    alike = [wanted] if wanted in splits else [name for name in splits if name.lower() == wanted.lower()]
    if len(alike) != 1:
        problem = f"has no {kind} {split!r}" if split else f"has several {kind}s"
        raise NumhalError(f"{location} {problem}: give --split one of {some_of(splits, 20)}")
    return alike[0], splits[alike[0]]


def require_no_split(split: str | None, location: object) -> None:
    if split:
        raise NumhalError(f"{location} has no splits or sheets to choose from: leave out --split")
