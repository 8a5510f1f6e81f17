"""Reading and checking a COCO-format annotation file."""

import re
import unicodedata
from collections import Counter
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Struct

from numhal.errors import NumhalError, some_of
from numhal.files import read_json

LARGEST_FILE = 2 * 2**30
LABELLED_BY = "model_labelled_by"
_MEANT = "a COCO annotation file of object instances"

# Some exporters write whole numbers as floats.
Id = int | float | str
Pixels = Annotated[float, msgspec.Meta(lt=2**31, gt=-(2**31))]


class Image(Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None
    width: Pixels | None = None
    height: Pixels | None = None
    license: Id | None = None
    not_exhaustive_category_ids: tuple[Id, ...] = ()
    # LVIS lists the categories that were looked for and not found. Any other may be there.
    neg_category_ids: tuple[Id, ...] | None = None
    # A fingerprint of how a scene was drawn, which unlike its bytes does not depend on the PNG library.
    drawing: str | None = None
    # The bytes that `drawing` stands for. An altered scene is another photo.
    drawing_sha256: str | None = None


class Annotation(Struct, gc=False):
    image_id: Id
    category_id: Id
    id: Id | None = None
    iscrowd: bool | float | None = None
    bbox: tuple[float, ...] | None = None


class Category(Struct):
    id: Id
    name: str

    def __post_init__(self) -> None:
        # macOS writes accents apart from their letters, and the name decides random draws.
        self.name = unicodedata.normalize("NFC", self.name)


class License(Struct):
    id: Id | None = None
    name: str | None = None
    url: str | None = None


class CocoFile(Struct):
    """The fields that counting needs. Polygons, most of a file, are skipped without being parsed."""

    images: list[Image]
    annotations: list[Annotation]
    categories: list[Category]
    licenses: list[License | str] | License | str | None = None
    info: Any = None


class CocoObject(Protocol):
    """A `pycocotools.coco.COCO`."""

    dataset: dict[str, Any]


def read_annotations(source: Path | CocoObject) -> CocoFile:
    if isinstance(source, Path):
        if source.is_dir():
            raise NumhalError(f"{source} is a folder: name {_MEANT}, and convert YOLO or VOC labels to one first")
        return read_json(source, CocoFile, LARGEST_FILE, _MEANT)
    try:
        return msgspec.convert(source.dataset, type=CocoFile, strict=False)
    except msgspec.ValidationError as error:
        raise NumhalError(f"the COCO object is not that of {_MEANT}: {error}") from None


def id_key(photo: object) -> str:
    """A photo's id as other files write it too: 42, "000042" and 42.0 are one."""
    return re.sub(r"^0*(\d{1,30})(?:\.0)?$", r"\1", str(photo).strip())


def labelled_by(info: Any) -> str | None:
    """The detector that made a file's annotations, if its `info` names one."""
    return str(info[LABELLED_BY]) if isinstance(info, dict) and info.get(LABELLED_BY) else None


def check_ids(coco: CocoFile) -> None:
    photos = require_distinct("photo id", [image.id for image in coco.images])
    categories = require_distinct("category id", [category.id for category in coco.categories])
    require_distinct("annotation id", [row.id for row in coco.annotations if row.id is not None])
    _match("photo id", coco.annotations, "image_id", photos)
    _match("category id", coco.annotations, "category_id", categories)


def require_distinct(kind: str, values: list[Any]) -> set[Any]:
    distinct = set(values)
    if len(distinct) < len(values):
        raise NumhalError(f"duplicate {kind} {some_of(value for value, n in Counter(values).items() if n > 1)}")
    return distinct


def _match(kind: str, rows: list[Annotation], field: str, known: set[Id]) -> None:
    """Let each row's `field` be one of the known ids, where it writes that as text for a number or the reverse."""
    if not (unknown := set(map(attrgetter(field), rows)) - known):
        return
    by_key = {id_key(each): each for each in known}
    if missing := [each for each in unknown if id_key(each) not in by_key or len(by_key) < len(known)]:
        raise NumhalError(f"annotations refer to the unknown {kind} {some_of(sorted(missing, key=str))}")
    for row in rows:
        setattr(row, field, by_key[id_key(getattr(row, field))])
