"""A task's documents, grouped by what their items are tagged with."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol.task import Document
from numhal.reports.answers import Answered

MOST_VALUES = 1000
WITHOUT = "(none)"


def values_by_tag(benchmark: Benchmark) -> dict[str, set[str]]:
    """The source's own tags."""
    values = defaultdict(set)
    for item in benchmark.items.values():
        for tag, value in (item.get("tags") or {}).items():
            if value is not None:
                values[tag].add(value)
    return values


def named_tags(names: Iterable[str], benchmarks: Iterable[Benchmark]) -> list[str]:
    """As the sets spell them. Every item can also be grouped by its `count`, and by its `category` if it has one."""
    if not (wanted := [names] if isinstance(names, str) else list(names)):
        return []
    known: dict[str, str] = {}
    for benchmark in dict.fromkeys(benchmarks):
        has_categories = any(item["category"] for item in benchmark.items.values())
        known |= {_plain(tag): tag for tag in ["count", *["category"] * has_categories, *values_by_tag(benchmark)]}
    if unknown := [name for name in wanted if _plain(name) not in known]:
        raise NumhalError(f"there is no tag {some_of(unknown)}: choose from {some_of(known.values(), 30)}")
    return list(dict.fromkeys(known[_plain(name)] for name in wanted))


def groups(answered: Answered, benchmark: Benchmark, tag: str) -> dict[str, list[int]]:
    """The documents' places by value. A pair has a value only if both of its items have that one. Empty if none has."""
    value_of, items, places = _reader(tag), benchmark.items, defaultdict(list)
    for at, document in enumerate(answered.documents):
        golds = answered.task.gold(document).items()
        keyed = ((items.get((document["image_id"], label)), n) for label, n in golds)
        values = {value_of(item, n) if item else None for item, n in keyed}
        value = values.pop() if len(values) == 1 else None
        places[WITHOUT if value is None else value].append(at)
    if places.keys() <= {WITHOUT}:
        return {}
    if len(places) > MOST_VALUES:
        raise NumhalError(f"the tag {tag!r} has {len(places):,} values, and a breakdown takes up to {MOST_VALUES:,}")
    return dict(sorted(places.items(), key=lambda each: in_order(each[0])))


def _reader(tag: str) -> Callable[[Document, int], str | None]:
    def value_of(item: Document, count: int) -> str | None:
        if tag in (tags := item.get("tags") or {}):
            return tags[tag]
        return {"count": str(count), "category": item["category"]}.get(tag)

    return value_of


def _plain(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def in_order(value: str) -> tuple[bool, float, str]:
    """Numbers by their size, and before any text."""
    is_number = re.fullmatch(r"-?\d{1,30}(?:\.\d+)?", value, re.ASCII)
    return value == WITHOUT, float(value) if is_number else math.inf, value.casefold()
