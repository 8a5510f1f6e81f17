"""A published counting set as a source. Only its questions are fetched, and its photos are linked."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from numhal._util.hashing import digest
from numhal.builders.sources.source import PhotoFile, Source
from numhal.data.provenance import Provenance
from numhal.data.public_files import PHOTO_COLUMN, RowGroup, file_system, from_the_hub, opened
from numhal.errors import NumhalError, some_of
from numhal.protocol.count import own_words
from numhal.protocol.public import PREFIX, SETS, PublicSet
from numhal.protocol.records import Item
from numhal.protocol.sampling import ALL

_TEST_SHARD = re.compile(r".*/test(?:[/-][\w-]+)?\.parquet")
_AT_ONCE = 8

_Row = tuple[PhotoFile, dict[str, Any]]


def commit_of(published: PublicSet) -> str:
    from huggingface_hub import HfApi

    with from_the_hub(published.repo):
        return published.revision or HfApi().dataset_info(published.repo).sha


def read_public(name: str, commit: str) -> Source:
    """A photo's id is its row's number, as in other tools' logs."""
    published = SETS[name]
    with from_the_hub(published.repo):
        files = file_system().find(f"datasets/{published.repo}@{commit}", detail=True)
        shards = [files[path] for path in sorted(files) if _TEST_SHARD.fullmatch(path)]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            rows = [row for shard in pool.map(partial(_rows, published), shards) for row in shard]
    items = [item for at, (_, row) in enumerate(rows) for item in _items(published, at, row)]
    if len(items) != published.size:
        raise _changed(published, f"its test split has {len(items):,} questions, and not {published.size:,}")
    return Source(
        name=PREFIX + name,
        location=published.repo,
        provenance=Provenance("public", published.title),
        items=items,
        photo_ids=range(len(rows)),
        photo=lambda at: rows[int(at)][0]._replace(file_name=f"{published.title}, row {at}"),
        info={"description": published.title, "contributor": published.credit},
        k=ALL,
        is_published=True,
    )


def _rows(published: PublicSet, shard: dict[str, Any]) -> list[_Row]:
    # The file's checksum vouches for its photos, and outlasts commits that change only the card.
    content = digest(shard["lfs"].sha256 if shard["lfs"] else shard["blob_id"])
    rows: list[_Row] = []
    with opened(shard["name"]) as file:
        if lacking := [each for each in (PHOTO_COLUMN, *published.columns) if each not in file.schema_arrow.names]:
            raise _changed(published, f"it lacks the column {some_of(lacking)}")
        if "bytes" not in str(file.schema_arrow.field(PHOTO_COLUMN).type):
            raise _changed(published, f"its column {PHOTO_COLUMN!r} holds no photos")
        for number in range(file.num_row_groups):
            group = RowGroup(shard["name"], number)
            for at, row in enumerate(file.read_row_group(number, published.columns, use_threads=False).to_pylist()):
                rows.append((PhotoFile("", url=group.link(at), identity=f"hub:{content}:{len(rows)}"), row))
    return rows


def _items(published: PublicSet, photo: int, row: dict[str, Any]) -> list[Item]:
    items, seen = [], Counter[str]()
    try:
        for written, answer, value in published.questions(row):
            question, tags = own_words(written), {published.tag: value} if published.tag and value else None
            # Exactly one number, which may stand in a sentence.
            (n,) = map(int, re.findall(r"-?\d+(?:\.\d+)?", str(answer)))
            items.append(Item(photo, n, question=question or None, tags=tags, repeat=seen[question]))
            seen[question] += 1
    except (KeyError, TypeError, ValueError):
        raise _changed(published, f"its row {photo} is not questions with counts: {str(row)[:200]}") from None
    return items


def _changed(published: PublicSet, how: str) -> NumhalError:
    return NumhalError(f"{published.repo} is not the {published.title} that numhal knows: {how}")
