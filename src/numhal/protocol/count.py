"""Counting: how many of an object does the photo show?

Zhang, Zhang and Wan, "Evaluating and Mitigating Number Hallucinations in Large Vision-Language Models:
A Consistency Perspective", arXiv:2403.01373.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from numhal.protocol.metrics import (
    HINDRANCES,
    UNREADABLE,
    Array,
    Mean,
    MeanOfRatios,
    Metric,
    Statistic,
    Statistics,
    hindrances,
)
from numhal.protocol.readings import Readings
from numhal.protocol.records import Item, Prompt, Subject
from numhal.protocol.sampling import Sample
from numhal.protocol.task import Document, Fault, Table, Task, columns_of, label_in, subject_in, total
from numhal.readers.number import read_count
from numhal.readers.question import read_answer

INSTRUCTION = "Answer in a single number."
POOLED_FROM = 10
# The class of an unreadable reply.
NO_CLASS = POOLED_FROM + 1
# A reply above both of these is unreadable, so that one "1000000" does not decide the MAE.
LOWEST_CAP, CAP_OVER_GOLD = 1000, 10
# The paper's random baseline.
_GUESSES: Mapping[object, str] = {n: str(n) for n in range(1, 11)}
_PHOTO_MARK = re.compile(r"<image(?:[ _]?\d+)?>|<\|image(?:_\d+)?\|>", re.IGNORECASE)


class HowMany(Prompt, frozen=True):
    def read(self, reply: str) -> int | None:
        if self.own_words:
            return read_answer(reply, self.text, self.own_words)
        return read_count(reply, self.text, self.subjects[0])

    @property
    def options(self) -> Mapping[object, str]:
        return _GUESSES

    def saying(self, answer: object) -> str:
        return str(answer)

    @property
    def gist(self) -> str:
        return self.own_words or f"How many {self.subjects[0].plural} are there?"


def how_many(subject: Subject) -> str:
    return f"How many {subject.plural} are there in this picture?"


def question(subject: Subject) -> str:
    return f"{how_many(subject)} {INSTRUCTION}"


@lru_cache(maxsize=4096)
def prompt(subject: Subject) -> HowMany:
    return HowMany(question(subject), (subject,))


def prompt_of(document: Document) -> HowMany:
    """For any document that has an item's columns."""
    if document["singular"]:
        return prompt(subject_in(document))
    return HowMany(f"{document['own_words']} {INSTRUCTION}", (), document["own_words"])


def own_words(written: str) -> str:
    """A source's question as it is asked: on one line, without the mark that says where the photo goes."""
    text = " ".join(_PHOTO_MARK.sub(" ", written).split())
    return f"{text}{'?' if text.lower().startswith(('how ', 'what ')) else '.'}" if text[-1:].isalnum() else text


def rows(sample: Sample) -> list[Document]:
    def row(item: Item) -> Document:
        about = columns_of(item)
        return {**about, "question": prompt_of(about).text, "answer": item.count, "boxes": sorted(item.boxes)}

    return list(map(row, sample.items))


def signed(document: Document) -> tuple[object, ...]:
    return *(subject_in(document) if document["singular"] else [document["question"]]), document["answer"]


def prompts(document: Document, readings: Readings) -> list[Prompt]:
    return [prompt_of(document)]


def own_count(asked: Prompt, gold: int, readings: Readings) -> int | None:
    """The model's count, or None where it is unreadable, absurdly large or not yet asked."""
    value = readings.value(asked)
    return value if value is not None and value <= max(LOWEST_CAP, CAP_OVER_GOLD * gold) else None


def class_of(count: int | None) -> int:
    return NO_CLASS if count is None else min(count, POOLED_FROM)


def statistics(document: Document, readings: Readings) -> Statistics:
    (asked,), gold = prompts(document, readings), document["answer"]
    counted = own_count(asked, gold, readings)
    scale = max(gold, 1)
    # No count is as far off as 0 would be, and is never right.
    error = scale if counted is None else abs(counted - gold)
    return {
        **dict.fromkeys(("macro_f1", "weighted_f1"), (class_of(gold), class_of(counted))),
        "mae": (error, 1),
        "accuracy": (int(counted == gold), 1),
        "within_1": (int(counted is not None and error <= 1), 1),
        "relative_error": (min(error, scale), scale),
        "bias": (0, 0) if counted is None else (counted - gold, 1),
        "unreadable": (int(counted is None), 1),
        **hindrances([asked], readings),
    }


class MacroF1(Metric):
    """The mean F-score of the classes that occur in the gold, from pairs of the gold's and the reply's class."""

    def weights(self, support: Array) -> Array:
        return np.sign(support)

    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        # Where half of the gold or more is in the pooled class, answering 10 throughout would score well.
        if occurrences.sum(axis=0) @ [gold == POOLED_FROM for gold, _ in statistics] >= occurrences.sum() / 2:
            return np.full(len(occurrences), np.nan)
        from sklearn.metrics import precision_recall_fscore_support  # Takes a second, which building should not pay.

        # Each sample gets classes of its own, so that one call serves a thousand of them.
        samples, each = len(occurrences), NO_CLASS + 1
        gold, counted = ((np.arange(samples)[:, None] * each + side).ravel() for side in np.array(statistics).T)
        _, _, scores, support = precision_recall_fscore_support(
            gold, counted, labels=np.arange(samples * each), sample_weight=occurrences.ravel(), zero_division=0
        )
        return np.average(scores.reshape(samples, each), axis=1, weights=self.weights(support).reshape(samples, each))


class WeightedF1(MacroF1):
    def weights(self, support: Array) -> Array:
        return support


METRICS: dict[str, Metric] = {
    "macro_f1": MacroF1("Macro-F1", "The mean of the F-scores of the true counts.", True),
    "weighted_f1": WeightedF1("Weighted-F1", "The same, with each count weighted by its number of items.", True),
    "mae": Mean("MAE", "The mean distance between the reply and the true count.", False, digits=2),
    "accuracy": Mean("Exact", "The share of replies that are the true count.", True),
    "within_1": Mean("Within 1", "The share of replies that are at most 1 from the true count.", True),
    "relative_error": MeanOfRatios("Relative error", "The distance over the true count, and at most 1.", False),
    "bias": Mean("Bias", "The reply minus the true count, over the readable replies.", digits=2),
    "unreadable": UNREADABLE,
    **HINDRANCES,
}
_POOLING = "F-scores pool counts of 10 and above, and are n/a where half of the gold is that high."
TASK = Task(
    name="numhal_count",
    version=4,
    config="count",
    rows=rows,
    signed=signed,
    logged=("question", "answer"),
    prompts=prompts,
    statistics=statistics,
    metrics=METRICS,
    answers=lambda document: (document["answer"],),
    corrected=lambda document, counts: {**document, "answer": counts[label_in(document)]},
    tables=[Table("Counting", _POOLING, list(METRICS))],
    headline={name: METRICS[name].title for name in ("accuracy", "macro_f1", "weighted_f1", "mae")},
    key_figures=("macro_f1", "mae"),
    faults=[Fault("Worst counts", total("mae"))],
    gold=lambda document: {label_in(document): document["answer"]},
)
TASKS = [TASK]
