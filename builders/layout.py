"""The format of a built folder."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from numhal.errors import NumhalError
from numhal.files import read_versioned

FORMAT = 1
RECORD = "numhal.json"
IMAGES = "images"
SPLIT = "test"


class BuildRecord(Struct, kw_only=True):
    """How a folder was built, and what was kept and dropped."""

    format: int = FORMAT
    source: str
    k: int
    seed: int
    annotated_photos: int
    pairs: int
    crowded: int
    not_exhaustive: int
    merged: dict[str, str]
    # Sampled items by answer, with 10 and above pooled.
    answers: dict[int, int]
    # Rows by config.
    rows: dict[str, int]
    stored_photos: int
    linked_photos: int


def shard(folder: Path, config: str, split: str, number: int = 0) -> Path:
    return folder / config / f"{split}-{number:05}.parquet"


def write_shard(path: Path, table: pa.Table) -> None:
    path.parent.mkdir(parents=True)
    pq.write_table(table, path)


def read_record(folder: Path) -> BuildRecord:
    path = folder / RECORD
    if not path.is_file():
        raise NumhalError(f"{folder} is not a folder that `numhal build` wrote: it has no {RECORD}")
    return read_versioned(path, BuildRecord, FORMAT)
