"""YOLO, Pascal VOC and Open Images labels as a source: telling which a path holds, and reading one split of them."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from numhal._util.collector import collector_paused
from numhal._util.file_names import loose
from numhal._util.files import read_bytes
from numhal._util.messages import log
from numhal.builders.sources.box_records import LARGEST_LABEL_FILE, source_of
from numhal.builders.sources.label_folders import files_in, paired
from numhal.builders.sources.label_splits import in_list, is_split_list, one_split
from numhal.builders.sources.source import Source
from numhal.builders.sources.yolo_classes import YAML, Classes, classes_for, is_classes_file, read_classes
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError, some_of

# How a file of each format starts.
_STARTS = {
    ".csv": re.compile(r"(?im)^(?=.*\bImageID\b)(?=.*\bLabelName\b)(?=.*\bXMin\b)"),
    ".xml": re.compile(r"(?i)<annotation[\s>]"),
    ".txt": re.compile(r"\s*\d+(?:\.0*(?:e\+00)?)?(?:[ \t]+-?[\d.]+(?:[eE][-+]?\d+)?){4}"),
}
_FORMATS = {".xml": "Pascal VOC", ".txt": "YOLO"}
_LOOKS_PER_FOLDER = 20


def is_box_labels(path: Path) -> bool:
    if path.is_dir():
        return any(_label_files(path))
    return path.is_file() and (_is_labels(path) or is_split_list(path) or is_classes_file(path))


@collector_paused()
def read_box_labels(path: Path, images: Path | None) -> Source:
    """`path` is a set's folder or a split's, a file of class names, a list of a split's photos, or a label file."""
    # Links stay as they are, since the photos lie beside the link.
    path, images = Path(os.path.abspath(path)), images and Path(os.path.abspath(images))
    if images and not images.is_dir():
        raise NumhalError(f"the photo folder {images} is not a folder")
    if path.is_file() and (path.suffix.lower() in YAML or is_classes_file(path)):
        classes = read_classes(path)
        root = Path(os.path.abspath(path.parent / classes.root))
        return _read_files(root if root.is_dir() else path.parent, ".txt", images, classes)
    if path.is_file() and is_split_list(path):
        root = path.parents[2] if loose(path.parent.parent.name) == "imagesets" else path.parent
        return _read_files(root, _format_in(root)[0], images, listing=path)
    ending, found = (path.suffix.lower(), [path]) if path.is_file() else _format_in(path)
    if ending in _FORMATS:
        return _read_files(path, ending, images)
    if len(found) > 1:
        raise NumhalError(f"{path} has several files of Open Images boxes: name one of {some_of(map(str, found))}")
    from numhal.builders.sources.open_images import read_open_images

    return read_open_images(found[0], images)


def _is_labels(file: Path) -> bool:
    if not ((start := _STARTS.get(file.suffix.lower())) and file.is_file()):
        return False
    try:
        with file.open("rb") as opened:
            head = opened.read(4096)
    except OSError as error:
        raise NumhalError(f"cannot read {file}: {error.strerror}") from None
    text = head.decode(json.detect_encoding(head), errors="replace")
    return bool(start.match(text) if file.suffix.lower() == ".txt" else start.search(text))


def _label_files(folder: Path) -> Iterator[Path]:
    """Those among the first few of each folder. YOLO's are empty for photos without objects."""
    looks: Counter[tuple[str, str]] = Counter()
    for file in files_in(folder):
        kind = os.path.dirname(file), file.suffix.lower()
        if kind[1] in _STARTS and looks[kind] < _LOOKS_PER_FOLDER and file.is_file() and file.stat().st_size > 2:
            looks[kind] += 1
            if _is_labels(file):
                yield file


def _format_in(folder: Path) -> tuple[str, list[Path]]:
    found = list(_label_files(folder))
    endings = [ending for ending in _STARTS if any(file.suffix.lower() == ending for file in found)]
    if not endings:
        raise NumhalError(f"{folder} has no YOLO, Pascal VOC or Open Images labels")
    if len(endings) > 1:
        log.warning(
            f"{folder} has labels in several formats, and only its {endings[0]} files are read. "
            "For others, name their folder or their file of classes"
        )
    return endings[0], [file for file in found if file.suffix.lower() == endings[0]]


def _read_files(
    path: Path, ending: str, images: Path | None, named: Classes | None = None, listing: Path | None = None
) -> Source:
    """A set with one label file for each photo."""
    from numhal.builders.sources.voc import read_voc
    from numhal.builders.sources.yolo import read_yolo

    root, files = (path, list(files_in(path))) if path.is_dir() else (path.parent, [path])
    candidates = [file for file in files if file.suffix.lower() == ending and not is_classes_file(file)]
    photos = paired(candidates, images)
    strays = [file for file in candidates if file not in photos and _is_labels(file)]
    if strays and not photos:
        where = f"in {images}" if images else "beside it: give their folder as --images"
        raise NumhalError(f"no label file, such as {strays[0]}, has a photo of its name {where}")
    if not photos:
        raise NumhalError(f"{root} has no {_FORMATS[ending]} labels with photos of their names")
    if strays:
        log.warning(f"leaving out {len(strays):,} label files that have no photo: {some_of(map(str, strays))}")
    if listing:
        split, labels = listing.stem, in_list(root, photos, listing)
    else:
        lists = [file for file in files if file not in photos and is_split_list(file)]
        split, labels = one_split(root, photos, lists, named.val if named else _stated_split(root, ending))
    folders = sorted({label.parent for label in labels})
    classes = {folder: named or classes_for(folder, root) for folder in folders if ending == ".txt"}
    log.info(
        f"reading {len(labels):,} {_FORMATS[ending]} files in {some_of(map(str, folders))}"
        + (f", with the names in {some_of(sorted({str(each.file) for each in classes.values()}))}" if classes else "")
        + (f". That is the split {split}: name a folder or list to read another" if len(labels) < len(photos) else "")
    )
    read = [
        read_yolo(label, photos[label], classes[label.parent]) if classes else read_voc(label, photos[label])
        for label in labels
    ]
    name = f"{root.name}, {split}" if split else root.name
    provenance = Provenance("file", name, _checksum(labels, classes))
    names = {name for each in classes.values() for name in each.names.values()}
    return source_of(read, names, provenance, path, images)


def _stated_split(root: Path, ending: str) -> list[str]:
    files = [file for file in files_in(root, deep=False) if ending == ".txt" and file.suffix.lower() in YAML]
    stated = {tuple(read_classes(file).val) for file in files if is_classes_file(file)}
    if len(stated) > 1:
        raise NumhalError(f"{root} has YAML files with different splits: name one of {some_of(map(str, files))}")
    return [each for val in stated for each in val]


def _checksum(labels: list[Path], classes: dict[Path, Classes]) -> str:
    """Of each file's name, bytes and class names, in an order that its folder has no part in."""
    names = {folder: json.dumps(each.names, sort_keys=True).encode() for folder, each in classes.items()}
    parts = (
        (os.fsencode(each.name), names.get(each.parent, b""), read_bytes(each, LARGEST_LABEL_FILE)) for each in labels
    )
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(b"\0".join(each)).digest() for each in parts))).hexdigest()
