"""The photos of a built folder."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from PIL import Image
from tqdm import tqdm

from numhal._util.files import staged
from numhal._util.hashing import digest
from numhal.data import coco_copy, public_files
from numhal.data.cache import alone_at
from numhal.data.layout import IMAGES, open_shard, reading
from numhal.data.pictures import decode, plain_suffix, read_photo, refusing_cut_files, require_decodable
from numhal.errors import NumhalError, some_of
from numhal.protocol.records import ImageId

PARALLEL_FETCHES = 16
# A dataset from elsewhere must not be able to make us fetch or read anything but COCO's photos.
_COCO_LINK = re.compile(re.escape(coco_copy.OFFICIAL) + r"(\w+/\w+\.jpg)")


class PhotoStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: dict[ImageId, dict[str, Any]] = {}
        self._lock = threading.Lock()
        self._group = lru_cache(maxsize=4)(self._read_group)
        # Where a linked photo is, or will be. Finding that takes longer than reading a small one.
        self._file = cache(self._linked_file)
        self._file_checksum = cache(lambda image_id: hashlib.sha256(self.content(image_id)).hexdigest())
        for path in sorted((folder / IMAGES).glob("*.parquet")):
            file = open_shard(path)
            rows = file.read([name for name in file.schema_arrow.names if name != "image"]).to_pylist()
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            places = ((file, group, at) for group, size in enumerate(sizes) for at in range(size))
            self._rows |= {row["image_id"]: {**row, "place": place} for row, place in zip(rows, places, strict=True)}

    def __len__(self) -> int:
        return len(self._rows)

    def fingerprint(self, image_id: ImageId) -> str:
        return self._rows[image_id]["fingerprint"]

    def described(self, image_id: ImageId) -> Mapping[str, Any]:
        """The photo's row in the config `images`, without its bytes."""
        return self._rows[image_id]

    def __iter__(self) -> Iterator[ImageId]:
        return iter(self._rows)

    def export(self, image_id: ImageId, folder: Path) -> Path:
        """A file in which any program sees the picture that our backends are given."""
        content, row = self.content(image_id), self._rows[image_id]
        suffix = plain_suffix(content)
        if suffix == ".jpg" and not row.get("sha256"):
            return self._file(image_id).absolute()
        path = folder.resolve() / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix or '.png'}"
        if not path.exists():
            with staged(path) as stage:
                stage.write_bytes(content) if suffix else self.picture(image_id).save(stage, "PNG")
        return path

    def make_available(self, image_ids: Iterable[ImageId]) -> dict[ImageId, str]:
        """Fetch what is missing and refuse what is unusable, before any model time is spent. Gives their SHA-256s."""
        ids = list(dict.fromkeys(image_ids))
        absent = self._absent(each for each in ids if not self._rows[each].get("sha256"))
        if groups := {link[0]: None for each in absent if (link := public_files.linked(self._rows[each]["url"]))}:
            _in_parallel(public_files.RowGroup.fetch, list(groups), "Fetching photos", workers=2, unit="part")
        elif absent:
            if isinstance(root := coco_copy.location(), Path):
                names = some_of(map(self._coco_path, absent))
                raise NumhalError(f"{len(absent):,} photos are missing from NUMHAL_COCO, {root}: {names}")
            with alone_at(self._file(absent[0]).parent):
                ended, paths = threading.Event(), list(map(self._coco_path, self._absent(absent)))
                _in_parallel(partial(coco_copy.fetch_photo, ended), paths, "Fetching photos", on_end=ended.set)
        return dict(zip(ids, _in_parallel(self._checksum, ids, "Checking photos", workers=4), strict=True))

    def digest(self, checksums: Mapping[ImageId, str]) -> str | None:
        """Of these photos' bytes. None where the signature goes by what they show already."""
        named = sorted((self.fingerprint(photo), each) for photo, each in checksums.items() if self._is_cocos(photo))
        return digest(*named, length=12) if named else None

    def known_checksums(self, image_ids: Iterable[ImageId], stored_only: bool) -> dict[ImageId, str]:
        """The SHA-256s of all of these photos if that takes no download, and else of none."""
        stored = {each: self._rows[each].get("sha256") for each in image_ids}
        if stored_only and not all(stored.values()):
            return {}
        try:
            return {each: checksum or self._file_checksum(each) for each, checksum in stored.items()}
        except NumhalError:
            return {}

    def are_official(self, image_ids: Iterable[ImageId]) -> bool:
        """Whether all of these photos are taken from COCO's own server."""
        are_linked = all(self._is_cocos(each) and not self._rows[each].get("sha256") for each in image_ids)
        return are_linked and coco_copy.location() == coco_copy.OFFICIAL

    def content(self, image_id: ImageId) -> bytes:
        row = self._rows[image_id]
        if not row.get("sha256"):
            return read_photo(self._file(image_id))
        file, group, at = row["place"]
        with reading(self._folder, IMAGES), self._lock:
            return self._group(file, group)[at]["bytes"].as_py()

    def picture(self, image_id: ImageId) -> Image.Image:
        row = self._rows[image_id]
        name = row["file_name"] if row.get("sha256") else self._file(image_id)
        return decode(self.content(image_id), name)

    def _absent(self, image_ids: Iterable[ImageId]) -> list[ImageId]:
        return [each for each in image_ids if not self._file(each).is_file()]

    def _checksum(self, image_id: ImageId) -> str:
        row, content = self._rows[image_id], self.content(image_id)
        found = hashlib.sha256(content).hexdigest()
        if found != (row.get("sha256") or found):
            raise NumhalError(f"the photo {row['file_name']} in {self._folder} is damaged: it has a bad checksum")
        # Stored and fetched photos were decoded when they came in.
        if not row.get("sha256") and self._is_cocos(image_id) and isinstance(coco_copy.location(), Path):
            require_decodable(content, self._file(image_id))
        return found

    def _is_cocos(self, image_id: ImageId) -> bool:
        return (self._rows[image_id]["url"] or "").startswith(coco_copy.OFFICIAL)

    def _linked_file(self, image_id: ImageId) -> Path:
        link = public_files.linked(self._rows[image_id]["url"])
        return link[1] if link else coco_copy.photo_file(self._coco_path(image_id))

    def _coco_path(self, image_id: ImageId) -> str:
        row = self._rows[image_id]
        if link := _COCO_LINK.fullmatch(row["url"] or ""):
            return link[1]
        raise NumhalError(
            f"{self._folder} holds questions but not the photo {row['file_name']}: build it with --images"
        )

    @staticmethod
    def _read_group(file: pq.ParquetFile, group: int) -> Any:
        return file.read_row_group(group, columns=["image"], use_threads=False)["image"]


def _in_parallel(
    work: Callable[[Any], Any],
    jobs: list[Any],
    title: str,
    workers: int = PARALLEL_FETCHES,
    on_end: Callable[[], None] = lambda: None,
    unit: str = "photo",
) -> list[Any]:
    pool = ThreadPoolExecutor(workers)
    with refusing_cut_files():
        try:
            return list(tqdm(pool.map(work, jobs), total=len(jobs), desc=title, unit=unit, delay=1))
        finally:
            on_end()
            pool.shutdown(cancel_futures=True)
