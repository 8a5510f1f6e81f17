"""Writing that leaves either the whole result or nothing."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from numhal.errors import NumhalError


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


def write_whole(target: Path, content: bytes) -> None:
    with staged(target) as stage, stage.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def require_unused(folder: Path) -> None:
    """Refuse an output folder that holds anything, so that no command destroys data."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NumhalError(f"{folder} already exists and is not an empty folder: remove it or name another")
    if folder.resolve() == Path.cwd():
        raise NumhalError(f"{folder} is the current folder: name a new folder inside it")
