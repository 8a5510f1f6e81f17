"""The Parquet files of the published sets, read on the Hub a part at a time, and the photos taken from them."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from numhal._util.files import staged
from numhal._util.hashing import digest
from numhal.data.cache import cache_root, cached
from numhal.data.hub_errors import hub_errors
from numhal.data.pictures import require_decodable
from numhal.protocol.public import SETS

PHOTO_COLUMN = "image"
# A dataset from elsewhere must not be able to make us fetch from any other repository.
_REPOS = "|".join(re.escape(each.repo) for each in SETS.values())
_LINK = re.compile(rf"hf://(datasets/(?:{_REPOS})@[0-9a-f]{{40}}/[\w/-]+\.parquet)#(\d+)-(\d+)")


class RowGroup(NamedTuple):
    """The least that Parquet lets one fetch of a column."""

    # As the Hub's file system names it, with the commit.
    file: str
    number: int

    def link(self, row: int) -> str:
        return f"hf://{self.file}#{self.number}-{row}"

    @property
    def entry(self) -> str:
        """The cache's folder for its photos."""
        return f"public/photos/{digest(self.file)}-{self.number}"

    def fetch(self) -> None:
        cached(self.entry, self._write_photos)

    def _write_photos(self, folder: Path) -> None:
        with from_the_hub(self.file), opened(self.file) as file:
            photos = file.read_row_group(self.number, [f"{PHOTO_COLUMN}.bytes"], use_threads=False)[PHOTO_COLUMN]
        with staged(folder) as stage:
            stage.mkdir()
            for row, photo in enumerate(photos):
                content = (photo.as_py() or {}).get("bytes") or b""
                require_decodable(content, self.link(row))
                (stage / f"{row}.jpg").write_bytes(content)


def linked(url: str | None) -> tuple[RowGroup, Path] | None:
    """A linked photo's row group, and where the photo is or will be. None for any other URL."""
    if not (link := _LINK.fullmatch(url or "")):
        return None
    group = RowGroup(link[1], int(link[2]))
    return group, cache_root() / group.entry / f"{link[3]}.jpg"


def file_system() -> Any:
    from huggingface_hub import HfFileSystem

    return HfFileSystem()


@contextmanager
def opened(path: str) -> Iterator[pq.ParquetFile]:
    # Reading ahead would fetch the photos between the questions.
    with file_system().open(path, cache_type="none") as file:
        yield pq.ParquetFile(file, pre_buffer=True, page_checksum_verification=True)


def from_the_hub(what: str) -> AbstractContextManager[None]:
    return hub_errors(f"cannot get {what} from the Hub", pa.ArrowException)
