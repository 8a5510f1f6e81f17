"""Loading a run from wherever its replies are stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from numhal import runs, suite
from numhal.builders.benchmark import Benchmark, Opener, open_benchmark
from numhal.errors import NumhalError, some_of
from numhal.failures import is_placeholder
from numhal.files import StrPath, is_staged
from numhal.reports import submission
from numhal.reports.answers import Answered, Run, answered, named_tasks, reread_photos, resolve
from numhal.reports.captions import from_captions, holds_captions
from numhal.reports.recipes import rebuilt
from numhal.reports.reply_files import merged, read_replies
from numhal.rows import OtherColumns
from numhal.suite import Question
from numhal.task import Task


def find_runs(path: StrPath) -> list[Path]:
    """A file of replies itself, or the run folders and submissions at or below a folder."""
    path = Path(path)
    kinds = (runs.MANIFEST, runs.REPLIES), (submission.RECORD, submission.REPLIES)
    if any(path.name in files and (path.parent / files[0]).is_file() for files in kinds):
        return [path.parent]
    if not path.is_dir():
        return [path]
    records = (each for record, replies in kinds for each in path.rglob(record) if each.with_name(replies).is_file())
    found = sorted(each.parent for each in records if not is_staged(each.parent))
    if not found:
        raise NumhalError(f"{path} is not a run folder and has none below it")
    return found


def load_run(*paths: StrPath, data: StrPath | None = None, tasks: Iterable[str] | None = None) -> Run:
    """Load one run: a run folder, a folder above one, or one or more files of replies or of captions.

    `data` is as NUMHAL_DATA. A run folder knows its own, and files are taken to answer what NUMHAL_DATA names.
    """
    return _load(paths, data, named_tasks(tasks), open_benchmark)


def load_runs(paths: Iterable[StrPath], data: StrPath | None, tasks: Iterable[str] | None) -> list[Run]:
    """A run for each path. Those on the same questions share one copy of them."""
    wanted, open_once = named_tasks(tasks), cache(open_benchmark)
    return [_load([path], data, wanted, open_once) for path in paths]


def _load(paths: Iterable[StrPath], data: StrPath | None, wanted: Sequence[Task], opened: Opener) -> Run:
    found = [each for path in paths for each in find_runs(path)]
    if len(found) > 1 and any(each.is_dir() for each in found):
        raise NumhalError(f"name one run of these {len(found)}: {some_of(map(str, found), 5)}")
    if found[0].is_dir():
        read = _from_submission if (found[0] / submission.RECORD).exists() else _from_folder
        run = read(found[0], data, wanted or list(suite.TASKS.values()), opened)
    elif holds_captions(found[0]):
        run = from_captions(found, data, wanted, opened)
    else:
        try:
            run = from_files(found, opened(data), wanted)
        except OtherColumns as error:
            raise NumhalError(f"{error}. For captions the columns are image_id and caption") from None
    if not run.replies:
        raise NumhalError(f"{found[0]} has no replies: each is empty or stands for a failed request")
    if not any(each.documents for each in run.tasks.values()):
        asked = ", ".join(task.name for task in wanted) or "any task"
        raise NumhalError(f"{found[0]} answers no document of {asked} in full: it has other prompts, or too few")
    return run


def from_files(paths: Sequence[Path], benchmark: Benchmark, tasks: Sequence[Task], limit: int | None = None) -> Run:
    """Without `tasks`: those that the files were made for."""
    source = ", ".join(map(str, paths))
    rows = chain.from_iterable(map(read_replies, paths))
    by_id = merged(((key, reply) for key, reply in rows if not is_placeholder(reply)), source)
    known = (task for task in suite.TASKS.values() if task in tasks or task.config in benchmark.record.rows)
    everything = {task: benchmark.rows(task.config) for task in known}
    replies, used = resolve(everything, by_id)
    if unknown := [key for key in by_id if key not in used]:
        raise NumhalError(
            f"{source} has {len(unknown):,} ids that are no question of {benchmark.name}, or that follow from a count "
            f"which is not given: {some_of(unknown)}"
        )
    found = {
        task.name: answered(task, everything[task][:limit], replies, len(everything[task]), set())
        for task in tasks or everything
    }
    found = found if tasks else _meant(found)
    return Run(paths[0].name.partition(".")[0] if paths else "", benchmark, found, used)


def _meant(found: Mapping[str, Answered]) -> dict[str, Answered]:
    """Tasks share prompts, and the part of one that another's replies answer is no fair sample of it."""
    meant: set[Task] = set()
    explained: set[tuple[object, str]] = set()
    for each in sorted(found.values(), key=lambda each: -len(each.documents) / max(each.whole, 1)):
        if each.task in suite.PAPER_TASKS:
            meant |= {*suite.PAPER_TASKS} if each.documents else set()
            continue
        photos = ((document["image_id"], document) for document in each.documents)
        asked = {
            (photo, prompt) for photo, document in photos for prompt in each.task.prompts(document, each.replies[photo])
        }
        if asked - explained or (asked and not each.partial):
            meant.add(each.task)
        explained |= asked
    return {name: each for name, each in found.items() if each.task in meant}


def _from_folder(folder: Path, data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    manifest = runs.read_manifest(folder)
    try:
        benchmark = opened(data or manifest.data.name)
    except NumhalError as error:
        raise NumhalError(f"cannot open the questions of {folder}, which --data can name: {error}") from None
    selected = {}
    for task in (task for task in suite.TASKS.values() if task.name in manifest.tasks):
        rows, stored = benchmark.rows(task.config), manifest.tasks[task.name]
        selected[task] = rows[stored.start : stored.stop]
        if not suite.same_questions(now := suite.signature_of(task, selected[task], len(rows)), stored.signature):
            raise NumhalError(
                f"{folder} answers {stored.signature} of {task.name}, and {benchmark.name} has {now}: "
                "name the questions that it was asked with --data, or their copy of COCO with NUMHAL_COCO"
            )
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


def _from_submission(folder: Path, data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    entry = submission.read_submission(folder)
    benchmark = opened(data) if data else rebuilt(entry.questions, fetch=False)
    if benchmark is None:
        raise NumhalError(f"the questions of {folder} are not here ({entry.questions.title}): name them with --data")
    run = submission.rescore(folder, entry, submission.stored_replies(folder), benchmark)
    return replace(run, tasks={name: each for name, each in run.tasks.items() if each.task in tasks})
