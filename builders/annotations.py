"""Reading and checking a COCO-format annotation file."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Struct

from numhal.errors import NumhalError, some_of
from numhal.files import read_text

LARGEST_FILE = 2 * 2**30
LABELLED_BY = "model_labelled_by"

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
    iscrowd: bool | None = None
    bbox: tuple[float, ...] | None = None


class Category(Struct):
    id: Id
    name: str


class License(Struct):
    id: Id | None = None
    name: str | None = None
    url: str | None = None


class CocoFile(Struct):
    """The fields that counting needs. Polygons, most of a file, are skipped without being parsed."""

    images: list[Image]
    annotations: list[Annotation]
    categories: list[Category]
    licenses: list[License] | License | None = None
    info: Any = None


class CocoObject(Protocol):
    """A `pycocotools.coco.COCO`."""

    dataset: dict[str, Any]


def read_annotations(source: Path | CocoObject) -> CocoFile:
    label = source if isinstance(source, Path) else "the COCO object"
    text = read_text(source, LARGEST_FILE) if isinstance(source, Path) else ""
    try:
        if isinstance(source, Path):
            coco = msgspec.json.decode(text, type=CocoFile, strict=False)
        else:
            coco = msgspec.convert(source.dataset, type=CocoFile, strict=False)
        _check_ids(coco)
    except msgspec.ValidationError as error:
        raise NumhalError(f"{label} is not a COCO annotation file of object instances: {error}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise NumhalError(f"{label} is not whole, valid JSON: {error}") from None
    except NumhalError as error:
        raise NumhalError(f"{label}: {error}") from None
    return coco


def id_key(photo: object) -> str:
    """A photo's id as other files write it too: 42, "000042" and 42.0 are one."""
    return re.sub(r"^0*(\d{1,30})(?:\.0)?$", r"\1", str(photo).strip())


def labelled_by(info: Any) -> str | None:
    """The detector that made a file's annotations, if its `info` names one."""
    return str(info[LABELLED_BY]) if isinstance(info, dict) and info.get(LABELLED_BY) else None


def _check_ids(coco: CocoFile) -> None:
    photos = require_distinct("photo id", [image.id for image in coco.images])
    categories = require_distinct("category id", [category.id for category in coco.categories])
    require_distinct("annotation id", [row.id for row in coco.annotations if row.id is not None])
    _require_known("photo id", (row.image_id for row in coco.annotations), photos)
    _require_known("category id", (row.category_id for row in coco.annotations), categories)


def require_distinct(kind: str, values: list[Any]) -> set[Any]:
    distinct = set(values)
    if len(distinct) < len(values):
        raise NumhalError(f"duplicate {kind} {some_of(value for value, n in Counter(values).items() if n > 1)}")
    return distinct


def _require_known(kind: str, used: Iterable[Id], known: set[Id]) -> None:
    if unknown := set(used) - known:
        raise NumhalError(f"annotations refer to the unknown {kind} {some_of(sorted(unknown, key=str))}")
