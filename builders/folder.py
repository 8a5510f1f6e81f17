"""Reading the tables and photos of a dataset folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from numhal.builders.layout import IMAGES, open_shard, shard
from numhal.builders.photo_store import PhotoStore
from numhal.errors import NumhalError


class Folder:
    def __init__(self, folder: Path, split: str, sizes: Mapping[str, int]) -> None:
        self.folder = folder
        self._split, self._sizes = split, sizes
        with self._reading(IMAGES):
            self.photos = PhotoStore(folder)
            self._require_whole(IMAGES, len(self.photos))

    def table(self, config: str) -> pa.Table:
        with self._reading(config):
            table = open_shard(shard(self.folder, config, self._split)).read()
            self._require_whole(config, len(table))
        return table

    def _require_whole(self, config: str, rows: int) -> None:
        if rows != self._sizes[config]:
            raise OSError(f"it has {rows:,} rows of {self._sizes[config]:,}")

    @contextmanager
    def _reading(self, config: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise NumhalError(f"{self.folder / config} is damaged or incomplete: {error}") from None
