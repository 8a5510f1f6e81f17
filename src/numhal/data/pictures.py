"""From a photo's bytes to the picture that a person sees."""

import io
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from numhal._util.attributes import replaced
from numhal._util.files import read_bytes
from numhal.errors import NumhalError

LARGEST_PHOTO = 2**30
MOST_PIXELS = 150_000_000
ORIENTATION, _GPS = 0x0112, 0x8825

_lock, _refusals, _refusing = threading.Lock(), ExitStack(), 0


def as_seen(image: Image.Image) -> Image.Image:
    """Upright and in RGB, with anything transparent on white."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey to white.
        image = image.point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def read_photo(path: Path) -> bytes:
    return read_bytes(path, LARGEST_PHOTO)


@contextmanager
def refusing_cut_files() -> Iterator[None]:
    """lmms-eval has Pillow fill in whatever a file lacks. All threads share that, so the last to leave restores it."""
    global _refusing
    with _lock:
        _refusals.enter_context(replaced(ImageFile, "LOAD_TRUNCATED_IMAGES", False))
        _refusing += 1
    try:
        yield
    finally:
        with _lock:
            _refusing -= 1
            if not _refusing:
                _refusals.close()


def require_decodable(content: bytes, name: object) -> None:
    decode(content, name, reduced=True)


def decode(content: bytes, name: object, reduced: bool = False) -> Image.Image:
    """With `reduced`, a JPEG comes at an eighth of its size: that is quicker, and still reads every byte."""
    try:
        image = Image.open(io.BytesIO(content))
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if reduced:
            image.draft(None, (1, 1))
        return as_seen(image)
    except Image.DecompressionBombError:
        raise NumhalError(f"the photo {name} has more than the limit of {MOST_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise NumhalError(f"the photo {name} cannot be decoded: it is not an image in a known format") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise NumhalError(f"the photo {name} cannot be decoded: {error}") from None


def plain_suffix(content: bytes) -> str | None:
    """The file ending of a JPEG or PNG that is upright and RGB as it stands, and None for any other photo."""
    image = Image.open(io.BytesIO(content))
    plain = image.mode == "RGB" and not image.has_transparency_data and image.getexif().get(ORIENTATION, 1) == 1
    return {"JPEG": ".jpg", "PNG": ".png"}.get(image.format or "") if plain else None


def says_where(content: bytes) -> bool:
    """Whether a photo's file has the place where it was taken, which a model's provider has no need of."""
    image = Image.open(io.BytesIO(content))
    return bool(image.getexif().get_ifd(_GPS)) or b"GPSLatitude" in content
