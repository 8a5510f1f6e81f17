"""Tables in Arrow's types: Parquet, Arrow files, and a `Dataset`. Pictures pass through a few at a time."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from numhal.builders.sources.table_parts import Batch, Part, header_of, require_few_rows
from numhal.errors import NumhalError, first_line

SUFFIXES = (".parquet", ".pq", ".arrow")
_ROWS_AT_ONCE, _PICTURES_AT_ONCE = 2**14, 16


def arrow_file_part(path: Path) -> Part:
    with _reading(path):
        if path.suffix.lower() == ".arrow":
            stream = pa.ipc.open_stream(pa.OSFile(str(path)))
            return arrow_part(stream.schema, lambda *_: stream, path)
        # Unbuffered, a whole row group would be read at once, and that may be the whole file.
        file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
    require_few_rows(file.metadata.num_rows, path)
    return arrow_part(file.schema_arrow, lambda names, n: file.iter_batches(n, columns=names, use_threads=False), path)


def arrow_part(schema: pa.Schema, read: Callable[[list[str], int], Iterable[Any]], location: object) -> Part:
    """`read` is given the columns that are wanted, and how many rows to take at a time."""
    written = {name: each for name, each in zip(header_of(schema.names, location), schema.names, strict=True) if name}
    binary = [name for name, each in written.items() if _has_bytes(schema.field(each).type)]
    classes = _class_names(schema)

    def cells(batch: Any, name: str) -> list[Any]:
        column = batch[name]
        # As a double, 0.1 would become 0.10000000149.
        found = (column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column).to_pylist()
        return list(map(classes[name].get, found)) if name in classes else found

    def batches(wanted: Sequence[str]) -> Iterator[Batch]:
        done, at_once = 0, _PICTURES_AT_ONCE if set(wanted) & set(binary) else _ROWS_AT_ONCE
        with _reading(location):
            for whole in read([written[name] for name in wanted], at_once):
                for start in range(0, len(whole), at_once):
                    batch = whole.slice(start, at_once)
                    yield range(done + 1, done + len(batch) + 1), {name: cells(batch, written[name]) for name in wanted}
                    done += len(batch)

    return Part(list(written), batches, binary=binary)


def _has_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return "binary" in str(kind) if not kind.num_fields else any(map(_has_bytes, inner))


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """A `ClassLabel` is stored as its place in a list, which must not be taken for a count."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return {
        name: dict(enumerate(feature["names"]))
        for name, feature in described.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and name in schema.names
        if pa.types.is_integer(schema.field(name).type)
    }


@contextmanager
def _reading(location: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise NumhalError(f"cannot read {location}: No such file or directory") from None
    except (OSError, ValueError, OverflowError, pa.ArrowException) as error:
        raise NumhalError(f"{location} is not a whole Parquet or Arrow table: {first_line(error)}") from None
