"""The run folder: a manifest, and every prompt with its raw reply."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from numhal.errors import NumhalError
from numhal.files import read_versioned, write_json
from numhal.items import ImageId
from numhal.suite import Question

FORMAT = 1
MANIFEST = "manifest.json"
REPLIES = "replies.jsonl"
# The arguments by which backends name their model.
NAMING = ("pretrained", "model", "model_version", "model_path", "model_name")


class Model(Struct):
    backend: str
    name: str | None
    # A Hub commit, a fingerprint of local files or a server's URL. None where the model cannot be identified.
    revision: str | None
    arguments: dict[str, Any]


class Data(Struct):
    name: str
    source: str
    k: int
    seed: int


class Selection(Struct):
    """The rows of a task's config that a run covers."""

    signature: str
    start: int
    stop: int


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    started: str
    finished: bool = False
    model: Model
    settings: dict[str, Any]
    data: Data
    tasks: dict[str, Selection]
    versions: dict[str, str]
    # Equal only for runs whose replies are interchangeable. None where that cannot be known.
    resume_key: str | None


class Reply(Struct, gc=False):
    id: str
    image_id: ImageId
    prompt: str
    reply: str


def read_manifest(folder: Path) -> Manifest:
    return read_versioned(folder / MANIFEST, Manifest, FORMAT)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST, manifest)


def append_replies(folder: Path, replies: Mapping[Question, str]) -> None:
    rows = [Reply(question.id, question.image_id, question.prompt, reply) for question, reply in replies.items()]
    with (folder / REPLIES).open("ab") as file:
        file.write(msgspec.json.Encoder().encode_lines(rows))
        file.flush()
        os.fsync(file.fileno())


def read_replies(folder: Path) -> list[Reply]:
    content = (folder / REPLIES).read_bytes()
    if not read_manifest(folder).finished:
        content = content[: content.rfind(b"\n") + 1]
    try:
        return msgspec.json.Decoder(Reply).decode_lines(content)
    except msgspec.DecodeError as error:
        raise NumhalError(f"{folder / REPLIES} is damaged: {error}") from None


def drop_torn_line(folder: Path) -> None:
    """Remove the part of a line that a kill or a full disk left at the end."""
    with (folder / REPLIES).open("r+b") as file:
        file.truncate(file.read().rfind(b"\n") + 1)


def by_photo(replies: Iterable[Reply]) -> dict[ImageId, dict[str, str]]:
    grouped: dict[ImageId, dict[str, str]] = defaultdict(dict)
    for each in replies:
        grouped[each.image_id][each.prompt] = each.reply
    return grouped
