"""Reading a file of a model's captions, each with its photo's id."""

from pathlib import Path

from numhal.builders.annotations import id_key
from numhal.caption import PROMPTS
from numhal.errors import NumhalError
from numhal.rows import read_rows
from numhal.suite import is_exception, is_failure

COLUMNS = ("image_id", ("caption", "text"))


def read_captions(path: Path) -> dict[tuple[str, str | None], str | None]:
    """Captions by photo id and by the kind of prompt, which is None where a row names neither of ours.

    A request that failed has None for its caption.
    """
    captions: dict[tuple[str, str | None], str | None] = {}
    for line, row in read_rows(path, COLUMNS):
        photo, text = row["image_id"], row.get("caption", row.get("text"))
        if not isinstance(photo, int | float | str) or not str(photo).strip() or isinstance(text, list | dict):
            raise NumhalError(f"{path}, line {line}: a row needs a photo's id, and a caption that is text")
        asked = str(row.get("prompt", "")).casefold()
        kind = next((kind for kind, prompt in PROMPTS.items() if prompt.casefold().rstrip(".") in asked), None)
        key = id_key(photo), kind
        if text is None or is_failure(str(text)) or is_exception(str(text)):
            captions.setdefault(key, None)
        elif captions.get(key) in (None, str(text)):
            captions[key] = str(text).encode(errors="replace").decode()
        else:
            raise NumhalError(f"{path}, line {line} is a second caption of the photo {key[0]!r}")
    if not captions:
        raise NumhalError(f"{path} has no captions")
    return captions
