"""Reading the files that lmms-eval writes with --log_samples."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from numhal._util.user_tables import read_rows
from numhal.errors import NumhalError
from numhal.protocol.records import Reply, Stop
from numhal.runs.reply_files import model_name
from numhal.runs.reply_rows import reply_of

COLUMNS = ("doc_id", "filtered_resps")
_NAME = re.compile(r"\d{8}_\d{6}_samples_(.+)")


class _Stored(msgspec.Struct):
    text: str
    stop: Stop
    tokens: int | None


class Logged(NamedTuple):
    line: int
    doc_id: int
    asked: str
    target: str
    # Before any filter.
    response: str
    # The metrics' values among them.
    columns: dict[str, Any]

    def replies(self) -> dict[str, Reply | None]:
        """Of one of our tasks, by prompt. Up to 0.3.0 a reply was its text alone."""
        stored = msgspec.convert(json.loads(self.response), dict[str, str | _Stored])
        return {
            prompt: reply_of(each) if isinstance(each, str) else Reply(each.text, each.stop, each.tokens)
            for prompt, each in stored.items()
        }


def read_samples(path: Path) -> list[Logged]:
    """In the order of the documents, which several ranks do not keep."""
    rows = []
    for line, row in read_rows(path, COLUMNS):
        response = row.get("resps") or row["filtered_resps"]
        while isinstance(response, list) and response:
            response = response[0]
        if not isinstance(row["doc_id"], int) or row["doc_id"] < 0 or not isinstance(response, str):
            raise NumhalError(f"{path}, line {line} is not a sample of lmms-eval, with a doc_id and a reply")
        rows.append(Logged(line, row["doc_id"], str(row.get("input", "")), str(row.get("target")), response, row))
    return sorted(rows, key=lambda row: row.doc_id)


def names_in(path: Path) -> tuple[str, str]:
    """The model, after which lmms-eval names the folder, and the task if the file's name still says it."""
    named = _NAME.fullmatch(model_name(path))
    return (path.resolve().parent.name.rpartition("__")[2], named[1]) if named else (model_name(path), "")
