"""One run: some tasks' documents, put to one model under one set of settings."""

import atexit
import os
import sys
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from numhal import __version__, runs, suite
from numhal.builders.benchmark import Benchmark
from numhal.errors import NumhalError
from numhal.hashing import digest
from numhal.items import ImageId, photo_order
from numhal.secrets import without_secrets
from numhal.task import Document, Task
from numhal.tasks import ranks
from numhal.tasks.asker import Asker
from numhal.tasks.blind import blank_picture, is_blind
from numhal.tasks.identity import identify
from numhal.tasks.interview import Documents, Interview
from numhal.tasks.run_folder import RunFolder
from numhal.tasks.stock_backends import refused_temperature, require_usable

DEFAULT_PARENT = "numhal-runs"
_LIBRARIES = ("numhal", "lmms-eval", "transformers", "torch", "pillow")


class Part(NamedTuple):
    """The rows of one task that --limit and --offset select, over all ranks."""

    task: Task
    start: int
    documents: list[Document]
    whole: int

    def selection(self) -> runs.Selection:
        signature = suite.signature_of(self.task, self.documents, self.whole)
        return runs.Selection(signature, self.start, self.start + len(self.documents))


class Evaluation:
    def __init__(
        self,
        model: Any,
        benchmark: Benchmark,
        parts: list[Part],
        generation: dict[str, Any],
        repeat: int,
        command_line: Any,
        cache: Any,
    ) -> None:
        require_usable(model)
        self._model = model
        self._identity = identify(model)
        self._benchmark = benchmark
        self._parts = parts
        self._generation = generation
        self._command_line = command_line
        self._in_lockstep = ranks.share_one_model(model)
        # Cache hits would leave such ranks with unequal numbers of calls.
        self._cache = None if self._in_lockstep else cache
        self._settings = {
            "generation": generation,
            "repeat": repeat,
            "blind": is_blind(),
            "seed": getattr(command_line, "seed", None),
            # These set how API backends compress photos.
            "environment": {name: value for name, value in sorted(os.environ.items()) if name.startswith("LMMS_IMAGE")},
        }
        self._folder: RunFolder | None = None
        self.replies: dict[ImageId, dict[str, str]] = {}

    def run(self) -> None:
        documents = self._by_photo()
        photos, blind = self._benchmark.photos, self._settings["blind"]
        looks = not blind and getattr(self._model, "looks_at_photos", True)
        checksums = photos.make_available(documents) if looks else dict.fromkeys(documents, "")
        try:
            if ranks.rank() == 0:
                self._open_folder(checksums)
            self.replies = ranks.gather(self.replies)[0]
            context = digest(__version__, self._identity.key, self._settings)
            cache_keys = {photo: digest(context, photo, checksum) for photo, checksum in checksums.items()}
            asker = Asker(
                self._model, blank_picture if blind else photos.picture, self._generation, self._cache, cache_keys
            )
            Interview(asker, documents, self.replies, self._save, self._in_lockstep).conduct()
        except BaseException as error:
            if self._folder is not None:
                self._folder.release()
                if isinstance(error, NumhalError) and self._identity.key:
                    raise NumhalError(f"{error} The same command will ask only what is missing.") from None
            raise

    def finish(self) -> None:
        if self._folder is not None and not self._folder.manifest.finished:
            self._folder.finish()

    def _by_photo(self) -> dict[ImageId, Documents]:
        documents: dict[ImageId, Documents] = defaultdict(list)
        for part in sorted(self._parts, key=lambda part: list(suite.TASKS).index(part.task.name)):
            for document in part.documents:
                documents[document["image_id"]].append((part.task, document))
        seed = self._benchmark.record.seed
        return {photo: documents[photo] for photo in sorted(documents, key=lambda photo: photo_order(photo, seed))}

    def _open_folder(self, checksums: Mapping[ImageId, str]) -> None:
        record = self._benchmark.record
        tasks = {part.task.name: part.selection() for part in sorted(self._parts, key=lambda part: part.task.name)}
        versions = {library: version(library) for library in _LIBRARIES}
        manifest = runs.Manifest(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            model=self._identity.model,
            settings=without_secrets(self._settings),
            data=runs.Data(self._benchmark.name, record.source, record.k, record.seed),
            tasks=tasks,
            versions=versions,
            resume_key=self._identity.key and digest(self._identity.key, self._settings, tasks, versions, checksums),
        )
        self._folder = folder = RunFolder(_parent(getattr(self._command_line, "output_path", None)), manifest)
        if self._command_line is None:
            _show_folder(folder)
        else:
            atexit.register(_show_folder, folder)
        if folder.resumed:
            saved = runs.read_replies(folder.path)
            self.replies = runs.by_photo(saved)
            print(f"numhal: resuming {folder.path} with its {len(saved):,} saved replies", file=sys.stderr)
        elif not self._identity.key:
            print("numhal: cannot tell which weights this backend runs, so a rerun will not resume", file=sys.stderr)

    def _save(self, replies: Mapping[suite.Question, str]) -> None:
        if self._folder is not None:
            if refused_temperature(self._model):
                self._folder.correct_generation(temperature="refused")
            self._folder.save(replies)


def _parent(output_path: str | None) -> Path:
    path = Path(output_path or DEFAULT_PARENT).expanduser()
    return path.parent if path.suffix in (".json", ".jsonl") else path


def _show_folder(folder: RunFolder) -> None:
    print(f"numhal run folder: {folder.path}", flush=True)
