"""From the boxes of each photo to the records of a COCO file."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from numhal.builders.sources.coco import coco_source
from numhal.builders.sources.coco_file import Annotation, Category, CocoFile, Image
from numhal.builders.sources.source import Source
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError, first_line, some_of
from numhal.protocol.records import Box

LARGEST_LABEL_FILE = 2**30
# What exporters write for a class whose name they do not have.
_NO_NAME = re.compile(r"(?i)(?:class|label)?[ _-]?\d*")


class Frame(NamedTuple):
    """A photo's size when it is upright, and the EXIF orientation that makes it so."""

    size: tuple[int, int]
    orientation: int


@dataclass
class Labelled:
    """A photo's rows, whose `category_id` is a name. They get their `image_id` once all photos are known."""

    photo: Path
    size: tuple[int, int]
    rows: list[Annotation] = field(default_factory=list)
    not_exhaustive: tuple[str, ...] = ()


def frame_of(photo: Path) -> Frame:
    from PIL import Image as Pillow

    from numhal.data.pictures import ORIENTATION

    try:
        with Pillow.open(photo) as picture:
            # A PNG's own `getexif` would decode all of it.
            orientation = Pillow.Image.getexif(picture).get(ORIENTATION, 1)
            # Pillow has turned a TIFF's size already.
            is_turned = orientation in (5, 6, 7, 8) and picture.format != "TIFF"
            return Frame(picture.size[::-1] if is_turned else picture.size, orientation)
    except (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError) as error:
        raise NumhalError(f"the photo {photo} cannot be decoded: {first_line(error)}") from None


def rounded(box: Box) -> Box:
    """To a hundredth of a pixel, as in COCO. One box that was written twice, with other digits, is then a duplicate."""
    left, top, width, height = box
    return round(left, 2), round(top, 2), round(width, 2), round(height, 2)


def source_of(
    photos: Sequence[Labelled],
    classes: Iterable[str],
    provenance: Provenance,
    location: Path,
    images: Path | None,
    is_exhaustive: bool = True,
) -> Source:
    used = {str(row.category_id) for each in photos for row in each.rows}
    if used and all(map(_NO_NAME.fullmatch, used)):
        raise NumhalError(
            f"{location}: its classes have numbers for names, {some_of(sorted(used))}: questions need words"
        )
    folder = images or Path(os.path.commonpath({os.path.dirname(each.photo) for each in photos}))
    # Ids decide the sample, so they stay the same wherever the photos lie, if their names allow it.
    has_distinct_names = len({each.photo.stem for each in photos}) == len(photos)
    coco = CocoFile([], [], [Category(name, name) for name in sorted(used.union(classes))])
    for each in photos:
        name = each.photo.relative_to(folder).as_posix()
        if name.encode(errors="replace").decode() != name:
            raise NumhalError(f"the name of the photo {str(each.photo)!a} is not UTF-8: rename it and its labels")
        image = Image(each.photo.stem if has_distinct_names else name, name, None, *each.size)
        image.not_exhaustive_category_ids = each.not_exhaustive
        image.neg_category_ids = None if is_exhaustive else ()
        for row in each.rows:
            row.image_id = image.id
        coco.images.append(image)
        coco.annotations += each.rows
    return replace(coco_source(coco, provenance, provenance.name, str(location)), photo_folder=folder)
