"""Stored replies, matched to the documents that they answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from numhal import runs, suite
from numhal.builders.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.items import ImageId
from numhal.suite import Question
from numhal.task import Document, Replies, Statistic, Task

Selected = Mapping[Task, Sequence[Document]]


@dataclass(frozen=True)
class Answered:
    """One task's documents that have all their replies."""

    task: Task
    documents: list[Document]
    replies: Mapping[ImageId, Replies]
    whole: int
    # What the task's other selected documents lack.
    missing: list[Question]
    # Documents that lack follow-up replies, such as a setting II about another count than today's reader finds.
    stale: int

    @property
    def partial(self) -> bool:
        return len(self.documents) < self.whole

    @cached_property
    def signature(self) -> str:
        return suite.signature_of(self.task, self.documents, self.whole)

    @cached_property
    def statistics(self) -> list[dict[str, Statistic]]:
        return [self.task.statistics(document, self.replies[document["image_id"]]) for document in self.documents]


@dataclass(frozen=True)
class Run:
    name: str
    benchmark: Benchmark
    tasks: dict[str, Answered]
    # The replies that some document needs, by id.
    replies: dict[str, str]
    manifest: runs.Manifest | None = None
    blind: bool = False

    @property
    def label(self) -> str:
        return self.name + (" (blind)" if self.blind else "")


def named_tasks(names: Iterable[str] | None) -> list[Task]:
    """The tasks that these names of tasks and groups stand for, and none without names. One text may list several."""
    chosen = {name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())} - {""}
    if unknown := chosen - {*suite.GROUPS, *suite.TASKS}:
        raise NumhalError(
            f"there is no task {some_of(unknown)}: choose from {', '.join([*suite.GROUPS, *suite.TASKS])}"
        )
    grouped = {task.name for name in chosen for task in suite.GROUPS.get(name, ())}
    return [task for name, task in suite.TASKS.items() if name in chosen | grouped]


def resolve(selected: Selected, by_id: Mapping[str, str]) -> tuple[dict[ImageId, dict[str, str]], dict[str, str]]:
    """Go through the waves as a run would. Gives the replies by photo and prompt, and those same ones by id."""
    replies: dict[ImageId, dict[str, str]] = defaultdict(dict)
    used: dict[str, str] = {}
    documents = [(task, document) for task, each in selected.items() for document in each]
    while True:
        before = len(used)
        for question in suite.pending(documents, replies):
            if (key := question.id) in by_id:
                replies[question.image_id][question.prompt] = used[key] = by_id[key]
        if len(used) == before:
            return replies, used


def answered(
    task: Task, documents: Sequence[Document], replies: Mapping[ImageId, Replies], whole: int, reread: set[ImageId]
) -> Answered:
    """`reread` has the photos whose follow-up questions went by an earlier reading of the first replies."""
    complete, missing, stale = [], [], 0
    for document in documents:
        photo = document["image_id"]
        known = replies.get(photo, {})
        if all(prompt in known for prompt in task.prompts(document, known)):
            complete.append(document)
        elif photo in reread and all(prompt in known for prompt in task.prompts(document, {})):
            complete.append(document)
            stale += 1
        else:
            missing.append((task, document))
    return Answered(task, complete, replies, whole, suite.pending(missing, replies), stale)


def reread_photos(task: Task, signature: str, documents: Sequence[Document]) -> set[ImageId]:
    """All photos of a run that was made under an earlier version of the task, and none of any other."""
    version = int(signature.partition(":")[0].removeprefix("v"))
    if version > task.version:
        raise NumhalError(f"these replies are to version {version} of {task.name}, which needs a newer numhal")
    return {document["image_id"] for document in documents} if version < task.version else set()
