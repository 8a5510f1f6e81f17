"""What a kind of question consists of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# A row of the task's config, plus `photo`: its photo's fingerprint.
Document = Mapping[str, Any]
# The raw replies about one photo, by prompt.
Replies = Mapping[str, str]
# What one document adds to one metric: for most, a numerator and a denominator.
Statistic = tuple[int, int]


def ratio(statistics: Sequence[Statistic]) -> float:
    denominator = sum(of for _, of in statistics)
    return sum(part for part, _ in statistics) / denominator if denominator else math.nan


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    config: str
    # Raised by any change to the prompts, a reader's verdicts or the metrics.
    version: int
    # The columns that fix a document's prompts and gold answers, and so its signature.
    signed_columns: tuple[str, ...]
    # The prompts that a document needs, as far as the replies so far determine them.
    prompts: Callable[[Document, Replies], list[str]]
    # A document's statistic for each metric, once all its prompts have replies.
    statistics: Callable[[Document, Replies], dict[str, Statistic]]
    metrics: Mapping[str, Callable[[Sequence[Statistic]], float]]
