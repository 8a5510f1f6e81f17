"""COCO-format annotations as a source: what each photo shows, and how many."""

import re
from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import cast

from numhal._util.files import StrPath
from numhal.builders.detections import DESCRIPTION
from numhal.builders.sources.coco_file import (
    Annotation,
    CocoFile,
    CocoObject,
    Id,
    Image,
    License,
    check_ids,
    labelled_by,
    read_annotations,
    require_distinct,
)
from numhal.builders.sources.photo_files import coco_path, file_name
from numhal.builders.sources.screening import screen
from numhal.builders.sources.source import Inventory, PhotoFile, Source, named_in_errors
from numhal.data.coco_copy import OFFICIAL
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol.records import Box, Contents, ImageId, Item
from numhal.protocol.subjects import subject_of
from numhal.readers.vocabulary import SYNONYMS

_WHOLE_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.0)?", re.ASCII)
_UNNAMED_DETECTOR = "a detector that the file does not name"


def read_coco(annotations: StrPath | CocoObject) -> Source:
    given = Path(annotations) if isinstance(annotations, str | PathLike) else annotations
    coco, provenance = read_annotations(given)
    name, location = (given.name, str(given)) if isinstance(given, Path) else ("a COCO object", "the COCO object")
    return coco_source(coco, provenance, name, location)


def coco_source(coco: CocoFile, provenance: Provenance, name: str, location: str) -> Source:
    with named_in_errors(location):
        check_ids(coco)
        image_ids = _image_ids(coco)
        labels, merged = _labels(coco)
        # COCO is counted as the paper counts it, and `numhal annotate` has judged its own boxes.
        screened = screen(coco, labels, trusted=provenance.kind == "coco" or _is_judged(coco))
    rows = screened.objects
    listed = {(image.id, labels.get(each)) for image in coco.images for each in image.not_exhaustive_category_ids}
    not_exhaustive = (listed & rows.keys()) - screened.crowded - screened.doubtful
    unknown = screened.crowded | screened.doubtful | not_exhaustive
    labels = _unused_labels(coco, labels) | labels
    subjects = {label: subject_of(label) for label in sorted(set(labels.values()))}
    images = {image_ids[image.id]: image for image in coco.images}
    items = []
    # Each annotated photo's categories, with their counts where those are known, and those that it may or may not show.
    present: dict[ImageId, dict[str, int | None]] = defaultdict(dict)
    unsure: dict[ImageId, set[str]] = defaultdict(set)
    for pair, found in rows.items():
        photo, label = image_ids[pair[0]], pair[1]
        if pair not in unknown:
            items.append(Item(photo, len(found), subjects[label], category=label, boxes=_boxes(found)))
        if found:
            present[photo][label] = None if pair in unknown else len(found)
        else:
            unsure[photo].add(label)
    lists_absences = any(image.neg_category_ids is not None for image in coco.images)

    def contents(photo: ImageId) -> Contents:
        image, shown = images[photo], present.get(photo, {})
        verified = {labels.get(each) for each in image.neg_category_ids or ()}
        doubted = {*map(labels.get, image.not_exhaustive_category_ids), *unsure.get(photo, ())}
        absent = (subjects.keys() & verified if lists_absences else subjects.keys()) - shown.keys() - doubted
        return Contents(photo, set(shown), absent, {category: n for category, n in shown.items() if n})

    licenses = _licenses(coco)
    return Source(
        name=name,
        location=location,
        provenance=provenance,
        items=items,
        photo_ids=images.keys(),
        photo=lambda photo: _photo_file(images[photo], licenses),
        inventory=Inventory(subjects, present.keys(), contents),
        info=coco.info,
        labelled_by=labelled_by(coco.info) or (_UNNAMED_DETECTOR if screened.detected else None),
        crowded=len(screened.crowded),
        not_exhaustive=len(not_exhaustive),
        screening=screened.tally,
        merged=merged,
    )


def _is_judged(coco: CocoFile) -> bool:
    """Whether `numhal annotate` made it, and its rows still keep the threshold that it states."""
    described = str(coco.info.get("description")) if labelled_by(coco.info) else ""
    if not (stated := re.fullmatch(DESCRIPTION.format(*[r"(\d(?:\.\d+)?)"] * 2), described)):
        return False
    sure = float(stated[1])
    return all(isinstance(row.score, int | float) and row.score >= sure for row in coco.annotations)


def _licenses(coco: CocoFile) -> dict[Id | None, str]:
    listed = coco.licenses if isinstance(coco.licenses, list) else [coco.licenses]
    return {each.id: " ".join(filter(None, (each.name, each.url))) for each in listed if isinstance(each, License)}


def _photo_file(image: Image, licenses: dict[Id | None, str]) -> PhotoFile:
    width, height = (int(side) if side else None for side in (image.width, image.height))
    described = file_name(image), width, height, licenses.get(image.license) or None
    if path := coco_path(image):
        # COCO's photos are known by number, so that a local copy and COCO's server give one signature.
        return PhotoFile(*described, url=OFFICIAL + path, identity=f"coco:{int(path[-16:-4])}")
    return PhotoFile(*described, identity=image.drawing and f"drawn:{image.drawing}", sha256=image.drawing_sha256)


def _unused_labels(coco: CocoFile, used: dict[Id, str]) -> dict[Id, str]:
    """The categories without any annotation that were still looked for.

    A file that was cut down to a few categories often keeps COCO's whole list, and exporters add a heading as one more.
    """
    verified = {each for image in coco.images for each in image.neg_category_ids or ()}
    is_whole = 2 * len(used) >= len(coco.categories)
    first = {subject_of(label).plural.casefold(): label for label in used.values()}
    return {
        each.id: first.setdefault(subject_of(each.name).plural.casefold(), each.name)
        for each in sorted(coco.categories, key=lambda each: each.name)
        if each.id not in used
        and (each.id in verified or labelled_by(coco.info) or (is_whole and each.name in SYNONYMS))
    }


def _boxes(rows: list[Annotation]) -> list[Box]:
    return cast(list[Box], [row.bbox for row in rows if row.bbox and len(row.bbox) == 4 and any(row.bbox)])


def _image_ids(coco: CocoFile) -> dict[Id, ImageId]:
    """Ids of one type, as a column needs: integers if all of them are."""
    ids = [image.id for image in coco.images]
    whole = all(map(_WHOLE_NUMBER.fullmatch, map(str, ids)))
    typed: list[ImageId] = [int(str(each).removesuffix(".0")) if whole else str(each) for each in ids]
    require_distinct("photo id", typed)
    return dict(zip(ids, typed, strict=True))


def _labels(coco: CocoFile) -> tuple[dict[Id, str], dict[str, str]]:
    """Each used category's label. "Dog", "dog" and "dogs" get one question, so they must get one count."""
    used = {row.category_id for row in coco.annotations}
    first: dict[str, str] = {}
    labels, merged = {}, {}
    for category in sorted((each for each in coco.categories if each.id in used), key=lambda each: each.name):
        name = subject_of(category.name)
        if not any(map(str.isalnum, name.singular)):
            raise NumhalError(f"category {category.id!r} has no name to ask about: {category.name!r}")
        if name.singular.lower() == "same":
            raise NumhalError(f"category {category.id!r} is named 'same', which comparisons need as an answer")
        labels[category.id] = first.setdefault(name.plural.casefold(), category.name)
        if labels[category.id] != category.name:
            merged[category.name] = labels[category.id]
    return labels, merged
