"""`numhal questions`, `score` and `compare`, and the reference models."""

import gzip
import json
import math
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score

from numhal.builders.build import build
from numhal.errors import NumhalError
from numhal.protocol import count, metrics
from numhal.reports.leaderboard import leaderboard
from numhal.reports.questions import write_questions
from numhal.reports.scoring import Bootstrap, compare, score
from numhal.reports.submit import submit
from numhal.runs import run_folder
from support import harness, offline, scripts, world

pytestmark = pytest.mark.usefixtures("data")


def flat(scores):
    return {
        name: {"signature": each.signature, **{metric: found.value for metric, found in each.metrics.items()}}
        for name, each in scores.tasks.items()
    }


def test_two_waves_outside_the_harness_give_exactly_its_numbers(server):
    def numhal(*arguments):
        process = harness.run("numhal", *arguments)
        assert process.returncode == 0, process.stderr
        return process.stdout

    in_harness = harness.evaluate("openai", server.arguments("random"))
    numhal("questions", "--out", "first.jsonl")
    offline.write("a.jsonl", offline.answer("random", "first.jsonl"))
    halfway = numhal("score", "a.jsonl")
    numhal("questions", "a.jsonl", "--out", "second.jsonl")
    assert "/30  PARTIAL" in halfway and offline.lines("second.jsonl")[0]["id"] in halfway
    offline.write("b.jsonl", offline.answer("random", "second.jsonl"))
    assert "nothing is left" in numhal("questions", "a.jsonl", "b.jsonl", "--out", "third.jsonl")
    assert len(offline.lines("a.jsonl") + offline.lines("b.jsonl")) == len(server.answered)

    printed = json.loads(numhal("score", "a.jsonl", "b.jsonl", "--json"))["tasks"]
    assert printed == json.loads(numhal("score", "numhal-runs", "--json"))["tasks"]
    assert not any(each["partial"] for each in printed.values())
    assert flat(score("a.jsonl", "b.jsonl")) == in_harness


def test_python_callers_may_give_one_value_for_a_list(data):
    replies = offline.replies("perfect", "a.jsonl")
    assert write_questions("none.jsonl", replies) == write_questions("nor.jsonl", "a.jsonl") == 0
    assert list(compare(replies, replies, tasks="numhal_count, numhal_binary").differences) == [
        "numhal_count",
        "numhal_binary",
    ]
    with pytest.raises(NumhalError, match="tuned_on_coco must be"):
        submit(replies, model="m", tuned_on_coco=True)
    submit(replies, model="m")
    assert leaderboard(data=str(data)).scored


def test_our_commands_import_neither_torch_nor_the_harness():
    offline.replies("random", "a.jsonl")
    program = (
        "import sys; from numhal.cli.main import app\n"
        "for command in ['--help', 'score a.jsonl', 'compare a.jsonl a.jsonl', 'report a.jsonl', "
        "'submit a.jsonl --model m', 'leaderboard --data ' + sys.argv[1]]: app(command.split(), "
        "standalone_mode=False)\n"
        "assert not {'torch', 'lmms_eval', 'datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, os.environ["NUMHAL_DATA"]], check=True, capture_output=True)


def test_a_run_folder_is_never_whole_without_all_its_replies(server):
    harness.evaluate("openai", server.arguments("off_by_one"))
    (folder,) = harness.run_folders()
    rows = offline.lines(folder / run_folder.REPLIES)
    offline.write(folder / run_folder.REPLIES, rows[:-1])
    found = score(folder).tasks["numhal_binary"]
    assert (found.partial, found.missing_ids, found.stale_setting_two) == (True, [rows[-1]["id"]], 0)


def test_setting_two_about_another_count_is_not_asked_and_is_reported(server):
    harness.evaluate("openai", server.arguments("off_by_one"))
    (folder,) = harness.run_folders()
    rows = offline.lines(folder / run_folder.REPLIES)
    own = next(row for row in rows[::-1] if row["prompt"].startswith("There"))
    name = scripts.parse(own["prompt"])[1][1]
    counting = next(
        row for row in rows if row["image_id"] == own["image_id"] and scripts.parse(row["prompt"]) == ("count", (name,))
    )
    counting["reply"] = "77"
    offline.write(folder / run_folder.REPLIES, rows)
    found = score(folder).tasks["numhal_binary"]
    assert (found.partial, found.stale_setting_two, found.metrics["outer_inconsistency"].value) == (False, 1, 0)


def test_a_run_is_not_scored_on_other_questions(server):
    harness.evaluate("openai", server.arguments("perfect"))
    build(world.write(Path("other")), images="other/photos", out="reseeded", seed=1)
    with pytest.raises(NumhalError, match=r"annotations.json .* seed 1: it has v4:.* they have v4:"):
        score("numhal-runs", data="reseeded")


def test_compare(server, intervals_on_few_photos):
    a, b = offline.replies("perfect", "a.jsonl"), offline.replies("off_by_one", "b.jsonl")
    bias = compare(a, b).differences["numhal_count"]["bias"]
    assert (bias.value, bias.low, bias.high) == (1, 1, 1)
    # Paired: a run differs from itself in no resample, however wide its own interval is.
    noisy = offline.replies("random", "c.jsonl")
    same = compare(noisy, noisy)
    assert same.a.tasks["numhal_count"].metrics["mae"].high > same.a.tasks["numhal_count"].metrics["mae"].low
    assert {(each.low, each.high) for each in same.differences["numhal_count"].values()} == {(0, 0)}
    assert "+1.0000" in harness.run("numhal", "compare", a, b).stdout
    harness.evaluate("openai", server.arguments("perfect"), limit=5)
    with pytest.raises(NumhalError, match="different questions of numhal_count"):
        compare(a, "numhal-runs")


def test_intervals_resample_photos_and_not_questions():
    def width(copies):
        documents = [{"photo": photo} for photo in range(400) for _ in range(copies)]
        found = Bootstrap(
            {"m": metrics.Mean("", "")}, documents, [{"m": (each["photo"] % 2, 1)} for each in documents]
        ).estimates()["m"]
        return found.high - found.low

    assert width(1) == width(5) == pytest.approx(2 * 1.96 * 0.5 / math.sqrt(400), rel=0.1)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 10), st.integers(0, 10)), min_size=2), st.sampled_from(["macro", "weighted"]))
def test_f_scores_of_several_samples_at_once_are_scikit_learns(pairs, average):
    samples = [pairs, pairs[:1] * 2, pairs[1:]]
    assume(sum(gold == 10 for each in samples for gold, _ in each) < sum(map(len, samples)) / 2)
    distinct = sorted(set(pairs))
    occurrences = np.array([[Counter(each)[pair] for pair in distinct] for each in samples], dtype=float)
    wanted = [
        f1_score(*zip(*each, strict=True), labels=sorted({gold for gold, _ in each}), average=average, zero_division=0)
        for each in samples
    ]
    assert count.TASK.metrics[f"{average}_f1"].pooled(distinct, occurrences) == pytest.approx(wanted)


def test_the_constant_model():
    found = harness.stored_scores(harness.command("numhal_constant", "count=3,compare=same"))
    counts = [n for each in world.COUNTS.values() for n in each.values()]
    assert found["numhal_count"]["accuracy"] == counts.count(3) / len(counts)
    assert found["numhal_binary"]["yes_ratio_near"] == 1
    assert (
        found["numhal_compare"]["inner_inconsistency_choice"]
        == found["numhal_compare"]["outer_inconsistency_open"]
        == 0
    )
    with pytest.raises(NumhalError, match="unknown field `cuont`"):
        harness.evaluate("numhal_constant", "cuont=3")


def test_the_random_model_comes_close_to_the_papers_figures(real_data, monkeypatch):
    coco = json.loads(gzip.decompress((real_data / "coco/annotations/instances_val2014.json.gz").read_bytes()))
    counts = Counter((row["image_id"], row["category_id"]) for row in coco["annotations"])
    coco["annotations"] = [row for row in coco["annotations"] if counts[row["image_id"], row["category_id"]] <= 12]
    Path("few.json").write_text(json.dumps(coco))
    build("few.json", out="few")
    monkeypatch.setenv("NUMHAL_DATA", "few")
    found = harness.evaluate("numhal_random", "", ["numhal_count"], log_samples=False)["numhal_count"]
    assert (found["macro_f1"], found["weighted_f1"]) == pytest.approx((0.091, 0.108), abs=0.006)
    assert found["mae"] == pytest.approx(3.55, abs=0.06)


def test_a_blind_run_sees_a_blank_picture_and_says_so(server, monkeypatch):
    monkeypatch.setenv("NUMHAL_BLIND", "1")
    monkeypatch.setitem(
        world.COUNTS, world.photo_of(Image.new("RGB", (1, 1), "white")), dict.fromkeys(world.PLURALS, 1)
    )
    found = harness.evaluate("openai", server.arguments("perfect"))
    assert {photo for photo, _ in server.answered} == {32}
    assert all(each["signature"].endswith(" (blind)") for each in found.values())
    monkeypatch.delenv("NUMHAL_BLIND")
    assert score("numhal-runs").blind and "perfect (blind)" in harness.run("numhal", "score", "numhal-runs").stdout
