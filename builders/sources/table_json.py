"""Tables in JSON: lines, a list of rows, an object that wraps one, and the layouts of pandas."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from numhal._util.user_tables import json_values
from numhal.builders.sources.table_columns import Named, roles_in
from numhal.builders.sources.table_grids import grid_part
from numhal.builders.sources.table_parts import (
    Part,
    chosen_split,
    column_name,
    header_of,
    part_of,
    require_few_rows,
    require_no_split,
)
from numhal.errors import NumhalError

_DEEPEST_WRAPPING = 3


def json_part(text: str, path: Path, split: str | None, named: Named) -> tuple[str, Part]:
    lines, values = [], []
    for line, value in json_values(text, path):
        lines.append(line)
        values.append(value)
        require_few_rows(len(values), path)
    whole = values[0]
    if len(values) == 1 and isinstance(whole, dict) and not _is_table(whole, named) and (lists := dict(_lists(whole))):
        roles = {name: len(roles_in(rows[0], named)) for name, rows in lists.items()}
        tables = {name: rows for name, rows in lists.items() if split or roles[name] >= min(max(roles.values()), 3)}
        name, rows = chosen_split(tables, split, path, "list")
        return name if split or len(tables) > 1 else "", _of_rows(rows, path)
    require_no_split(split, path)
    if len(values) > 1 and all(isinstance(each, list) for each in values):
        whole = [row for each in values for row in each]
    elif len(values) > 1:
        return "", _of_rows(values, path, lines)
    return "", _of_list(whole, path) if isinstance(whole, list) else _of_object(whole, path, named)


def _is_table(whole: dict[str, Any], named: Named) -> bool:
    """Whether its own keys are the columns."""
    return len(roles_in(whole, named)) >= 3


def _lists(wrapper: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, list[Any]]]:
    for key, value in wrapper.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield ".".join((*above, key)), value
        elif isinstance(value, dict) and len(above) < _DEEPEST_WRAPPING:
            yield from _lists(value, (*above, key))


def _of_list(rows: list[Any], path: Path) -> Part:
    if rows and all(isinstance(row, list) for row in rows):
        return _of_grid(rows[0], rows[1:], path)
    return _of_rows(rows, path)


def _of_object(whole: dict[str, Any], path: Path, named: Named) -> Part:
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return _of_grid(whole["columns"], whole["data"], path)
    if values and all(isinstance(each, dict) for each in values):
        if len(roles_in(values[0], named)) > len(roles_in(whole, named)):
            return _of_rows(values, path)
        index = dict.fromkeys(key for column in values for key in column)
        values = [[column.get(key) for key in index] for column in values]
    if not values or not all(isinstance(each, list) for each in values):
        return _of_rows([whole], path)
    if len(set(map(len, values))) > 1:
        raise NumhalError(f"{path} has columns of different lengths")
    return part_of(header_of(whole, path), values, range(1, len(values[0]) + 1), "row")


def _of_grid(header: list[Any], rows: list[Any], path: Path) -> Part:
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, list) or len(row) != len(header):
            raise NumhalError(f"{path}, row {number} is not a list with a value for each column")
    return grid_part(header, enumerate(rows, start=1), path, "row")


def _of_rows(rows: list[Any], path: Path, lines: Sequence[int] = ()) -> Part:
    numbers, unit = (lines, "line") if lines else (range(1, len(rows) + 1), "row")
    require_few_rows(len(rows), path)
    # Rows may spell a key in different ways.
    spellings: dict[str, dict[str, None]] = {}
    seen = set()
    for number, row in zip(numbers, rows, strict=True):
        if not isinstance(row, dict):
            raise NumhalError(f"{path}, {unit} {number} is not a JSON object")
        if (keys := tuple(row)) not in seen:
            seen.add(keys)
            header_of(keys, f"{path}, {unit} {number}")
            for key in keys:
                spellings.setdefault(column_name(key), {})[key] = None
    header = header_of(spellings, path)
    return part_of(header, [_column(rows, *keys) for keys in spellings.values()], numbers, unit)


def _column(rows: list[dict[str, Any]], key: str, *others: str) -> list[Any]:
    cells = [row.get(key) for row in rows]
    for other in others:
        cells = [row.get(other, cell) for row, cell in zip(rows, cells, strict=True)]
    return cells
