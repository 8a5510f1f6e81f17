"""A small, made-up dataset. Each photo is one colour, from which a scripted model can tell which it is."""

import io
import json
import random

from PIL import Image

PLURALS = {"dog": "dogs", "hot dog": "hot dogs", "person": "persons", "knife": "knives", "sheep": "sheep"}
_generator = random.Random(7)
COUNTS = {
    photo: {name: _generator.choice([1, 1, 2, 2, 3, 4, 6, 9, 10, 13]) for name in _generator.sample(list(PLURALS), n)}
    for photo, n in enumerate([1, 2, 3] * 5, start=1)
}


def picture(photo):
    return Image.new("RGB", (40, 30), (photo * 8, 90, 200))


def photo_of(image):
    return round(image.getpixel((0, 0))[0] / 8)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def coco(counts=COUNTS, file_name="{}.png"):
    names = sorted({name for each in counts.values() for name in each})
    rows = [(photo, name, at) for photo, each in counts.items() for name, n in each.items() for at in range(n)]
    return {
        "images": [{"id": photo, "file_name": file_name.format(photo), "width": 40, "height": 30} for photo in counts],
        "categories": [{"id": at, "name": name} for at, name in enumerate(names)],
        "annotations": [
            {"id": row, "image_id": photo, "category_id": names.index(name), "bbox": [at, 1, 2, 3]}
            for row, (photo, name, at) in enumerate(rows)
        ],
    }


def write(folder, counts=COUNTS, picture=picture):
    (folder / "photos").mkdir(parents=True)
    for photo in counts:
        picture(photo).save(folder / "photos" / f"{photo}.png")
    (folder / "annotations.json").write_text(json.dumps(coco(counts)))
    return folder / "annotations.json"
