import gzip
import json
import random
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from numhal.builders import image_table
from numhal.builders.build import build
from numhal.builders.named_sets import open_benchmark
from numhal.errors import NumhalError
from numhal.protocol import binary, sampling
from numhal.protocol.records import Item, Subject
from numhal.protocol.sampling import k_uniform
from numhal.protocol.subjects import subject_of
from support import harness, world

CONFIGS = ("count", "binary", "compare", "images")


def rows(folder, config):
    return pq.read_table(Path(folder, config)).to_pylist()


def questions(folder):
    return {config: rows(folder, config) for config in CONFIGS}


def saved(coco, name="annotations.json"):
    Path(name).write_text(json.dumps(coco))
    return name


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


@pytest.mark.parametrize(
    ("file", "pairs", "crowded", "sampled"),
    [
        ("coco/annotations/instances_val2014.json.gz", 116_592, 0, 21_347),
        ("coco/annotations/instances_minival2014_with_crowd.json.gz", 14_631, 446, 8_030),
        ("coco/annotations/instances_train2014.json.gz", 241_035, 0, None),
        ("coco/annotations/eval.json", 1_956, 98, 1_802),
        ("coco/annotations/train.json", 1_757, 48, None),
        ("formats/official_val2017_79img.json", 284, 5, 279),
        ("formats/lvis_val_100.json", 299, 0, 283),
        ("formats/roboflow_chess_annotations.coco.json", 182, 0, 182),
        ("formats/cvat_instances_default.json", 10, 0, 10),
    ],
)
def test_real_files_give_the_expected_figures_and_pycocotools_agrees(file, pairs, crowded, sampled, real_data):
    record = build(real_data / file, out="built")
    assert (record.pairs, record.crowded) == (pairs, crowded)
    assert sampled in (None, record.rows["count"])
    if "val2014.json" in file:
        assert list(record.answers.values()) == [4000, 3794, 3068, 2402, 1635, 1242, 979, 748, 634, 2845]
    coco = COCO()
    coco.dataset = load(real_data / file)
    coco.createIndex()
    ids = {category["name"]: category["id"] for category in coco.dataset["categories"]}
    counted = rows("built", "count")
    assert counted
    for row in counted:
        found = coco.loadAnns(coco.getAnnIds(imgIds=row["image_id"], catIds=ids[row["category"]]))
        assert row["answer"] == len(found)
        assert row["boxes"] == sorted(each["bbox"] for each in found if "bbox" in each)
        assert not any(each.get("iscrowd") for each in found)
        assert ids[row["category"]] not in coco.imgs[row["image_id"]].get("not_exhaustive_category_ids", [])


@pytest.mark.parametrize("real", [False, True])
def test_row_order_changes_no_question(real, request):
    file = "coco/annotations/instances_minival2014_with_crowd.json.gz"
    coco = load(request.getfixturevalue("real_data") / file) if real else world.coco()
    k = 50 if real else 1
    build(saved(coco), out="straight", k=k)
    for key in ("images", "annotations", "categories"):
        random.Random(1).shuffle(coco[key])
    build(saved(coco), out="shuffled", k=k)
    build(saved(coco), out="reseeded", k=k, seed=1)
    assert questions("straight") == questions("shuffled") != questions("reseeded")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.tuples(st.integers(0, 30), st.sampled_from("abc")), st.integers(1, 4)), st.integers(1, 5))
def test_sampling_keeps_k_of_each_kind_and_a_photos_items_together(counts, k):
    items = [Item(photo, n, subject_of("dog"), category=name) for (photo, name), n in counts.items()]
    kept = k_uniform(items, k, 0)
    available = Counter((item.category, item.count) for item in items)
    assert Counter((item.category, item.count) for item in kept) == {cell: min(n, k) for cell, n in available.items()}
    photos = [item.image_id for item in kept]
    assert photos == sorted(photos, key=photos.index)


@pytest.mark.parametrize(("n", "wrong"), [(1, [2, 3]), (2, [1, 3, 4]), (7, [5, 6, 8, 9])])
def test_near_counts_are_true_half_of_the_time_and_else_uniform(n, wrong):
    drawn = Counter(binary.near_count(Item(photo, n, subject_of("dog")), 0) for photo in range(6000))
    shares = {m: times / 6000 for m, times in drawn.items()}
    assert shares == pytest.approx({n: 0.5, **dict.fromkeys(wrong, 0.5 / len(wrong))}, abs=0.025)


def test_a_moved_folder_opens_with_datasets_and_holds_each_photo_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(image_table, "GROUP_BYTES", 250)
    monkeypatch.setattr(image_table, "SHARD_BYTES", 700)
    build(world.write(tmp_path / "source"), images="source/photos", out="built")
    shutil.move("built", "moved")
    assert len(list(Path("moved/images").iterdir())) > 1
    loaded = {config: datasets.load_dataset("moved", config, split="test", cache_dir="hf") for config in CONFIGS}
    named = ["id", "image_id", "category", "singular", "plural"]
    assert loaded["count"].column_names == [*named, "question", "answer", "boxes"]
    assert loaded["binary"].column_names == [
        *named,
        "count",
        "count_near",
        "question_truth",
        "question_near",
        "answer_near",
    ]
    assert len(loaded["compare"]) == 20
    for row in loaded["compare"]:
        counts = {row[f"category_{n}"]: world.COUNTS[row["image_id"]][row[f"category_{n}"]] for n in "12"}
        assert row["answer"] == ("same" if len(set(counts.values())) == 1 else max(counts, key=counts.get))
    assert sorted(world.photo_of(row["image"]) for row in loaded["images"]) == list(world.COUNTS)
    photos = open_benchmark("moved").photos
    assert all(photos.content(photo) == Path(f"source/photos/{photo}.png").read_bytes() for photo in world.COUNTS)


def test_a_pycocotools_object_builds_like_its_file():
    build(saved(world.coco()), out="file")
    build(COCO("annotations.json"), out="object")
    assert questions("file") == questions("object")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.json", "A.JSON.GZ"])
def test_files_as_people_save_them(encoding, name):
    coco = world.coco({1: {"crème brûlée": 2}})
    text = ("\n" + json.dumps(coco, indent=1, ensure_ascii=False) + "\n\n").replace("\n", "\r\n").encode(encoding)
    Path(name).write_bytes(gzip.compress(text) if name.endswith("GZ") else text)
    build(name, out="built")
    assert [(row["plural"], row["answer"]) for row in rows("built", "count")] == [("crème brûlées", 2)]


def test_what_exporters_write_loosely_gives_the_same_questions():
    coco = world.coco({photo: {"crème brûlée": photo, "dog": 1} for photo in range(1, 9)})
    coco["annotations"][0]["iscrowd"] = 1
    build(saved(coco), out="strict")
    coco["licenses"] = ["CC BY"]
    coco["categories"][0]["name"] = unicodedata.normalize("NFD", "crème brûlée")
    for at, row in enumerate(coco["annotations"]):
        row.update(image_id=str(row["image_id"]), iscrowd=[0.0, "0", "false"][at % 3] if at else 1.0)
    build(saved(coco), out="loose")
    assert questions("loose") == questions("strict")


@pytest.mark.parametrize("folder", ["export", "export/images"])
@pytest.mark.parametrize(
    "written",
    ["images/{}.png", "images\\{}.png", "./images/{}.PNG", "..\\..\\label-studio\\media\\upload\\4\\{}.png"],
)
def test_label_studio_paths(written, folder, tmp_path):
    world.write(tmp_path / "export")
    shutil.move("export/photos", "export/images")
    build(saved(world.coco(file_name=written)), images=folder, out="built")
    assert world.photo_of(open_benchmark("built").photos.picture(5)) == 5


def test_lvis_v1_names_its_photos_by_url_alone():
    coco = world.coco({9: {"dog": 1}})
    coco["images"] = [{"id": 9, "coco_url": "http://images.cocodataset.org/val2017/000000000009.jpg"}]
    build(saved(coco), out="built")
    assert rows("built", "images")[0]["url"].endswith(".org/val2017/000000000009.jpg")


def test_labels_that_make_one_question_get_one_count():
    coco = world.coco({1: {"Dog": 1, "dog": 2, "dogs": 4}})
    for row in coco["annotations"]:
        row["bbox"][0] = row["id"]
    record = build(saved(coco), out="built")
    assert [row["answer"] for row in rows("built", "count")] == [7]
    assert record.merged == {"dog": "Dog", "dogs": "Dog"}


def test_numbers_saved_as_text_give_the_same_questions():
    build(saved(world.coco()), out="numbers")
    build(saved(json.loads(json.dumps(world.coco()), parse_int=str)), out="text")
    assert questions("numbers") == questions("text")


def test_text_ids():
    build(saved(world.coco({"a": {"dog": 1}, 2: {"dog": 2}})), out="built")
    assert {row["image_id"]: row["answer"] for row in rows("built", "count")} == {"a": 1, "2": 2}


@pytest.mark.parametrize(
    ("label", "singular", "plural"),
    [
        *[(name, name, name) for name in ("sheep", "skis", "scissors", "pliers")],
        ("person", "person", "persons"),
        ("knife", "knife", "knives"),
        ("mouse", "mouse", "mice"),
        ("bus", "bus", "buses"),
        ("wine glass", "wine glass", "wine glasses"),
        ("pocket_knife", "pocket knife", "pocket knives"),
        ("car_(automobile)", "car (automobile)", "cars (automobile)"),
        ("bottle of wine", "bottle of wine", "bottles of wine"),
        ("Cherries", "Cherry", "Cherries"),
        ("people", "person", "people"),
        ("geese", "goose", "geese"),
        ("狗", "狗", "狗"),
        ("type A", "type A", "type As"),
    ],
)
def test_names(label, singular, plural):
    assert subject_of(label) == (singular, plural)


def changed(key, **fields):
    coco = world.coco()
    coco[key][0].update(fields)
    return json.dumps(coco).encode()


GOOD = json.dumps(world.coco()).encode()
BAD_FILES = {
    "truncated": (GOOD[:500], "not whole, valid JSON"),
    "empty": (b"", "not whole, valid JSON"),
    "csv": (b"image,label\n1,dog\n", "not whole, valid JSON"),
    "photo": (world.encoded(world.picture(1)), "not text in UTF-8"),
    "NaN": (GOOD.replace(b'"bbox"', b'"area": NaN, "bbox"'), "not whole, valid JSON.*at 'NaN"),
    "detections": (b'[{"image_id": 1, "score": 0.9}]', "not a COCO annotation file"),
    "captions": (b'{"images": [], "annotations": [{"image_id": 1, "caption": "a"}]}', "missing required field"),
    "no rows": (b'{"images": [], "annotations": [], "categories": []}', "no annotation"),
    "unknown category": (changed("annotations", category_id=99), "unknown category id 99"),
    "unknown photo": (changed("annotations", image_id=99), "unknown photo id 99"),
    "duplicate photo": (changed("images", id=2), "duplicate photo id 2"),
    "duplicate category": (changed("categories", id=1), "duplicate category id 1"),
    "duplicate file": (changed("images", file_name="2.png"), "duplicate file_name '2.png'"),
    "nameless": (changed("categories", name=" "), "no name"),
    **{
        name: (changed("images", file_name=name), "leaves the photo folder")
        for name in ("../1.png", "a\\..\\..\\1.png", "/photos/1.png", "C:\\photos\\1.png")
    },
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause_and_nothing_is_written(kind):
    content, cause = BAD_FILES[kind]
    Path("bad.json").write_bytes(content)
    with pytest.raises(NumhalError, match=f"^bad.json.*{cause}"):
        build("bad.json", out="built")
    assert [path.name for path in Path().iterdir()] == ["bad.json"]


def test_a_cut_gzip_file():
    Path("cut.json.gz").write_bytes(gzip.compress(GOOD)[:200])
    with pytest.raises(NumhalError, match=r"cut\.json\.gz is a truncated"):
        build("cut.json.gz", out="built")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "1 of 15 photos are missing from source/photos: '7.png'"),
        (b"<html>", "7.png cannot be decoded"),
        (world.encoded(world.picture(7).resize((300, 300)), "JPEG")[:900], "7.png cannot be decoded"),
    ],
    ids=["missing", "text", "truncated"],
)
def test_the_command_names_a_bad_photo(content, cause, tmp_path):
    source = world.write(tmp_path / "source")
    photo = Path("source/photos/7.png")
    photo.write_bytes(content) if content else photo.unlink()
    process = harness.run("numhal", "build", source, "--images", "source/photos", "--out", "built")
    (message,) = process.stderr.splitlines()
    assert process.returncode == 1 and cause in message
    assert [path.name for path in Path().iterdir()] == ["source"]


def test_the_command_says_what_it_kept_and_never_overwrites():
    coco = world.coco({1: {"dog": 2, "sheep": 12}, 2: {"dog": 2, "knife": 3}})
    coco["annotations"][-1]["iscrowd"] = 1
    arguments = "build", saved(coco), "--out", "built", "--k", "1"
    shown = harness.run("numhal", *arguments).stdout
    assert "1 with a crowd, 0 not exhaustively annotated, 1 beyond k = 1" in shown
    assert "10+       1   50.0%" in shown
    again = harness.run("numhal", *arguments)
    assert again.returncode == 1 and "built already exists" in again.stderr


@pytest.mark.parametrize(("categories", "wanted"), [(25, 300), (26, 286), (500, 500)])
def test_a_photo_of_many_categories_has_few_pairs_and_each_item_in_equally_many(categories, wanted):
    items = [Item(1, 1, Subject(f"jar {at}", f"jars {at}")) for at in range(categories)]
    found = {frozenset(item.label for item in pair) for pair in sampling.pairs(items, 0)}
    assert len(found) == wanted == sampling.number_of_pairs(categories)
    assert set(Counter(label for pair in found for label in pair).values()) == {2 * wanted // categories}
