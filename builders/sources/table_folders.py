"""Tables in the layouts of `datasets`, in a folder or on the Hub.

Files are chosen from the list of those that the dataset has. `load_dataset` would follow its card to any path or URL.
"""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from numhal._util.files import read_text
from numhal._util.user_tables import LARGEST_FILE
from numhal.builders.sources.table_columns import Named
from numhal.builders.sources.table_files import file_part, suffix_of
from numhal.builders.sources.table_parts import Part, Table, chosen_split
from numhal.data.hub_errors import hub_errors
from numhal.data.layout import RECORD
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError, first_line, some_of

# In the order in which they are preferred, where a dataset has several.
_FORMATS = (".parquet", ".arrow", ".jsonl", ".csv", ".tsv", ".json")
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_STATE = "state.json"
_NOT_TABLES = (_STATE, "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "config.json")
_SHARD = re.compile(
    r"(?:[-_/]?\d+-of-\d+[^/]*|(?:^|[-_/])(?:part[-_.]\d[^/]*|0\d*\.\w+|0\d{3,}-[^/]*)|\.\w+(?:\.gz)?)$"
)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train(?:ing)?|test(?:ing)?|val(?:id|idation)?|dev|eval(?:uation)?)(?![a-z])")

Splits = dict[str, list[str]]
# Makes these files of the dataset local, and gives the folder that they are in.
Fetch = Callable[[Collection[str]], Path]


def holds_tables(folder: Path) -> bool:
    """Other folders with a CSV or JSON file are more often a labelling tool's export."""
    return any(posixpath.basename(name) in _METADATA or suffix_of(name) in _FORMATS[:2] for name in _files_in(folder))


def open_folder(folder: Path, split: str | None, named: Named) -> Table:
    chosen, parts = _parts(sorted(_files_in(folder)), lambda _: folder, split, named, str(folder))
    return Table(str(folder), Provenance("file", folder.resolve().name + chosen), parts, folder)


def open_hub(name: str, split: str | None, named: Named) -> Table:
    from huggingface_hub import HfApi, hf_hub_download

    repo, _, revision = name.partition("@")
    with _from_hub(name):
        info = HfApi().dataset_info(repo, revision=revision or None)
    files = {each.rfilename for each in info.siblings or () if _is_shown(each.rfilename)}
    snapshots = []

    def download(file: str) -> None:
        path = Path(hf_hub_download(repo, file, repo_type="dataset", revision=info.sha))
        snapshots.append(path.parents[file.count("/")])

    def fetch(wanted: Collection[str]) -> Path:
        pool = ThreadPoolExecutor(8)
        with _from_hub(name):
            try:
                list(pool.map(download, sorted(files.intersection(wanted))))
            finally:
                pool.shutdown(cancel_futures=True)
        return snapshots[0]

    chosen, parts = _parts(sorted(files), fetch, split, named, name)
    return Table(name, Provenance("file", f"{repo}@{info.sha[:8]}{chosen}"), parts, fetch(()), fetch)


def _from_hub(name: str) -> AbstractContextManager[None]:
    return hub_errors(f"{name} is no file or folder, and the Hub did not give it")


def _files_in(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_is_shown, folders)
        below = Path(parent).relative_to(folder).as_posix()
        yield from (f"{below}/{name}".removeprefix("./") for name in names if _is_shown(name))


def _is_shown(name: str) -> bool:
    return not re.search(r"(?:^|/)(?:[./]|__MACOSX)|^/|[\\:]", name)


def _parts(
    files: list[str], fetch: Fetch, split: str | None, named: Named, location: str
) -> tuple[str, Iterator[Part]]:
    if RECORD in files:
        raise NumhalError(f"{location} is built already: name it in NUMHAL_DATA")
    splits = _saved_splits(files, fetch, location) or _card_splits(files, fetch, location) or _named_splits(files)
    if not splits:
        raise NumhalError(f"{location} has no table in Parquet, Arrow, CSV or JSON")
    chosen, names = chosen_split(splits, split, location)
    if not names:
        raise NumhalError(f"{location} has no table for its split {chosen!r}")
    root = fetch(names)

    def part(name: str) -> Part:
        found = file_part(root / name, None, named)[1]
        is_metadata = posixpath.basename(name) in _METADATA
        return found._replace(unit=f"{name} {found.unit}", below=posixpath.dirname(name) if is_metadata else "")

    return f", {chosen}" if len(splits) > 1 else "", map(part, names)


def _saved_splits(files: list[str], fetch: Fetch, location: str) -> Splits:
    """As `save_to_disk` lists them. Its folders also gather the Arrow files of later calls to `map`."""
    splits = {}
    for name in files:
        below, last = posixpath.split(name)
        if last == _STATE and any(each.startswith(below) and each.endswith(".arrow") for each in files):
            with _described_in(name, location):
                state = json.loads(read_text(fetch([name]) / name, LARGEST_FILE))
                shards = [posixpath.join(below, each["filename"]) for each in state["_data_files"]]
            if lacking := [each for each in shards if each not in files]:
                raise NumhalError(f"{location} lacks {some_of(lacking)}")
            splits[below or state.get("_split") or "train"] = shards
    return splits


def _card_splits(files: list[str], fetch: Fetch, location: str) -> Splits:
    """As the card lists them. Those of any config but the default one are called `config/split`."""
    card = read_text(fetch(["README.md"]) / "README.md", LARGEST_FILE) if "README.md" in files else ""
    if not (header := re.match(r"\s*---\s*\n(.*?)\n---", card, re.DOTALL)):
        return {}
    splits = {}
    with _described_in("README.md", location):
        configs = (yaml.safe_load(header[1]) or {}).get("configs") or []
        for config in configs:
            is_default = len(configs) == 1 or config.get("default") or config["config_name"] == "default"
            for split, names in _config_splits(config, files).items():
                splits[split if is_default else f"{config['config_name']}/{split}"] = names
    return splits


def _config_splits(config: dict[str, Any], files: list[str]) -> Splits:
    below = posixpath.normpath(config.get("data_dir") or ".")

    def matching(patterns: str | list[str]) -> list[str]:
        paths = [
            posixpath.normpath(f"{below}/{each}") for each in ([patterns] if isinstance(patterns, str) else patterns)
        ]
        return _tables([name for name in files if any(_matches(name, path) for path in paths)])

    if not (listed := config.get("data_files")):
        return _named_splits(matching("**"))
    if isinstance(listed, dict):
        return {split: matching(patterns) for split, patterns in listed.items()}
    if isinstance(listed[0], dict):
        return {str(each["split"]): matching(each["path"]) for each in listed}
    return {"train": matching(listed)}


def _matches(name: str, pattern: str) -> bool:
    if "**" in pattern:
        return fnmatchcase(name, pattern.replace("**/", "*"))
    return fnmatchcase(name, pattern) and name.count("/") == pattern.count("/")


def _named_splits(files: list[str]) -> Splits:
    """As names tell. Only the shards of one table are joined, and an image folder's files of metadata."""
    tables = defaultdict(list)
    for name in _tables(files):
        if posixpath.basename(name) in _METADATA:
            word = _SPLIT_WORD.search(name.lower())
            tables[word[1] if word else "train"].append(name)
        else:
            tables[_SHARD.sub("", name).removeprefix("data/") or "train"].append(name)
    short = [word[1] if (word := _SPLIT_WORD.search(name.lower())) else name for name in tables]
    return dict(zip(short if len(set(short)) == len(short) else tables, tables.values(), strict=True))


def _tables(files: list[str]) -> list[str]:
    if metadata := [name for name in files if posixpath.basename(name) in _METADATA]:
        return metadata
    files = [name for name in files if posixpath.basename(name) not in _NOT_TABLES]
    return next((found for kind in _FORMATS if (found := [name for name in files if suffix_of(name) == kind])), [])


@contextmanager
def _described_in(name: str, location: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, yaml.YAMLError) as error:
        raise NumhalError(f"{location}: its {name} does not list the data's files: {first_line(error)}") from None
