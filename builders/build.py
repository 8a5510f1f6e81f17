"""Building a dataset folder from annotations or a table."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

import pyarrow as pa

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, listed, require_unused, staged, write_json
from numhal._util.messages import log
from numhal.builders import image_table
from numhal.builders.card import card
from numhal.builders.sample import draw_sample
from numhal.builders.sources.coco_file import LARGEST_FILE
from numhal.builders.sources.inputs import Input, read_source
from numhal.data import coco_copy
from numhal.data.layout import IMAGES, RECORD, SPLIT, BuildRecord, TableTally, shard, write_shard
from numhal.data.provenance import COCO_CAPTIONS, provenance_of
from numhal.errors import NumhalError
from numhal.protocol.count import class_of
from numhal.protocol.records import ImageId
from numhal.protocol.sampling import Sample
from numhal.protocol.suite import TASKS
from numhal.protocol.task import Task


@collector_paused()
def build(
    annotations: Input | None = None,
    *,
    out: StrPath,
    images: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    split: str | None = None,
    k: int | None = None,
    seed: int = 0,
    photo_ids: Collection[ImageId] | None = None,
    pope: StrPath | Sequence[StrPath] = (),
    captions: StrPath | None = None,
    caption_photos: Collection[object] | None = None,
    anchor: str | None = None,
) -> BuildRecord:
    """Write the questions of annotations or of a table as a `datasets` folder at `out`.

    `annotations` is a COCO-format file or a pycocotools `COCO`, and by default COCO val2014. Or it is a table: a file,
    a `datasets` folder, a Hub id, a `Dataset` or a `DataFrame`. `columns` then names the columns that serve as "image",
    "answer", "question" or "object", and `split` the split or sheet. `images` is the folder of the photos, which are
    stored with the questions. At most `k` items are kept for each category and count (by default 50, and all of a
    table's), from the photos in `photo_ids` if that is given. `pope` has published question files to take in place of
    our own draw. `captions` is a COCO file of reference captions, `caption_photos` the ids of the photos to be
    captioned, and `anchor` the category whose neighbours a hit ratio counts.
    Raises `NumhalError` on bad input, and then writes nothing.
    """
    if k is not None and k < 1:
        raise NumhalError(f"k must be at least 1, not {k}")
    require_unused(Path(out))
    if annotations is None:
        annotations = coco_copy.annotation_file(coco_copy.VAL2014)
        captions = captions or coco_copy.reference_captions()
    source = read_source(annotations, Path(images) if images else None, columns or {}, split)
    k, images = k or source.k, images or source.photo_folder
    chosen = set(source.photo_ids if photo_ids is None else photo_ids)
    references = Path(captions) if captions else None
    sample = draw_sample(source, chosen, k, seed, list(map(Path, listed(pope))), references, caption_photos, anchor)
    tables = _tables(sample)
    photos = image_table.photos_of(
        source, (each for table in tables.values() for each in table["image_id"].to_pylist())
    )
    are_stored = image_table.are_stored(photos, images)
    links = [photo for photo in photos.values() if photo.url]
    has_boxes = source.inventory or any(item.boxes for item in source.items)
    referenced = provenance_of(references, LARGEST_FILE) if references else None
    # A cut-down copy of COCO's captions keeps their name.
    is_usual = not referenced or referenced.name.startswith((COCO_CAPTIONS, Path(coco_copy.CAPTIONS).name))
    options = {"pope": pope, "caption_photos": caption_photos, "anchor": anchor, "captions": not is_usual}
    record = BuildRecord(
        source=source.name,
        k=k,
        seed=seed,
        annotated_photos=len(chosen),
        pairs=len(source.items) + source.crowded + source.not_exhaustive + source.screening.doubtful,
        crowded=source.crowded,
        not_exhaustive=source.not_exhaustive,
        merged=source.merged,
        answers=dict(sorted(Counter(class_of(item.count) for item in sample.items).items())),
        rows={**{config: len(table) for config, table in tables.items()}, IMAGES: len(photos)},
        stored_photos=len(photos) if are_stored else 0,
        linked_photos=0 if are_stored else len(links),
        linked_to="COCO" if all(photo.is_cocos for photo in links) else "the Hugging Face Hub",
        labelled_by=source.labelled_by,
        references=references.name if references else None,
        custom=[name for name, given in options.items() if given],
        provenance=source.provenance,
        references_provenance=referenced,
        subset=chosen != set(source.photo_ids),
        screening=source.screening,
        table=source.table or (None if has_boxes else TableTally(len(source.items))),
    )
    with staged(Path(out)) as folder:
        for config, table in tables.items():
            write_shard(shard(folder, config, SPLIT), table)
        image_table.write(folder, SPLIT, photos, images)
        (folder / "README.md").write_text(card(record, source, photos.values()), encoding="utf-8")
        write_json(folder / RECORD, record)
    if record.table and (left_out := sum(each.rows for each in record.table.left_out)):
        log.warning(f"left out {left_out:,} of {record.table.rows:,} rows, which {Path(out, RECORD)} names")
    return record


def _tables(sample: Sample) -> dict[str, pa.Table]:
    """The config of each task that the sample can serve."""
    tasks = {task.config: task for task in TASKS.values()}
    return {config: table for config, task in tasks.items() if (table := _table(task, sample)) is not None}


def _table(task: Task, sample: Sample) -> pa.Table | None:
    if (rows := task.documents(sample)) is None:
        return None
    names = list(rows[0]) if rows else ["id", "image_id"]
    columns = {name: pa.array(list(map(itemgetter(name), rows))) for name in names}
    # A column without any value is one of text, or else one that only some sources have.
    empty = {name for name, column in columns.items() if pa.types.is_null(column.type)}
    columns |= {name: pa.nulls(len(rows), pa.string()) for name in empty}
    return pa.table({name: each for name, each in columns.items() if name not in empty & {"own_words", "tags"}})
