"""YOLO, Pascal VOC and Open Images labels give the counts that COCO's form gives, or a refusal."""

import json
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from numhal.builders.build import build
from numhal.builders.named_sets import open_benchmark
from numhal.builders.sources.box_labels import is_box_labels, read_box_labels
from numhal.builders.sources.coco import read_coco
from numhal.data.pictures import ORIENTATION
from numhal.errors import NumhalError
from support.box_labels import HEADER, WRITERS, coco, open_images, put, voc_file, voc_object, yolo

PETS = {"a": [("cat", 10, 20, 30, 40), ("dog", 0, 0, 50, 50), ("dog", 100, 50, 100, 50)], "b": [("dog", 5, 5, 9, 9)]}
ONE, TWO = "0 .5 .5 .2 .2\n", "0 .5 .5 .2 .2\n0 .2 .2 .1 .1\n"
CAT = voc_object("cat", 1, 2, 3, 4)
DARKNET = {"classes.txt": "cat\ndog\n", "a.jpg": None, "a.txt": ONE}
each_format = pytest.mark.parametrize("write", WRITERS)


def read(path=".", images=None):
    assert is_box_labels(Path(path))
    return read_box_labels(Path(path), images and Path(images))


def counts(source):
    return {(item.image_id, item.category): item.count for item in source.items}


def boxes(source):
    return {(item.image_id, item.category): list(item.boxes) for item in source.items}


def table(*rows):
    return "\n".join([HEADER, *rows, ""])


def row(label, left=0.1, photo="a", group=0, depiction=0, confidence=1, source="xclick"):
    return f"{photo},{source},{label},{confidence},{left},0.9,0.1,0.5,0,0,{group},{depiction},0"


@pytest.mark.parametrize("seed", range(15))
def test_all_formats_give_the_same_items(seed):
    draw, photos = random.Random(seed), {}
    for number in range(draw.randint(2, 8)):
        labels = draw.choices(
            ["cat", "dog", "Dogs", "pocket_knife", "no", "café au lait"], k=draw.randint(not number, 9)
        )
        rows = [(label, *(draw.randint(0, 100) / 2 for _ in "xy"), draw.randint(0, 20), 7) for label in labels]
        photos[f"p{number}"] = rows + draw.sample(rows, len(rows) // 3)
    wanted = read_coco(coco(photos, "coco"))
    for write in WRITERS:
        source = read(write(photos, write.__name__))
        assert (counts(source), boxes(source)) == (counts(wanted), boxes(wanted))
        assert (source.screening, source.merged, source.labelled_by) == (wanted.screening, wanted.merged, None)


@each_format
def test_a_build_stores_the_photos_and_records_no_path(write, tmp_path):
    source = read(write(PETS, "here/pets"))
    record = build(source, images=source.photo_folder, out="built")
    assert (record.answers, record.stored_photos) == ({1: 2, 2: 1}, 2)
    assert not any(str(tmp_path) in Path("built", name).read_text() for name in ("README.md", "numhal.json"))
    assert read(shutil.copytree("here/pets", "there/pets")).provenance == source.provenance
    renamed = {name: [("cow" if each[0] == "cat" else each[0], *each[1:]) for each in PETS[name]] for name in PETS}
    for other in (renamed, PETS | {"b": PETS["a"]}):
        assert read(write(other, "there/pets")).provenance.sha256 != source.provenance.sha256


@each_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_users_save_them(write, encoding):
    wanted = boxes(read(write(PETS, "clean")))
    for file in [each for each in write(PETS, "saved").rglob("*") if each.is_file()]:
        if file.suffix != ".jpg":
            file.write_bytes(("\r\n" + file.read_text().replace("\n", "\r\n\r\n")).encode(encoding))
        put({".DS_Store": b"\0\xff", f"._{file.name}": b"\0\xff", f"__MACOSX/{file.name}": b"\0\xff"}, file.parent)
        file.rename(
            file.with_suffix(file.suffix.upper()) if file.suffix == ".jpg" else file.with_name(file.name.upper())
        )
    assert boxes(read("saved")) == wanted


@each_format
def test_labels_without_a_photo_are_left_out_aloud(write, capsys):
    next(write(PETS, "pets").rglob("b.jpg")).unlink()
    assert counts(read("pets")) == {("a", "cat"): 1, ("a", "dog"): 2}
    assert "leaving out 1 " in capsys.readouterr().err


@each_format
def test_photos_that_lie_elsewhere(write):
    next(write(PETS, "pets").rglob("a.jpg")).parent.rename("elsewhere")
    with pytest.raises(NumhalError, match="--images"):
        read("pets")
    assert build(read("pets", "elsewhere"), images="elsewhere", out="built").stored_photos == 2


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"coco.json": '{"images": []}'}, "coco.json"),
        ({"t.csv": "image,question,answer\na.jpg,How many cats?,2\n"}, "t.csv"),
        ({"t.xlsx": b"PK\3\4\xff"}, "t.xlsx"),
        ({"t.parquet": b"PAR1\xff"}, "t.parquet"),
        ({"train/metadata.csv": "file_name,question,answer\n", "train/a.jpg": None, "train/a.txt": "2 cats"}, "."),
        ({"dataset_info.json": "{}", "data-00000-of-00001.arrow": b"\xff", "README.md": "# Cats"}, "."),
        ({"test.txt": "image\tquestion\tanswer\na.jpg\tHow many cats?\t2\n"}, "test.txt"),
        ({}, "missing.yaml"),
    ],
)
def test_other_sources_are_not_taken_for_box_labels(files, path):
    assert not is_box_labels(put(files) / path)


def splits(labels, images):
    return {
        **{f"{labels.format(split)}/a.txt": text for split, text in (("train", ONE), ("valid", TWO), ("test", ONE))},
        **{f"{images.format(split)}/a.jpg": None for split in ("train", "valid", "test")},
    }


@pytest.mark.parametrize(
    ("labels", "images", "stated"),
    [
        ("labels/{}", "images/{}", "path: /content/pets\nval: images/valid\nnames:\n  1: dog\n  0: cat"),
        ("{}/labels", "{}/images", "val: ../valid/images\nnc: 2\nnames: ['cat', 'dog']"),
        ("{}", "{}", "val: ['C:\\pets\\valid']\nnames: [cat]"),
        ("{}_labels", "{}_images", "names: [cat]"),
    ],
)
def test_the_validation_split_is_read_unless_another_is_named(labels, images, stated, capsys):
    put(splits(labels, images) | {"data.yaml": stated, "README.roboflow.txt": "Pets"}, "pets")
    for path, photos in (("pets", None), ("pets/data.yaml", None), ("pets", "pets")):
        source = read(path, photos)
        assert counts(source) == {("a", "cat"): 2}
        assert (
            source.photo_folder / source.photo("a").file_name
            == Path("pets", images.format("valid"), "a.jpg").absolute()
        )
        assert "That is the split val" in capsys.readouterr().err
    assert counts(read(f"pets/{labels.format('test')}")) == {("a", "cat"): 1}


def test_another_splits_photo_of_the_same_name_is_never_taken():
    put(splits("labels/{}", "images/{}") | {"classes.txt": "cat"})
    shutil.rmtree("images/valid")
    for images in (None, "images", "images/train"):
        with pytest.raises(NumhalError, match="has a photo of its name"):
            read("labels/valid", images)


@pytest.mark.parametrize("val", ["images/kept", "lists/kept.txt"])
def test_a_yaml_file_says_which_split_is_for_validation(val):
    files = {
        f"{kind}/{split}/a.{ending}": text
        for split, rows in (("fit", ONE), ("kept", TWO))
        for kind, ending, text in (("images", "jpg", None), ("labels", "txt", rows))
    }
    put(files | {"lists/kept.txt": "./images/kept/a.jpg\n"}, "pets")
    put({"configs/pets.yaml": f"path: ../pets\nval: {val}\nnames: [cat]"})
    assert counts(read("configs/pets.yaml")) == {("a", "cat"): 2}


def test_lists_of_photos_are_splits():
    files = {f"Annotations/{name}.xml": voc_file(CAT) for name in "abc"} | {
        f"JPEGImages/{name}.jpg": None for name in "abc"
    }
    lists = {"Main/train": "a", "Main/val": "b", "Main/trainval": "a\nb", "Main/cat_val": "c  1", "Layout/val": "c"}
    put(
        files | {f"ImageSets/{name}.txt": text for name, text in lists.items()} | {"SegmentationClass/b.png": None},
        "voc",
    )
    for path, photos in {"": "b", "ImageSets/Main/train.txt": "a", "Annotations": "abc"}.items():
        assert "".join(read(Path("voc", path)).photo_ids) == photos
    files = {"obj/a.jpg": None, "obj/b.jpg": None, "obj/a.txt": ONE, "obj/b.txt": TWO, "obj.names": "cat"}
    put(files | {"train.txt": "data/obj/a.jpg", "valid.txt": "data\\obj\\b.jpg"}, "darknet")
    assert counts(read("darknet")) == counts(read("darknet/obj.names")) == {("b", "cat"): 2}


def test_each_folder_has_its_own_classes_and_links_are_followed():
    put(DARKNET, "pets/monday")
    put(DARKNET | {"classes.txt": "0: dog\n1: cat\n"}, "away")
    Path("pets/tuesday").symlink_to("../away")
    Path("pets/monday/loop").symlink_to("..")
    assert counts(read("pets")) == {("monday/a.jpg", "cat"): 1, ("tuesday/a.jpg", "dog"): 1}


@pytest.mark.parametrize(
    ("line", "more", "is_detected"),
    [
        ("0.0 .2 .4 .2 .4", "", False),
        ("0\t.2\t.4\t.2\t.4\t.9", "", True),
        ("0 .1 .2 .3 .2 .2 .6", "", False),
        ("0 .2 .2 .3 .4 .2 .6 .1 .4", "", False),
        ("0 .2 .2 .3 .4 .2 .6 .1 .4 .9", "", True),
        ("0 .2 .4 .2 .4 .25 .3 2 0 0 0", "kpt_shape: [2, 3]", False),
    ],
)
def test_each_kind_of_yolo_row_is_one_box(line, more, is_detected):
    source = read(put({"data.yaml": f"names: [cat]\n{more}", "a.jpg": None, "a.txt": line}))
    assert boxes(source) == {("a", "cat"): [(20, 20, 40, 40)]} and bool(source.labelled_by) == is_detected


def test_doubtful_rows_and_photos_without_rows_give_no_count_and_no_absence():
    rows = "0 .5 .5 .2 .2 .9\n1 .5 .5 .2 .2 .9\n1 .2 .2 .2 .2 .3"
    source = read(put(DARKNET | {"a.txt": rows, "empty.txt": "", "empty.jpg": None, "unlabelled.jpg": None}))
    assert counts(source) == {("a", "cat"): 1} and list(source.inventory.annotated) == ["a"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_boxes_are_on_the_upright_photo(orientation, ending):
    stored, exif = Image.new("L", (200, 100)), Image.Exif()
    stored.paste(255, (16, 8, 64, 32))
    exif[ORIENTATION] = orientation
    stored.save(f"a.{ending}", exif=exif, quality=100)
    stored.info["exif"] = exif.tobytes()
    left, top, right, bottom = ImageOps.exif_transpose(stored).getbbox()
    box = left, top, right - left, bottom - top
    files = {
        "a.txt": f"0 {(left + right) / 200} {(top + bottom) / 400} {box[2] / 100} {box[3] / 200}",
        "a.xml": voc_file(voc_object("cat", 16, 8, 48, 24)),
        "annotations/a.xml": voc_file(voc_object("cat", *box), size=(100, 200)),
    }
    put(files | {"classes.txt": "cat"})
    for source in map(read, files):
        assert boxes(source) == {("a", "cat"): [box]} and source.photo("a")[1:3] == (100, 200)


def test_voc_objects():
    hand = voc_object("hand", 1, 1, 2, 2).replace("object>", "part>")
    crowd = "<attributes><attribute><name>iscrowd</name><value>True</value></attribute></attributes>"
    text = voc_file(
        voc_object("person", 1.5, 2.25, 30, 40, hand),
        voc_object("\n person ", 9, 9, 9, 9, "<difficult>1</difficult><truncated>1</truncated>"),
        voc_object("cow", 1, 1, 9, 9, crowd),
        voc_object("dog", 1, 1, 9, 9, "<score>0.2</score>"),
        CAT,
        voc_object("cat", 9, 9, -5, 5),
        size=(0, 0),
    )
    source = read(put({"a.xml": text, "a.png": None}))
    assert boxes(source) == {("a", "person"): [(1.5, 2.25, 30, 40), (9, 9, 9, 9)]}
    assert source.photo("a")[:3] == ("a.png", 200, 100)


def test_open_images_rows_that_leave_a_count_unknown():
    unsure = {
        "Cow": {"group": 1},
        "Dog": {"depiction": 1},
        "Hen": {"group": -1},
        "Pig": {"confidence": 0.2},
        "Fox": {"source": "activemil"},
    }
    rows = [each for label, how in unsure.items() for each in (row(label), row(label, 0.2, **how))]
    source = read(put({"boxes.csv": table(row("Cat"), *rows), "a.jpg": None}))
    assert counts(source) == {("a", "Cat"): 1}
    assert counts(read(put({"boxes.csv": table(row("Cat", group=-1, depiction=-1))}))) == {("a", "Cat"): 1}


@pytest.mark.parametrize("described", ["/m/0c,Cat", "Id;Name\n/M/0C;Cat", "Cat\t/m/0c", '7,,"/m/0c",Cat,a pet'])
def test_class_descriptions_as_spreadsheets_save_them(described):
    put({"boxes.csv": table(row("/m/0c")), "oidv7-class-descriptions-boxable.csv": described, "a.jpg": None})
    assert counts(read()) == {("a", "Cat"): 1}


def test_open_images_never_says_that_a_category_is_absent():
    photos = {name: [(f"{name} {kind}", 1, 1, 5, 5) for kind in ("cup", "hat", "pen")] for name in ("red", "blue")}
    for write, asked in ((yolo, True), (open_images, False)):
        source = read(write(photos, write.__name__))
        record = build(source, images=source.photo_folder, out=f"{write.__name__} built")
        assert bool(record.rows["pope_random"]) == bool(record.rows["zero"]) == asked
        assert bool(source.inventory.contents("red").absent) == asked


def test_a_class_is_not_counted_beside_a_narrower_one(capsys):
    names = {"/m/01g317": "Person", "/m/04yx4": "Man", "/m/0a": "Animal", "/m/0d": "Dog", "/m/0t": "Tail"}
    described = "LabelName,DisplayName\n" + "".join(f"{mid},{name}\n" for mid, name in names.items())
    put({"labels/detections.csv": table(*map(row, names)), "metadata/classes.csv": described, "data/a.jpg": None})
    assert {label for _, label in counts(read())} == {"Man", "Animal", "Dog", "Tail"}
    assert "hierarchy.json" in capsys.readouterr().err
    dog = {"LabelName": "/m/0d", "Part": [{"LabelName": "/m/0t"}]}
    animal = {"LabelName": "/m/0a", "Subcategory": [{"LabelName": "/m/0m", "Subcategory": [dog]}]}
    put({"metadata/hierarchy.json": json.dumps({"LabelName": "/m/0", "Subcategory": [animal]})})
    assert {label for _, label in counts(read("labels/detections.csv"))} == {"Man", "Dog", "Tail"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": ONE + "2 .5 .5 .1 .1"}, r"a\.txt, line 2: class 2 has no name"),
        ({"a.txt": ONE + "-1 .5 .5 .1 .1"}, "class -1 has no name"),
        ({"a.txt": ONE + "0.5 .5 .5 .1 .1"}, r"class 0\.5 has no name"),
        ({"a.txt": ONE + "0 .5 .5"}, "line 2: a YOLO row is"),
        ({"a.txt": ONE + "0 .5 .5 nan .1"}, "line 2: a YOLO row is"),
        ({"a.txt": ONE + "0 0,5 0,5 0,1 0,1"}, "line 2: a YOLO row is"),
        ({"a.txt": "0 50 50 20 20"}, "from 0 to 1"),
        ({"a.txt": "0 .9 .5 .5 .2 .2"}, "must be the last"),
        ({"a.txt": TWO.replace("\n", " ")}, "several boxes"),
        ({"a.png": None}, r"a\.txt fits several photos"),
        ({"a.jpg": "text"}, r"a\.jpg cannot be decoded"),
        ({"labels/a.txt": TWO}, "both label"),
        ({"classes.txt": "0\n1\n"}, "numbers for names"),
        ({"classes.txt": "cat\n\ndog\ncow"}, r"classes\.txt has a blank line"),
        ({"data.yaml": "names: [dog, cat]"}, "name the classes differently"),
        ({"data.yaml": "nc: 3\nnames: [cat, dog]"}, "nc: 3 and 2 names"),
        ({"data.yaml": "names: [cat, dog"}, r"data\.yaml is not the YAML file"),
        ({"data.yaml": "names:\n  0: cow\n  0: cat\n  1: dog"}, "a class number twice"),
        ({"train/b.txt": ONE, "train/b.jpg": None}, "none is called val or test"),
        ({"a.xml": voc_file(CAT)[:-9]}, r"a\.xml is not whole, valid XML"),
        ({"a.xml": voc_file(CAT.replace("cat", ""))}, "object 1 has no <name>"),
        ({"a.xml": voc_file(CAT.replace(">1<", "><"))}, "object 1 needs numbers"),
        ({"a.xml": voc_file(CAT.replace("</object>", "<bndbox/></object>"))}, "<bndbox> without an <object>"),
        ({"a.xml": voc_file(f"<group>{CAT}</group>")}, "<bndbox> without an <object>"),
        ({"val.txt": "gone.jpg\rlost.jpg"}, r"val\.txt lists no photo"),
        ({"b.csv": table()}, "a header and no boxes"),
        ({"b.csv": table(row("/m/0x"))}, r"b\.csv has no name for '/m/0x'"),
        ({"b.csv": table(row("Cat"), row("Cat", photo=""))}, "line 3 lacks a cell"),
        ({"b.csv": table(row("Cat"), row("Cat")[:-6])}, "line 3 lacks a cell"),
        ({"b.csv": table(row("Cat", 40))}, "from 0 to 1"),
        ({"b.csv": table(row("Cat", "x"))}, "line 2: its xmin is not a number"),
        ({"b.csv": table(row("Cat")), "c.csv": table(row("Cat"))}, "name one of"),
    ],
)
def test_bad_labels_are_refused_with_the_file_and_the_cause(files, message):
    with pytest.raises(NumhalError, match=message):
        read(put(DARKNET | files, "pets"))


def test_class_numbers_without_names_are_refused():
    with pytest.raises(NumhalError, match="nothing names them"):
        read(put({"a.txt": ONE, "a.jpg": None}, "in/my/pets"))


@each_format
def test_build_knows_each_format_from_its_folder(write):
    write(PETS, Path("pets"))
    build("pets", out="built")
    found = {(row["category"], row["answer"]) for row in open_benchmark("built").rows("count")}
    assert found == {("cat", 1), ("dog", 2), ("dog", 1)}
