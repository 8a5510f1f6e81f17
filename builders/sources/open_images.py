"""An Open Images file of boxes as a source, for those of its photos that are there."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from globox import BoundingBox

from numhal._util.file_names import loose
from numhal._util.files import read_json, read_text
from numhal._util.messages import log
from numhal._util.user_tables import LARGEST_FILE, read_rows
from numhal.builders.sources.box_records import Labelled, frame_of, rounded, source_of
from numhal.builders.sources.coco_file import Annotation
from numhal.builders.sources.label_folders import by_name, files_in, the_one
from numhal.builders.sources.source import Source
from numhal.data.provenance import Provenance, provenance_of
from numhal.errors import NumhalError, some_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("isgroupof", "isdepiction")
# The part of the hierarchy that matters most, for when its file is not there.
_PEOPLE = {"/m/01g317": {"/m/04yx4", "/m/03bt1vf", "/m/01bl7v", "/m/05r655"}}

_Row = dict[str, Any]


class _Class(msgspec.Struct):
    LabelName: str
    Subcategory: "list[_Class]" = []
    Part: "list[_Class]" = []


def read_open_images(file: Path, images: Path | None) -> Source:
    by_photo = _rows_by_photo(file, images)
    every = [row for rows in by_photo.values() for row in rows]
    # -1 is "unknown". On every row it is an exporter's placeholder.
    flags = [flag for flag in _FLAGS if any(row.get(flag) != "-1" for row in every)]
    names, kinds = _names(file, {row["labelname"] for row in every}), _kinds(file)
    if not kinds and any(label.startswith("/m/") for label in names):
        log.warning(
            f"no bbox_labels_600_hierarchy.json is beside {file}, so the count of a class such as Animal "
            "misses what is boxed as Dog"
        )
    kinds, photos = _PEOPLE | kinds, []
    for photo, rows in sorted(by_photo.items()):
        size, shown = frame_of(photo).size, {row["labelname"] for row in rows}
        # A man may be boxed as a man, as a person or as both.
        general = tuple(names[label] for label in sorted(shown) if not shown.isdisjoint(kinds.get(label, ())))
        photos.append(Labelled(photo, size, [_annotation(row, names, size, flags) for row in rows], general))
    provenance = Provenance("file", file.name, _checksum(file, names, photos))
    return source_of(photos, (), provenance, file, images, is_exhaustive=False)


def _checksum(file: Path, names: dict[str, str], photos: list[Labelled]) -> str:
    """Of all that decides the counts, which the names and the photos at hand do too."""
    kept = [(each.photo.stem, each.not_exhaustive) for each in photos]
    content = msgspec.json.encode([provenance_of(file, LARGEST_FILE).sha256, sorted(names.items()), sorted(kept)])
    return hashlib.sha256(content).hexdigest()


def _folders(file: Path, *others: str) -> list[Path]:
    """Its own folder, and where FiftyOne and CVAT put the rest of a set."""
    beside = [file.parent.parent / each for each in others if loose(file.parent.name) in ("labels", "annotations")]
    return list(filter(Path.is_dir, [file.parent, *beside]))


def _rows_by_photo(file: Path, images: Path | None) -> dict[Path, list[_Row]]:
    folders = [images] if images else _folders(file, "data", "images")
    named = by_name(each for folder in folders for each in files_in(folder))
    by_photo: dict[Path, list[_Row]] = {}
    missing, cells = set(), 0
    for line, row in read_rows(file, ("imageid", "labelname", *_CORNERS)):
        if len(row) < (cells := max(cells, len(row))) or not (row["imageid"].strip() and row["labelname"].strip()):
            raise NumhalError(f"{file}, line {line} lacks a cell: it is cut off, or has no ImageID or LabelName")
        photo = loose(row["imageid"].strip())
        folder, name = os.path.split(photo)
        if found := [each for each in named.get(name, ()) if loose(each.parent.as_posix()).endswith(folder)]:
            by_photo.setdefault(the_one(found, f"{file}, line {line}"), []).append(_cleaned(row, file, line))
        else:
            missing.add(photo)
    if not (by_photo or missing):
        raise NumhalError(f"{file} has a header and no boxes")
    if not by_photo:
        raise NumhalError(
            f"none of the {len(missing):,} photos of {file} is in {folders[-1]}: give their folder as --images"
        )
    left_out = f", and leaving out {len(missing):,} that are not there" if missing else ""
    log.info(f"reading the Open Images boxes of {len(by_photo):,} photos{left_out}")
    return by_photo


def _cleaned(written: _Row, file: Path, line: int) -> _Row:
    row: _Row = {column.replace("_", ""): (cell or "").strip() for column, cell in written.items()}
    for column in (*_CORNERS, "confidence") if row.get("confidence") else _CORNERS:
        try:
            # A spreadsheet may have written a decimal comma.
            row[column] = float(row[column].replace(",", "."))
        except ValueError:
            raise NumhalError(f"{file}, line {line}: its {column} is not a number: {row[column]!r}") from None
    if not all(-0.1 <= row[corner] <= 1.1 for corner in _CORNERS):
        raise NumhalError(f"{file}, line {line}: Open Images' coordinates run from 0 to 1, and these do not")
    return row


def _annotation(row: _Row, names: dict[str, str], size: tuple[int, int], flags: list[str]) -> Annotation:
    (left, right), (top, bottom) = sorted((row["xmin"], row["xmax"])), sorted((row["ymin"], row["ymax"]))
    box = BoundingBox.create(label="", coords=(left, top, right, bottom), relative=True, image_size=size)
    group, depiction = (row.get(flag) if flag in flags else None for flag in _FLAGS)
    return Annotation(
        "",
        names[row["labelname"]],
        rounded(box.ltwh),
        # A detector proposed the `activemil` boxes and people only confirmed them, so they may not be all.
        iscrowd=row.get("source") == "activemil" or group,
        # People differ on whether a drawn dog is a dog.
        ignore=depiction,
        confidence=row.get("confidence"),
    )


def _beside(file: Path, pattern: str) -> Iterator[Path]:
    files = (each for folder in _folders(file, "metadata", "") for each in files_in(folder, deep=False))
    return (each for each in files if each != file and re.fullmatch(pattern, loose(each.name)))


def _names(file: Path, labels: set[str]) -> dict[str, str]:
    """What each label is called. Exporters write the name itself, in place of an id such as /m/01g317."""
    described: dict[str, str] = {}
    for each in _beside(file, r".*(?:class[-_ ]descriptions?.*|classes)\.csv"):
        text = read_text(each, LARGEST_FILE)
        for cells in csv.reader(io.StringIO(text, None), delimiter=max(",;\t|", key=text.count), skipinitialspace=True):
            filled = [cell.strip() for cell in cells if cell.strip()]
            # The name follows the id, unless the id is last.
            for label, name in zip(filled, filled[1:] + filled[-2:-1], strict=False):
                if label.startswith("/"):
                    described.setdefault(label.lower(), name)
    if unnamed := sorted(label for label in labels if label.startswith("/") and label not in described):
        raise NumhalError(f"{file} has no name for {some_of(unnamed)}: put its class-descriptions CSV file beside it")
    return {label: described.get(label, label) for label in labels}


def _kinds(file: Path) -> dict[str, set[str]]:
    """All the narrower classes of each class."""
    if (hierarchy := next(_beside(file, r".*hierarchy\.json"), None)) is None:
        return {}
    kinds: dict[str, set[str]] = {}

    def visit(node: _Class, broader: list[str]) -> None:
        for label in broader:
            kinds.setdefault(label, set()).add(node.LabelName)
        for kind in node.Subcategory:
            visit(kind, [*broader, node.LabelName])
        for part in node.Part:
            visit(part, [])

    visit(read_json(hierarchy, _Class, LARGEST_FILE, "Open Images' hierarchy of classes"), [])
    return kinds
