"""Blind runs, which show what the words alone score."""

import os

from PIL import Image

from numhal.errors import NumhalError


def is_blind() -> bool:
    value = os.environ.get("NUMHAL_BLIND", "0")
    if value not in ("0", "1"):
        raise NumhalError(f"NUMHAL_BLIND must be 1 or 0, not {value!r}")
    return value == "1"


def blank_picture(_: object) -> Image.Image:
    # One size for all, since a photo's shape says something of what it shows.
    return Image.new("RGB", (512, 512), "white")
