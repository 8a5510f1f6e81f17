"""What version 0.2.0 wrote about the street's photos and its scripted model still opens, whole."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from numhal.builders.training_set import TrainingSet
from numhal.reports.leaderboard import leaderboard
from numhal.reports.scoring import score
from numhal.reports.submit import submit


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.unpack_archive(Path(__file__).parent / "data/stored-0.2.0.tar.xz", filter="data")


@pytest.mark.parametrize("kind", ["runs", "results"])
def test_replies_score_as_they_did(kind):
    then, now = json.loads(Path("scores.json").read_text())["tasks"], score(kind, data="built").tasks
    assert now.keys() == then.keys() and not any(each.partial for each in now.values())
    for name, task in now.items():
        wanted = {metric: each["value"] for metric, each in then[name]["metrics"].items() if each["value"] is not None}
        assert {metric: task.metrics[metric].value for metric in wanted} == pytest.approx(wanted)


def test_a_private_board_takes_old_and_new_submissions():
    (board,) = (each for each in Path("results").iterdir() if each.is_dir())
    assert submit("runs", data="built", model="again").parent == board
    assert len(leaderboard(data=["built"]).scored) == 1
    assert "follow-up" not in Path("results/README.md").read_text()


def test_the_board_says_where_an_old_submission_lacks_follow_ups():
    (run,), (file,) = Path("runs").rglob("replies.jsonl"), Path("results").rglob("replies.jsonl.gz")
    rows = [json.loads(line) for line in run.read_text().splitlines()]
    counted = next(row for row in rows if row["prompt"].startswith("How many persons") and row["reply"] != "0")
    counted["reply"] = "77"
    file.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode()))
    leaderboard(data=["built"])
    for page in ("README.md", "index.html"):
        assert "1 without their follow-up question" in Path("results", page).read_text()


def test_a_training_set():
    opened = TrainingSet(Path("lessons"))
    assert len(opened.examples) == opened.record.rows["questions"] == 84
    assert len(opened.photos.make_available(opened.photos)) == 24
