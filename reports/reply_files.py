"""Reading files of replies that were got outside lmms-eval: JSON lines or CSV, with `id` and `reply`."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from numhal.errors import NumhalError, some_of
from numhal.files import read_text
from numhal.suite import is_failure

LARGEST_FILE = 2**30
# Spreadsheets put titles and notes above the header.
_HEADER_WITHIN = 20


def merged(rows: Iterable[tuple[str, str]], source: object) -> dict[str, str]:
    """Replies by id. A failed request's notice is no reply, and an id may repeat only with the same reply."""
    replies: dict[str, str] = {}
    conflicts = {key: None for key, reply in rows if not is_failure(reply) and replies.setdefault(key, reply) != reply}
    if conflicts:
        raise NumhalError(f"{source} has conflicting replies for the id {some_of(conflicts)}")
    return replies


def read_rows(path: Path) -> Iterator[tuple[str, str]]:
    """The id and reply of each row that has a reply."""
    text = read_text(path, LARGEST_FILE)
    for line, row in (_json_rows if text.lstrip()[:1] in ("{", "[") else _csv_rows)(text, path):
        if "id" not in row or "reply" not in row:
            raise NumhalError(f"{path}, line {line}: a row needs an id and a reply, and has {some_of(row, 6)}")
        key, reply = row["id"], row["reply"]
        if isinstance(reply, list | dict) or not isinstance(key, str) or not key.strip():
            raise NumhalError(f"{path}, line {line}: the id and the reply must be text")
        if reply is not None:
            yield key.strip().lower(), str(reply)


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    is_array = text.lstrip().startswith("[")
    for line, content in enumerate([text] if is_array else io.StringIO(text, newline=None), start=1):
        if content.strip():
            try:
                rows = msgspec.json.decode(content, type=list[dict[str, Any]] if is_array else dict[str, Any])
            except (msgspec.DecodeError, RecursionError) as error:
                raise NumhalError(f"{path}, line {line} is not a JSON object: {error}") from None
            for row in rows if isinstance(rows, list) else [rows]:
                yield line, {key.strip().lower(): value for key, value in row.items()}


def _csv_rows(text: str, path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    csv.field_size_limit(LARGEST_FILE)
    lines = io.StringIO(text, newline="")
    for above, line in enumerate(islice(lines, _HEADER_WITHIN), start=1):
        for separator in ",;\t|":
            header = [name.strip(' "').lower() for name in line.strip("\r\n").split(separator)]
            if header.count("id") == header.count("reply") == 1:
                yield from _csv_body(csv.reader(lines, delimiter=separator, strict=True), header, above, path)
                return
    raise NumhalError(
        f"{path} is neither JSON lines nor CSV with one column id and one column reply: it starts with {text[:30]!r}"
    )


def _csv_body(reader: Any, header: list[str], above: int, path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    try:
        for cells in reader:
            line = above + reader.line_num
            if any(
                cell.strip()
                for at, cell in enumerate(cells)
                if at >= len(header) or (not header[at] and at > header.index("reply"))
            ):
                raise NumhalError(f"{path}, line {line} has more cells than the header: put each reply in quotes")
            if len(cells) <= header.index("reply") and any(map(str.strip, cells)):
                raise NumhalError(f"{path}, line {line} has no reply cell: put a reply of several lines in quotes")
            row = dict(zip(header, cells, strict=False))
            # An empty cell is a question that has not been answered yet.
            if row.get("reply", "").strip() and row.get("id", "").strip().lower() != "id":
                yield line, row
    except csv.Error as error:
        raise NumhalError(f"{path}, line {above + reader.line_num} is not valid CSV: {error}") from None
