"""Where a file of labels came from, as far as its bytes tell."""

import gzip
import hashlib
from pathlib import Path
from typing import Literal

from msgspec import Struct

COCO = "COCO val2014"
COCO_CAPTIONS = "COCO val2014 captions"
# The SHA-256 of files in COCO's archives annotations_trainval2014.zip and annotations_trainval2017.zip.
OFFICIAL_FILES = {
    "e1b4d1bc54906827b1a029981b1c77f2088bd4462569b7615db7929070c3ab47": COCO,
    "7da4cc45cb76ee1642d163e846e1e0a33feffac2e841c9c426d585ea499165a4": COCO_CAPTIONS,
    "777ef504abfeba349930485bb32ecd5b6529129a3e010f7852e1437cb049b732": "COCO train2014",
    "e8c7f7908f1d7278341fae127d0da654f102f11bd7b21d8aeefa635b8c810b6f": "COCO val2017",
    "610fce4944abdeb15354cc765333805529359d12d88f2f711393ca586901d01d": "COCO train2017",
}


class Provenance(Struct, frozen=True):
    # "coco" is one of COCO's own files, "scenes" what numhal drew, "public" a published set that numhal knows by name,
    # and "object" a pycocotools `COCO` or a table in memory.
    kind: Literal["coco", "scenes", "public", "file", "object"]
    # Never a path: records and pages are passed on.
    name: str
    # Of the unpacked file, of an object as JSON, or of the items of a table that is no single file.
    # None for a pipe, and in records of format 1.
    sha256: str | None = None

    @property
    def title(self) -> str:
        if self.kind in ("coco", "scenes", "public"):
            return self.name
        return f"{self.name} ({f'SHA-256 {self.sha256[:8]}' if self.sha256 else 'no checksum'})"

    def is_official(self, name: str) -> bool:
        return (self.kind, self.name) == ("coco", name)


def provenance_of(path: Path, largest: int) -> Provenance:
    """A file is COCO's by its checksum, wherever it lies and whatever it is called."""
    # A pipe can be read only once, and that is for its parser.
    if not path.is_file():
        return Provenance("file", path.name)
    checksum = hashlib.sha256()
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while file.tell() <= largest and (block := file.read(2**24)):
            checksum.update(block)
    official = OFFICIAL_FILES.get(checksum.hexdigest())
    return Provenance("coco" if official else "file", official or path.name, checksum.hexdigest())
