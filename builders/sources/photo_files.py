"""Where an annotation file's photos are: in a local folder, or on COCO's server."""

import os
import re
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from numhal._util.file_names import ByFileName
from numhal.builders.sources.coco_file import Image
from numhal.builders.sources.source import PhotoFile
from numhal.data.coco_copy import OFFICIAL
from numhal.errors import NumhalError

_COCO_NAME = re.compile(r"(?:.*/)?(COCO_((?:train|val)2014)_\d{12}\.jpg)")
_COCO_URL = re.compile(r"https?://images\.cocodataset\.org/((?:train|val)201[47]/(?:COCO_\w+_)?\d{12}\.jpg)")
# Label Studio writes the path in its own storage, and exports the file itself under images/.
_LABEL_STUDIO_PATH = re.compile(r".*/(?:media|data)/upload/(?:\d+/)?([^/]+)")


def coco_path(image: Image) -> str | None:
    """The photo's path below COCO's root, if it is one of COCO's."""
    if url := _COCO_URL.fullmatch(image.coco_url or ""):
        return url[1]
    name = _COCO_NAME.fullmatch((image.file_name or "").replace("\\", "/"))
    return f"{name[2]}/{name[1]}" if name else None


def coco_link(name: str) -> PhotoFile | None:
    """The photo on COCO's server that has this file name."""
    if not (found := _COCO_NAME.fullmatch(name)):
        return None
    return PhotoFile(found[1], url=f"{OFFICIAL}{found[2]}/{found[1]}", identity=f"coco:{int(found[1][-16:-4])}")


def file_name(image: Image) -> str:
    """The photo's path inside the photo folder, with forward slashes."""
    written = image.file_name or coco_path(image)
    if not written:
        raise NumhalError(f"photo {image.id!r} has no file_name")
    name = written.replace("\\", "/")
    if "/" not in name and name != ".." and ":" not in name[:2]:
        return name
    if upload := _LABEL_STUDIO_PATH.fullmatch(name):
        name = f"images/{upload[1]}"
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]+:/|[A-Za-z]:", name):
        raise NumhalError(f"the file_name of photo {image.id!r} leaves the photo folder: {written!r}")
    return str(path)


class PhotoFolder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise NumhalError(f"the photo folder {root} is not a folder")
        self.root = root
        self._own_name = root.absolute().name + "/"
        self._entries = cache(_entries)

    def find(self, name: str) -> Path | None:
        # "images/a.jpg" is also found when the folder given is that images/ itself.
        names = dict.fromkeys((name, name.removeprefix(self._own_name)))
        for each in names:
            if os.path.isfile(os.path.join(self.root, each)):
                return self.root / each
        for each in names | dict.fromkeys(map(unquote, names)):
            if len(alike := self._alike(each)) == 1:
                return alike[0]
        return None

    def _alike(self, name: str) -> list[Path]:
        # Only the folders on the way are listed: the root may be somebody's home.
        found = [self.root]
        for part in name.split("/"):
            found = [folder / entry for folder in found for entry in self._entries(folder).same(part)]
        return [path for path in found if path.is_file()]


def _entries(folder: Path) -> ByFileName[str]:
    return ByFileName((name, name) for name in (os.listdir(folder) if folder.is_dir() else ()))
