"""From the paths and ids in a table's image column to files, each under one name without an absolute path."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from numhal._util.file_names import loose
from numhal._util.ids import id_key
from numhal.builders.sources.photo_files import PhotoFolder, coco_link
from numhal.builders.sources.source import PhotoFile
from numhal.builders.sources.table_parts import Table
from numhal.errors import NumhalError, some_of

_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:|www\.[^/]+/", re.IGNORECASE)
_OUTSIDE = re.compile(r"~?/|[A-Za-z]:|\.\.(?:/|$)")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif")
_LONGEST_PATH = 4096


def written_path(text: str, below: str) -> str:
    """With forward slashes, and from the table's folder. Anything that is no path stays as it is."""
    if _URL.match(text) or len(text) > _LONGEST_PATH:
        return text
    path = text.replace("\\", "/")
    return posixpath.normpath(posixpath.join(below, path) if below and not re.match(r"~/|[A-Za-z]:", path) else path)


def find_photos(
    rows: Mapping[str, int], place: Callable[[int], str], table: Table, images: Path | None, may_link: bool
) -> dict[str, PhotoFile]:
    """The photo for each written path. `rows` has the first row with each."""
    for path, row in rows.items():
        if _URL.match(path):
            raise NumhalError(
                f"{place(row)} has a URL for its image, {path[:80]!r}, and numhal fetches none: download the photos, "
                "and name a column of their paths with --column image=NAME"
            )
        if len(path) > _LONGEST_PATH:
            raise NumhalError(f"{place(row)} has {len(path):,} characters for its image: give a path, or its bytes")
    if table.fetch and not images:
        table.fetch(rows)
    finder = _Finder(images or table.folder, is_given=bool(images), is_confined=bool(table.fetch))
    found = {path: finder.find(path) for path in rows}
    if may_link and not images and not any(found.values()):
        links = {path: link for path in rows if (link := _plain_coco_link(path))}
        if len(links) == len(rows):
            return links
    if missing := [f"{path[-200:]} ({place(rows[path])})" for path, file in found.items() if not file]:
        where = "its files on the Hub" if table.fetch and not images else finder.root
        advice = "" if images else ". Name their folder with --images"
        raise NumhalError(
            f"{len(missing):,} of {len(rows):,} photos are missing from {where}: {some_of(missing)}{advice}"
        )
    names = _names({file for file in found.values() if file}, finder.root)
    return {path: PhotoFile(names[file], content=Path(file)) for path, file in found.items() if file}


def _plain_coco_link(path: str) -> PhotoFile | None:
    """In a folder such as blurred/, a photo with COCO's name may not be COCO's."""
    folder = posixpath.basename(posixpath.dirname(path))
    return coco_link(path) if folder in ("", "images", "train2014", "val2014") else None


class _Finder:
    def __init__(self, root: Path, is_given: bool, is_confined: bool) -> None:
        # Refused under the name that the user gave.
        PhotoFolder(root)
        self.root = os.path.abspath(root)
        self._files = PhotoFolder(Path(self.root))
        # Only a folder that the user has named is searched for ids, and for the ends of paths.
        self._is_given, self._is_confined = is_given, is_confined
        self._moved: dict[str, str] = {}

    def find(self, path: str) -> str | None:
        if not _OUTSIDE.match(path):
            if found := self._files.find(path):
                return str(found)
            return self._by_id(path) if self._is_given else None
        if not self._is_confined and os.path.isfile(file := os.path.join(self.root, os.path.expanduser(path))):
            # Past a linked folder, `..` does not lead where it seems to.
            return (
                os.path.join(os.path.realpath(os.path.dirname(file)), os.path.basename(file))
                if ".." in path
                else os.path.normpath(file)
            )
        return self._by_end(path) if self._is_given else None

    def _by_end(self, path: str) -> str | None:
        """A path of another machine, by the longest end of it that the folder has."""
        parts = path.split("/")
        ends = ("/".join(parts[at:]) for at in range(1, len(parts)))
        found = next(filter(None, (self._files.find(end) for end in ends if not _OUTSIDE.match(end))), None)
        if found and (other := self._moved.setdefault(str(found), path)) != path:
            raise NumhalError(f"{other!r} and {path!r} would both be {found}: give --images a folder that has both")
        return str(found) if found else None

    def _by_id(self, written: str) -> str | None:
        found = self._ids.get(id_key(loose(written)), [])
        if len(found) > 1:
            names = some_of(sorted(os.path.relpath(file, self.root) for file in found))
            raise NumhalError(f"the image {written!r} could be any of {names}: give --images a folder with only one")
        return found[0] if found else None

    @cached_property
    def _ids(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                stem, suffix = os.path.splitext(loose(name))
                if suffix in _SUFFIXES:
                    files[id_key(re.sub(r"^coco_[a-z]+\d{4}_", "", stem))].append(os.path.join(parent, name))
        return files


def _names(files: set[str], root: str) -> dict[str, str]:
    """The path inside the root. A file outside it gets its own name, and as many folders as tell it from the others."""
    inside = os.path.join(root, "")
    parts = {file: Path(file).parts[1:] for file in files if not file.startswith(inside)}
    names = {file: file.removeprefix(inside).replace(os.sep, "/") for file in files if file not in parts}
    depth = 0
    while parts:
        depth += 1
        ends = {file: "/".join(each[-depth:]) for file, each in parts.items()}
        taken = Counter([*names.values(), *ends.values()])
        for file, end in ends.items():
            if taken[end] == 1 or depth > len(parts[file]):
                names[file] = end if taken[end] == 1 else f"{end} ({depth})"
                del parts[file]
    return names
