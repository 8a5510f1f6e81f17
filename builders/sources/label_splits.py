"""Choosing one split of a set of label files, so that training photos are not mixed into a benchmark."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from numhal._util.file_names import loose
from numhal._util.files import read_text
from numhal.builders.sources.box_records import LARGEST_LABEL_FILE
from numhal.builders.sources.label_folders import PHOTOS, Place, place_of, split_of
from numhal.errors import NumhalError, some_of

_FOR_EVALUATION = ("val", "test")


def is_split_list(file: Path) -> bool:
    """Whether it lists a split's photos, as Darknet's `valid.txt` and VOC's `ImageSets/Main/val.txt` do."""
    if file.suffix.lower() != ".txt" or not _split_in(file):
        return False
    first = next(iter(read_text(file, LARGEST_LABEL_FILE).strip().splitlines()), "").strip()
    return len(first.split()) <= 1 or os.path.splitext(first)[1].lower() in PHOTOS


def _split_in(name: Path) -> str:
    return split_of((loose(name.stem),))


def one_split(
    root: Path, labels: Collection[Path], lists: Sequence[Path], stated: Sequence[str]
) -> tuple[str, list[Path]]:
    """The name and files of the evaluation split. `stated` has the folders or lists that a YAML file gives for it."""
    places = _places(root, labels)
    if chosen := _as_stated(root, places, stated):
        return "val", chosen
    splits = defaultdict(list)
    for label, place in places.items():
        splits[split_of(place[:-1])].append(label)
    if splits.keys() == {""}:
        # VOC has lists for other tasks too, with the same names.
        lists = [each for each in lists if loose(each.parent.name) == "main"] or lists
        for name in _FOR_EVALUATION:
            if chosen := _listed(places, (each for each in lists if _split_in(each) == name)):
                return name, chosen
        if unfit := next((each for each in lists if _split_in(each) in _FOR_EVALUATION), None):
            raise NumhalError(f"{unfit} lists no photo that has labels: name another list, or the folder of labels")
    for name in _FOR_EVALUATION:
        if name in splits:
            return name, splits[name]
    if len(splits) > 1:
        folders = some_of(sorted(str(files[0].parent) for files in splits.values()))
        raise NumhalError(f"{root} has several sets of labels, and none is called val or test: name one of {folders}")
    return next(iter(splits.items()))


def in_list(root: Path, labels: Collection[Path], listing: Path) -> list[Path]:
    if chosen := _listed(_places(root, labels), [listing]):
        return chosen
    raise NumhalError(f"{listing} lists no photo that has labels in {root}")


def _places(root: Path, labels: Iterable[Path]) -> dict[Path, Place]:
    return {label: _photo_place(str(label)[len(str(root)) : -len(label.suffix)]) for label in labels}


def _photo_place(written: str) -> Place:
    folder, _, name = loose(written).replace("\\", "/").rpartition("/")
    stem, ending = os.path.splitext(name)
    return *place_of(folder), stem if ending in PHOTOS else name


def _ends(place: Place) -> list[Place]:
    return [place[start:] for start in range(len(place))]


def _as_stated(root: Path, places: dict[Path, Place], stated: Sequence[str]) -> list[Path]:
    """Only the ends of the paths count, since they are often those of another machine."""
    written = (each.replace("\\", "/").split("/") for each in stated if each.lower().endswith(".txt"))
    lists = (root.joinpath(*end) for parts in written for end in _ends(tuple(parts)))
    listed = set(_listed(places, filter(Path.is_file, lists)))
    folders = {end for each in stated for end in _ends(place_of(each))}
    return [
        label
        for label, place in places.items()
        if label in listed or any(place[:length] in folders for length in range(1, len(place)))
    ]


def _listed(places: dict[Path, Place], lists: Iterable[Path]) -> list[Path]:
    lines = (line.strip() for each in lists for line in read_text(each, LARGEST_LABEL_FILE).splitlines())
    entries = set(map(_photo_place, lines))
    ends = {end for entry in entries for end in _ends(entry)}
    return [label for label, place in places.items() if place in ends or not entries.isdisjoint(_ends(place))]
