import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageFile
from scipy import ndimage

from numhal.builders import scenes
from numhal.builders.build import build
from numhal.builders.named_sets import open_benchmark
from numhal.data.pictures import decode, refusing_cut_files
from numhal.errors import NumhalError
from numhal.protocol.signatures import signature_of
from numhal.protocol.suite import GROUPS
from support import harness, world

RED = Image.new("RGB", (8, 4), (255, 0, 0))


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return world.encoded(RED, "JPEG", exif=exif)


KINDS = {
    "grey": (world.encoded(Image.new("L", (8, 4), 100), "JPEG"), (8, 4), (100, 100, 100)),
    "16-bit grey": (world.encoded(Image.new("I;16", (8, 4), 100 * 257)), (8, 4), (100, 100, 100)),
    "cmyk": (world.encoded(RED.convert("CMYK"), "JPEG"), (8, 4), (255, 0, 0)),
    "palette": (world.encoded(RED.convert("P")), (8, 4), (255, 0, 0)),
    "transparent": (world.encoded(Image.new("RGBA", (8, 4), (0, 0, 0, 0))), (8, 4), (255, 255, 255)),
    "half transparent": (world.encoded(Image.new("LA", (8, 4), (0, 128))), (8, 4), (127, 127, 127)),
    "transparent palette": (world.encoded(Image.new("P", (8, 4)), "GIF", transparency=0), (8, 4), (255, 255, 255)),
    "rotated": (rotated(), (4, 8), (255, 0, 0)),
    "webp": (world.encoded(RED, "WEBP", lossless=True), (8, 4), (255, 0, 0)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_gets_what_a_person_sees_whatever_the_file_is_named(kind):
    content, size, colour = KINDS[kind]
    Path("1.jpg").write_bytes(content)
    Path("a.json").write_text(json.dumps(world.coco({1: {"dog": 1}}, "{}.jpg")))
    build("a.json", images=".", out="built")
    seen = open_benchmark("built").photos.picture(1)
    assert (seen.mode, seen.size) == ("RGB", size)
    assert seen.getpixel((1, 1)) == pytest.approx(colour, abs=2)
    # A backend that applies EXIF itself must not turn it again.
    assert 0x0112 not in seen.getexif()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["as threads may", "nested"])
def test_cut_files_are_refused_until_the_last_user_leaves(order, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    half = world.encoded(world.picture(7).resize((300, 300)), "JPEG")[:900]
    users = [ExitStack(), ExitStack()]
    for user in users:
        user.enter_context(refusing_cut_files())
    for leaving in order:
        with users[leaving], pytest.raises(NumhalError, match="cannot be decoded"):
            decode(half, "half.jpg")
    assert decode(half, "half.jpg").size == (300, 300)


def test_scenes_show_exactly_the_counts_that_they_claim():
    assert harness.run("numhal", "scenes", "--out", "drawn", "--count", 40, "--seed", 3).returncode == 0
    build("drawn/annotations.json", images="drawn/images", out="built")
    benchmark = open_benchmark("built")
    documents = benchmark.rows("count")
    for document in documents:
        colour = ImageColor.getrgb(scenes.COLOURS[document["category"].split()[0]])
        painted = (np.asarray(benchmark.photos.picture(document["image_id"])) == colour).all(axis=2)
        assert ndimage.label(painted, np.ones((3, 3)))[1] == document["answer"]
    assert {document["answer"] for document in documents} == set(range(1, 13))


def test_the_embedded_scenes_keep_their_signatures():
    benchmark = open_benchmark("scenes")
    tables = {task: benchmark.documents(task) for task in GROUPS["numhal_all"]}
    assert [signature_of(task, rows, len(rows)) for task, rows in tables.items()] == [
        "v4:2706c659777b:295/295",
        "v4:b8f67ea0ec0b:295/295",
        "v4:29d01885336b:230/230",
        "v4:cf618618b93c:330/330",
        "v4:b9717dd865a1:330/330",
        "v4:c9b88a8e76f0:330/330",
        "v4:44b1127380e7:344/344",
        "v4:0bc7b30cf8e4:120/120",
        "v4:450ac04ada3f:120/120",
    ]


def test_an_altered_scene_is_another_photo():
    annotations = scenes.draw_scenes("drawn", count=2)
    Path("drawn/images/scene_000002.png").write_bytes(world.encoded(RED))
    build(annotations, images="drawn/images", out="scenes")
    photos = open_benchmark("./scenes").photos
    assert [photos.fingerprint(photo).split(":")[0] for photo in (1, 2)] == ["drawn", "sha256"]
    with pytest.raises(NumhalError, match="so is a built folder here"):
        open_benchmark("scenes")
