"""Photos with as many questions each as the real benchmark has."""

import json
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

from numhal._util.hashing import digest

# Ten photos with these numbers of items have COCO val2014's density: 1.3 items and 0.4 pairs a photo.
ITEMS_A_PHOTO = (1, 1, 2, 1, 1, 1, 1, 3, 1, 1)


def thin_out(annotations: Path, photos: int, seed: int) -> dict[str, Any]:
    """Some of the file's photos, each with only as many categories as the real benchmark would sample."""
    coco = json.loads(annotations.read_text())
    rows: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in coco["annotations"]:
        rows[row["image_id"]][row["category_id"]].append({**row, "iscrowd": 0})
    rich = sorted((photo for photo in rows if len(rows[photo]) >= 3), key=lambda photo: digest(seed, photo))
    kept = []
    for photo, items in zip(rich[:photos], cycle(ITEMS_A_PHOTO)):
        for category in sorted(rows[photo], key=lambda category: digest(seed, photo, category))[:items]:
            kept += rows[photo][category]
    return {**coco, "annotations": kept}
