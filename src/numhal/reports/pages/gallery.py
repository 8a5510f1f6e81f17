"""The worst errors and self-contradictions of some runs, each with its photo."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import zip_longest
from typing import NamedTuple

from numhal._util.hashing import digest
from numhal._util.messages import log
from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError
from numhal.protocol.readings import Readings
from numhal.protocol.records import ImageId, Prompt
from numhal.protocol.suite import TASKS
from numhal.protocol.task import Document, Fault, Task
from numhal.reports.answers import Answered, Run

# With these a page stays under 10 MB.
MOST_CARDS = 120
LONGEST_REPLY = 600
THUMBNAIL = (520, 520)


class Gold(NamedTuple):
    label: str
    n: int
    boxes: list[list[float]]


class Asked(NamedTuple):
    prompt: Prompt
    # One for each run: None where that run was not asked this.
    replies: list[str | None]


class Thumbnail(NamedTuple):
    uri: str
    # The size that the boxes refer to.
    width: int
    height: int
    credit: str


@dataclass
class Card:
    fault: str
    golds: list[Gold]
    finding: str
    asked: list[Asked]
    benchmark: Benchmark
    image_id: ImageId
    # The places of the runs that have this fault here.
    runs: list[int]
    thumbnail: Thumbnail | None = None
    # Their ids, as a file of corrections names them.
    items: Sequence[str] = ()


def cards(runs: Sequence[Run]) -> list[Card]:
    places = [
        {
            (task, document["photo"], document["id"]): row
            for task, answered in run.tasks.items()
            for row, document in enumerate(answered.documents)
        }
        for run in runs
    ]
    result = []
    for task, fault, owner, document in _chosen(runs):
        key = task.name, document["photo"], document["id"]
        rows = {at: place[key] for at, place in enumerate(places) if key in place}
        result.append(_card(owner.tasks[task.name], fault, owner.benchmark, document, runs, rows))
    _add_boxes_and_photos(result)
    return result


def _chosen(runs: Sequence[Run]) -> list[tuple[Task, Fault, Run, Document]]:
    """The worst of each fault and run first, then the second worst."""
    kinds = [
        (task, fault, run)
        for task in TASKS.values()
        for fault in task.faults
        for run in runs
        if task.name in run.tasks and not run.tasks[task.name].within
    ]
    ranked = [_worst(run.tasks[task.name], fault, max(1, MOST_CARDS // len(kinds))) for task, fault, run in kinds]
    chosen: dict[tuple[str, str, str], tuple[Task, Fault, Run, Document]] = {}
    for documents in zip_longest(*ranked):
        for (task, fault, run), document in zip(kinds, documents, strict=True):
            if document:
                chosen.setdefault((fault.title, document["photo"], document["id"]), (task, fault, run, document))
    return list(chosen.values())[:MOST_CARDS]


def _card(
    own: Answered, fault: Fault, benchmark: Benchmark, document: Document, runs: Sequence[Run], rows: Mapping[int, int]
) -> Card:
    """`rows` has the document's place in each run that answers it."""
    task, photo = own.task, document["image_id"]
    readings = {at: runs[at].tasks[task.name].readings[photo] for at in rows}
    needed = {at: [each for each in task.prompts(document, readings[at]) if each in readings[at]] for at in rows}
    asked = [
        Asked(
            prompt, [_shown(prompt, readings[at]) if prompt in needed.get(at, ()) else None for at in range(len(runs))]
        )
        for prompt in dict.fromkeys(prompt for prompts in needed.values() for prompt in prompts)
    ]
    at_fault = [at for at, row in rows.items() if fault.size(runs[at].tasks[task.name].statistics[row])]
    golds = [Gold(label, n, []) for label, n in task.gold(document).items()]
    return Card(fault.title, golds, fault.finding(document, own.readings[photo]), asked, benchmark, photo, at_fault)


def _worst(answered: Answered, fault: Fault, most: int) -> list[Document]:
    """The documents with the largest fault, and among equals those with the fewest objects: the easiest ones."""
    task = answered.task
    ranked = [
        # The digest keeps every fault from opening with the same photo.
        (size, -sum(task.gold(document).values()), digest(fault.title, task.name, document["photo"]), -at)
        for at, (document, statistics) in enumerate(zip(answered.documents, answered.statistics, strict=True))
        if (size := fault.size(statistics))
    ]
    # One photo for each, so that a crowded one does not fill the gallery.
    by_photo: dict[ImageId, Document] = {}
    for *_, at in nlargest(most * 10, ranked):
        by_photo.setdefault(answered.documents[-at]["image_id"], answered.documents[-at])
    return list(by_photo.values())[:most]


def _shown(prompt: Prompt, readings: Readings) -> str:
    text, hindrance, half = readings.replies[prompt.text].text, readings[prompt].hindrance, LONGEST_REPLY // 2
    if len(text) > LONGEST_REPLY:
        text = f"{text[:half]} [… {len(text) - LONGEST_REPLY:,} characters …] {text[-half:]}"
    return f"{text} [{hindrance.replace('_', ' ')}]" if hindrance else text


def _add_boxes_and_photos(chosen: Sequence[Card]) -> None:
    for benchmark in {card.benchmark.folder: card.benchmark for card in chosen}.values():
        own = [card for card in chosen if card.benchmark.folder == benchmark.folder]
        try:
            thumbnails = {
                photo: _thumbnail(benchmark, photo)
                for photo in benchmark.photos.make_available(card.image_id for card in own)
            }
        except NumhalError as error:
            log.warning(f"the gallery goes without photos: {error}")
            thumbnails = {}
        for card in own:
            items = [benchmark.items.get((card.image_id, gold.label)) for gold in card.golds]
            card.items = [item["id"] for item in items if item]
            card.golds = [
                gold._replace(boxes=item["boxes"][:300]) if item else gold
                for gold, item in zip(card.golds, items, strict=True)
            ]
            card.thumbnail = thumbnails.get(card.image_id)


def _thumbnail(benchmark: Benchmark, photo: ImageId) -> Thumbnail:
    picture, row = benchmark.photos.picture(photo), benchmark.photos.described(photo)
    size = row["width"] or picture.width, row["height"] or picture.height
    picture.thumbnail(THUMBNAIL)
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=70)
    credit = ", ".join(filter(None, (row["file_name"], row["license"])))
    return Thumbnail("data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode(), *size, credit)
