"""Tables that are a grid of cells with a header somewhere near the top: CSV and spreadsheets."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from numhal._util.files import read_bytes
from numhal._util.user_tables import HEADER_WITHIN, LARGEST_FILE, SEPARATORS
from numhal.builders.sources.table_columns import Named, roles_in
from numhal.builders.sources.table_parts import (
    Part,
    chosen_split,
    column_name,
    header_of,
    part_of,
    require_few_rows,
)
from numhal.errors import NumhalError, first_line

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# From A1 to a sheet's last cell, all of which the reader holds.
MOST_CELLS = 50_000_000
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
# A script that writes a formula leaves its result empty, or 0.
_NO_RESULT = re.compile(rb"</f>(?:<v>0?</v>|<v ?/>|</c>)")


def csv_part(text: str, path: Path, named: Named) -> Part:
    csv.field_size_limit(LARGEST_FILE)
    lines = io.StringIO(text, newline="")
    headers = [
        (next(csv.reader([line[: 2**16]], delimiter=separator, skipinitialspace=True), []), above, separator)
        for above, line in enumerate(islice(lines, HEADER_WITHIN), start=1)
        for separator in SEPARATORS
    ]
    if not text.strip():
        raise NumhalError(f"{path} is empty")
    header, above, separator = max(headers, key=lambda each: _fitness(each[0], named))
    lines.seek(0)
    reader = csv.reader(islice(lines, above, None), delimiter=separator, skipinitialspace=True, strict=True)

    def rows() -> Iterator[tuple[int, list[str]]]:
        line, width = above + 1, (0, 0)
        try:
            for cells in reader:
                # A stray separator shifts cells to the right, which shows even where the last is empty.
                if any(cells) and len(cells) >= len(header):
                    if width[0] not in (0, len(cells)):
                        raise _too_wide(path, "line", max(width, (len(cells), line))[1])
                    width = len(cells), line
                yield line, cells
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise NumhalError(f"{path}, line {line} is not valid CSV: {error}") from None

    return grid_part(header, rows(), path, "line")


def workbook_part(path: Path, split: str | None, named: Named) -> tuple[str, Part]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    content = io.BytesIO(read_bytes(path, LARGEST_FILE))
    try:
        if zipfile.is_zipfile(content):
            _require_readable(zipfile.ZipFile(content), path)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        can_merge = ".ods" not in path.name.lower()
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=can_merge) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise NumhalError(f"{path} is not a spreadsheet that can be read: {first_line(error)}") from None
    tops = {name: sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN) for name, sheet in sheets.items()}
    fitness = {name: max(_fitness(row, named) for row in top) for name, top in tops.items() if top}
    if not fitness:
        raise NumhalError(f"{path} is empty")
    # Sheets of notes are not among the choices.
    tables = [name for name, (roles, _) in fitness.items() if roles >= 3] or [max(fitness, key=fitness.__getitem__)]
    name, sheet = chosen_split({name: sheets[name] for name in (fitness if split else tables)}, split, path, "sheet")
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    above = max(range(len(tops[name])), key=lambda at: _fitness(tops[name][at], named)) + 1
    # No separator can have strayed here, so cells to the right of the header are notes.
    width = max((at + 1 for at, cell in enumerate(rows[above - 1]) if column_name(cell)), default=0)
    body = enumerate((row[:width] for row in rows[above:]), start=above + 1)
    part = grid_part(rows[above - 1], body, path, "row")
    return name if split or len(tables) > 1 else "", part


def _require_readable(archive: zipfile.ZipFile, path: Path) -> None:
    if sum(each.file_size for each in archive.infolist()) > LARGEST_FILE:
        raise NumhalError(f"{path} holds more than the limit of {LARGEST_FILE / 2**30:g} GiB")
    names = archive.namelist()
    is_uncalculated = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    for name in names:
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            sheet = archive.read(name)
            if extent := _EXTENT.search(sheet, 0, 2**12):
                width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(extent[1])))
                if width * int(extent[2]) > MOST_CELLS:
                    raise NumhalError(f"{path} has a sheet that spans more than the limit of {MOST_CELLS:,} cells")
            if is_uncalculated and _NO_RESULT.search(sheet):
                raise NumhalError(f"{path} has formulas that were never calculated: open it in Excel and save it")


def _fitness(cells: Sequence[Any], named: Named) -> tuple[int, int]:
    """How much a row looks like the header. With three roles the first such row is it."""
    roles = min(len(roles_in(cells, named)), 3)
    return roles, 0 if roles == 3 else sum(cell != "" for cell in cells)


def grid_part(written: Sequence[Any], rows: Iterable[tuple[int, list[Any]]], path: Path, unit: str) -> Part:
    header = header_of(written, path)
    named = [at for at, name in enumerate(header) if name]
    first, end = (named[0], named[-1] + 1) if named else (0, len(header))
    numbers, kept = [], []
    for number, cells in rows:
        if len(cells) > end and any(str(cell).strip() for cell in cells[end:]):
            raise _too_wide(path, unit, number)
        cells = cells[:end] + [""] * (end - len(cells))
        # Joined files repeat their header.
        if named and cells[first] == written[first] and list(map(column_name, cells)) == header[:end]:
            continue
        numbers.append(number)
        kept.append(cells)
        require_few_rows(len(kept), path)
    return part_of(header, zip(*kept, strict=True), numbers, unit)


def _too_wide(path: Path, unit: str, number: int) -> NumhalError:
    advice = "put text with a separator in quotes, and " * (unit == "line")
    return NumhalError(f"{path}, {unit} {number} has more cells than the header: {advice}give every column a name")
