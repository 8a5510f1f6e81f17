"""Stored replies, matched to the documents that they answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter

from msgspec import Struct

from numhal.data.benchmark import Benchmark
from numhal.protocol import count, signatures, suite
from numhal.protocol.metrics import Statistics
from numhal.protocol.readings import UNASKED, ReadingTable
from numhal.protocol.records import ImageId, Reply
from numhal.protocol.suite import Exchange, Question
from numhal.protocol.task import Document, Task
from numhal.readers.reading import require_readable
from numhal.reports.wording import Wording, wording_of
from numhal.runs.run_folder import Manifest

Selected = Mapping[Task, Sequence[Document]]


class Corrections(Struct):
    """What a file of corrections did to a task's scored documents."""

    changed: int
    left_out: int
    # By document and column: the questions that rested on the old count.
    void: dict[str, dict[str, str]]


@dataclass(frozen=True)
class Answered:
    """One task's documents that have all their replies."""

    task: Task
    documents: list[Document]
    # The whole run's.
    readings: ReadingTable
    whole: int
    # What the task's other selected documents lack.
    missing: list[Question]
    # Documents that lack follow-up replies, such as a setting II about another count than today's reader finds.
    stale: int
    wording: Wording | None = None
    # A digest of the photos' bytes, where the signature knows them by name alone and it is known.
    photos: Callable[[], str | None] = lambda: None
    # The task whose replies these are a part of, where the run was not of this one itself.
    within: "Answered | None" = None
    corrections: Corrections | None = None

    @property
    def partial(self) -> bool:
        return len(self.documents) < self.whole

    @cached_property
    def questions(self) -> str:
        """The signature of the documents in the task's own words."""
        return signatures.signature_of(self.task, self.documents, self.whole)

    @cached_property
    def signature(self) -> str:
        if not self.wording:
            return self.questions
        fingerprints = (signatures.document_fingerprint(self.task, document) for document in self.documents)
        return signatures.signature(self.task, (each + self.wording.fingerprint for each in fingerprints), self.whole)

    def exchanges(self) -> Iterator[Exchange]:
        return suite.exchanges(((self.task, document) for document in self.documents), self.readings)

    @cached_property
    def statistics(self) -> list[Statistics]:
        if self.within:
            known = dict(zip(map(itemgetter("id"), self.within.documents), self.within.statistics, strict=True))
            return [known[document["id"]] for document in self.documents]
        return [self.task.statistics(document, self.readings[document["image_id"]]) for document in self.documents]


@dataclass(frozen=True)
class Run:
    name: str
    benchmark: Benchmark
    tasks: dict[str, Answered]
    # The replies that some document needs, by id.
    replies: dict[str, Reply]
    manifest: Manifest | None = None
    blind: bool = False
    # Those that set it apart from the protocol.
    settings: Mapping[str, str] = field(default_factory=dict)
    backend: str | None = None

    @property
    def label(self) -> str:
        return self.name + (" (blind)" if self.blind else "")

    @property
    def counted(self) -> Answered | None:
        """Its counting task with the most items."""
        return next((each for each in self.tasks.values() if each.task.base is count.TASK and each.documents), None)


def resolve(selected: Selected, by_id: Mapping[str, Reply]) -> tuple[ReadingTable, dict[str, Reply]]:
    """Go through the waves as a run would. Gives the table of the replies that it needs, and those by id."""
    readings = ReadingTable()
    used: dict[str, Reply] = {}
    documents = [(task, document) for task, each in selected.items() for document in each]
    while True:
        before = len(used)
        for question in suite.pending(documents, readings):
            if (key := question.id) in by_id:
                used[key] = by_id[key]
                readings.add(question.image_id, question.prompt.text, by_id[key])
        if len(used) == before:
            return readings, used


def answered(
    task: Task, documents: Sequence[Document], readings: ReadingTable, whole: int, reread: set[ImageId]
) -> Answered:
    """`reread` has the photos whose follow-up questions went by an earlier reading of the first replies."""
    complete, missing, stale = [], [], 0
    for document in documents:
        known = readings[photo := document["image_id"]]
        if all(prompt.text in known.replies for prompt in task.prompts(document, known)):
            complete.append(document)
        elif photo in reread and all(prompt in known for prompt in task.prompts(document, UNASKED)):
            complete.append(document)
            stale += 1
        else:
            missing.append((task, document))
    return Answered(task, complete, readings, whole, suite.pending(missing, readings), stale)


def as_in_a_file(found: Answered, benchmark: Benchmark, asked: Mapping[str, str]) -> Answered:
    """With the wording that a file's own prompts show, by id, and the photos that `numhal questions` would give."""
    questions = (each.question for each in found.exchanges()) if asked else ()
    pairs = {key: (question.prompt.text, asked[key]) for question in questions if (key := question.id) in asked}
    photos = partial(photos_at_hand, benchmark, found.documents, stored_only=False)
    return replace(found, wording=wording_of(pairs.values()), photos=photos)


def photos_at_hand(benchmark: Benchmark, documents: Sequence[Document], stored_only: bool) -> str | None:
    photos = benchmark.photos
    return photos.digest(photos.known_checksums((document["image_id"] for document in documents), stored_only))


def on_other_photos(runs: Sequence[Run], task: str) -> bool:
    """Whether some of the runs are known to have been shown other bytes under the same names."""
    having = [run.tasks[task] for run in runs if task in run.tasks]
    # A part has the digest of its whole, which has more photos.
    alike = ([each for each in having if bool(each.within) == is_part] for is_part in (True, False))
    return any(len(some) > 1 and len({each.photos() for each in some} - {None}) > 1 for some in alike)


def require_answers(run: Run, source: object) -> None:
    require_readable(chain.from_iterable(each.exchanges() for each in run.tasks.values()), source)
