"""Tables in memory: a `Dataset`, a `DatasetDict` or a `DataFrame`."""

import sys
from pathlib import Path
from typing import Any, Protocol

from numhal.builders.sources.table_arrow import arrow_part
from numhal.builders.sources.table_parts import Part, Table, chosen_split, header_of, part_of, require_no_split
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError


class TableObject(Protocol):
    @property
    def shape(self) -> Any: ...


def is_table_object(given: object) -> bool:
    return (
        _is(given, "pandas", "DataFrame") or _is(given, "datasets", "Dataset") or _is(given, "datasets", "DatasetDict")
    )


def _is(given: object, library: str, kind: str) -> bool:
    # Whoever has such an object has imported its library, which takes seconds.
    return isinstance(given, getattr(sys.modules.get(library), kind, ()))


def open_object(given: Any, split: str | None) -> Table:
    kind = "DataFrame" if _is(given, "pandas", "DataFrame") else "Dataset"
    location, name = f"the {kind}", f"a {kind}"
    if isinstance(given, dict):
        split, given = chosen_split(given, split, location)
        name = f"{name}, {split}"
    else:
        require_no_split(split, location)
    part = _frame_part(given, location) if kind == "DataFrame" else _dataset_part(given, location)
    return Table(location, Provenance("object", name), [part], Path())


def _dataset_part(dataset: Any, location: str) -> Part:
    if dataset.format["type"] == "custom":
        raise NumhalError(f"{location} has a transform, which a build would not apply: use its map() instead")
    stored = dataset.with_format("arrow")
    return arrow_part(dataset.features.arrow_schema, lambda names, n: stored.select_columns(names).iter(n), location)


def _frame_part(frame: Any, location: str) -> Part:
    # groupby leaves its keys in the index.
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    # A `float32` is written as a CSV would have it.
    columns = [each.astype(str) if each.dtype == "float32" else each for _, each in frame.items()]
    cells = [[_plain(cell) for cell in each.astype(object).where(each.notna(), None)] for each in columns]
    return part_of(header_of(frame.columns, location), cells, range(1, len(frame) + 1), "row")


def _plain(cell: Any) -> Any:
    """NumPy's numbers and lists as Python's."""
    return cell.tolist() if getattr(cell, "ndim", 2) < 2 else cell
