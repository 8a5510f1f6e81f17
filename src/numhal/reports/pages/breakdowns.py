"""Where a model's counting errors lie."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numhal.protocol import count
from numhal.protocol.task import Document
from numhal.reports.answers import Answered
from numhal.reports.scoring import Bootstrap, Estimate

# COCO's own classes of size, by a box's area.
SIZES = ("Small, under 32×32", "Medium", "Large, from 96×96", "No boxes")
NO_BOXES = 3
UNREADABLE = "?"


class Group(NamedTuple):
    items: int
    accuracy: float
    mae: float
    bias: float


class Confusion(NamedTuple):
    golds: list[int]
    replies: list[int | str]
    cells: Counter[tuple[int, int | str]]
    totals: Counter[int]


def size_class(document: Document) -> int:
    """An index of SIZES, by the smallest box."""
    if not document["boxes"]:
        return NO_BOXES
    area = min(width * height for _, _, width, height in document["boxes"])
    return (area >= 32**2) + (area >= 96**2)


def grouped(counted: Answered, key: Callable[[Document], Any]) -> dict[Any, Group]:
    """A document whose key is None is in no group."""
    groups = defaultdict(list)
    for document, statistics in zip(counted.documents, counted.statistics, strict=True):
        if (value := key(document)) is not None:
            groups[value].append(statistics)
    return {
        value: Group(len(each), *(count.METRICS[name].score(one[name] for one in each) for name in Group._fields[1:]))
        for value, each in sorted(groups.items())
    }


def confusion(counted: Answered) -> Confusion:
    cells: Counter[tuple[int, int | str]] = Counter()
    for document in counted.documents:
        gold, readings = document["answer"], counted.readings[document["image_id"]]
        own = count.own_count(count.prompts(document, readings)[0], gold, readings)
        cells[count.class_of(gold), UNREADABLE if own is None else count.class_of(own)] += 1
    totals = Counter(count.class_of(document["answer"]) for document in counted.documents)
    classes = range(count.POOLED_FROM + 1)
    return Confusion(list(classes[0 if totals[0] else 1 :]), [*classes, UNREADABLE], cells, totals)


def without_small_objects(counted: Answered) -> tuple[int, dict[str, Estimate]]:
    """The number of items that have no small box, and the scores on those."""
    kept: Sequence[int] = [at for at, document in enumerate(counted.documents) if size_class(document) > 0]
    documents, statistics = [counted.documents[at] for at in kept], [counted.statistics[at] for at in kept]
    return len(kept), Bootstrap(counted.task.metrics, documents, statistics).estimates()
