"""The prompts that still need a reply, for a model that lmms-eval cannot load."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import msgspec

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, listed, write_whole
from numhal.builders.named_sets import open_benchmark
from numhal.errors import NumhalError
from numhal.protocol.sampling import photo_order
from numhal.protocol.suite import PAPER_TASKS, data_for, named_tasks
from numhal.reports.loading import from_files

_COLUMNS = ("id", "image", "prompt")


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
    if limit is not None and limit < 1:
        raise NumhalError(f"the limit must be at least 1, not {limit}")
    wanted = named_tasks(tasks)
    benchmark = open_benchmark(data or data_for(wanted))
    run = from_files([Path(each) for each in listed(replies)], benchmark, wanted or PAPER_TASKS, limit)
    distinct = dict.fromkeys(question for each in run.tasks.values() for question in each.missing)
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
