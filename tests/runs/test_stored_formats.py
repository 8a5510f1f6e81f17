"""What earlier versions wrote about the street's photos and its scripted model still opens, whole."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from numhal.builders.training_set import TrainingSet
from numhal.reports.leaderboard import leaderboard
from numhal.reports.scoring import score
from numhal.reports.submit import submit


@pytest.fixture(autouse=True, params=["0.2.0", "0.3.0", "0.4.0"])
def stored(isolated, request):
    shutil.unpack_archive(Path(__file__).parents[1] / f"samples/stored-{request.param}.tar.xz", filter="data")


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


@pytest.mark.parametrize("stored", ["0.2.0", "0.3.0"], indirect=True)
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


def test_an_error_that_was_stored_as_a_reply_is_no_count():
    (run,), (file,) = Path("runs").rglob("replies.jsonl"), Path("results").rglob("replies.jsonl.gz")
    rows = [json.loads(line) for line in run.read_text().splitlines()]
    next(row for row in rows if row["prompt"].startswith("How many persons") and row["reply"] != "0")["reply"] = (
        "Error 429: rate limit exceeded"
    )
    run.write_text("".join(json.dumps(row) + "\n" for row in rows))
    file.write_bytes(gzip.compress(run.read_bytes()))
    assert len(score("runs", data="built").tasks["numhal_count"].missing_ids) == 1
    assert score("results", data="built").tasks["numhal_count"].metrics["unreadable"].value == 1 / 84


@pytest.mark.parametrize("stored", ["0.3.0"], indirect=True)
def test_a_connector():
    from safetensors.torch import load_file

    from numhal.models.backend import NumhalHF

    loaded = NumhalHF(pretrained="tuned", base="base", device="cpu").engine._model.state_dict()
    weights = load_file("tuned/connector.safetensors")
    assert len(weights) == 4 and all(loaded[name].equal(weight) for name, weight in weights.items())
