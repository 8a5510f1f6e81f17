"""From a photo's bytes to the picture that a person sees."""

import io

from PIL import Image, ImageOps, UnidentifiedImageError

from numhal.errors import NumhalError

MOST_PIXELS = 150_000_000
ORIENTATION = 0x0112


def as_seen(image: Image.Image) -> Image.Image:
    """Upright and in RGB, with anything transparent on white."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey to white.
        image = image.point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(content: bytes, name: object) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(content))
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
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
