"""Counting: how many of an object does the photo show?

Zhang, Zhang and Wan, "Evaluating and Mitigating Number Hallucinations in Large Vision-Language Models:
A Consistency Perspective", arXiv:2403.01373.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from numhal.items import Name
from numhal.readers.number import read_count
from numhal.task import Array, Document, Replies, Statistic, Task, ratio

POOLED_FROM = 10


def how_many(name: Name) -> str:
    return f"How many {name.plural} are there in this picture?"


def question(name: Name) -> str:
    return f"{how_many(name)} Answer in a single number."


def name_in(document: Document, suffix: str = "") -> Name:
    return Name(document[f"singular{suffix}"], document[f"plural{suffix}"])


def own_count(name: Name, replies: Replies) -> int | None:
    """The model's count, or None where it is unreadable or not yet asked."""
    prompt = question(name)
    return read_count(replies[prompt], prompt, name) if prompt in replies else None


def prompts(document: Document, replies: Replies) -> list[str]:
    return [question(name_in(document))]


def statistics(document: Document, replies: Replies) -> dict[str, Statistic]:
    gold = document["answer"]
    reading = own_count(name_in(document), replies)
    counted = reading or 0
    classes = (min(gold, POOLED_FROM), min(counted, POOLED_FROM))
    return {
        "macro_f1": classes,
        "weighted_f1": classes,
        "mae": (abs(counted - gold), 1),
        "accuracy": (int(counted == gold), 1),
        "bias": (counted - gold, 1),
        "unreadable": (int(reading is None), 1),
    }


def f1(classes: Sequence[Statistic], occurrences: Array, weighted: bool) -> Array:
    """The mean F-score of the classes that occur in the gold, from (gold, reply) pairs."""
    from sklearn.metrics import precision_recall_fscore_support  # Takes a second, which building should not pay.

    # Each sample gets classes of its own, so that one call serves a thousand of them.
    samples, each = len(occurrences), POOLED_FROM + 1
    gold, counted = ((np.arange(samples)[:, None] * each + side).ravel() for side in np.array(classes).T)
    _, _, scores, support = precision_recall_fscore_support(
        gold,
        counted,
        labels=np.arange(samples * each),
        average=None,
        sample_weight=occurrences.ravel(),
        zero_division=0,
    )
    weights = support if weighted else support > 0
    return np.average(scores.reshape(samples, each), axis=1, weights=weights.reshape(samples, each))


TASK = Task(
    name="numhal_count",
    config="count",
    version=2,
    signed_columns=("singular", "plural", "answer"),
    prompts=prompts,
    statistics=statistics,
    metrics={
        "macro_f1": partial(f1, weighted=False),
        "weighted_f1": partial(f1, weighted=True),
        **dict.fromkeys(("mae", "accuracy", "bias", "unreadable"), ratio),
    },
    higher_is_better={"macro_f1": True, "weighted_f1": True, "accuracy": True, "mae": False},
)
