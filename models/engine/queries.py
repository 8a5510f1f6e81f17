"""Requests as the engine takes them, and finding those that share a photo."""

from collections.abc import Callable
from typing import Any, NamedTuple

import xxhash
from PIL import Image

from numhal.data.pictures import ORIENTATION
from numhal.models.engine.chat import Messages, parts_of, with_image
from numhal.models.engine.decoding import Decoding


class Outline(NamedTuple):
    """A query without its pixels."""

    # A fingerprint of its photo, where it has exactly one and no other media.
    photo: str | None
    messages: Messages
    # How many images and videos it has.
    media: tuple[int, int]


class Query(NamedTuple):
    # Called when needed, so that a long list of queries holds no pixels.
    load: Callable[[], Messages]
    decoding: Decoding
    # Where it is known without loading the photo.
    outline: Outline | None = None
    # What the caller knows it by.
    origin: Any = None


def outline(messages: Messages) -> Outline:
    images, videos, sounds = (parts_of(messages, kind) for kind in ("image", "video", "audio"))
    media = len(images), len(videos)
    if media != (1, 0) or sounds or not isinstance(images[0], Image.Image | str):
        return Outline(None, [], media)
    return Outline(_fingerprint(images[0]), with_image(messages, None), media)


def _fingerprint(image: Image.Image | str) -> str:
    if isinstance(image, str):
        return image
    # All that decides the picture which a processor makes of it.
    looks = image.mode, image.size, image.getpalette(), image.info.get("transparency"), image.getexif().get(ORIENTATION)
    return xxhash.xxh3_128_hexdigest(image.tobytes()) + xxhash.xxh3_64_hexdigest(repr(looks).encode())
