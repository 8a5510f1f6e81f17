"""What a metric is, and those that every task reports."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from numhal.protocol.readings import Readings
from numhal.protocol.records import Prompt

# What one document adds to one metric: for most, a numerator and a denominator.
Statistic = tuple[int, ...]
Statistics = dict[str, Statistic]
Array = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    # None for one that models are not ranked on.
    higher_is_better: bool | None = None
    digits: int = 3

    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        """The score of each of some samples, given the distinct statistics and how often each sample has each."""
        raise NotImplementedError

    def score(self, statistics: Iterable[Statistic]) -> float:
        tally = dict(sorted(Counter(statistics).items()))
        return float(self.pooled(list(tally), np.array([list(tally.values())], dtype=float))[0]) if tally else math.nan

    def rests_on(self, statistic: Statistic) -> bool:
        """Whether a document with this statistic has a say in the score."""
        return True


class Ratio(Metric):
    """The sum of the documents' numerators over that of their denominators."""

    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        return ratio(statistics, occurrences)

    def rests_on(self, statistic: Statistic) -> bool:
        return bool(statistic[1])


class Mean(Ratio):
    """A ratio in which the documents weigh alike, so that the standard error of a mean applies to it."""


class RootOfRatio(Ratio):
    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        return np.sqrt(ratio(statistics, occurrences))


class MeanOfRatios(Ratio):
    """The mean of the documents' own ratios, over those that have one."""

    def pooled(self, statistics: Sequence[Statistic], occurrences: Array) -> Array:
        part, whole = np.array(statistics, dtype=float).T
        counted = occurrences @ (whole > 0)
        return occurrences @ (part / np.maximum(whole, 1) * (whole > 0)) / np.where(counted > 0, counted, np.nan)


def ratio(statistics: Sequence[Statistic], occurrences: Array) -> Array:
    part, whole = (occurrences @ np.array(statistics, dtype=float)).T
    return part / np.where(whole > 0, whole, np.nan)


UNREADABLE = Mean("Unreadable", "The share of replies that commit to no answer, and so are never right.")
HINDRANCES: dict[str, Metric] = {
    "cut_off": Mean("Cut off", "The share of replies that ran out of tokens before their end."),
    "blocked": Mean("Blocked", "The share of replies that a provider's filter refused."),
}


def hindrances(prompts: Iterable[Prompt], readings: Readings) -> Statistics:
    """The statistics of `HINDRANCES`, over these prompts' replies."""
    found: list[str | None] = [readings[prompt].hindrance for prompt in prompts]
    return {name: (found.count(name), len(found)) for name in HINDRANCES}
