"""Writing that leaves either the whole result or nothing, and reading what was written."""

import gzip
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from numhal.errors import NumhalError

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


def read_versioned(path: Path, kind: type[T], newest: int) -> T:
    """Read one of our JSON files, each of which states its format's version."""
    content = path.read_bytes()
    try:
        if (found := msgspec.json.decode(content, type=_Versioned).format) > newest:
            raise NumhalError(f"{path} has format {found}, and this numhal reads up to {newest}: upgrade numhal")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise NumhalError(f"{path} is damaged: {error}") from None


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Give a path to write a file or folder at, which becomes `target` if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    stage = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield stage
        stage.replace(target)
    finally:
        if stage.is_dir():
            shutil.rmtree(stage)
        stage.unlink(missing_ok=True)


def read_text(path: Path, largest: int) -> str:
    """A user's text file, in UTF-8 or UTF-16 and gzipped if it is named so, of at most `largest` bytes."""
    try:
        content, size = b"", path.stat().st_size
        if size <= largest:
            zipped = path.suffix.lower() == ".gz"
            with (gzip.open if zipped else open)(path, "rb") as file:
                content = file.read(largest + 1 if zipped else -1)
        if max(size, len(content)) > largest:
            raise NumhalError(f"{path} holds more than the limit of {largest / 2**30:g} GiB")
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise NumhalError(
            f"{path} is not text in UTF-8, nor named .gz ({error.reason} at byte {error.start})"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise NumhalError(f"{path} is a truncated or damaged gzip file: {error}") from None
    except OSError as error:
        raise NumhalError(f"cannot read {path}: {error.strerror}") from None


def write_whole(target: Path, content: bytes) -> None:
    with staged(target) as stage, stage.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_json(target: Path, value: object) -> None:
    write_whole(target, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def require_unused(folder: Path) -> None:
    """Refuse an output folder that holds anything, so that no command destroys data."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NumhalError(f"{folder} already exists and is not an empty folder: remove it or name another")
    if folder.resolve() == Path.cwd():
        raise NumhalError(f"{folder} is the current folder: name a new folder inside it")
