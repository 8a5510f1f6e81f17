"""How sets with a label file for each photo lie in folders, and which photo each file is about."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from numhal._util.file_names import loose
from numhal.errors import NumhalError, some_of

PHOTOS = {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic", ".ppm"}
# The words by which a folder of labels and its folder of photos differ.
_KIND = re.compile(r"(?<![a-z])(?:(?:jpeg|png)?images?|imgs?|photos|labels?|annotations?|xmls?|txts?)(?![a-z])")
_SPLIT = re.compile(r"(?:obj_|autosplit_)?(trainval|train|val|test)(?:id|idation|ing)?(?:[-_ ]?(?:\d+|set|data))?")

Place = tuple[str, ...]


def files_in(folder: Path, deep: bool = True, above: Collection[Path] = ()) -> Iterator[Path]:
    """The visible files, in order. Links are followed, since large sets are often put together from them."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted((each.is_dir(), each.name) for each in os.scandir(folder) if not each.name.startswith("."))
    except OSError as error:
        raise NumhalError(f"cannot read {folder}: {error.strerror}") from None
    for is_folder, name in entries:
        if not is_folder:
            yield folder / name
        elif deep and name != "__MACOSX":
            yield from files_in(folder / name, above=[*above, real])


@lru_cache(4096)
def place_of(folder: str) -> Place:
    """What `labels/val` and `images/val` share, as do `Annotations` and `JPEGImages`."""
    parts = (_KIND.sub("", part).strip("_- .") for part in re.split(r"[/\\]", loose(folder)))
    return tuple(filter(None, parts))


def split_of(place: Place) -> str:
    """The innermost split that it names, or nothing."""
    return next((found[1] for part in reversed(place) if (found := _SPLIT.fullmatch(part))), "")


def by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    """The photos under their names, with and without the ending."""
    named = defaultdict(list)
    for file in files:
        stem, ending = os.path.splitext(loose(file.name))
        if ending in PHOTOS:
            named[stem].append(file)
            named[stem + ending].append(file)
    return named


def the_one(photos: list[Path], label: object) -> Path:
    if len(photos) > 1:
        raise NumhalError(
            f"{label} fits several photos, {some_of(map(str, photos))}: remove the others, or give its own as --images"
        )
    return photos[0]


def paired(labels: Collection[Path], images: Path | None) -> dict[Path, Path]:
    """The photo of each label file that has one. The paths are absolute."""
    near = (files_in(each, deep=False) for each in _photo_folders({label.parent for label in labels}))
    named = by_name(files_in(images) if images else (file for files in near for file in files))
    owners: dict[Path, Path] = {}
    for label in labels:
        place, namesakes = _place(label), named.get(loose(label.stem), [])
        photos = [each for each in namesakes if _place(each) == place]
        if images and not photos:
            photos = _likeliest(namesakes, place)
        if photos and (first := owners.setdefault(the_one(photos, label), label)) is not label:
            raise NumhalError(
                f"{first} and {label} both label {photos[0]}: name the folder of one, or remove the other"
            )
    return {label: photo for photo, label in owners.items()}


def _place(file: Path) -> Place:
    return place_of(os.path.dirname(file))


def _photo_folders(label_folders: Iterable[Path]) -> list[Path]:
    found = set()
    for folder in label_folders:
        found.add(folder)
        if kind := next((each for each in (folder, *folder.parents) if _KIND.search(loose(each.name))), None):
            twins = [each for each in kind.parent.glob("[!.]*") if place_of(each.name) == place_of(kind.name)]
            found.update(each / folder.relative_to(kind) for each in (kind.parent, *twins))
    return sorted(filter(Path.is_dir, found))


def _likeliest(photos: list[Path], place: Place) -> list[Path]:
    """Those whose folders end most like the label's. Splits reuse names, so another split's photo is never it."""
    own = split_of(place[-2:])
    fits = {
        photo: sum(_place(photo)[start:] == place[start:] for start in range(-len(place), 0))
        for photo in photos
        if not own or split_of(_place(photo)[-2:]) in ("", own)
    }
    best = max(fits.values(), default=0)
    return [photo for photo, fit in fits.items() if fit == best]
