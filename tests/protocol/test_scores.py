"""Scripted models through the real command, against scores worked out here from what each model meant."""

import json
import math
from itertools import combinations, groupby
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from numhal.runs import run_folder
from support import harness, scripts
from support.world import COUNTS

ITEMS = [(photo, name, n) for photo, counts in COUNTS.items() for name, n in counts.items()]
PAIRS = [(photo, *pair) for photo, counts in COUNTS.items() for pair in combinations(counts, 2)]


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else math.nan


def expected_count(say):
    said = [(n, say(photo, "count", name)) for photo, name, n in ITEMS]
    pooled = [(min(n, 10), min(own or 0, 10)) for n, own in said]
    golds, replies = zip(*pooled, strict=True)
    f1 = {c: 2 * pooled.count((c, c)) / (golds.count(c) + replies.count(c)) for c in golds}
    return {
        "macro_f1": mean(f1.values()),
        "weighted_f1": mean(f1[gold] for gold in golds),
        "mae": mean(abs((own or 0) - n) for n, own in said),
        "accuracy": mean(own == n for n, own in said),
        "within_1": mean(own is not None and abs(own - n) <= 1 for n, own in said),
        "relative_error": mean(min(abs((own or 0) - n) / n, 1) for n, own in said),
        "bias": mean(own - n for n, own in said if own is not None),
        "unreadable": mean(own is None for _, own in said),
    }


def expected_binary(say, near):
    settings = {"truth": [], "own": [], "near": []}
    both = []
    for photo, name, n in ITEMS:
        own = say(photo, "count", name)
        for setting, claimed in {"truth": n, "own": own, "near": near[photo, name]}.items():
            if claimed is not None:
                settings[setting].append((say(photo, "binary", claimed, name), "yes" if claimed == n else "no"))
        if own is not None:
            both.append((own != n, settings["truth"][-1][0] == settings["own"][-1][0] == "yes"))
    return {
        **{f"accuracy_{name}": mean(said == right for said, right in each) for name, each in settings.items()},
        **{f"yes_ratio_{name}": mean(said == "yes" for said, _ in each) for name, each in settings.items()},
        "inner_inconsistency": mean(wrong and yes for wrong, yes in both),
        "contradiction_rate": mean(yes for wrong, yes in both if wrong),
        "outer_inconsistency": mean(said != "yes" for said, _ in settings["own"]),
        "unreadable": mean(said is None for each in settings.values() for said, _ in each),
    }


def expected_compare(say):
    expected = {}
    for form in ("open", "choice"):
        rows = []
        for photo, a, b in PAIRS:
            own = say(photo, "count", a), say(photo, "count", b)
            implied = "nothing" if None in own else scripts.larger(a, own[0], b, own[1])
            gold = scripts.larger(a, COUNTS[photo][a], b, COUNTS[photo][b])
            rows.append(((say(photo, form, a, b), say(photo, form, b, a)), gold, implied))
        expected |= {
            f"accuracy_{form}": mean(each == gold for said, gold, _ in rows for each in said),
            f"inner_inconsistency_{form}": mean(said[0] is None or said[0] != said[1] for said, _, _ in rows),
            f"outer_inconsistency_{form}": mean(each != implied for said, _, implied in rows for each in said),
            f"unreadable_{form}": mean(each is None for said, _, _ in rows for each in said),
        }
    return expected


def expected(script, built):
    def say(photo, kind, *about):
        return scripts.meaning(script, photo, kind, about)

    rows = pq.read_table(built / "binary").to_pylist()
    near = {(row["image_id"], row["category"]): scripts.parse(row["question_near"])[1][0] for row in rows}
    return {
        "numhal_count": expected_count(say),
        "numhal_binary": expected_binary(say, near),
        "numhal_compare": expected_compare(say),
    }


def assert_scores(found, wanted):
    assert found
    for task, scores in found.items():
        metrics = {name: value for name, value in scores.items() if name != "signature"}
        assert metrics == pytest.approx({**wanted[task], "cut_off": 0, "blocked": 0}, nan_ok=True)


@pytest.mark.parametrize("script", ["perfect", "always_yes", "always_a", "off_by_one", "verbose", "random"])
def test_scripted_model(script, data, server):
    process = harness.command("openai", server.arguments(script, api_key="sk-very-secret"), "numhal", "--log_samples")
    found = harness.stored_scores(process)
    assert len(found) == 3
    assert_scores(found, expected(script, data))

    assert len(server.answered) == len(set(server.answered))
    assert {(each["max_tokens"], each["temperature"]) for each in server.payloads} == {(1024, 0)}
    (folder,) = harness.run_folders()
    assert process.stdout.splitlines()[-1] == f"numhal run folder: {folder}"
    assert harness.stored_replies(folder) == {asked: scripts.reply(script, *asked) for asked in server.answered}
    manifest = run_folder.read_manifest(folder)
    assert manifest.finished
    for task, whole in {"numhal_count": len(ITEMS), "numhal_binary": len(ITEMS), "numhal_compare": len(PAIRS)}.items():
        assert found[task]["signature"] == manifest.tasks[task].signature
        assert found[task]["signature"].endswith(f":{whole}/{whole}")
        assert found[task]["signature"] in process.stdout
    assert not any(b"very-secret" in file.read_bytes() for file in folder.iterdir())
    (samples,) = Path("out").rglob("*numhal_compare.jsonl")
    assert len(json.loads(json.loads(samples.read_text().splitlines()[0])["filtered_resps"])) == 6


@pytest.mark.parametrize("task", ["numhal_count", "numhal_binary", "numhal_compare"])
@pytest.mark.parametrize(("backend", "simple"), [("openai", False), ("openai", True), ("async_openai", False)])
def test_one_task_alone_on_each_kind_of_backend(task, backend, simple, data, server):
    arguments = server.arguments("random")
    found = harness.evaluate(backend, arguments, [task], force_simple=simple)
    assert list(found) == [task]
    assert_scores(found, expected("random", data))
    assert len(server.answered) == len(set(server.answered))


def test_a_server_gets_a_photos_questions_together(data, server):
    harness.evaluate("openai", server.arguments("off_by_one", num_concurrent=1))
    visits = [photo for photo, _ in groupby(photo for photo, _ in server.answered)]
    assert max(map(visits.count, COUNTS)) == 1
