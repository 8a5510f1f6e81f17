"""The format of a built folder."""

from pathlib import Path

import msgspec
from msgspec import Struct

from numhal.errors import NumhalError

FORMAT = 1
RECORD = "numhal.json"
IMAGES = "images"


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


class _Versioned(Struct):
    format: int


def shard(folder: Path, config: str, number: int = 0) -> Path:
    return folder / config / f"test-{number:05}.parquet"


def read_record(folder: Path) -> BuildRecord:
    path = folder / RECORD
    if not path.is_file():
        raise NumhalError(f"{folder} is not a folder that `numhal build` wrote: it has no {RECORD}")
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise NumhalError(f"{folder} has format {found}, and this numhal reads up to {FORMAT}: upgrade numhal")
        return msgspec.json.decode(content, type=BuildRecord)
    except msgspec.DecodeError as error:
        raise NumhalError(f"{path} is damaged: {error}") from None
