"""The prompts that still need a reply, for a model that lmms-eval cannot load."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, listed, write_whole
from numhal.builders.named_sets import open_benchmark
from numhal.errors import NumhalError
from numhal.protocol.readings import UNASKED
from numhal.protocol.sampling import photo_order
from numhal.protocol.suite import PAPER_TASKS, TASKS, Question, data_for, named_tasks
from numhal.protocol.task import Document, Task
from numhal.reports.answers import Answered, Run
from numhal.reports.loading import from_files

_COLUMNS = ("id", "image", "prompt")


class Workload(msgspec.Struct):
    """What is left to ask of one set."""

    data: str
    prompts: int
    photos: int
    # By task: the rows whose replies may call for more prompts.
    follow_ups: dict[str, int]


@collector_paused()
def count_questions(
    replies: StrPath | Iterable[StrPath] = (),
    *,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    limit: int | None = None,
) -> list[Workload]:
    """How much a run takes, or what `replies` leave of it, for each of the tasks' sets. No photo is fetched."""
    wanted, found = named_tasks(tasks) or PAPER_TASKS, []
    sets, files = dict.fromkeys(task.data for task in wanted), listed(replies)
    # Files of replies are to one set.
    for own in (
        [wanted] if files or len(sets) == 1 else ([task for task in wanted if task.data == each] for each in sets)
    ):
        run = _so_far(files, None if len(sets) > 1 and own[0].data else data, own, limit)
        missing = _missing(run)
        follow_ups = {
            name: rows
            for name, each in run.tasks.items()
            if each.task.follow_ups and (rows := _unopened(each, run.benchmark.documents(each.task)[:limit]))
        }
        found.append(Workload(run.benchmark.title, len(missing), len({each.image_id for each in missing}), follow_ups))
    return found


def _unopened(answered: Answered, documents: Sequence[Document]) -> int:
    """How many of the documents still lack one of their first replies."""
    prompts, readings = answered.task.prompts, answered.readings
    return sum(any(each not in readings[row["image_id"]] for each in prompts(row, UNASKED)) for row in documents)


def in_words(workload: Workload) -> str:
    lines = [f"{workload.data}: {workload.prompts:,} prompts about {workload.photos:,} photos"]
    more = (
        f"  and for each of {n:,} rows of {name}, {TASKS[name].follow_ups}" for name, n in workload.follow_ups.items()
    )
    return "\n".join([*lines, *more])


def _so_far(replies: StrPath | Iterable[StrPath], data: StrPath | None, tasks: list[Task], limit: int | None) -> Run:
    if limit is not None and limit < 1:
        raise NumhalError(f"the limit must be at least 1, not {limit}")
    benchmark = open_benchmark(data or data_for(tasks))
    return from_files([Path(each) for each in listed(replies)], benchmark, tasks or PAPER_TASKS, limit)


def _missing(run: Run) -> list[Question]:
    return list(
        {(each.image_id, each.prompt.text): each for task in run.tasks.values() for each in task.missing}.values()
    )


@collector_paused()
def write_questions(
    out: StrPath,
    replies: StrPath | Iterable[StrPath] = (),
    *,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    limit: int | None = None,
) -> int:
    """Write what `replies` leave to ask, as JSON lines or, if `out` ends in .csv, as CSV. Returns how many.

    Photos that are not plain files already are written to `photos/` beside `out`.
    """
    out = Path(out)
    if out.exists():
        raise NumhalError(f"{out} already exists, and may hold replies: remove it or name another file")
    run = _so_far(replies, data, named_tasks(tasks), limit)
    benchmark, distinct = run.benchmark, _missing(run)
    questions = sorted(distinct, key=lambda question: photo_order(question.image_id, benchmark.record.seed))
    needed = benchmark.photos.make_available(question.image_id for question in questions)
    files = {photo: str(benchmark.photos.export(photo, out.parent / "photos")) for photo in needed}
    rows = [(question.id, files[question.image_id], question.prompt.text) for question in questions]
    if out.suffix.lower() == ".csv":
        text = io.StringIO()
        csv.writer(text).writerows([(*_COLUMNS, "reply"), *((*row, "") for row in rows)])
        # Spreadsheets need the byte-order mark to take a file for UTF-8.
        write_whole(out, text.getvalue().encode("utf-8-sig"))
    else:
        write_whole(out, msgspec.json.Encoder().encode_lines(dict(zip(_COLUMNS, row, strict=True)) for row in rows))
    return len(rows)
