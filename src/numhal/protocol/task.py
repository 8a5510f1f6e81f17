"""What a task consists of. A module of this package offers its own as the list `TASKS`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numhal.errors import NumhalError, some_of
from numhal.protocol.metrics import HINDRANCES, Metric, Statistics
from numhal.protocol.readings import Readings
from numhal.protocol.records import ImageId, Item, Prompt, Subject
from numhal.protocol.sampling import Sample

# A row of a task's config. It has an `id` and an `image_id` and, once it is opened, `photo`: the photo's fingerprint.
Document = Mapping[str, Any]
# An item's photo and label.
ItemKey = tuple[ImageId, str]


class Table(NamedTuple):
    """Some of a task's metrics, as a page shows them."""

    title: str
    # What the model was asked.
    note: str
    metrics: Sequence[str]


class Fault(NamedTuple):
    """A kind of mistake that the gallery shows."""

    title: str
    # How large it is in a document, from its statistics. 0 where the document is free of it.
    size: Callable[[Statistics], int]
    # What is wrong, where the true counts and the replies do not show it.
    finding: Callable[[Document, Readings], str] = lambda *_: ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    name: str
    # Raised by any change to the rows, the prompts, a reader's verdicts or the metrics.
    version: int

    # The table of a built folder that holds its documents. Tasks with the same rows may share one.
    config: str
    rows: Callable[[Sample], list[Document]]
    # The fields that an item must have for `rows` to be given it.
    needs: tuple[str, ...] = ()
    # Whether the source must also say what each photo lacks.
    needs_absences: bool = False
    # Whether reference captions add to its gold, where a build has them.
    uses_references: bool = False
    # What fixes a document's prompts and gold answers, and so its signature.
    signed: Callable[[Document], tuple[object, ...]]
    # The columns that lmms-eval's log of samples gives as the input and the target.
    logged: tuple[str, str] = ("id", "id")

    # The prompts that a document needs, as far as the readings so far determine them.
    prompts: Callable[[Document, Readings], list[Prompt]]
    # How many prompts a document's first replies add, in words.
    follow_ups: str = ""
    # The follow-up prompts' texts that any other reading of the same replies could have led to.
    possible_follow_ups: Callable[[Document, Readings], Iterable[str]] = lambda *_: ()
    # A document's statistic for each metric, once all its prompts have replies.
    statistics: Callable[[Document, Readings], Statistics]
    # With `HINDRANCES` among them.
    metrics: Mapping[str, Metric]

    # The right answer to each prompt that needs no earlier reply, as a key of its options. With it, tables show what
    # always giving the commonest answer would get.
    answers: Callable[[Document], tuple[object, ...]] | None = None
    # What else of a document its statistics depend on, beside those answers and the readings.
    stratum: Callable[[Document], Hashable] = lambda _: None
    # The document under other true counts for its `gold`. Without it, corrections leave the task as it is.
    corrected: Callable[[Document, Mapping[str, int]], Document] | None = None

    # The task that this one is, on part of its items or on one set of questions.
    variant_of: "Task | None" = None
    # Which items it is about, from a row of the config `count` and its photo's width and height.
    keeps: Callable[[Document, int | None, int | None], bool] | None = None
    # The only set that it is for, as NUMHAL_DATA would name it.
    data: str | None = None

    tables: Sequence[Table]
    # Metrics for the leaderboard's first table, with titles that tell them from other tasks'.
    headline: Mapping[str, str] = field(default_factory=dict)
    # Those of them that a report opens with.
    key_figures: tuple[str, ...] = ()
    faults: Sequence[Fault] = ()
    # The true counts that a document is about, by its items' labels.
    gold: Callable[[Document], Mapping[str, int]] = lambda _: {}

    def __post_init__(self) -> None:
        shown = [*HINDRANCES, *(name for table in self.tables for name in table.metrics), *self.headline]
        if lacking := [name for name in shown if name not in self.metrics]:
            raise NumhalError(f"the task {self.name} lacks the metric {some_of(lacking)}")
        if unknown := [name for name in self.needs if name not in Item.__struct_fields__]:
            raise NumhalError(f"the task {self.name} needs {some_of(unknown)}, which is no field of an Item")

    @property
    def base(self) -> "Task":
        return self.variant_of or self

    @property
    def summary(self) -> list[str]:
        """The metrics to show where there is room for few, the one that stands for the task first."""
        ranked = (name for name, metric in self.metrics.items() if metric.higher_is_better is not None)
        return list(self.headline) or list(ranked)[:2]

    def items_of(self, document: Document) -> list[ItemKey]:
        return [(document["image_id"], label) for label in self.gold(document)]

    def variant(self, name: str, title: str, note: str = "", **changes: Any) -> "Task":
        """With the title before those of its tables and headline metrics."""
        tables = changes.pop("tables", self.tables)
        return replace(
            self,
            name=name,
            variant_of=self,
            tables=[Table(f"{title}: {each.title}", f"{note} {each.note}".strip(), each.metrics) for each in tables],
            headline={key: f"{title}: {each}" for key, each in changes.pop("headline", self.headline).items()},
            **changes,
        )

    def documents(self, sample: Sample) -> list[Document] | None:
        """None where the sample's source cannot serve this task, and no rows where none of its items can."""
        items = sample.items
        for needed in self.needs:
            items = [item for item in items if getattr(item, needed)]
        if self.needs_absences and not sample.subjects:
            return None
        return self.rows(replace(sample, items=items))


def columns_of(item: Item) -> dict[str, Any]:
    """The columns that say which item a document is about."""
    singular, plural = item.subject or (None, None)
    return {
        "id": f"{item.image_id}/{item.label}",
        "image_id": item.image_id,
        "category": item.category,
        "singular": singular,
        "plural": plural,
        "own_words": item.question,
        "tags": item.tags or None,
    }


def subject_in(document: Document, suffix: str = "") -> Subject:
    return Subject(document[f"singular{suffix}"], document[f"plural{suffix}"])


def label_in(document: Document, suffix: str = "") -> str:
    """The `label` of the document's item."""
    if singular := document[f"singular{suffix}"]:
        return document[f"category{suffix}"] or singular
    return document["id"].removeprefix(f"{document['image_id']}/")


def total(*metrics: str) -> Callable[[Statistics], int]:
    """A fault's size, as the sum of these metrics' numerators."""
    return lambda statistics: sum(statistics[metric][0] for metric in metrics)


def misses(metric: str) -> Callable[[Statistics], int]:
    """A fault's size, as what a metric's numerator lacks of its denominator."""
    return lambda statistics: statistics[metric][1] - statistics[metric][0]
