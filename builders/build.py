"""Building a dataset folder from annotations."""

import gc
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from numhal.builders import coco_source, image_table
from numhal.builders.annotations import CocoObject
from numhal.builders.card import card
from numhal.builders.configs import BUILDERS
from numhal.builders.inventory import inventory_of
from numhal.builders.layout import IMAGES, RECORD, SPLIT, BuildRecord, shard, write_shard
from numhal.count import POOLED_FROM
from numhal.errors import NumhalError
from numhal.files import require_unused, staged, write_json
from numhal.items import ImageId, sample

StrPath = str | PathLike[str]


@contextmanager
def collector_paused() -> Iterator[None]:
    """A build makes a million objects and no cycles: looking for cycles would take a quarter of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def build(
    annotations: StrPath | CocoObject | None = None,
    *,
    out: StrPath,
    images: StrPath | None = None,
    k: int = 50,
    seed: int = 0,
    photo_ids: Collection[ImageId] | None = None,
) -> BuildRecord:
    """Write the questions of a COCO-format file, or of a pycocotools `COCO`, as a `datasets` folder at `out`.

    Without `annotations` that is COCO val2014. With `images`, the folder holds the photos too. At most `k` items are
    kept for each category and count, from the photos in `photo_ids` if that is given.
    Raises `NumhalError` on bad input, and then writes nothing.
    """
    if k < 1:
        raise NumhalError(f"k must be at least 1, not {k}")
    require_unused(Path(out))
    inventory = inventory_of(coco_source.annotation_file(coco_source.VAL2014) if annotations is None else annotations)
    with inventory.named_in_errors():
        chosen = set(inventory.images if photo_ids is None else photo_ids)
        items = sample((item for item in inventory.items if item.image_id in chosen), k, seed)
        if not items:
            raise NumhalError("it has no annotation that can be counted (crowd rows cannot)")
        photos = image_table.describe_photos(inventory, (item.image_id for item in items))
    linked = sum(photo["url"] is not None for photo in photos)
    tables = {config: builder(items, seed) for config, builder in BUILDERS.items()}
    record = BuildRecord(
        source=inventory.name,
        k=k,
        seed=seed,
        annotated_photos=len(chosen),
        pairs=len(inventory.items) + inventory.crowded + inventory.not_exhaustive,
        crowded=inventory.crowded,
        not_exhaustive=inventory.not_exhaustive,
        merged=inventory.merged,
        answers=dict(sorted(Counter(min(item.n, POOLED_FROM) for item in items).items())),
        rows={**{config: len(table) for config, table in tables.items()}, IMAGES: len(photos)},
        stored_photos=0 if images is None else len(photos),
        linked_photos=linked if images is None else 0,
    )
    with staged(Path(out)) as folder:
        for config, table in tables.items():
            write_shard(shard(folder, config, SPLIT), table)
        image_table.write(folder, SPLIT, photos, inventory.images, images)
        (folder / "README.md").write_text(card(record, inventory.info, photos), encoding="utf-8")
        write_json(folder / RECORD, record)
    return record
