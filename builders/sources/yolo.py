"""The rows of a YOLO label file: boxes, polygons, oriented boxes and poses, each with or without a confidence."""

import math
from pathlib import Path

import msgspec
from globox import BoundingBox

from numhal._util.files import read_text
from numhal.builders.sources.box_records import LARGEST_LABEL_FILE, Labelled, frame_of, rounded
from numhal.builders.sources.coco_file import Annotation
from numhal.builders.sources.yolo_classes import Classes
from numhal.errors import NumhalError

# How far outside the photo a coordinate may lie, as a share of its side.
_MARGIN = 0.1


def read_yolo(file: Path, photo: Path, classes: Classes) -> Labelled:
    labelled = Labelled(photo, frame_of(photo).size)
    for number, line in enumerate(read_text(file, LARGEST_LABEL_FILE).splitlines(), start=1):
        if words := line.strip("\ufeff\x1a").split():
            try:
                labelled.rows.append(_row(words, labelled.size, classes))
            except NumhalError as error:
                raise NumhalError(f"{file}, line {number}: {error}") from None
    return labelled


def _row(words: list[str], size: tuple[int, int], classes: Classes) -> Annotation:
    try:
        kind, *numbers = map(float, words)
    except ValueError:
        kind, numbers = 0, []
    if len(numbers) < 4 or not math.isfinite(kind + sum(numbers)):
        raise NumhalError(f"a YOLO row is a class number and at least four more, not {' '.join(words)[:60]!r}")
    if kind not in classes.names:
        raise NumhalError(f"class {words[0]} has no name: {classes.file} names {len(classes.names):,}, counted from 0")
    if len(words) % 10 == 0 and all(map(str.isdigit, words[::5])) and not classes.keypoint_numbers:
        raise NumhalError("it has several boxes: give each a line of its own")
    if classes.keypoint_numbers:
        if len(numbers) - classes.keypoint_numbers not in (4, 5):
            raise NumhalError(f"its {len(words)} numbers do not fit the kpt_shape of {classes.file}")
        del numbers[4 : 4 + classes.keypoint_numbers]
    row = Annotation("", classes.names[int(kind)], score=numbers.pop() if len(numbers) % 2 else None)
    if min(numbers) < -_MARGIN or max(numbers) > 1 + _MARGIN:
        raise NumhalError(
            "YOLO's coordinates run from 0 to 1, and these do not. Keypoints need a YAML file's kpt_shape"
        )
    line = " ".join(words[: len(numbers) + 1])
    if len(numbers) > 4:
        row.bbox = rounded(BoundingBox.from_yolo_seg(line, image_size=size).ltwh)
        # Two objects that cross can share a box.
        row.segmentation = msgspec.Raw(msgspec.json.encode([numbers]))
        return row
    x, y, width, height = numbers
    if row.score is not None and max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.5 + _MARGIN:
        # Some tools put it second, and a doubtful box would then pass for a sure one.
        raise NumhalError("its box leaves the photo: a confidence must be the last number")
    if min(width, height) >= 0:
        row.bbox = rounded(BoundingBox.from_yolo_v5(line, image_size=size).ltwh)
    return row
