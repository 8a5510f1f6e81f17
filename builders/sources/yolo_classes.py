"""What YOLO's class numbers stand for: an Ultralytics YAML file, or a list of names."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import msgspec
import yaml

from numhal._util.files import read_text
from numhal.builders.sources.box_records import LARGEST_LABEL_FILE
from numhal.builders.sources.label_folders import files_in
from numhal.errors import NumhalError

YAML = (".yaml", ".yml")
_LISTS = re.compile(r"(?i)_?(?:classes|labels)\.txt|.*\.(?:names|labels)")
_HAS_NAMES = re.compile(r"""(?im)(?:^|\r|[{,]\s*)["']?names["']?\s*:""")
_NUMBERED = re.compile(r"(\d+)[\s:,.]+(\S.*)")


class Classes(NamedTuple):
    file: Path
    names: dict[int, str]
    keypoint_numbers: int = 0
    # Where a YAML file says that the set is, and its folders or lists for validation.
    root: str = ""
    val: Sequence[str] = ()


class _Yaml(msgspec.Struct):
    names: list[str] | dict[int, str]
    nc: int | None = None
    kpt_shape: tuple[int, int] = (0, 0)
    path: str = ""
    val: str | list[str] = ""


def is_classes_file(file: Path) -> bool:
    if file.suffix.lower() in YAML:
        return bool(_HAS_NAMES.search(dedent(read_text(file, LARGEST_LABEL_FILE))))
    return bool(_LISTS.fullmatch(file.name))


def classes_for(folder: Path, root: Path) -> Classes:
    """From the files in a folder of labels and above it. LabelImg keeps one for each folder, and those can differ."""
    chain = [folder, *folder.parents]
    inside = chain.index(root) + 1
    # `labels/val` is two folders below its set's file.
    for folders in (chain[:inside], *([each] for each in chain[inside : inside + 2])):
        files = (file for each in folders for file in files_in(each, deep=False))
        if found := [read_classes(file) for file in files if is_classes_file(file)]:
            if other := next((each for each in found if each.names != found[0].names), None):
                raise NumhalError(f"{found[0].file} and {other.file} name the classes differently: name the right one")
            return max(found, key=lambda each: each.file.suffix.lower() in YAML)
    raise NumhalError(
        f"{folder} has YOLO's class numbers, and nothing names them: add data.yaml, or classes.txt with one name a line"
    )


def read_classes(file: Path) -> Classes:
    text = read_text(file, LARGEST_LABEL_FILE)
    return _from_yaml(file, text) if file.suffix.lower() in YAML else Classes(file, _from_list(file, text))


def _from_yaml(file: Path, text: str) -> Classes:
    try:
        # Other loaders make booleans of classes such as `no` and `off`.
        given = msgspec.convert(yaml.load(text, yaml.BaseLoader), _Yaml, strict=False, str_keys=True)
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise NumhalError(f"{file} is not the YAML file of a YOLO set: {' '.join(str(error).split())}") from None
    # YAML keeps the last of two equal keys.
    listed = next(value for key, value in yaml.compose(text, yaml.BaseLoader).value if key.value == "names")
    if len(listed.value) > len(given.names):
        raise NumhalError(f"{file} names a class number twice")
    names = given.names if isinstance(given.names, dict) else dict(enumerate(given.names))
    if given.nc not in (None, len(names)):
        raise NumhalError(f"{file} has nc: {given.nc} and {len(names):,} names, so a number may get the wrong name")
    val = [given.val] if isinstance(given.val, str) else given.val
    return Classes(file, names, math.prod(given.kpt_shape), given.path, val)


def _from_list(file: Path, text: str) -> dict[int, str]:
    lines = {at: name for at, line in enumerate(text.splitlines()) if (name := line.strip().strip("\x1a"))}
    numbered = {int(found[1]): found[2] for name in lines.values() if (found := _NUMBERED.fullmatch(name))}
    if list(numbered) == list(range(len(lines))):
        return numbered
    if len({following - at for at, following in pairwise(lines)}) > 1:
        raise NumhalError(
            f"{file} has a blank line among its names, which some tools count as a class: fill or remove it"
        )
    return dict(enumerate(lines.values()))
