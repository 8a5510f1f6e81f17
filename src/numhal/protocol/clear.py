"""Clear items: those whose objects are all large enough that people mostly agree on their count."""

from collections.abc import Sequence

from numhal.protocol.records import Box

# Of the photo's area.
LEAST_SHARE = 0.01


def is_clear(count: int, boxes: Sequence[Box], width: int | None, height: int | None) -> bool:
    """Not where a box or the photo's size is unknown."""
    if not (width and height and 0 < count == len(boxes)):
        return False
    return all(across * down >= LEAST_SHARE * width * height for _, _, across, down in boxes)
