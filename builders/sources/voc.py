"""The objects of a Pascal VOC file."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from globox import BoundingBox, ParsingError

from numhal._util.files import read_bytes
from numhal.builders.sources.box_records import LARGEST_LABEL_FILE, Frame, Labelled, frame_of, rounded
from numhal.builders.sources.coco_file import Annotation
from numhal.errors import NumhalError
from numhal.protocol.records import Box

# None of these changes a count. Any other may be a crowd flag or a score.
_USUAL = {"name", "pose", "truncated", "difficult", "occluded", "bndbox", "part"}


def read_voc(file: Path, photo: Path) -> Labelled:
    try:
        root = ElementTree.fromstring(read_bytes(file, LARGEST_LABEL_FILE).lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise NumhalError(f"{file} is not whole, valid XML: {error}") from None
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise NumhalError(f"{file} is not a Pascal VOC file: it starts with <{root.tag}>, and not <annotation>")
    objects = root.findall("object") + root.findall("objects/object")
    if len(root.findall(".//bndbox")) - len(root.findall(".//part//bndbox")) > sum(
        each.find("bndbox") is not None for each in objects
    ):
        raise NumhalError(f"{file} has a <bndbox> without an <object> of its own, so its objects cannot be counted")
    frame, stated = frame_of(photo), _stated_size(root)
    # A tool that ignores EXIF states the size of the pixels as they are stored, and draws on those.
    is_sideways = stated != frame.size and stated == frame.size[::-1]
    labelled = Labelled(photo, stated if stated and not is_sideways else frame.size)
    for number, node in enumerate(objects, start=1):
        if not (name := node.findtext("name", "").strip()):
            raise NumhalError(f"{file}: object {number} has no <name>")
        try:
            box = _box(node)
        except (ParsingError, ValueError):
            raise NumhalError(f"{file}: object {number} needs numbers for xmin, ymin, xmax and ymax") from None
        box = box and rounded(_upright(box, frame) if is_sideways else box)
        labelled.rows.append(Annotation("", name, box, attributes=_remarks(node)))
    return labelled


def _stated_size(root: Element) -> tuple[int, int] | None:
    try:
        width, height = (round(float(root.findtext(f"size/{side}", ""))) for side in ("width", "height"))
    except (OverflowError, ValueError):
        return None
    return (width, height) if 0 < width < 2**31 and 0 < height < 2**31 else None


def _box(node: Element) -> Box | None:
    """None if it is missing or backwards, which leaves the count to the screening."""
    try:
        box: Box | None = None if node.find("bndbox") is None else BoundingBox.from_xml(node).ltwh
    except AssertionError:
        return None
    return box if box and math.isfinite(sum(box)) else None


def _upright(box: Box, frame: Frame) -> Box:
    if frame.orientation not in (5, 6, 7, 8):
        return box
    top, left, height, width = box
    if frame.orientation in (6, 7):
        left = frame.size[0] - left - width
    if frame.orientation in (7, 8):
        top = frame.size[1] - top - height
    return left, top, width, height


def _remarks(node: Element) -> dict[str, str]:
    """Its own fields, and the attributes that CVAT nests."""
    own = {each.tag: each.text for each in node if each.tag not in _USUAL}
    nested = {each.findtext("name", ""): each.findtext("value") for each in node.findall("attributes/attribute")}
    return {name: text for name, text in (own | nested).items() if text and text.strip()}
