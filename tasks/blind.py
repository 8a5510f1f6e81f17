"""Blind runs, which show what the words alone score."""

import io
import os
from functools import cached_property
from typing import Protocol

from PIL import Image

from numhal.errors import NumhalError
from numhal.protocol.records import ImageId


def is_blind() -> bool:
    value = os.environ.get("NUMHAL_BLIND", "0")
    if value not in ("0", "1"):
        raise NumhalError(f"NUMHAL_BLIND must be 1 or 0, not {value!r}")
    return value == "1"


class Photos(Protocol):
    """What a model is shown."""

    def picture(self, image_id: ImageId) -> Image.Image: ...

    def content(self, image_id: ImageId) -> bytes: ...


class BlankPhotos:
    def picture(self, image_id: ImageId) -> Image.Image:
        # One size for all, since a photo's shape says something of what it shows.
        return Image.new("RGB", (512, 512), "white")

    def content(self, image_id: ImageId) -> bytes:
        return self._file

    @cached_property
    def _file(self) -> bytes:
        self.picture(0).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()
