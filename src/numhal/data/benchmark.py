"""A built set of questions, opened."""

from collections.abc import Callable
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from numhal._util.files import read_versioned
from numhal.data.folder import Folder
from numhal.data.layout import FORMAT, RECORD, SPLIT, BuildRecord, record_file
from numhal.errors import NumhalError
from numhal.protocol import count
from numhal.protocol.task import ItemKey, Task, label_in
from numhal.runs import older_formats


def read_record(folder: Path) -> BuildRecord:
    file = record_file(folder, RECORD, "build")
    return read_versioned(file, BuildRecord, FORMAT, older_formats.upgrade_build_record)


class Benchmark(Folder):
    """A built folder, opened. Its `name` opens it again, and its `title` says what it is."""

    def __init__(self, folder: Path, name: str, on_hub: bool = False) -> None:
        self.name, self.on_hub = name, on_hub
        self.record = read_record(folder)
        self._rows: dict[str, list[dict[str, Any]]] = {}
        self._kept: dict[Task, list[dict[str, Any]]] = {}
        super().__init__(folder, SPLIT, self.record.rows)

    @property
    def title(self) -> str:
        repo, _, commit = self.name.partition("@")
        return f"{self.record.title}, from {repo}@{commit[:8]}" if self.on_hub else self.record.title

    def serves(self, task: Task) -> bool:
        return task.config in self.record.rows and task.data in (None, self.record.source)

    def documents(self, task: Task) -> list[dict[str, Any]]:
        if task.data not in (None, self.record.source):
            raise NumhalError(f"{task.name} is for {task.data}, and not for {self.name}: use {task.base.name}")
        if not self.serves(task):
            needs = "what each photo lacks" if task.needs_absences else "counts"
            raise NumhalError(
                f"{self.name} has no questions for {task.name}, which needs {needs}. "
                "If its labels have that, it is older than the task: make a new folder with `numhal build`"
            )
        if task.keeps and task not in self._kept:
            size = itemgetter("width", "height")
            kept = {key for key, item in self.items.items() if task.keeps(item, *size(self.photos.described(key[0])))}
            rows = self.rows(task.config) if kept else []
            self._kept[task] = [row for row in rows if kept.issuperset(task.items_of(row))]
        return self._kept[task] if task.keeps else self.rows(task.config)

    @cached_property
    def items(self) -> dict[ItemKey, dict[str, Any]]:
        """The rows of the config `count`."""
        return {(row["image_id"], label_in(row)): row for row in self.rows(count.TASK.config)}

    def rows(self, config: str) -> list[dict[str, Any]]:
        """A config's rows, read once, each with its photo's fingerprint in the column `photo`."""
        if config not in self._rows:
            rows = self.table(config).to_pylist()
            if self.record.format == 1:
                older_formats.upgrade_documents(config, rows)
            for row in rows:
                row["photo"] = self.photos.fingerprint(row["image_id"])
            self._rows[config] = rows
        return self._rows[config]


# `open_benchmark`, or a cache of it.
Opener = Callable[..., Benchmark]
