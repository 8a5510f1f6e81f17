"""Reading all of a table's cells, with its pictures set aside."""

import sys
from bisect import bisect_right
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import Any

from numhal.builders.sources.source import PhotoFile, named_in_errors
from numhal.builders.sources.table_cells import text_of
from numhal.builders.sources.table_columns import Named, image_column
from numhal.builders.sources.table_parts import Part, Table, require_few_rows
from numhal.builders.sources.table_photos import written_path
from numhal.builders.sources.table_pictures import Pictures
from numhal.errors import NumhalError, some_of


@dataclass
class Rows:
    """By column. A row is known by its place in these lists."""

    header: list[str]
    image_column: str
    # Other columns of pictures or bytes.
    unread: list[str]
    cells: dict[str, list[Any]]
    # A path or id, or a picture. Empty where a row has neither.
    images: list[str | PhotoFile] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    # Each part's first row, and what it calls a row.
    units: list[tuple[int, str]] = field(default_factory=list)

    def place(self, row: int) -> str:
        _, unit = self.units[bisect_right(self.units, row, key=lambda each: each[0]) - 1]
        return f"{unit} {self.numbers[row]}"

    def texts(self, column: str | None) -> list[str]:
        """Empty for a list or an object, whose spelling must not get into a prompt."""
        if column is None:
            return [""] * len(self.images)
        return [text_of(cell) if isinstance(cell, str | int | float) else "" for cell in self.cells[column]]


def read_cells(table: Table, named: Named) -> Rows:
    rows, pictures = None, Pictures()
    for part in table.parts:
        if rows is None:
            with named_in_errors(table.location):
                image = image_column(part.header, part.binary, named)
            unread = [name for name in part.header if name in part.binary and name != image]
            rows = Rows(
                list(part.header), image, unread, {name: [] for name in part.header if name not in (image, *unread)}
            )
        if others := set(part.header) ^ set(rows.header):
            raise NumhalError(f"{table.location}: only some of its files have the column {some_of(sorted(others))}")
        _add(rows, part, pictures, table.location)
    assert rows
    return rows


def _add(rows: Rows, part: Part, pictures: Pictures, location: str) -> None:
    rows.units.append((len(rows.images), part.unit))
    paths: dict[str, str] = {}
    pil_image = getattr(sys.modules.get("PIL.Image"), "Image", bytes)

    def image_in(cell: Any, number: int) -> str | PhotoFile:
        if isinstance(cell, list) and len(cell) == 1:
            cell = cell[0]
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str | int | float | PathLike):
            if (text := text_of(fspath(cell) if isinstance(cell, PathLike) else cell)) not in paths:
                paths[text] = text and written_path(text, part.below)
            return paths[text]
        cell = bytes(cell) if isinstance(cell, bytearray | memoryview) else cell
        is_picture = isinstance(cell, (bytes, pil_image)) and cell != b""
        return pictures.keep(cell, f"in {part.unit} {number} of {location}") if is_picture else ""

    for numbers, cells in part.batches([rows.image_column, *rows.cells]):
        require_few_rows(len(rows.numbers) + len(numbers), location)
        rows.numbers += numbers
        rows.images += map(image_in, cells[rows.image_column], numbers)
        for name, column in rows.cells.items():
            column += cells[name]
