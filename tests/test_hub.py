"""`numhal push` and NUMHAL_DATA=owner/name, with the real client against a loopback stand-in."""

import json
from pathlib import Path

import pytest

from numhal import runs
from numhal.builders.build import build
from support import harness, world
from support.hub import HubServer


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HubServer() as running:
        # The client reads these when it is imported, so only the commands that tests start may use it.
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_TOKEN", "unused")
        monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield running


def push(*arguments):
    process = harness.run("numhal", "push", *arguments)
    assert process.returncode == 0, process.stderr
    return process


def test_round_trip(hub, data, server, monkeypatch):
    local = harness.evaluate("openai", server.arguments("random"))
    assert push(data, "lab/questions").stdout.strip() == f"Pushed {hub.url}/datasets/lab/questions"
    assert hub.repos["lab/questions"]["private"]
    commit = list(hub.repos["lab/questions"]["commits"])[-1]

    build(world.write(Path("newer"), {1: {"dog": 1}}), images="newer/photos", out="newer/built")
    push("newer/built", "lab/questions")
    monkeypatch.setenv("NUMHAL_DATA", f"lab/questions@{commit}")
    assert harness.stored_scores(harness.command("openai", server.arguments("random"))) == local
    assert runs.read_manifest(harness.run_folders()[-1]).data.name == f"lab/questions@{commit}"
    monkeypatch.setenv("NUMHAL_DATA", "lab/questions")
    newest = harness.run("numhal", "questions", "--tasks", "numhal_count", "--out", "q.jsonl")
    assert "Wrote 1 questions" in newest.stdout

    assert harness.run("numhal", "submit", "out").returncode == 0
    assert "Scored: Hub dataset lab/questions@" in harness.run("numhal", "leaderboard", "--fetch").stdout


def test_coco_photos_go_only_when_asked_and_keep_their_signature(hub, monkeypatch):
    annotations = world.write(Path("source"), {1: {"dog": 1}, 2: {"dog": 2}})
    coco = json.loads(annotations.read_text())
    coco["images"][0]["coco_url"] = "http://images.cocodataset.org/val2017/000000000001.jpg"
    annotations.write_text(json.dumps(coco))
    build(annotations, images="source/photos", out="built")
    Path("built/notes.txt").write_text("not for upload")
    photos = [Path(f"source/photos/{photo}.png").read_bytes() for photo in (1, 2)]
    push("built", "lab/links")
    push("built", "lab/photos", "--coco-photos", "--public")
    for repo, holds in {"lab/links": [False, True], "lab/photos": [True, True]}.items():
        assert [photo in b"".join(hub.files(repo).values()) for photo in photos] == holds
        assert "notes.txt" not in hub.files(repo)
    assert not hub.repos["lab/photos"]["private"]

    Path("coco/val2017").mkdir(parents=True)
    Path("coco/val2017/000000000001.jpg").write_bytes(photos[0])
    monkeypatch.setenv("NUMHAL_COCO", "coco")
    for at, data in enumerate(["built", "lab/links"]):
        assert harness.run("numhal", "questions", "--data", data, "--out", f"{at}.jsonl").returncode == 0
    assert Path("0.jsonl").read_text() == Path("1.jsonl").read_text()


@pytest.mark.parametrize(
    ("existing", "cause"),
    [
        ({"private": False, "commits": {"0" * 40: {}}}, "exists and is public"),
        ({"private": True, "commits": {"0" * 40: {"README.md": b"mine"}}}, "holds another dataset"),
    ],
)
def test_an_existing_dataset_is_neither_exposed_nor_overwritten(existing, cause, hub, built):
    hub.repos["lab/taken"] = existing
    process = harness.run("numhal", "push", built, "lab/taken")
    assert process.returncode == 1 and cause in process.stderr
    assert len(existing["commits"]) == 1


def test_an_unknown_dataset_is_one_message(hub):
    process = harness.run("numhal", "questions", "--data", "lab/nothing", "--out", "q.jsonl")
    (message,) = process.stderr.splitlines()
    assert process.returncode == 1 and "cannot get lab/nothing from the Hub" in message
