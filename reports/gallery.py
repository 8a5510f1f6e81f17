"""The worst errors and self-contradictions of some runs, each with its photo."""

import base64
import io
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import zip_longest
from typing import NamedTuple

from numhal import count
from numhal.builders.benchmark import Benchmark
from numhal.errors import NumhalError
from numhal.items import ImageId
from numhal.reports.answers import Answered, Run
from numhal.task import Document

# With these a page stays under 10 MB.
MOST_CARDS = 120
LONGEST_REPLY = 600
THUMBNAIL = (520, 520)
_BOILERPLATE = re.compile(
    r"^Please select .*?picture\. | in this picture| Answer .*| If they have .*| C\. The number .*"
)

# What the gallery shows: its name, the task, and the metrics that count it.
KINDS = {
    "Worst counts": ("numhal_count", ("mae",)),
    "Accepts two counts": ("numhal_binary", ("inner_inconsistency",)),
    "Rejects its own count": ("numhal_binary", ("outer_inconsistency",)),
    "Order changes the verdict": ("numhal_compare", ("inner_inconsistency_open", "inner_inconsistency_choice")),
    "Verdict against its counts": ("numhal_compare", ("outer_inconsistency_open", "outer_inconsistency_choice")),
}


class Gold(NamedTuple):
    category: str
    n: int
    boxes: list[list[float]]


class Exchange(NamedTuple):
    prompt: str
    # One for each run: None where that run was not asked this.
    replies: list[str | None]

    @property
    def gist(self) -> str:
        """The prompt without the words that all of its kind have."""
        return _BOILERPLATE.sub("", self.prompt)


class Thumbnail(NamedTuple):
    uri: str
    # The size that the boxes refer to.
    width: int
    height: int
    credit: str


@dataclass
class Card:
    kind: str
    golds: list[Gold]
    exchanges: list[Exchange]
    benchmark: Benchmark
    image_id: ImageId
    # The places of the runs that have this fault here.
    runs: list[int]
    thumbnail: Thumbnail | None = field(default=None)


def cards(runs: Sequence[Run]) -> list[Card]:
    kinds = [(at, kind) for kind, (task, _) in KINDS.items() for at, run in enumerate(runs) if task in run.tasks]
    chosen: dict[tuple[str, str, str], tuple[Run, Document]] = {}
    ranked = [
        _worst(runs[at].tasks[KINDS[kind][0]], KINDS[kind][1], max(1, MOST_CARDS // len(kinds))) for at, kind in kinds
    ]
    # The worst of each kind and run first, then the second worst.
    for documents in zip_longest(*ranked):
        for (at, kind), document in zip(kinds, documents, strict=True):
            if document:
                chosen.setdefault((kind, document["photo"], document["id"]), (runs[at], document))
    places = [
        {
            task: {(each["photo"], each["id"]): at for at, each in enumerate(answered.documents)}
            for task, answered in run.tasks.items()
        }
        for run in runs
    ]
    result = []
    for (kind, *key), (owner, document) in list(chosen.items())[:MOST_CARDS]:
        task, metrics = KINDS[kind]
        rows = {at: place[task][key[0], key[1]] for at, place in enumerate(places) if tuple(key) in place.get(task, {})}
        asked = {at: runs[at].tasks[task].replies[document["image_id"]] for at in rows}
        needed = {at: owner.tasks[task].task.prompts(document, replies) for at, replies in asked.items()}
        exchanges = [
            Exchange(
                prompt,
                [
                    _shortened(asked[at].get(prompt)) if prompt in needed.get(at, ()) else None
                    for at in range(len(runs))
                ],
            )
            for prompt in dict.fromkeys(prompt for prompts in needed.values() for prompt in prompts)
        ]
        at_fault = [
            at for at, row in rows.items() if any(runs[at].tasks[task].statistics[row][each][0] for each in metrics)
        ]
        result.append(Card(kind, list(_golds(document)), exchanges, owner.benchmark, document["image_id"], at_fault))
    _add_boxes_and_photos(result)
    return result


def _worst(answered: Answered, metrics: Sequence[str], most: int) -> list[Document]:
    """The documents with the largest fault, and among equals those with the fewest objects: the easiest ones."""
    ranked = [
        (fault, -sum(gold.n for gold in _golds(document)), -at)
        for at, (document, statistics) in enumerate(zip(answered.documents, answered.statistics, strict=True))
        if (fault := sum(statistics[metric][0] for metric in metrics))
    ]
    # One photo for each, so that a crowded one does not fill the gallery.
    by_photo: dict[ImageId, Document] = {}
    for *_, at in nlargest(most * 10, ranked):
        by_photo.setdefault(answered.documents[-at]["image_id"], answered.documents[-at])
    return list(by_photo.values())[:most]


def _golds(document: Document) -> Iterator[Gold]:
    if "category" in document:
        yield Gold(document["category"], document.get("count") or document["answer"], [])
    else:
        yield from (Gold(document[f"category_{side}"], document[f"count_{side}"], []) for side in "12")


def _shortened(reply: str | None) -> str | None:
    half = LONGEST_REPLY // 2
    if reply is None or len(reply) <= LONGEST_REPLY:
        return reply
    return f"{reply[:half]} [… {len(reply) - LONGEST_REPLY:,} characters …] {reply[-half:]}"


def _add_boxes_and_photos(chosen: Sequence[Card]) -> None:
    for benchmark in {card.benchmark.folder: card.benchmark for card in chosen}.values():
        own = [card for card in chosen if card.benchmark.folder == benchmark.folder]
        boxes = {(row["image_id"], row["category"]): row["boxes"] for row in benchmark.rows(count.TASK.config)}
        try:
            thumbnails = {
                photo: _thumbnail(benchmark, photo)
                for photo in benchmark.photos.make_available(card.image_id for card in own)
            }
        except NumhalError as error:
            print(f"numhal: the gallery goes without photos: {error}", file=sys.stderr)
            thumbnails = {}
        for card in own:
            card.golds = [gold._replace(boxes=boxes[card.image_id, gold.category][:300]) for gold in card.golds]
            card.thumbnail = thumbnails.get(card.image_id)


def _thumbnail(benchmark: Benchmark, photo: ImageId) -> Thumbnail:
    picture, row = benchmark.photos.picture(photo), benchmark.photos.described(photo)
    size = row["width"] or picture.width, row["height"] or picture.height
    picture.thumbnail(THUMBNAIL)
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=70)
    credit = ", ".join(filter(None, (row["file_name"], row["license"])))
    return Thumbnail("data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode(), *size, credit)
