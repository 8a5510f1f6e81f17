"""What a build asks about: the double k-uniform sample of items, their pairs, and the order of photos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import chain, combinations, groupby
from math import comb
from typing import NamedTuple

from numhal._util.hashing import digest, draw
from numhal.protocol.records import Contents, ImageId, Item, Subject

# The paper's most items for each label and count, and the value of k that keeps every item.
PAPER_K, ALL = 50, 0
# Of one photo, unless it has more items than this. It is all pairs of 25, and no photo of COCO has so many categories.
MOST_PAIRS = 300


class Poll(NamedTuple):
    """A category that POPE asks about."""

    image_id: ImageId
    category: str
    subject: Subject
    is_present: bool
    # The wording of a published file, where that is not ours.
    question: str | None = None
    # Its id there, by which files of answers name it.
    question_id: str | None = None


@dataclass(frozen=True)
class Sample:
    """What a build has chosen from its source, for each task to make its rows of."""

    seed: int
    items: Sequence[Item]
    # The rest is empty unless the source says what each photo lacks. Its categories:
    subjects: Mapping[str, Subject] = field(default_factory=dict)
    # By POPE's sampler.
    polls: Mapping[str, Sequence[Poll]] = field(default_factory=dict)
    captioned: Sequence[Contents] = ()
    references: Mapping[ImageId, list[str]] = field(default_factory=dict)
    # The category whose neighbours a hit ratio counts.
    anchor: str = ""


def k_uniform(items: Iterable[Item], k: int, seed: int) -> list[Item]:
    """Keep at most k items for each label and count."""
    if k == ALL:
        return in_order(items, seed)
    cells: dict[tuple[str, int], list[Item]] = defaultdict(list)
    for item in items:
        cells[item.label, item.count].append(item)

    def rank(item: Item) -> str:
        return digest(seed, "sample", item.image_id, item.label)

    kept = (cell if len(cell) <= k else nsmallest(k, cell, rank) for cell in cells.values())
    return in_order(chain.from_iterable(kept), seed)


def in_order(items: Iterable[Item], seed: int) -> list[Item]:
    """Photos in hash order, each one's items together."""
    return sorted(items, key=lambda item: (photo_order(item.image_id, seed), item.label))


def with_sampling(title: str, k: int, seed: int) -> str:
    """A set's title, which names k and the seed where they are not the usual ones."""
    if k in (PAPER_K, ALL) and not seed:
        return title
    return f"{title}, seed {seed}" if k == ALL else f"{title}, k = {k}, seed {seed}"


def photo_order(image_id: ImageId, seed: int) -> str:
    return digest(seed, "order", image_id)


def pairs(sampled: Iterable[Item], seed: int) -> Iterator[tuple[Item, Item]]:
    """Unordered pairs of sampled items that share a photo, up to MOST_PAIRS. Which of the two comes first is random."""
    for image_id, items in groupby(sampled, key=lambda item: item.image_id):
        for one, other in _pairs_of_a_photo(list(items), seed):
            yield (one, other) if draw(2, seed, "pair", image_id, one.label, other.label) else (other, one)


def number_of_pairs(items: int) -> int:
    """Of a photo with so many items."""
    return every if (every := comb(items, 2)) <= MOST_PAIRS else items * max(1, MOST_PAIRS // items)


def _pairs_of_a_photo(items: list[Item], seed: int) -> Iterable[tuple[Item, Item]]:
    if comb(len(items), 2) <= MOST_PAIRS:
        return combinations(items, 2)
    # Neighbours in a random ring, so that each item is in equally many.
    ring = sorted(items, key=lambda item: digest(seed, "ring", item.image_id, item.label))
    steps = range(1, number_of_pairs(len(ring)) // len(ring) + 1)
    return ((item, ring[(at + step) % len(ring)]) for at, item in enumerate(ring) for step in steps)
