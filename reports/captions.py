"""Files of captions with photo ids, as a run of the caption tasks."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from numhal import caption
from numhal.builders.benchmark import COCO, Benchmark, Opener, built_coco, name_of_data
from numhal.builders.caption_files import COLUMNS, read_captions
from numhal.errors import NumhalError, some_of
from numhal.files import StrPath
from numhal.items import ImageId
from numhal.reports.answers import Run, answered
from numhal.rows import OtherColumns, read_rows
from numhal.suite import Question
from numhal.task import Task

_TASKS = dict(zip(caption.PROMPTS, caption.TASKS, strict=True))


def holds_captions(path: Path) -> bool:
    try:
        return any("reply" not in row for _, row in islice(read_rows(path, COLUMNS), 1))
    except OtherColumns:
        return False


def from_captions(paths: Sequence[Path], data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    named = [kind for kind, task in _TASKS.items() if task in tasks]
    by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    photos: set[str] = set()
    for path in paths:
        for (photo, kind), text in read_captions(path).items():
            if kind is None and len(named) != 1:
                raise NumhalError(
                    f"{path} does not say which of our prompts it answers: "
                    f"add --tasks {' or '.join(task.name for task in caption.TASKS)}"
                )
            photos.add(photo)
            if text is not None and by_kind[kind or named[0]].setdefault(photo, text) != text:
                raise NumhalError(f"{path} has a second caption of the photo {photo!r}")
    ids = sorted(photos)
    # Papers caption photos of their own choice, and COCO has annotations for all of them.
    is_coco = name_of_data(data) == COCO
    benchmark = Benchmark(built_coco(caption_photos=ids), COCO) if is_coco else opened(data)
    documents = benchmark.rows(caption.TASKS[0].config)
    if unknown := sorted({*ids} - {document["id"] for document in documents}):
        raise NumhalError(
            f"{len(unknown):,} of the captions are of photos that {benchmark.name} does not have captioned: the id "
            f"{some_of(unknown)}. An image_id is the photo's id in the annotations, not its name. "
            f"For other photos, build with --caption-photos {paths[0]}"
        )
    found, by_id = {}, {}
    for kind, captions in by_kind.items():
        task, prompt = _TASKS[kind], caption.PROMPTS[kind]
        replies: dict[ImageId, dict[str, str]] = {}
        for document in (each for each in documents if each["id"] in captions):
            replies[document["image_id"]] = {prompt: captions[document["id"]]}
            by_id[Question(document["image_id"], document["photo"], prompt).id] = captions[document["id"]]
        if task in (tasks or caption.TASKS):
            found[task.name] = answered(task, documents, replies, len(documents), set(replies))
    return Run(paths[0].name.partition(".")[0], benchmark, found, by_id)
