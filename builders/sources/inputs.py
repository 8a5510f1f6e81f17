"""Choosing the reader for what a build is given."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numhal._util.files import StrPath
from numhal._util.user_tables import table_text
from numhal.builders.sources import table_files, table_folders
from numhal.builders.sources.box_labels import is_box_labels, read_box_labels
from numhal.builders.sources.coco import read_coco
from numhal.builders.sources.coco_file import CocoObject
from numhal.builders.sources.source import Source
from numhal.builders.sources.table import read_table
from numhal.builders.sources.table_columns import Named, named_columns, roles_in
from numhal.builders.sources.table_objects import TableObject, is_table_object, open_object
from numhal.builders.sources.table_parts import Table
from numhal.data.hub import HUB_ID
from numhal.errors import NumhalError

Input = StrPath | CocoObject | TableObject | Source


def read_source(given: Input, images: Path | None, columns: Mapping[str, str], split: str | None) -> Source:
    named = named_columns(columns)
    opened = _opened(given, images, named, split)
    if isinstance(opened, Table):
        return read_table(opened, images, named)
    if named or split:
        raise NumhalError(f"--column and --split are for tables, and {opened.location} is not read as one")
    return opened


def _opened(given: Any, images: Path | None, named: Named, split: str | None) -> Source | Table:
    """The one place that chooses a reader."""
    if isinstance(given, Source):
        return given
    if is_table_object(given):
        return open_object(given, split)
    if not isinstance(given, str | os.PathLike):
        if not hasattr(given, "dataset"):
            raise NumhalError(f"cannot build from a {type(given).__name__}: give a path, a COCO, Dataset or DataFrame")
        return read_coco(given)
    if isinstance(given, str) and _is_hub_id(given):
        return table_folders.open_hub(given, split, named)
    path = Path(given)
    # First, since Open Images' boxes are a CSV file too. A column that the user names makes it a table.
    if not named and is_box_labels(path) and not _has_a_header(path):
        if path.is_dir() and (tables := sorted(path.glob("metadata.*"))):
            raise NumhalError(f"{path} has both box labels and the table {tables[0].name}: name that, or the labels")
        return read_box_labels(path, images)
    if path.is_dir():
        return table_folders.open_folder(path, split, named) if table_folders.holds_tables(path) else read_coco(path)
    if not table_files.has_table_suffix(path):
        # Trying it as COCO's first costs a table little, and a COCO file nothing.
        try:
            return read_coco(path)
        except NumhalError:
            if not table_files.is_table_after_all(path, named):
                raise
    return table_files.open_file(path, split, named)


def _has_a_header(path: Path) -> bool:
    """A table may have the name of a list of photos or classes, such as test.txt or labels.txt."""
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    lines = table_text(path).splitlines()[:20]
    return any(len(roles_in(re.split(r"[,;\t|]", line), {})) > 1 for line in lines)


def _is_hub_id(name: str) -> bool:
    """A mistyped path must not become somebody's dataset on the Hub."""
    path = Path(name)
    is_file_name = table_files.has_table_suffix(path) or path.suffix.lower() in (".json", ".gz")
    return (
        bool(HUB_ID.fullmatch(name))
        and not path.exists()
        and ("@" in name or not (is_file_name or path.parent.is_dir()))
    )
