"""The format of a built folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct, field

from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol.sampling import with_sampling
from numhal.protocol.task import Task

FORMAT = 3
RECORD = "numhal.json"
IMAGES = "images"
SPLIT = "test"


class Screening(Struct):
    """How much of a file would have made a count wrong."""

    # Rows that were dropped.
    duplicate_rows: int = 0
    empty_rows: int = 0
    # (photo, category) pairs that were dropped for a row that may or may not be an object.
    doubtful: int = 0
    # Rows of COCO's photos that were counted with neither box nor mask.
    boxless_rows: int = 0


class LeftOut(Struct):
    """The rows of a table that gave no item, for one reason."""

    reason: str
    rows: int = 0
    # The first of them, each with its line and value.
    named: list[str] = []


class TableTally(Struct):
    """How a source with a row for each question was read."""

    rows: int
    # The column that served as the image, the answer, the question and the object.
    columns: dict[str, str] = {}
    left_out: list[LeftOut] = []
    tags: list[str] = []
    # Columns with values that did not become tags, and why.
    untagged: dict[str, str] = {}


class BuildRecord(Struct, kw_only=True):
    """How a folder was built, and what was kept and dropped."""

    format: int = FORMAT
    # The annotation file's name.
    source: str
    # 0 where every item is kept.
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
    # Where the links lead.
    linked_to: str = "COCO"
    # The detector that made the annotations.
    labelled_by: str | None = None
    # The file of reference captions.
    references: str | None = None
    # The options that replaced a usual choice of POPE's questions or the captions' photos, references and ranks.
    custom: list[str] = []
    # Of the annotations and of the reference captions.
    provenance: Provenance
    references_provenance: Provenance | None = None
    # Whether only some of the file's photos were to be used.
    subset: bool = False
    screening: Screening = field(default_factory=Screening)
    # None where the counts come from boxes.
    table: TableTally | None = None

    @property
    def title(self) -> str:
        title = f"{self.annotated_photos:,} photos of {self.provenance.title}" if self.subset else self.provenance.title
        return with_sampling(title, self.k, self.seed)

    def labels(self, task: Task) -> list[str]:
        """What a reader of this task's scores must be told."""
        applies = {"model-labelled": self.labelled_by, "boxes-only": task.uses_references and not self.references}
        return [label for label, holds in applies.items() if holds]


def shard(folder: Path, config: str, split: str, number: int = 0) -> Path:
    return folder / config / f"{split}-{number:05}.parquet"


def write_shard(path: Path, table: pa.Table) -> None:
    path.parent.mkdir(parents=True)
    pq.write_table(table, path, write_page_checksum=True)


def photo_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Photos are compressed already.
    return pq.ParquetWriter(path, schema, compression="none", write_page_checksum=True)


def open_shard(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, page_checksum_verification=True)


@contextmanager
def reading(folder: Path, config: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise NumhalError(f"{folder / config} is damaged or incomplete: {error}") from None


def record_file(folder: Path, name: str, command: str) -> Path:
    if not (folder / name).is_file():
        raise NumhalError(f"{folder} is not a folder that `numhal {command}` wrote: it has no {name}")
    return folder / name
