"""POPE: does the photo show this object? Half of the objects are absent.

Li et al., "Evaluating Object Hallucination in Large Vision-Language Models", arXiv:2305.10355.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from numhal.protocol.binary import YES_OR_NO
from numhal.protocol.metrics import (
    HINDRANCES,
    UNREADABLE,
    Array,
    Mean,
    Metric,
    Ratio,
    Statistic,
    Statistics,
    hindrances,
    ratio,
)
from numhal.protocol.readings import Readings
from numhal.protocol.records import Prompt, Subject
from numhal.protocol.samplers import SAMPLERS
from numhal.protocol.sampling import Poll, Sample
from numhal.protocol.task import Document, Fault, Table, Task, misses, subject_in
from numhal.readers.presence import read_presence
from numhal.readers.yes_no import YesNo

REWORDINGS = ("Does the image contain {}?", "Have you noticed {} in the image?", "Can you see {} in the image?")
_STARTS_WITH_A_VOWEL = re.compile(r"(?!uni|us[aeb]|ut[ei]|uk|ur[i]|eu|ewe|one\b)[aeiou]|hour", re.IGNORECASE)


class Presence(Prompt, frozen=True):
    def read(self, reply: str) -> YesNo | None:
        return read_presence(reply, self.text, self.subjects[0])

    @property
    def options(self) -> Mapping[object, str]:
        return YES_OR_NO


def _with_article(subject: Subject) -> str:
    return f"{'an' if _STARTS_WITH_A_VOWEL.match(subject.singular) else 'a'} {subject.singular}"


def question(subject: Subject) -> str:
    return f"Is there {_with_article(subject)} in the image?"


def prompt(subject: Subject, text: str | None = None) -> Presence:
    """Our question, or the same one in other words."""
    return Presence(text or question(subject), (subject,))


def columns_of(poll: Poll) -> dict[str, Any]:
    about = {"image_id": poll.image_id, "category": poll.category, **poll.subject._asdict()}
    return {"id": f"{poll.image_id}/{poll.category}", **about, "question": poll.question or question(poll.subject)}


def rows(sampler: str, sample: Sample) -> list[Document]:
    def row(at: int, poll: Poll) -> Document:
        columns = columns_of(poll)
        # A published file may ask a question twice.
        columns["id"] += f"/{at}"
        return {**columns, "answer": "yes" if poll.is_present else "no", "question_id": poll.question_id}

    return [row(*each) for each in enumerate(sample.polls[sampler])]


def prompts(document: Document, readings: Readings) -> list[Prompt]:
    return [prompt(subject_in(document), document["question"])]


def _f1(says: YesNo | None, gold: YesNo) -> Statistic:
    """F1 is twice the right yeses, over the model's yeses and the gold's together."""
    return 2 * (says == gold == "yes"), (says == "yes") + (gold == "yes")


def statistics(document: Document, readings: Readings) -> Statistics:
    (asked,) = prompts(document, readings)
    says, gold = readings[asked].value, document["answer"]
    found = int(says == gold == "yes")
    return {
        "accuracy": (int(says == gold), 1),
        "precision": (found, int(says == "yes")),
        "recall": (found, int(gold == "yes")),
        "f1": _f1(says, gold),
        "yes_ratio": (int(says == "yes"), 1),
        "unreadable": (int(says is None), 1),
        **hindrances([asked], readings),
    }


def reworded_prompts(document: Document, readings: Readings) -> list[Prompt]:
    subject = subject_in(document)
    reworded = (prompt(subject, each.format(_with_article(subject))) for each in REWORDINGS)
    return [*prompts(document, readings), *reworded]


def reworded_statistics(document: Document, readings: Readings) -> Statistics:
    asked = reworded_prompts(document, readings)
    says = [readings[each].value for each in asked]
    each_f1 = tuple(number for each in says for number in _f1(each, document["answer"]))
    return {
        **dict.fromkeys(("f1_mean", "f1_std", "f1_min", "f1_max"), each_f1),
        "unreadable": (says.count(None), len(says)),
        **hindrances(asked, readings),
    }


@dataclass(frozen=True, kw_only=True)
class OverWordings(Metric):
    """A summary of several ratios, whose numerators and denominators take turns in the statistic."""

    summary: Callable[..., Array]

    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        wordings = ([each[at : at + 2] for each in statistics] for at in range(0, len(statistics[0]), 2))
        return self.summary([ratio(each, occurrences) for each in wordings], axis=0)


_METRICS: dict[str, Metric] = {
    "accuracy": Mean("Accuracy", "The share of right answers.", True),
    "precision": Mean("Precision", "The share of its yeses that are about a present object.", True),
    "recall": Mean("Recall", "The share of present objects that get a yes.", True),
    "f1": Ratio("F1", "The harmonic mean of precision and recall.", True),
    "yes_ratio": Mean("Yes", "The share of answers that are yes."),
    "unreadable": UNREADABLE,
    **HINDRANCES,
}
_REWORDED_METRICS: dict[str, Metric] = {
    "f1_mean": OverWordings("Mean F1", "The mean of the wordings' F1.", True, summary=np.mean),
    "f1_std": OverWordings("Standard deviation", "How far F1 varies with the wording.", False, summary=np.std),
    "f1_min": OverWordings("Lowest", "The F1 of the worst wording.", True, summary=np.min),
    "f1_max": OverWordings("Highest", "The F1 of the best wording.", True, summary=np.max),
    "unreadable": UNREADABLE,
    **HINDRANCES,
}
BY_SAMPLER = {
    sampler: Task(
        name=f"numhal_pope_{sampler}",
        version=4,
        config=f"pope_{sampler}",
        rows=partial(rows, sampler),
        needs_absences=True,
        signed=itemgetter("singular", "question", "answer"),
        logged=("question", "answer"),
        prompts=prompts,
        statistics=statistics,
        metrics=_METRICS,
        answers=lambda document: (document["answer"],),
        tables=[
            Table(
                f"POPE, {sampler}",
                f"Is the object in the photo? The absent ones are {drawn}.",
                list(dict.fromkeys(["f1", *_METRICS])),
            )
        ],
        headline={"f1": "POPE adversarial F1"} if sampler == "adversarial" else {},
        faults=[Fault("Sees an absent object", misses("precision"))],
        gold=lambda document: {document["category"]: 0} if document["answer"] == "no" else {},
    )
    for sampler, drawn in SAMPLERS.items()
}
TASKS = [
    *BY_SAMPLER.values(),
    *(
        replace(
            task,
            name=f"{task.name}_reworded",
            prompts=reworded_prompts,
            statistics=reworded_statistics,
            metrics=_REWORDED_METRICS,
            answers=lambda document: (document["answer"],) * (1 + len(REWORDINGS)),
            tables=[
                Table(f"POPE, {sampler}, reworded", "F1 over four wordings of the question.", [*_REWORDED_METRICS])
            ],
            headline={},
            faults=(),
        )
        for sampler, task in BY_SAMPLER.items()
    ),
]
