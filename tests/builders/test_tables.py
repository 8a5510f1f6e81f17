"""What a table's columns, rows and paths mean."""

import datetime
import hashlib
from pathlib import Path

import pytest

import numhal
from numhal.builders import sample
from numhal.builders.sources import table_parts
from numhal.builders.sources.source import PhotoFile, Source
from numhal.builders.summary import summary
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol.records import Item
from support import harness, offline, world
from support.tables import answers, built, photos, write

DOGS = "How many dogs?"


@pytest.fixture(autouse=True)
def three_photos(isolated):
    photos()


def table(text, name="t.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def refused(given, cause, **options):
    with pytest.raises(NumhalError, match=cause):
        numhal.build(given, out="refused", **options)
    assert not list(Path().glob("*refused*"))


def test_the_command_says_what_it_did_and_the_set_can_be_scored():
    rows = "a.png,dog,2,left\na.png,Dogs,2,x\na.png,cat,0,\nb.png,dogs,many,\n"
    rows += "c.png,cat,1,\nc.png,cats,3,\n,cat,1,\nb.png,,4,\n"
    process = harness.run(
        "numhal",
        "build",
        table(f"image,what,n,side\n{rows}"),
        "--out",
        "out",
        "--column",
        "answer=n",
        "--column",
        "object=what",
    )
    checksum = hashlib.sha256(Path("t.csv").read_bytes()).hexdigest()
    assert process.stdout.partition("\n\n")[0].splitlines() == [
        f"Source   t.csv (SHA-256 {checksum[:8]})",
        "Read     8 rows",
        "Columns  image=image, answer=n, object=what",
        "Tags     side",
        "Merged   'cats' into 'cat'",
        "Merged   'dog' into 'Dogs'",
        "Left out 1 row whose answer is no count",
        "           line 5: 'many'",
        "Left out 1 row without an image",
        "           line 8: 'cat'",
        "Left out 1 row without an object",
        "           line 9: 'b.png'",
        "Left out 1 row already given above",
        "           line 3: 'a.png/Dogs', as in line 2",
        "Left out 2 rows that contradict each other",
        "           line 6: 'c.png/cat' is 1",
        "           line 7: 'c.png/cat' is 3",
        "Kept     2 items",
        "Rows     2 count, 2 binary, 1 compare",
        "Photos   1, stored in the folder",
    ]
    card = Path("out/README.md").read_text()
    assert not [word for word in ("COCO", "boxes", "k = ", "own_words") if word in card]
    numhal.write_questions("q.jsonl", data="out", tasks=["numhal_count"])
    replies = offline.write("r.jsonl", offline.answer(lambda _, prompt: "2" if "Dogs" in prompt else "0", "q.jsonl"))
    assert numhal.score(replies, data="out").tasks["numhal_count"].metrics["accuracy"].value == 1


def test_a_csv_of_questions_is_built_without_the_slow_imports_of_other_inputs():
    table(f"image,question,answer,side\na.png,{DOGS},2,left")
    code = "import sys, numhal; numhal.build('t.csv', out='out'); print(*sys.modules)"
    loaded = set(harness.run("python", "-c", code).stdout.split())
    assert "pyarrow" in loaded and not loaded & {"datasets", "inflect", "python_calamine"}


def test_a_question_is_asked_in_its_own_words_and_its_object_is_only_a_category():
    rows = 'a.png,"<image>\nHow many dogs are brown\0",dog,1\na.png,,dog,3\nb.png,,cat,2\nc.png,#REF!,cat,2'
    found = {row["id"]: row for row in built(table(f"image,question,object,answer\n{rows}")).rows("count")}
    assert len(found) == 3
    brown = found["a.png/How many dogs are brown?"]
    assert (brown["category"], brown["singular"], found["a.png/dog"]["plural"]) == ("dog", None, "dogs")
    # A category beside questions may be their kind.
    assert list(answers(table(f"image,question,category,answer\n{rows}"))) == [brown["id"]]


def test_a_question_in_our_wording_is_the_same_as_its_object():
    rows = "a.png,How many dogs are there in this picture?,,1\na.png,,dog,3\nb.png,,cat,2\n"
    assert answers(table(f"image,question,object,answer\n{rows}")) == {"b.png/cat": 2}


COUNTS = {
    3: [3, 3.0, " 3 ", "3.0", "3.", "+3", "03", "Three", "three.", "３", "3.000000e+00"],
    0: [0, "0", "zero", "0.000"],
}
COUNTS |= {1200: ["1,200", "1 200", "1'200", "1,200.00", "twelve hundred"], 21: ["twenty-one"]}
NO_COUNTS = [
    "many",
    2.5,
    "2.5",
    2.125,
    -1,
    "-1",
    "",
    None,
    True,
    "true",
    "no",
    "None",
    "2024-01-02",
    "3-4",
    "10+",
    "3 or 4",
]
NO_COUNTS += ["1.2E+03", "50%", [3], {"n": 3}, 10**30, "9" * 5000, float("nan"), float("inf"), "1,20", "one of them"]


def test_answers_as_people_write_them():
    cells = [(cell, count) for count, cells in COUNTS.items() for cell in cells] + [(cell, None) for cell in NO_COUNTS]
    for left_out in ("1,20", "1,200"):
        kept = [each for each in cells if each[0] != left_out]
        rows = [{"image": "a.png", "question": f"How many {at}?", "answer": cell} for at, (cell, _) in enumerate(kept)]
        made = built(write("t.jsonl", rows))
        expected = {f"How many {at}?": count for at, (_, count) in enumerate(kept) if count is not None}
        assert {row["own_words"]: row["answer"] for row in made.rows("count")} == expected
        assert made.record.table.left_out[0].rows == len(kept) - len(expected)


def test_a_spreadsheets_dates_and_truth_values_are_no_counts():
    cells = [2, datetime.date(2024, 3, 4), True, "#DIV/0!"]
    made = built(
        write("t.xlsx", [{"image": "a.png", "question": f"Q{at}?", "answer": x} for at, x in enumerate(cells)])
    )
    assert made.record.table.left_out[0].named == ["row 3: '2024-03-04'", "row 4: 'true'", "row 5: empty"]


@pytest.mark.parametrize(("first", "second"), [("1.200", "3"), ("1.000", "3"), ("1,200", "2,5"), ("1,000", "3,000")])
def test_a_mark_that_may_mean_two_things_is_refused(first, second):
    refused(table(f"image;object;answer\na.png;dog;{first}\nb.png;dog;{second}"), f"line 2 has the answer '{first}'")


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("File Name,Query,Ground-Truth", f"a.png,{DOGS},2", DOGS),
        ("img,class,gt", "a.png,dog,2", "dog"),
        ("imagePath,label,count", "a.png,dog,2", "dog"),
        ("photo,prompt,label", f"a.png,{DOGS},2", DOGS),
        ("filename,object,label", "a.png,dog,2", "dog"),
        ("image,text,question,number", f"a.png,two dogs,{DOGS},2", DOGS),
        ("image,image_id,question,prompt,answer,count", f"a.png,7,{DOGS},Say.,two,2", DOGS),
        ("image,question,category,class,target,answer", f"a.png,{DOGS},x,y,dog,2", DOGS),
    ],
)
def test_usual_names_of_columns(header, row, expected):
    assert answers(table(f"{header}\n{row}")) == {f"a.png/{expected}": 2}


@pytest.mark.parametrize(
    ("text", "cause", "columns"),
    [
        (
            f"image,question,answer,gt\na.png,{DOGS},3,2",
            "--column answer=answer or --column answer=gt",
            {"answer": "GT"},
        ),
        ("image,object,count,label\na.png,dog,2,17", "answer=count or --column answer=label", {"answer": "count"}),
        ("image,class,category,count\na.png,dog,pet,2", "could each be the object", {"object": "class"}),
        ("img,photo,object,count\nb.png,a.png,dog,2", "could each be the image", {"image": "photo"}),
        (f"image,query,prompt,count\na.png,{DOGS},Say.,2", "could each be the question", {"question": "query"}),
        ("image,prompt,count\na.png,dog,2", "objects or questions", {"object": "prompt"}),
        (f"image,text,category,count\na.png,{DOGS},hard,2", "--column question=text", {"question": "text"}),
        ("image,text,number,of\na.png,two dogs,2,dog", "no column for the question.*'text'", {"object": "of"}),
        ("image,object,n\na.png,dog,2", "no column for the answer.*--column answer=NAME", {"answer": "n"}),
        ("pic,object,count\na.png,dog,2", "no column for the image", {"image": "pic"}),
        ("image,question,object,count\na.png,,dog,2\nb.png,Why?,dog,x", None, {"question": ""}),
    ],
)
def test_an_option_settles_what_names_leave_open(text, cause, columns):
    if cause:
        refused(table(text), cause)
    assert answers(table(text), columns=columns) in ({"a.png/dog": 2}, {f"a.png/{DOGS}": 2})


@pytest.mark.parametrize(
    ("rows", "cause", "options"),
    [
        ("a.png,same,2", "line 2 has the object 'same'", {}),
        ("a.png,17,2", "line 2 has '17' for its object", {}),
        ("a.png,dog,many", "no row can be used: 1 whose answer is no count .line 2: 'many'", {}),
        ("", "no row can be used", {}),
        ("https://example.org/a.png,dog,2", "line 2 has a URL.*download", {}),
        ("a.png,dog,2\nz.png,dog,2", "1 of 2 photos are missing.*z.png .line 3.*--images", {}),
        ("t.csv,dog,2", "t.csv cannot be decoded", {}),
        ("a.png,dog,2", "no column 'n'", {"columns": {"answer": "n"}}),
        ("a.png,dog,2", "and not 'anser'", {"columns": {"anser": "n"}}),
        ("a.png,dog,2", "leave out --split", {"split": "test"}),
        ("a.png,dog,2", "nowhere is not a folder", {"images": "nowhere"}),
    ],
)
def test_refusals(rows, cause, options):
    refused(table(f"image,object,answer\n{rows}"), cause, **options)


def test_limits(monkeypatch):
    name = table("image,object,answer\na.png,dog,2\na.png,cat,2\na.png,sheep,2")
    monkeypatch.setattr(sample, "MOST_COMPARISONS", 2)
    refused(name, "3 comparisons, over the limit")
    monkeypatch.setattr(table_parts, "MOST_ROWS", 2)
    refused(name, "limit of 2 rows")
    refused(table(f"image,question,answer\na.png,{'a' * 10_001},2"), "limit of 10,000 characters")


def test_every_row_is_kept_unless_k_is_given():
    photos(names=[f"{n}.png" for n in range(30)])
    photos("more", [f"{n}.png" for n in range(30)])
    name = table("image,object,answer\n" + "".join(f"{at}{n}.png,dog,1\n" for n in range(30) for at in ("", "more/")))
    assert len(answers(name)) == 60
    assert "Dropped  55 beyond k = 5" in summary(built(name, k=5).record)


def test_other_columns_are_tags():
    row = {"image": "a.png", "object": "dog", "answer": 1, "Is Hard": True, "level": 3.0, "occlusion": "None"}
    made = built(
        write("t.parquet", [{**row, "mask": b"x", "notes": "x" * 201, "raw": "/home/me/a.raw", "empty": None}])
    )
    assert made.rows("count")[0]["tags"] == {"is_hard": "true", "level": "3", "occlusion": "None"}
    assert set(made.record.table.untagged) == {"mask", "notes", "raw"} and "No tag   from mask" in summary(made.record)


def test_paths_of_every_kind_give_names_without_an_absolute_path(tmp_path):
    photos("set", ["in/a.png"])
    photos("private", ["x/1.png", "y/1.png", "2.png"])
    paths = [tmp_path / "set/in/a.png", "in\\A.PNG", "./in/a.png", "../private/2.png", tmp_path / "private/2.png"]
    paths += [tmp_path / "private/x/1.png", tmp_path / "private/y/1.png"]
    rows = [{"image": path, "object": "dog", "answer": 1, "mask": f"['{tmp_path}/m.png']"} for path in paths]
    rows += [{**rows[0], "object": ""}, {**rows[0], "answer": tmp_path / "shifted.png"}]
    made = built(write(tmp_path / "set/t.csv", rows))
    assert set(made.photos) == {"in/a.png", "2.png", "x/1.png", "y/1.png"}
    assert world.photo_of(made.photos.picture("y/1.png")) == 2
    stored = [made.table(config).to_pylist() for config in ("count", "binary", "images")]
    stored += [(made.folder / name).read_text() for name in ("README.md", "numhal.json")]
    assert tmp_path.name not in str(stored)


def test_paths_of_another_machine_are_found_by_their_ends():
    photos("photos", ["val/1.png", "2.png"])
    rows = "image,object,answer\n/content/data/val/1.png,dog,1\nC:\\Users\\me\\2.png,dog,2\n"
    assert answers(table(rows), images="photos") == {"val/1.png/dog": 1, "2.png/dog": 2}
    refused(table(f"{rows}/content/train/2.png,cat,2"), "would both be", images="photos")


def test_ids_alone_find_their_photos():
    photos("photos", ["42.jpg", "val2014/COCO_val2014_000000000007.jpg", "000009.png"])
    Path("photos/42.txt").touch()
    name = write("t.xlsx", [{"image_id": n, "question": DOGS, "answer": n} for n in (42, 7, 9)])
    found = {key.removesuffix(f"/{DOGS}"): n for key, n in answers(name, images="photos").items()}
    assert found == {"42.jpg": 42, "val2014/COCO_val2014_000000000007.jpg": 7, "000009.png": 9}
    refused(name, "--images")
    photos("photos", ["masks/42.png"])
    refused(name, "'42' could be any of '42.jpg', 'masks/42.png'", images="photos")


def test_cocos_photos_are_linked_where_none_is_at_hand():
    made = built(table("image,object,answer\nval2014/COCO_val2014_000000000042.jpg,dog,1"))
    assert made.rows("count")[0]["photo"] == "coco:42" and "taken from COCO" in summary(made.record)
    refused(table("image,object,answer\nblurred/COCO_val2014_000000000042.jpg,dog,1"), "missing")


def test_a_public_set_with_links_to_the_hub_does_not_speak_of_coco():
    source = Source(
        name="Shelves",
        location="Shelves",
        provenance=Provenance("public", "Shelves", "0" * 64),
        items=[Item(1, 2, question=DOGS)],
        photo_ids=[1],
        photo=lambda _: PhotoFile("1.png", url="hf://datasets/lab/shelves/1.png"),
        k=0,
        is_published=True,
        info={"contributor": "The lab"},
    )
    made = built(source)
    said = summary(made.record) + (made.folder / "README.md").read_text()
    assert made.title == "Shelves" and "The lab" in said and "taken from the Hugging Face Hub" in said
    assert not [word for word in ("COCO", "pairs", "crowd", "k = ") if word in said]


def test_real_questions_with_ids_and_answers_that_are_not_all_counts(real_data):
    rows = [row for row in offline.lines(real_data / "counting/vqav2_how_many_val2014.jsonl") if row["held"]]
    made = built(write("vqa.jsonl", rows), images=real_data / "coco")
    gold = {(row["image_id"], int(row["answer"])) for row in rows if row["answer"].isdigit()}
    assert {(int(row["image_id"][-16:-4]), row["answer"]) for row in made.rows("count")} == gold
    refused(real_data / "counting/countbenchqa.jsonl", "line 1 has a URL")


def test_a_table_is_told_from_box_labels_by_its_header():
    text = Path(table("image,question,answer\na.png,How many dogs? Answer briefly.,2")).read_text()
    for name in ("test.txt", "labels.txt"):
        Path(name).write_text(text)
        assert numhal.build(name, out=f"{name}.built").rows["count"] == 1
    Path("both").mkdir()
    for name, content in {"metadata.csv": text, "a.txt": "0 0.5 0.5 0.2 0.2"}.items():
        Path("both", name).write_text(content)
    refused("both", "has both box labels and the table metadata.csv")
