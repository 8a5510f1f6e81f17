"""One run: some tasks' documents, put to one model under one set of settings."""

import atexit
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from numhal import __version__
from numhal._util.hashing import digest
from numhal._util.messages import log
from numhal._util.secrets import without_secrets
from numhal.data.benchmark import Benchmark
from numhal.data.photo_store import PhotoStore
from numhal.errors import NumhalError
from numhal.protocol import signatures, suite
from numhal.protocol.readings import ReadingTable
from numhal.protocol.records import ImageId, Reply
from numhal.protocol.sampling import photo_order
from numhal.protocol.suite import Exchange, Question
from numhal.protocol.task import Document, Task
from numhal.readers.reading import require_readable
from numhal.runs import run_folder
from numhal.tasks import ranks, recheck
from numhal.tasks.agenda import Documents
from numhal.tasks.asker import Asker
from numhal.tasks.backends.identity import identify
from numhal.tasks.backends.options import image_settings
from numhal.tasks.blind import BlankPhotos, is_blind
from numhal.tasks.claimed_folder import RunFolder
from numhal.tasks.runner import Runner

DEFAULT_PARENT = "numhal-runs"
# A run whose first replies are all unreadable is not worth its hours.
ENOUGH_TO_GIVE_UP = 200
_LIBRARIES = ("numhal", "lmms-eval", "transformers", "torch", "pillow")


class Part(NamedTuple):
    """The rows of one task that --limit and --offset select, over all ranks."""

    task: Task
    start: int
    documents: Sequence[Document]
    whole: int

    def selection(self, photos: PhotoStore, checksums: Mapping[ImageId, str]) -> run_folder.Selection:
        signature = signatures.signature_of(self.task, self.documents, self.whole)
        seen = {photo: checksums[photo] for each in self.documents if checksums[photo := each["image_id"]]}
        return run_folder.Selection(signature, self.start, self.start + len(self.documents), photos.digest(seen))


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
        self._asker = Asker(model, BlankPhotos() if is_blind() else benchmark.photos, generation)
        self._identity = identify(model)
        self._looks = run_folder.sees_photos(self._identity.model.backend, is_blind())
        self._benchmark = benchmark
        self._parts = parts
        self._documents = self._by_photo()
        self._command_line = command_line
        self._in_lockstep = ranks.share_one_model(model)
        # Cache hits would leave such ranks with unequal numbers of calls.
        self._cache = None if self._in_lockstep else cache
        self._settings = {
            "generation": generation,
            "repeat": repeat,
            "blind": is_blind(),
            "seed": getattr(command_line, "seed", None),
            "budgets": self._asker.budgets,
            "environment": image_settings(model) if self._looks else {},
        }
        self._folder: RunFolder | None = None
        self._is_readable = False
        # The command shows these after its table.
        self._last_lines: list[str] = []
        self.readings = ReadingTable()

    def run(self) -> None:
        documents, photos = self._documents, self._benchmark.photos
        checksums = photos.make_available(documents) if self._looks else dict.fromkeys(documents, "")
        used: list[tuple[int, int]] = []
        try:
            if ranks.rank() == 0:
                self._open_folder(checksums)
            self.readings = ranks.gather(self.readings)[0]
            if self._cache is not None:
                self._open_cache(checksums)
            check = partial(self._require_readable, ENOUGH_TO_GIVE_UP)
            Runner(self._asker, documents, self.readings, self._save, check, self._in_lockstep).run()
            used = ranks.gather(self._asker.tokens)
            self._require_readable(1)
        except BaseException as error:
            if self._folder is not None:
                self._folder.release()
                if isinstance(error, NumhalError) and self._folder.manifest.resume_key:
                    raise NumhalError(f"{error} The same command will ask only what is missing.") from None
            raise
        else:
            self._last_lines[:0] = self._hindrances() if self._folder else []
        finally:
            # Other ranks cannot be waited for after a failure.
            if self._folder is not None and (used or ranks.size() == 1):
                self._last_lines[:0] = _tokens(used or [self._asker.tokens])
            if self._command_line is None:
                _show(self._last_lines)

    def finish(self) -> None:
        if self._folder is not None and not self._folder.manifest.finished:
            self._folder.finish()

    def _exchanges(self, readings: ReadingTable) -> Iterator[Exchange]:
        """Each reply once, however many documents share it."""
        for photo in readings:
            found = suite.exchanges(self._documents.get(photo, ()), readings)
            yield from {each.question.prompt.text: each for each in found}.values()

    def _require_readable(self, from_replies: int) -> None:
        if self._is_readable or sum(len(each.replies) for each in self.readings.values()) < from_replies:
            return
        try:
            require_readable(self._exchanges(self.readings), "this run")
        except NumhalError as error:
            if self._folder is not None:
                self._folder.abandon()
            raise NumhalError(f"{error} Nothing was scored.") from None
        self._is_readable = True

    def _hindrances(self) -> list[str]:
        found = Counter(each.reading.hindrance for each in self._exchanges(self.readings))
        causes = {
            "cut_off": "were cut off before their end (cut_off). --gen_kwargs max_new_tokens=N sets another budget",
            "blocked": "were blocked by the provider (blocked), and count as wrong",
        }
        return [f"numhal: {n:,} of {found.total():,} replies {causes[name]}" for name, n in found.items() if name]

    def _by_photo(self) -> dict[ImageId, Documents]:
        documents: dict[ImageId, Documents] = defaultdict(list)
        for part in sorted(self._parts, key=lambda part: list(suite.TASKS).index(part.task.name)):
            for document in part.documents:
                documents[document["image_id"]].append((part.task, document))
        seed = self._benchmark.record.seed
        return {photo: documents[photo] for photo in sorted(documents, key=lambda photo: photo_order(photo, seed))}

    def _open_folder(self, checksums: Mapping[ImageId, str]) -> None:
        record, photos = self._benchmark.record, self._benchmark.photos
        tasks = {
            part.task.name: part.selection(photos, checksums)
            for part in sorted(self._parts, key=lambda part: part.task.name)
        }
        versions = {library: version(library) for library in _LIBRARIES}
        manifest = run_folder.Manifest(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            model=self._identity.model,
            settings=without_secrets(self._settings),
            data=run_folder.Data(
                name=self._benchmark.name,
                source=record.source,
                k=record.k,
                seed=record.seed,
                title=self._benchmark.title,
                annotations_sha256=record.provenance.sha256,
                official_photos=self._looks and photos.are_official(checksums),
            ),
            tasks=tasks,
            versions=versions,
            resume_key=self._identity.key and digest(self._identity.key, self._settings, tasks, versions, checksums),
        )
        parent = _parent(getattr(self._command_line, "output_path", None))
        self._folder = folder = RunFolder(parent, manifest, self._is_of_this_model)
        self._last_lines.append(f"numhal run folder: {folder.path}")
        if self._command_line is not None:
            atexit.register(_show, self._last_lines)
        if folder.resumed:
            saved = run_folder.read_replies(folder.path)
            self.readings = run_folder.readings_of(saved)
            log.info(f"resuming {folder.path} with its {len(saved):,} saved replies")
        elif not self._identity.key:
            log.warning("cannot tell which weights this backend runs, so a rerun will not resume")

    def _is_of_this_model(self, folder: Path) -> bool:
        if not self._identity.is_served:
            return True
        exchanges = self._exchanges(run_folder.readings_of(run_folder.read_replies(folder)))
        saved = {question: reply for question, reply, _ in exchanges}
        if reason := recheck.another_model(self._asker, saved):
            log.warning(f"starting afresh, and not from {folder}: {reason}")
        return reason is None

    def _open_cache(self, checksums: Mapping[ImageId, str]) -> None:
        """Each model that has been served under this address and name has entries of its own."""

        fingerprint = self._benchmark.photos.fingerprint

        def use(model: int) -> None:
            context = digest(__version__, self._identity.key, self._settings, model)
            self._asker.use_cache(
                self._cache,
                {photo: digest(context, photo, fingerprint(photo), each) for photo, each in checksums.items()},
            )

        model = 0
        if self._identity.is_served and ranks.rank() == 0:
            questions = suite.pending(chain.from_iterable(self._documents.values()), ReadingTable())
            sample = list(dict.fromkeys([*questions[: recheck.MOST_PROMPTS], *recheck.spread(questions)]))
            while True:
                use(model)
                saved = self._asker.cached(sample)
                self._asker.use_cache(None, {})
                if not (reason := recheck.another_model(self._asker, saved)):
                    break
                log.warning(f"leaving aside replies in --use_cache: {reason}")
                model += 1
        use(ranks.gather(model)[0])

    def _save(self, replies: Mapping[Question, Reply]) -> None:
        if self._folder is not None:
            if self._asker.refused_temperature:
                self._folder.correct_generation(temperature="refused")
            self._folder.save(replies)


def _tokens(used: list[tuple[int, int]]) -> list[str]:
    read, made = map(sum, zip(*used, strict=True))
    return [f"numhal: used {f'{read:,} input and ' if read else ''}{made:,} output tokens"] if read or made else []


def _parent(output_path: str | None) -> Path:
    path = Path(output_path or DEFAULT_PARENT).expanduser()
    return path.parent if path.suffix in (".json", ".jsonl") else path


def _show(lines: list[str]) -> None:
    for line in lines:
        print(line, flush=True)
