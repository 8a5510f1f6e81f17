"""Pictures that are inside a table. They wait in a temporary file, each once, until the build stores them."""

import hashlib
import io
import tempfile
import threading
import weakref
from functools import partial
from typing import IO, Any

from numhal.builders.sources.source import Embedded, PhotoFile
from numhal.errors import NumhalError, first_line

_ID_LENGTH = 12


class Pictures:
    def __init__(self) -> None:
        self._photos: dict[str, PhotoFile] = {}
        # By id(), with the picture itself so that no other can get that id.
        self._encoded: dict[int, tuple[object, PhotoFile]] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, picture: Any, place: str) -> PhotoFile:
        """Of bytes, or of a PIL image."""
        if isinstance(picture, bytes):
            return self._keep(picture, place)
        if id(picture) not in self._encoded:
            self._encoded[id(picture)] = picture, self._keep(_as_png(picture, place), place)
        return self._encoded[id(picture)][1]

    def _keep(self, content: bytes, place: str) -> PhotoFile:
        from numhal.data.pictures import LARGEST_PHOTO

        if len(content) > LARGEST_PHOTO:
            raise NumhalError(f"the photo {place} holds more than the limit of {LARGEST_PHOTO / 2**30:g} GiB")
        checksum = hashlib.sha256(content).hexdigest()
        # In the rare case that two checksums start alike, the second is named by all of its own.
        name = checksum[:_ID_LENGTH]
        name = checksum if name in self._photos and self._photos[name].sha256 != checksum else name
        if name not in self._photos:
            read = partial(self._read, self._append(content), len(content))
            self._photos[name] = PhotoFile(
                name, sha256=checksum, identity=f"sha256:{checksum}", content=Embedded(read, place)
            )
        return self._photos[name]

    def _append(self, content: bytes) -> int:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise NumhalError(
                f"cannot keep the photos in {tempfile.gettempdir()}: {error.strerror}: set TMPDIR"
            ) from None
        return start

    def _read(self, start: int, size: int) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def _as_png(picture: Any, place: str) -> bytes:
    """Not the bytes of its file, if it has one: a script may have drawn on it since."""
    from numhal.data.pictures import as_seen

    buffer = io.BytesIO()
    try:
        as_seen(picture.copy()).save(buffer, "PNG", compress_level=1)
    except (OSError, SyntaxError, ValueError) as error:
        raise NumhalError(f"the photo {place} cannot be decoded: {first_line(error)}") from None
    return buffer.getvalue()
