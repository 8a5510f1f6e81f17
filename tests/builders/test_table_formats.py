"""Every way to store a table gives the same questions."""

import gzip
import json
import random
import tracemalloc
from pathlib import Path

import datasets
import pandas as pd
import pytest
from PIL import Image

import numhal
from numhal.errors import NumhalError
from standins.hub import HubServer, sha1
from support import harness, world
from support.tables import answers, built, photos, png, workbook, write

ROWS = [{"image": "a.png", "object": "dog", "answer": 2}, {"image": "b.png", "object": "cat", "answer": 0}]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
EXPECTED = {"a.png/dog": 2, "b.png/cat": 0}
CSV = "image,object,answer\na.png,dog,2\nb.png,cat,0\n"
OTHER = [{"image": "c.png", "object": "dog", "answer": 9}]


@pytest.fixture(autouse=True)
def three_photos(isolated):
    photos()


def random_rows(generator):
    words = ["dogs", "cafés", '"red" cars', "cups, mugs; or|jars", "苹果", "it's"]
    return [
        {
            "image": generator.choice(["a.png", "b.png", "c.png"]),
            "question": generator.choice([None, f"How many {generator.choice(words)}\nare there?"]),
            "object": generator.choice(["dog", "person", "hot dog", None]),
            "answer": generator.choice([0, 1, 1, 2.0, 1200, 2.5, -1, None]),
            "hard": generator.choice([True, False, None]),
            "level": generator.choice([3.0, 0.1, 12, None]),
            "note": generator.choice([*words, "007", None]),
        }
        for _ in range(25)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_the_same_rows(seed):
    rows = random_rows(random.Random(seed))
    frame, dataset = pd.DataFrame(rows), datasets.Dataset.from_list(rows)
    tables = [write(f"t.{suffix}", rows) for suffix in ("csv", "tsv", "xlsx", "json", "jsonl", "parquet")]
    for orient in ("columns", "split", "index", "table"):
        frame.to_json(f"{orient}.json", orient=orient)
        tables.append(f"{orient}.json")
    frame.to_csv("pandas.csv.gz")
    frame.to_excel("pandas.xlsx")
    dataset.save_to_disk("saved")
    tables += [
        "pandas.csv.gz",
        "pandas.xlsx",
        "saved",
        frame.convert_dtypes(),
        frame.astype({"level": "float32"}),
        dataset,
    ]

    def content(table):
        made = built(table, images=".")
        # That layout of pandas names its index.
        for row in made.rows("count") + made.rows("binary"):
            row["tags"] = {name: value for name, value in (row["tags"] or {}).items() if value and name != "index"}
        left_out = {each.reason: each.rows for each in made.record.table.left_out}
        return [made.rows(config) for config in ("count", "binary", "compare")], left_out

    first = content(tables[0])
    for table in tables[1:]:
        assert content(table) == first, table


SAVED = {
    "bom.csv": CSV.encode("utf-8-sig"),
    "unicode.txt": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "sep.csv": f"sep=;\n{CSV.replace(',', ';')}",
    "bars.csv": CSV.replace(",", " | "),
    "titled.csv": f"[Draft] Counts, by image,,\n,,\n{CSV},,\n\n",
    "joined.csv": f"{CSV}\ufeff{CSV}",
    "trailing.csv": "Image , OBJECT,Answer\na.png,dog,2,\nb.png,cat,0,\n",
    "packed.json.gz": gzip.compress(json.dumps(ROWS).encode()),
    "lines.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "wrapped.json": json.dumps({"info": {"by": "me"}, "licenses": [{"id": 1}], "annotations": ROWS}),
    "splits.json": json.dumps({"train": OTHER, "test": ROWS}),
    "lists.json": json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}),
    "grid.json": json.dumps(GRID),
    "keys.jsonl": json.dumps(ROWS[0]) + "\n" + json.dumps(ROWS[1]).replace("answer", "Answer"),
}
DAMAGED = {
    "comma.csv": ("image,object,answer,side\nb.png,cat,1,x\na.png,dog,1,200,\n", "line 3 has more cells"),
    "unnamed.csv": ("image,object,answer,\na.png,dog,1,200\n", "line 2 has more cells"),
    "quote.csv": (f'{CSV}c.png,"dog,2\nc.png,cat,2', "line 4 is not valid CSV"),
    "twice.csv": ("image,object,answer,Answer\na.png,dog,1,2", "more than one column 'answer'"),
    "latin.csv": (CSV.replace("dog", "café").encode("cp1252"), "not text in UTF-8"),
    "garbled.csv": ("image,question,answer\na.png,How many arenâ€™t?,1", "for an apostrophe"),
    "empty.csv": ("", "is empty"),
    "cut.json": (json.dumps(ROWS)[:-9], "line 1 is not whole, valid JSON"),
    "cut.jsonl": (json.dumps(ROWS[0]) + "\n{", "line 2 is not whole, valid JSON"),
    "fenced.jsonl": (f"```\n{json.dumps(ROWS[0])}\n```", "is not JSON"),
    "ragged.json": ('{"image": ["a.png"], "object": [], "answer": [1]}', "different lengths"),
    "splits.json": (json.dumps({"train": OTHER, "val": ROWS}), "--split one of 'train', 'val'"),
    "text.xlsx": (CSV, "not a spreadsheet"),
    "text.parquet": (CSV, "not a whole Parquet"),
}


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def test_files_as_people_save_them():
    for name, content in SAVED.items():
        assert answers(saved(name, content)) == EXPECTED, name


def test_a_damaged_or_unclear_file_is_named_with_its_cause():
    for name, (content, cause) in DAMAGED.items():
        with pytest.raises(NumhalError, match=f"^{name}.*{cause}"):
            numhal.build(saved(name, content), out="out")
    for name in ("data/absent.csv", "data/absent.json", "absent.xlsx", "absent.parquet"):
        with pytest.raises(NumhalError, match=f"cannot read {name}: No such file"):
            numhal.build(name, out="out")
    with pytest.raises(NumhalError, match="are for tables"):
        numhal.build(world.write(Path("coco")), out="out", split="test")
    assert not Path("out").exists()


def test_workbooks():
    titled = [["Counts"], [], *([None, *row] for row in GRID), [*[None] * 6, "a note"]]
    assert answers(workbook("notes.xlsx", {"Notes": [["Read me"]], "Empty": [], "Data": titled})) == EXPECTED
    two = workbook("two.xlsx", {"May": GRID, "June": GRID[:2]})
    assert answers(two, split="june") == {"a.png/dog": 2}
    merged = workbook("merged.xlsx", {"Data": GRID}, lambda book: book["Data"].merge_cells("A2:A3"))
    assert answers(merged) == {"a.png/dog": 2, "a.png/cat": 0}
    for name, cause in {
        two: "several sheets: give --split one of 'May', 'June'",
        workbook("formula.xlsx", {"Data": [*GRID, ["c.png", "dog", "=1+1"]]}): "never calculated",
        workbook("far.xlsx", {"Data": GRID}, lambda book: book["Data"].cell(10**6, 10**4, "x")): "limit of 50,000,000",
    }.items():
        with pytest.raises(NumhalError, match=cause):
            numhal.build(name, out="out")


def embedded():
    features = datasets.Features(
        image=datasets.Image(),
        mask=datasets.Image(),
        label=datasets.ClassLabel(names=["cat", "dog"]),
        count=datasets.Value("int8"),
    )
    pictures = [{"bytes": png(n), "path": "/home/me/same.png"} for n in (1, 1, 2)]
    return datasets.Dataset.from_dict(
        {"image": pictures, "mask": pictures[::-1], "label": [1, 0, 1], "count": [2, 0, 5]}, features
    )


def seen(table, **options):
    made = built(table, **options)
    assert made.record.stored_photos == len({row["photo"] for row in made.rows("count")})
    return {
        (world.photo_of(made.photos.picture(row["image_id"])), row["category"], row["answer"])
        for row in made.rows("count")
    }


EMBEDDED = {(1, "dog", 2), (1, "cat", 0), (2, "dog", 5)}


def test_pictures_in_a_table_are_known_by_their_bytes_and_classes_by_their_names():
    dataset = embedded()
    dataset.to_parquet("t.parquet")
    splits = datasets.DatasetDict(train=dataset.select([0]), test=dataset)
    splits.save_to_disk("saved")
    datasets.load_from_disk("saved")["test"].map(lambda _: {"count": 1})
    frame = pd.DataFrame({"img": [png(1), png(1), png(2)], "class": ["dog", "cat", "dog"], "gt": [2, 0, 5]})
    opened = frame.assign(img=[world.picture(n) for n in (1, 1, 2)]).set_index("class")
    for table in (dataset, "t.parquet", splits, "saved", frame, opened):
        assert seen(table) == EMBEDDED
    assert answers(dataset) == answers(frame) and all(len(key) == len("123456789abc/dog") for key in answers(frame))
    assert seen(dataset.select([2, 0]).select([0])) == {(2, "dog", 5)}
    assert seen("saved", split="train") == {(1, "dog", 2)}
    assert built("saved").record.provenance.title.startswith("saved, test (SHA-256 ")
    with pytest.raises(NumhalError, match="the photo in row 2 of the DataFrame cannot be decoded"):
        built(frame.assign(img=[png(1), b"text", png(2)]))
    with pytest.raises(NumhalError, match="has a transform"):
        built(dataset.with_transform(lambda batch: batch))


def test_pictures_are_not_all_held_at_once():
    noise = world.encoded(Image.new("RGB", (300, 300)), "BMP")
    write("t.parquet", [{"image": noise + bytes([n]), "question": "How many?", "answer": n} for n in range(200)])
    built(write("warm.csv", ROWS))
    tracemalloc.start()
    try:
        assert len(answers("t.parquet")) == 200
        assert tracemalloc.get_traced_memory()[1] < 100 * len(noise)
    finally:
        tracemalloc.stop()


def test_folders_as_repositories_have_them():
    for number, row in enumerate(ROWS):
        write(f"repo/data/validation-0000{number}-of-00002.parquet", [row])
    write("repo/data/train-00000-of-00001.parquet", OTHER)
    with pytest.raises(NumhalError, match="several splits: give --split one of 'train', 'validation'"):
        built("repo", images=".")
    assert answers("repo", images=".", split="validation") == EXPECTED
    configs = [{"config_name": "hard", "data_files": [{"split": "test", "path": "data/train-*"}]}]
    configs += [{"config_name": "default", "data_files": [{"split": "test", "path": "data/val*"}]}]
    Path("repo/README.md").write_text(f"---\n{json.dumps({'configs': configs})}\n---\n")
    assert answers("repo", images=".") == EXPECTED
    assert answers("repo", images=".", split="hard/test") == {"c.png/dog": 9}

    for split, rows in {"train": OTHER, "test": ROWS}.items():
        photos(f"folder/{split}")
        write(
            f"folder/{split}/metadata.csv",
            [{"file_name": row["image"], "label": row["object"], "count": row["answer"]} for row in rows],
        )
    assert answers("folder") == {f"test/{key}": n for key, n in EXPECTED.items()}
    with pytest.raises(NumhalError, match="built already"):
        built(built("folder").folder)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HubServer() as server:
        for name, value in {"HF_ENDPOINT": server.url, "HF_HOME": tmp_path / "hf", "HF_HUB_DISABLE_XET": 1}.items():
            monkeypatch.setenv(name, str(value))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server


def test_tables_on_the_hub(hub, tmp_path):
    embedded().to_parquet("t.parquet")
    outside = f"---\nconfigs:\n- config_name: default\n  data_files: {tmp_path}/t.parquet\n---\n"
    repos = {
        "parquet": {
            "data/test-00000-of-00001.parquet": Path("t.parquet").read_bytes(),
            "data/train-00000-of-00001.parquet": b"unread",
        },
        "files": {
            "test/metadata.csv": CSV.encode(),
            "test/a.png": png(1),
            "test/b.png": png(2),
            "test/unread.png": b"",
        },
        "absolute": {"t.csv": CSV.replace("a.png", f"{tmp_path}/a.png").encode(), "b.png": png(2)},
        "upwards": {"t.csv": CSV.replace("a.png", "../../../../../a.png").encode(), "b.png": png(2)},
        "card": {"README.md": outside.encode(), "t.csv": CSV.encode()},
    }
    for name, files in repos.items():
        hub.repos[f"lab/{name}"] = {"private": False, "commits": {sha1(name.encode()): files}}
    hub.repos["lab/parquet"]["commits"][sha1(b"later")] = {}
    asked = []
    hub.spoil = lambda path, *right: asked.append(path) or right
    code = """
import sys, numhal
for number, name in enumerate(sys.argv[1:]):
    try:
        print(numhal.build(name, out=f"out-{number}").provenance.name)
    except numhal.NumhalError as error:
        print(error)
"""
    pinned = f"lab/parquet@{sha1(b'parquet')}"
    process = harness.run("python", "-c", code, pinned, *(f"lab/{name}" for name in [*repos, "absent"][1:]))
    said = process.stdout.splitlines()
    assert said[:2] == [f"{pinned[:20]}, test", f"lab/files@{sha1(b'files')[:8]}"], process.stderr
    assert all("1 of 2 photos are missing" in line for line in said[2:4])
    assert "has no table" in said[4] and "no file or folder, and the Hub did not give it" in said[5]
    assert sorted(path.name for path in Path().glob("out-*")) == ["out-0", "out-1"]
    assert not [path for path in asked if "train" in path or "unread" in path]
