"""One builder function for each task: sampled items in, that config's table out."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from numhal import binary, compare, count
from numhal.items import Item, pairs
from numhal.readers.verdict import SAME

Row = dict[str, Any]


def _about(item: Item) -> Row:
    return {
        "id": f"{item.image_id}/{item.category}",
        "image_id": item.image_id,
        "category": item.category,
        "singular": item.name.singular,
        "plural": item.name.plural,
    }


def count_table(items: Sequence[Item], seed: int) -> pa.Table:
    rows = [{**_about(item), "question": count.question(item.name), "answer": item.n} for item in items]
    boxes = pa.array([sorted(item.boxes) for item in items], pa.list_(pa.list_(pa.float64())))
    return pa.Table.from_pylist(rows).append_column("boxes", boxes)


def binary_table(items: Sequence[Item], seed: int) -> pa.Table:
    def row(item: Item) -> Row:
        near = binary.near_count(item, seed)
        return {
            **_about(item),
            "count": item.n,
            "question_truth": binary.question(item.name, item.n),
            "question_near": binary.question(item.name, near),
            "answer_near": "yes" if near == item.n else "no",
        }

    return pa.Table.from_pylist([row(item) for item in items])


def compare_table(items: Sequence[Item], seed: int) -> pa.Table:
    def row(one: Item, other: Item) -> Row:
        return {
            "id": f"{one.image_id}/{one.category}/{other.category}",
            "image_id": one.image_id,
            **{
                f"{column}_{number}": value
                for number, item in enumerate((one, other), start=1)
                for column, value in {"category": item.category, **item.name._asdict(), "count": item.n}.items()
            },
            "question_open": compare.open_question(one.name, other.name),
            "question_open_flipped": compare.open_question(other.name, one.name),
            "question_choice": compare.choice_question(one.name, other.name),
            "question_choice_flipped": compare.choice_question(other.name, one.name),
            "answer": SAME if one.n == other.n else max(one, other, key=lambda item: item.n).category,
        }

    # A row for show gives the columns even where no photo has two items.
    schema = pa.Table.from_pylist([row(items[0], items[0])]).schema
    return pa.Table.from_pylist([row(*pair) for pair in pairs(items, seed)], schema)


BUILDERS: dict[str, Callable[[Sequence[Item], int], pa.Table]] = {
    count.TASK.config: count_table,
    binary.TASK.config: binary_table,
    compare.TASK.config: compare_table,
}
