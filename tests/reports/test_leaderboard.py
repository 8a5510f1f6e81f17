import gzip
import json
import shutil
from pathlib import Path

import pytest

from numhal.builders.build import build
from numhal.errors import NumhalError
from numhal.reports.boards.submission import RECORD, REPLIES
from numhal.reports.leaderboard import leaderboard
from numhal.reports.scoring import score
from numhal.reports.submit import submit
from support import harness, offline, world

COMMITTED = Path(__file__).parents[2] / "results"


@pytest.fixture
def submitted(data):
    folder = submit(offline.replies("off_by_one", "replies.jsonl"), model="lab/model", tuned_on_coco="no")
    leaderboard(data=[data])
    return folder


def everything_in(folder):
    return (folder / RECORD).read_text() + gzip.decompress((folder / REPLIES).read_bytes()).decode()


def test_from_a_run_to_a_checked_table(data, server):
    harness.evaluate("openai", server.arguments("random", api_key="very-secret", response_persistent_folder=data))
    for command in (
        ["submit", "numhal-runs"],
        ["leaderboard", "--data", data],
        ["leaderboard", "--data", data, "--check"],
    ):
        process = harness.run("numhal", *command)
        assert process.returncode == 0, process.stderr
    assert process.stdout.startswith("Checked: Private questions")
    mae = score("numhal-runs").tasks["numhal_count"].metrics["mae"]
    assert f"| {mae.value:.2f} |" in Path("results/README.md").read_text()
    assert "self-reported" in Path("results/index.html").read_text()
    (folder,) = Path("results").glob("*/*")
    for private in ("very-secret", "127.0.0.1", data.parent.name, "is that correct"):
        assert private not in everything_in(folder)


def test_a_local_model_is_named_without_its_path(data, counting_model):
    shutil.copytree(counting_model, "checkpoints/tuned")
    harness.evaluate("numhal_hf", "pretrained=checkpoints/tuned", ["numhal_count"], gen_kwargs="max_new_tokens=1")
    shutil.rmtree("checkpoints")
    folder = submit("numhal-runs")
    assert folder.name == "tuned" and "checkpoints" not in everything_in(folder)


def test_a_partial_run_cannot_be_submitted(data, server):
    harness.evaluate("openai", server.arguments("perfect"), limit=29)
    with pytest.raises(NumhalError, match=r"partial: 'numhal_count v4:\w+:29/30'"):
        submit("numhal-runs")
    assert not Path("results").exists()


def edit_replies(folder, change):
    rows = [json.loads(line) for line in gzip.decompress((folder / REPLIES).read_bytes()).splitlines()]
    (folder / REPLIES).write_bytes(gzip.compress("\n".join(map(json.dumps, change(rows))).encode()))


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def claim_other_questions(folder):
    signature = json.loads((folder / RECORD).read_text())["signatures"]["numhal_count"]
    edit(folder / RECORD, signature, "v4:000000000000:30/30")


def raise_a_score(folder):
    edit(Path("results/scores.json"), '"accuracy":[0.0,', '"accuracy":[0.9,')


FAULTS = {
    "a reply less": (lambda folder: edit_replies(folder, lambda rows: rows[:-1]), "is partial: it lacks"),
    "a reply more": (
        lambda folder: edit_replies(folder, lambda rows: [*rows, {"id": "q1", "reply": ""}]),
        "unknown ids: 'q1'",
    ),
    "two replies": (
        lambda folder: edit_replies(folder, lambda rows: [*rows, {**rows[0], "reply": "9999"}]),
        "conflicting",
    ),
    "cut off": (lambda folder: (folder / REPLIES).write_bytes((folder / REPLIES).read_bytes()[:99]), "truncated"),
    "partial signature": (lambda folder: edit(folder / RECORD, ":30/30", ":29/30"), "is partial"),
    "other questions": (claim_other_questions, "does not match its questions"),
    "an earlier version": (lambda folder: edit(folder / RECORD, '"v4:', '"v0:'), "damaged"),
    "a score of its own": (lambda folder: edit(folder / RECORD, '"blind"', '"macro_f1": 1, "blind"'), "unknown field"),
    "a later format": (lambda folder: edit(folder / RECORD, '"format": 3', '"format": 4'), "upgrade numhal"),
    "another file": (lambda folder: (folder / "photo.jpg").touch(), "must hold just"),
    "another board": (lambda folder: folder.parent.rename("results/scenes"), "belongs in"),
    "a copy": (lambda folder: shutil.copytree(folder, folder.with_name("copy")), "same model name"),
    "a stray file": (lambda folder: Path("results/mine.jsonl").touch(), "no part of a leaderboard"),
    "an edited table": (lambda folder: edit(Path("results/README.md"), "1.00", "0.10"), "README.md is stale"),
    "edited scores": (raise_a_score, "scores.json is stale"),
    "a new submission": (lambda folder: submit("replies.jsonl", model="other"), "is stale"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_check_fails(fault, submitted, data):
    assert leaderboard(data=[data], check=True).scored
    spoil, cause = FAULTS[fault]
    spoil(submitted)
    with pytest.raises(NumhalError, match=cause):
        leaderboard(data=[data], check=True)


def test_a_board_without_data_is_named_and_cannot_change(submitted):
    process = harness.run("numhal", "leaderboard", "--check")
    assert process.returncode == 0 and "No data, so not scored again: Private questions" in process.stdout
    with pytest.raises(NumhalError, match="nobody else can rebuild"):
        leaderboard(check=True, fetch=True)
    edit_replies(submitted, lambda rows: [{**rows[0], "reply": "changed"}, *rows[1:]])
    with pytest.raises(NumhalError, match="has not been scored as it stands"):
        leaderboard(check=True)


def test_a_sample_is_rebuilt_from_cocos_own_file(monkeypatch):
    def annotations(photos):
        return json.dumps(world.coco({photo: world.COUNTS[photo] for photo in photos}, "COCO_val2014_{:012}.jpg"))

    Path("coco/annotations").mkdir(parents=True)
    Path("coco/annotations/instances_val2014.json").write_text(annotations(world.COUNTS))
    Path("instances_val2014.json").write_text(annotations(range(1, 12)))
    build("instances_val2014.json", out="sample", k=1)
    monkeypatch.setenv("NUMHAL_DATA", "sample")
    harness.evaluate("numhal_random", "")
    assert submit("numhal-runs").parent.name.startswith("coco-sample-")
    monkeypatch.setenv("NUMHAL_COCO", "coco")
    assert leaderboard().scored[0].startswith("A sample of")


def test_a_submission_can_be_scored_and_stays_blind(data):
    folder = submit(offline.replies("random", "replies.jsonl"), model="m", blind=True)
    for path in (folder, folder / REPLIES):
        found = score(path, data=data)
        assert (found.model, found.tasks) == ("m (blind)", score("replies.jsonl").tasks)


def test_somebody_elses_readme_is_not_overwritten():
    Path("results").mkdir()
    Path("results/README.md").write_text("mine")
    with pytest.raises(NumhalError, match="no part of a leaderboard"):
        leaderboard()


def test_a_models_name_stays_text(data):
    name = "<img src=x onerror=alert(1)> | [a](b)\n# c"
    folder = submit(offline.replies("perfect", "replies.jsonl"), model=name)
    leaderboard(data=[data])
    assert folder.name == "img-src-x-onerror-alert-1-a-b-c"
    assert "<img" not in Path("results/index.html").read_text()
    assert r"&lt;img src=x onerror=alert(1)&gt; \| \[a\](b) # c" in Path("results/README.md").read_text()


def test_the_committed_board_of_scenes_is_current(monkeypatch):
    monkeypatch.delenv("NUMHAL_COCO")
    assert leaderboard(COMMITTED, check=True).scored == ["Drawn scenes"]


def test_the_committed_sample_is_rebuilt_from_its_photo_ids(real_data, monkeypatch):
    # These 5,000 photos, with their crowd rows, stand in for the whole of val2014.
    Path("coco/annotations").mkdir(parents=True)
    source = real_data / "coco/annotations/instances_minival2014_with_crowd.json.gz"
    shutil.copyfile(source, "coco/annotations/instances_val2014.json.gz")
    monkeypatch.setenv("NUMHAL_COCO", "coco")
    assert not leaderboard(COMMITTED, check=True).without_data
