"""Loading a run from wherever its replies are stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from numhal._util.files import StrPath, is_staged
from numhal._util.user_tables import OtherColumns, first_row
from numhal.builders.named_sets import open_benchmark
from numhal.data.benchmark import Benchmark, Opener
from numhal.errors import NumhalError, some_of
from numhal.protocol import signatures, suite
from numhal.protocol.readings import ReadingTable
from numhal.protocol.suite import named_tasks, question_id
from numhal.protocol.task import Document, Task
from numhal.reports.answers import (
    Answered,
    Run,
    Selected,
    answered,
    as_in_a_file,
    photos_at_hand,
    require_answers,
    resolve,
)
from numhal.reports.boards import submission
from numhal.reports.boards.recipes import rebuilt
from numhal.reports.captions import from_captions
from numhal.reports.corrections import corrected
from numhal.reports.logs import pope_answers
from numhal.reports.logs.entries import run_of
from numhal.reports.logs.harness_samples import from_samples
from numhal.reports.parts import with_parts, with_wholes
from numhal.reports.settings import departures, public_arguments
from numhal.runs import caption_files, older_formats, run_folder, sample_files
from numhal.runs.older_formats import reread_photos
from numhal.runs.reply_files import COLUMNS, merged, model_name, read_replies
from numhal.runs.reply_rows import Given


def find_runs(path: StrPath) -> list[Path]:
    """A file of replies itself, or the run folders and submissions at or below a folder."""
    path = Path(path)
    kinds = (run_folder.MANIFEST, run_folder.REPLIES), (submission.RECORD, submission.REPLIES)
    if any(path.name in files and (path.parent / files[0]).is_file() for files in kinds):
        return [path.parent]
    if not path.is_dir():
        return [path]
    records = (each for record, replies in kinds for each in path.rglob(record) if each.with_name(replies).is_file())
    found = sorted(each.parent for each in records if not is_staged(each.parent))
    if not found:
        raise NumhalError(f"{path} is not a run folder and has none below it")
    return found


def load_run(
    *paths: StrPath,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    corrections: StrPath | None = None,
) -> Run:
    """Load one run: a run folder, a folder above one, or one or more files of replies or of captions.

    `data` is as NUMHAL_DATA. A run folder knows its own, and files are taken to answer what NUMHAL_DATA names.
    """
    return _corrected([_load(paths, data, named_tasks(tasks), cache(open_benchmark))], corrections)[0]


def load_runs(
    paths: Iterable[StrPath], data: StrPath | None, tasks: Iterable[str] | None, corrections: StrPath | None = None
) -> list[Run]:
    """A run for each path. Those on the same questions share one copy of them."""
    wanted, open_once = named_tasks(tasks), cache(open_benchmark)
    return _corrected([_load([path], data, wanted, open_once) for path in paths], corrections)


def having(found: Sequence[Path], wanted: Sequence[Task]) -> list[Path]:
    """One command leaves a run folder for each set. Those that have none of the wanted tasks are passed over."""
    names = {task.name for task in with_wholes(wanted)}

    def has_any(path: Path) -> bool:
        is_run = (path / run_folder.MANIFEST).is_file()
        return not is_run or not names.isdisjoint(run_folder.read_manifest(path).tasks)

    return list(filter(has_any, found) if wanted else ()) or list(found)


def runs_on_other_sets(path: StrPath, tasks: Iterable[str] | None) -> list[Path]:
    """The run folders below a path, if they are several of one model and no two are on the same set."""
    found = having(find_runs(path), named_tasks(tasks))
    if len(found) < 2 or not all((each / run_folder.MANIFEST).is_file() for each in found):
        return []
    manifests = list(map(run_folder.read_manifest, found))
    is_one_model = all(each.model == manifests[0].model for each in manifests)
    return found if is_one_model and len({each.data.name for each in manifests}) == len(found) else []


def _corrected(runs: list[Run], corrections: StrPath | None) -> list[Run]:
    return runs if corrections is None else corrected(runs, Path(corrections))


def _load(paths: Iterable[StrPath], data: StrPath | None, wanted: Sequence[Task], opened: Opener) -> Run:
    found = [each for path in paths for each in having(find_runs(path), wanted)]
    if len(found) > 1 and any(each.is_dir() for each in found):
        raise NumhalError(f"name one run of these {len(found)}, or its tasks: {some_of(map(str, found), 5)}")
    if found[0].is_dir():
        read = _from_submission if (found[0] / submission.RECORD).exists() else _from_folder
        run = read(found[0], data, with_wholes(wanted) or list(suite.TASKS.values()), opened)
    else:
        run = _from_any_files(found, data or suite.data_for(wanted), wanted, opened)
    run = with_parts(run, wanted)
    if not run.replies:
        raise NumhalError(f"{found[0]} has no replies: each is empty or stands for a failed request")
    if not any(each.documents for each in run.tasks.values()):
        asked = ", ".join(task.name for task in wanted) or "any task"
        raise NumhalError(f"{found[0]} answers no document of {asked} in full: it has other prompts, or too few")
    if not found[0].is_dir():
        require_answers(run, found[0])
    return run


def _from_any_files(paths: Sequence[Path], data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    if first_row(paths[0], COLUMNS) is None:
        if first_row(paths[0], caption_files.COLUMNS):
            return from_captions(paths, data, tasks, opened)
        if first_row(paths[0], sample_files.COLUMNS):
            return from_samples(paths, data, tasks, opened)
        if first_row(paths[0], pope_answers.COLUMNS):
            benchmark = opened(data)
            entries = (entry for path in paths for entry in pope_answers.read_answers(path, benchmark, tasks))
            return run_of(model_name(paths[0]), pope_answers.TOOL, ", ".join(map(str, paths)), benchmark, entries)
    try:
        return from_files(paths, opened(data), tasks)
    except OtherColumns as error:
        raise NumhalError(f"{error}. For captions the columns are image_id and caption") from None


def from_files(paths: Sequence[Path], benchmark: Benchmark, tasks: Sequence[Task], limit: int | None = None) -> Run:
    """Without `tasks`: those that the files were made for."""
    source = ", ".join(map(str, paths))
    given = merged(chain.from_iterable(map(read_replies, paths)), source)
    by_id = {key: each.reply for key, each in given.items()}
    served = [task for task in suite.TASKS.values() if benchmark.serves(task) and not task.keeps]
    # A public set has tasks of its own in place of the plain ones.
    replaced = {task.variant_of for task in served}
    known = (task for task in suite.TASKS.values() if task in tasks or (task in served and task not in replaced))
    everything = {task: benchmark.documents(task) for task in known}
    readings, used = resolve(everything, by_id)
    if left_over := by_id.keys() - used.keys():
        left_over.difference_update(_possible_follow_ups(everything, readings))
    if unknown := [key for key in by_id if key in left_over]:
        raise NumhalError(
            f"{source} has {len(unknown):,} ids that are no question of {benchmark.title}, or that follow from a count "
            f"which is not given: {some_of(unknown)}"
        )
    found = {
        task.name: answered(task, everything[task][:limit], readings, len(everything[task]), set())
        for task in tasks or everything
    }
    asked = {key: each.asked for key, each in given.items() if each.asked}
    found = {name: as_in_a_file(each, benchmark, asked) for name, each in (found if tasks else _meant(found)).items()}
    return Run(model_name(paths[0]) if paths else "", benchmark, found, used)


def _possible_follow_ups(selected: Selected, readings: ReadingTable) -> Iterator[str]:
    """The ids of what an earlier numhal may have asked, from its own reading of the first replies."""
    for task, documents in selected.items():
        for document in (each for each in documents if each["image_id"] in readings):
            texts = task.possible_follow_ups(document, readings[document["image_id"]])
            yield from (question_id(document["image_id"], document["photo"], text) for text in texts)


def _meant(found: Mapping[str, Answered]) -> dict[str, Answered]:
    """Tasks share prompts, and the part of one that another's replies answer is no fair sample of it."""
    meant: set[Task] = set()
    explained: set[tuple[object, str]] = set()
    for each in sorted(found.values(), key=lambda each: -len(each.documents) / max(each.whole, 1)):
        if each.task.base in suite.PAPER_TASKS:
            meant |= {*suite.PAPER_TASKS} if each.documents else set()
            continue
        asked = {(question.image_id, question.prompt.text) for question, *_ in each.exchanges()}
        if asked - explained or (asked and not each.partial):
            meant.add(each.task)
        explained |= asked
    return {name: each for name, each in found.items() if {each.task, each.task.base} & meant}


def _from_folder(folder: Path, data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    manifest = run_folder.read_manifest(folder)
    try:
        benchmark = opened(data or manifest.data.name)
    except NumhalError as error:
        raise NumhalError(f"cannot open the questions of {folder}, which --data can name: {error}") from None
    selected = {}
    for task in (task for task in suite.TASKS.values() if task.name in manifest.tasks):
        rows, stored = benchmark.documents(task), manifest.tasks[task.name]
        selected[task] = rows[stored.start : stored.stop]
        if mismatch := signatures.mismatch(task, stored.signature, selected[task], len(rows)):
            raise NumhalError(
                f"{folder} does not answer the questions of {benchmark.title}: {mismatch}. "
                "Name the questions that it was asked with --data, or their copy of COCO with NUMHAL_COCO"
            )
    rows_stored = run_folder.read_replies(folder)
    sound = merged(
        ((each.id, Given(each.record)) for each in older_formats.sound_lines(rows_stored)), folder / run_folder.REPLIES
    )
    readings, used = resolve(selected, {key: each.reply for key, each in sound.items()})
    left_over = [each for each in rows_stored if each.id not in used]
    photos = {document["image_id"]: document["photo"] for each in selected.values() for document in each}
    if unknown := [
        each.id
        for each in left_over
        if question_id(each.image_id, photos.get(each.image_id, ""), each.prompt) != each.id
    ]:
        raise NumhalError(f"{folder / run_folder.REPLIES} has {len(unknown):,} unknown ids: {some_of(unknown)}")
    found = {}
    for task, documents in selected.items():
        reread = reread_photos(task, manifest.tasks[task.name].signature, documents) | {
            each.image_id for each in left_over
        }
        if task in tasks:
            whole = len(benchmark.documents(task))
            each = answered(task, documents, readings, whole, reread if manifest.finished else set())
            found[task.name] = replace(each, photos=partial(_photos_seen, manifest, task, benchmark, documents))
    name = (manifest.model.name or manifest.model.backend.rpartition(".")[2]).rstrip("/").rpartition("/")[2]
    settings = departures(
        public_arguments(manifest.model.arguments),
        manifest.settings["generation"],
        manifest.settings.get("environment", {}),
    )
    return Run(
        name, benchmark, found, used, manifest, bool(manifest.settings.get("blind")), settings, manifest.model.backend
    )


def _photos_seen(
    manifest: run_folder.Manifest, task: Task, benchmark: Benchmark, documents: Sequence[Document]
) -> str | None:
    if older_formats.records_photos(manifest) or not run_folder.sees_photos(
        manifest.model.backend, bool(manifest.settings.get("blind"))
    ):
        return manifest.tasks[task.name].photos
    # The folder that it was run on may hold the photos themselves.
    return photos_at_hand(benchmark, documents, stored_only=True) if benchmark.name == manifest.data.name else None


def _from_submission(folder: Path, data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    entry = submission.read_submission(folder)
    benchmark = opened(data) if data else rebuilt(entry.questions, fetch=False)
    if benchmark is None:
        raise NumhalError(f"the questions of {folder} are not here ({entry.questions.title}): name them with --data")
    run = submission.rescore(folder, entry, submission.stored_replies(folder), benchmark)
    return replace(run, tasks={name: each for name, each in run.tasks.items() if each.task in tasks})
