"""Stored replies, matched to the documents that they answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from numhal import runs, suite
from numhal.builders.benchmark import Benchmark, open_benchmark
from numhal.builders.build import StrPath
from numhal.errors import NumhalError, some_of
from numhal.items import ImageId
from numhal.reports.reply_files import merged, read_rows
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
    # Documents whose setting II was asked about another count than today's reader finds.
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
    chosen = {name.strip() for name in names or ["numhal"]}
    if unknown := chosen - {"numhal", *suite.TASKS}:
        raise NumhalError(f"there is no task {some_of(unknown)}: choose from numhal, {', '.join(suite.TASKS)}")
    return [task for name, task in suite.TASKS.items() if {name, "numhal"} & chosen]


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


def find_runs(path: StrPath) -> list[Path]:
    """A file of replies or a run folder itself, or the run folders below a folder."""
    path = Path(path)
    if path.name in (runs.MANIFEST, runs.REPLIES) and (path.parent / runs.MANIFEST).is_file():
        return [path.parent]
    if not path.is_dir():
        return [path]
    found = sorted(each.parent for each in path.rglob(runs.MANIFEST) if each.with_name(runs.REPLIES).is_file())
    if not found:
        raise NumhalError(f"{path} is not a run folder and has none below it")
    return found


def load_run(*paths: StrPath, data: StrPath | None = None, tasks: Iterable[str] | None = None) -> Run:
    """Load one run: a run folder, a folder above one, or one or more files of replies.

    `data` is as NUMHAL_DATA. A run folder knows its own, and files are taken to answer what NUMHAL_DATA names.
    """
    found = [each for path in paths for each in find_runs(path)]
    if len(found) > 1 and any(each.is_dir() for each in found):
        raise NumhalError(f"name one run of these {len(found)}: {some_of(map(str, found), 5)}")
    wanted = named_tasks(tasks)
    run = _from_folder(found[0], data, wanted) if found[0].is_dir() else from_files(found, open_benchmark(data), wanted)
    if not any(each.documents for each in run.tasks.values()):
        raise NumhalError(f"{found[0]} has all the replies of no document of {', '.join(task.name for task in wanted)}")
    return run


def from_files(paths: Sequence[Path], benchmark: Benchmark, tasks: Sequence[Task], limit: int | None = None) -> Run:
    source = ", ".join(map(str, paths))
    by_id = merged(chain.from_iterable(map(read_rows, paths)), source)
    everything = {task: benchmark.rows(task.config) for task in suite.TASKS.values()}
    replies, used = resolve(everything, by_id)
    if unknown := [key for key in by_id if key not in used]:
        raise NumhalError(
            f"{source} has {len(unknown):,} ids that are no question of {benchmark.name}, or that follow from a count "
            f"which is not given: {some_of(unknown)}"
        )
    found = {
        task.name: answered(task, everything[task][:limit], replies, len(everything[task]), set()) for task in tasks
    }
    return Run(paths[0].name.partition(".")[0] if paths else "", benchmark, found, used)


def _from_folder(folder: Path, data: StrPath | None, tasks: Sequence[Task]) -> Run:
    manifest = runs.read_manifest(folder)
    try:
        benchmark = open_benchmark(data or manifest.data.name)
    except NumhalError as error:
        raise NumhalError(f"cannot open the questions of {folder}, which --data can name: {error}") from None
    selected = {}
    for task in (task for task in suite.TASKS.values() if task.name in manifest.tasks):
        rows, stored = benchmark.rows(task.config), manifest.tasks[task.name]
        selected[task] = rows[stored.start : stored.stop]
        if not suite.same_questions(now := suite.signature_of(task, selected[task], len(rows)), stored.signature):
            raise NumhalError(f"{folder} answers {stored.signature} of {task.name}, and {benchmark.name} has {now}")
    rows_stored = runs.read_replies(folder)
    replies, used = resolve(selected, merged(((each.id, each.reply) for each in rows_stored), folder / runs.REPLIES))
    left_over = [each for each in rows_stored if each.id not in used]
    photos = {document["image_id"]: document["photo"] for each in selected.values() for document in each}
    if unknown := [
        each.id
        for each in left_over
        if Question(each.image_id, photos.get(each.image_id, ""), each.prompt).id != each.id
    ]:
        raise NumhalError(f"{folder / runs.REPLIES} has {len(unknown):,} unknown ids: {some_of(unknown)}")
    found = {}
    for task, documents in selected.items():
        reread = reread_photos(task, manifest.tasks[task.name].signature, documents) | {
            each.image_id for each in left_over
        }
        if task in tasks:
            whole = benchmark.record.rows[task.config]
            found[task.name] = answered(task, documents, replies, whole, reread if manifest.finished else set())
    name = (manifest.model.name or manifest.model.backend.rpartition(".")[2]).rstrip("/").rpartition("/")[2]
    return Run(name, benchmark, found, used, manifest, bool(manifest.settings.get("blind")))
