"""Clear items: those whose objects are all large enough that people mostly agree on their count."""

from collections.abc import Sequence

from numhal.protocol import binary, compare, count
from numhal.protocol.records import Box
from numhal.protocol.task import Document

# Of the photo's area.
LEAST_SHARE = 0.01


def is_clear(n: int, boxes: Sequence[Box], width: int | None, height: int | None) -> bool:
    """Not where a box or the photo's size is unknown."""
    if not (width and height and 0 < n == len(boxes)):
        return False
    return all(across * down >= LEAST_SHARE * width * height for _, _, across, down in boxes)


def _keeps(item: Document, width: int | None, height: int | None) -> bool:
    return is_clear(item["answer"], item["boxes"], width, height)


TASKS = [
    task.variant(
        task.name.replace("numhal_", "numhal_clear_"),
        "Clear",
        f"Only the items whose every box covers at least {LEAST_SHARE:.0%} of the photo.",
        keeps=_keeps,
        headline={key: task.headline[key] for key in task.summary[: 2 if task is count.TASK else 1]},
        key_figures=task.key_figures[:1] if task is count.TASK else (),
    )
    for task in (*count.TASKS, *binary.TASKS, *compare.TASKS)
]
