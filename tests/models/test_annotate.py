"""`numhal annotate`, from a folder of photos to a report that says model-labelled."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_runs import spy
from typer.testing import CliRunner

from numhal.builders.build import build
from numhal.builders.detections import Detected, Detection, Thresholds, coco_file
from numhal.builders.named_sets import open_benchmark
from numhal.cli.main import app
from numhal.errors import NumhalError
from numhal.models.annotate import annotate
from numhal.models.detector import Detector
from numhal.reports.leaderboard import leaderboard
from numhal.reports.report import write_report
from numhal.reports.scoring import score
from numhal.reports.submit import submit
from numhal.reports.text_tables import scores_table
from standins import tiny
from support import harness, world
from support.launch import limited

ALL_BOXES = Thresholds(0.02, 0.02)


def test_a_doubtful_box_voids_a_count_and_an_absence():
    scores = {"dog": [0.99, 0.98, 0.1], "cat": [0.99, 0.5], "car": [0.5], "bus": [0.1]}
    boxes = [Detection(name, score, (0, 0, 5, 5)) for name, each in scores.items() for score in each]
    coco = coco_file({"a.png": Detected(9, 9, boxes)}, [*scores, "kite"], "some/detector", Thresholds(0.9, 0.2))
    Path("a.json").write_text(json.dumps(coco))
    build("a.json", out="built")
    assert [(row["category"], row["answer"]) for row in open_benchmark("built").rows("count")] == [("dog", 2)]
    (row,) = open_benchmark("built").rows("caption")
    assert (row["present"], row["absent"]) == (["cat", "dog"], ["kite"])


@pytest.fixture
def photos():
    Path("photos/more").mkdir(parents=True)
    for photo in range(1, 5):
        world.picture(photo).save(f"photos/{'more/' * (photo % 2)}{photo}.PNG")
    return Path("photos")


def test_a_detector_with_unused_weights_loads_and_says_so(photos, capsys):
    file = tiny.save_detector(Path("detector")) / "model.safetensors"
    save_file(load_file(file) | {"auxiliary_head.weight": torch.ones(2)}, file)
    assert annotate(photos, out="a.json", detector="detector").photos == 4
    said = capsys.readouterr().err
    assert "'auxiliary_head.weight'. Going on without them" in said and "allow_unused_weights" not in said


def test_it_skips_what_it_cannot_read_and_goes_on_after_a_stop(photos, monkeypatch, capsys):
    detector = str(tiny.save_detector(Path("detector")))
    for name in ("cut.jpg", "phone.HEIC", "notes.txt", "._2.png"):
        (photos / name).write_bytes(b"no photo")
    detect = Detector.detect

    def interrupted(model, picture):
        if world.photo_of(picture) == 3:
            raise KeyboardInterrupt
        return detect(model, picture)

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(Detector, "detect", interrupted)
        annotate(photos, out="a.json", detector=detector)
    assert not Path("a.json").exists()
    calls = spy(monkeypatch, Detector, "detect")
    made = annotate(photos, out="a.json", detector=detector, thresholds=ALL_BOXES)
    assert (made.photos, made.skipped, len(calls)) == (4, ["cut.jpg", "phone.HEIC"], 1)
    assert "skipping 'cut.jpg'" in capsys.readouterr().err
    with pytest.raises(NumhalError, match="already exists"):
        annotate(photos, out="a.json", detector=detector)


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "full disk"])
def test_a_write_that_breaks_off_loses_no_detection(killed, photos, monkeypatch):
    detector = str(tiny.save_detector(Path("detector")))
    options = "--detector", detector, "--sure", 0.02, "--doubtful", 0.02
    assert limited("annotate", photos, "--out", "a.json", *options, file_bytes=1500, killed=killed).returncode
    assert not Path("a.json").exists()
    calls = spy(monkeypatch, Detector, "detect")
    assert annotate(photos, out="a.json", detector=detector, thresholds=ALL_BOXES).photos == 4 and not calls


def test_everything_made_from_it_says_model_labelled(photos, monkeypatch):
    annotate(photos, out="a.json", detector=str(tiny.save_detector(Path("detector")).resolve()), thresholds=ALL_BOXES)
    build("a.json", images=photos, out="built")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    found = harness.evaluate("numhal_random", tasks=["numhal_all"])
    assert all("model-labelled" in each["signature"] for each in found.values())
    scores = score("numhal-runs")
    assert scores_table(scores).count("model-labelled") == len(scores.tasks) >= len(found)
    write_report("numhal-runs", out="report.html")
    submit("numhal-runs")
    leaderboard(data=["built"])
    for path in ("built/README.md", "report.html", "results/README.md", "results/index.html"):
        assert "model-labelled" in Path(path).read_text() and str(Path.cwd()) not in Path(path).read_text()


def test_detr_finds_what_coco_has(real_data):
    coco = json.loads((real_data / "coco/annotations/eval.json").read_text())
    Path("photos").mkdir()
    kinds = Counter(photo for photo, _ in {(row["image_id"], row["category_id"]) for row in coco["annotations"]})
    # Each photo takes seconds, so these are the ones with most to find.
    for image in sorted(coco["images"][:8], key=lambda image: -kinds[image["id"]])[:3]:
        shutil.copyfile(real_data / "coco/eval" / image["file_name"], Path("photos", image["file_name"]))
    result = CliRunner().invoke(app, ["annotate", "photos", "--out", "a.json"])
    assert result.exit_code == 0, result.output
    found = json.loads(Path("a.json").read_text())
    assert {each["name"] for each in found["categories"]} == {each["name"] for each in coco["categories"]}

    def pairs(file):
        photos = {each["id"]: each["file_name"] for each in file["images"]}
        names = {each["id"]: each["name"] for each in file["categories"]}
        return {(photos[row["image_id"]], names[row["category_id"]]) for row in file["annotations"]}

    assert len(pairs(found)) >= 8 and len(pairs(found) & pairs(coco)) >= 0.8 * len(pairs(found))
