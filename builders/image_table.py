"""Writing the config `images`: each photo once, as its bytes or as a link."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from numhal._util.files import StrPath
from numhal.builders.sources.coco_file import require_distinct
from numhal.builders.sources.photo_files import PhotoFolder
from numhal.builders.sources.source import Embedded, PhotoFile, Source, named_in_errors
from numhal.data.layout import IMAGES, photo_writer, shard, write_shard
from numhal.errors import NumhalError, some_of
from numhal.protocol.records import ImageId

# Reading one photo reads its row group, so groups are small.
GROUP_BYTES = 4 * 2**20
SHARD_BYTES = 400 * 2**20

Photos = Mapping[ImageId, PhotoFile]
_Row = dict[str, Any]


def photos_of(source: Source, image_ids: Iterable[ImageId]) -> Photos:
    with named_in_errors(source.location):
        photos = {image_id: source.photo(image_id) for image_id in dict.fromkeys(image_ids)}
        require_distinct("file_name", [photo.file_name for photo in photos.values()])
    return photos


def are_stored(photos: Photos, photo_folder: StrPath | None) -> bool:
    return photo_folder is not None or all(photo.content for photo in photos.values())


def write(folder: Path, split: str, photos: Photos, photo_folder: StrPath | None) -> None:
    rows = [
        {
            "image_id": image_id,
            "file_name": photo.file_name,
            "fingerprint": photo.identity or f"name:{photo.file_name}",
            **{column: getattr(photo, column) for column in ("width", "height", "license", "url")},
        }
        for image_id, photo in photos.items()
    ]
    if are_stored(photos, photo_folder):
        _write_photos(folder, split, rows, photos, _contents(photos, Path(photo_folder or "")))
    else:
        write_shard(shard(folder, IMAGES, split), pa.Table.from_pylist(rows, _schema(rows)))


def _contents(photos: Photos, photo_folder: Path) -> list[Path | Embedded]:
    files = PhotoFolder(photo_folder)
    found = {photo.file_name: photo.content or files.find(photo.file_name) for photo in photos.values()}
    if missing := [name for name, content in found.items() if content is None]:
        raise NumhalError(
            f"{len(missing):,} of {len(photos):,} photos are missing from {photo_folder}: {some_of(missing)}"
        )
    return [content for content in found.values() if content]


def _schema(rows: list[_Row]) -> pa.Schema:
    types = {"image_id": pa.scalar(rows[0]["image_id"]).type, "width": pa.int64(), "height": pa.int64()}
    return pa.schema([(column, types.get(column, pa.string())) for column in rows[0]])


def _write_photos(folder: Path, split: str, rows: list[_Row], photos: Photos, contents: list[Path | Embedded]) -> None:
    from tqdm import tqdm

    from numhal.data.pictures import refusing_cut_files

    schema = (
        _schema(rows)
        .append(pa.field("sha256", pa.string()))
        .append(pa.field("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())])))
        .with_metadata({"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})})
    )
    (folder / IMAGES).mkdir()
    loaded = _loaded(partial(_with_photo, photos), rows, contents)
    placed = _with_offsets(tqdm(loaded, total=len(rows), desc="Storing photos", unit="photo", delay=1))
    with refusing_cut_files():
        for number, (_, in_shard) in enumerate(groupby(placed, key=lambda each: each[0] // SHARD_BYTES)):
            with photo_writer(shard(folder, IMAGES, split, number), schema) as writer:
                for _, group in groupby(in_shard, key=lambda each: each[0] // GROUP_BYTES):
                    writer.write_table(pa.Table.from_pylist([row for _, row in group], schema))


def _loaded(
    load: Callable[[_Row, Path | Embedded], _Row], rows: list[_Row], contents: list[Path | Embedded], at_once: int = 16
) -> Iterator[_Row]:
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(rows), at_once):
            yield from pool.map(load, rows[start : start + at_once], contents[start : start + at_once])


def _with_photo(photos: Photos, row: _Row, where: Path | Embedded) -> _Row:
    from numhal.data.pictures import read_photo, require_decodable

    content, name = (read_photo(where), where) if isinstance(where, Path) else (where.read(), where.place)
    require_decodable(content, name)
    checksum = hashlib.sha256(content).hexdigest()
    known = row["url"] or checksum == photos[row["image_id"]].sha256
    fingerprint = row["fingerprint"] if known else f"sha256:{checksum}"
    return {
        **row,
        "fingerprint": fingerprint,
        "sha256": checksum,
        "image": {"bytes": content, "path": row["file_name"]},
    }


def _with_offsets(rows: Iterable[_Row]) -> Iterator[tuple[int, _Row]]:
    offset = 0
    for row in rows:
        yield offset, row
        offset += len(row["image"]["bytes"])
