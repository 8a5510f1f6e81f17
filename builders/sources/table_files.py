"""Opening a table that is one file."""

import re
import sys
from pathlib import Path

from numhal._util.user_tables import is_json, table_text
from numhal.builders.sources.table_arrow import SUFFIXES as ARROW
from numhal.builders.sources.table_arrow import arrow_file_part
from numhal.builders.sources.table_columns import Named, roles_in
from numhal.builders.sources.table_grids import WORKBOOKS, csv_part, workbook_part
from numhal.builders.sources.table_json import json_part
from numhal.builders.sources.table_parts import Part, Table, require_no_split
from numhal.data.provenance import Provenance, provenance_of
from numhal.errors import NumhalError

_CSV, _JSON_LINES = (".csv", ".tsv", ".tab", ".psv"), (".jsonl", ".ndjson")
_KEY = re.compile(r'"([^"\\]{1,80})"\s*:')
_COCO_LISTS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]')


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def has_table_suffix(path: Path) -> bool:
    return suffix_of(path.name) in (*_CSV, *_JSON_LINES, *ARROW, *WORKBOOKS)


def is_table_after_all(path: Path, named: Named) -> bool:
    """Whether a file that is not COCO's was meant as a table. If not, the COCO reader has the better message."""
    try:
        # A pipe is used up by now.
        text = table_text(path) if path.is_file() else ""
    except NumhalError:
        return False
    if not is_json(text):
        return bool(text) and suffix_of(path.name) != ".json"
    if re.match(r'\s*\[\s*\[\s*"', text):
        return True
    keys = set(_KEY.findall(text, 0, 2**20))
    if len(set(_COCO_LISTS.findall(text))) > 1:
        return False
    if named or roles_in(keys - {"label"}, named) & {"answer", "question"} or {"columns", "data"} <= keys:
        return True
    is_cocos = keys & {"images", "annotations", "categories", "info", "licenses", "category_id", "bbox", "score"}
    return bool(keys) and not is_cocos


def open_file(path: Path, split: str | None, named: Named) -> Table:
    chosen, part = file_part(path, split, named)
    found = provenance_of(path, sys.maxsize)
    name = f"{found.name}, {chosen}" if chosen else found.name
    return Table(str(path), Provenance("file", name, found.sha256), [part], path.parent)


def file_part(path: Path, split: str | None, named: Named) -> tuple[str, Part]:
    """The name of the sheet or list that was chosen, if there was a choice, and its rows."""
    suffix = suffix_of(path.name)
    if suffix in WORKBOOKS:
        return workbook_part(path, split, named)
    if suffix in ARROW:
        part = arrow_file_part(path)
    # A title may start with a bracket, but not with one that opens JSON.
    elif is_json(text := table_text(path)) and not (suffix in _CSV and re.match(r"\s*\[\w", text)):
        return json_part(text, path, split, named)
    elif suffix in _JSON_LINES and text.strip():
        raise NumhalError(f"{path} is not JSON: it starts with {text[:30]!r}")
    else:
        part = csv_part(text, path, named)
    require_no_split(split, path)
    return "", part
