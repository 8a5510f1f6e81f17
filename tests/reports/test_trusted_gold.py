"""Clear items, corrections, tags and the commonest answer."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

import numhal
from numhal.errors import NumhalError
from numhal.protocol.clear import is_clear
from numhal.protocol.suite import GROUPS, TASKS
from support import harness, offline, scripts, street, world

ITEMS = [(photo, name, n) for photo, each in world.COUNTS.items() for name, n in each.items()]
CLEAR = [(photo, name, n) for photo, name, n in ITEMS if name != "sheep" and photo % 4]


def values(scores):
    return {name: str({key: each.value for key, each in task.metrics.items()}) for name, task in scores.tasks.items()}


def build(out, counts=world.COUNTS, is_large=lambda photo, name: name != "sheep" and photo % 4):
    """Boxes are 1% of the photo, and one of each other item's is just under."""
    coco = world.coco(counts)
    for row in coco["annotations"]:
        large = is_large(row["image_id"], coco["categories"][row["category_id"]]["name"]) or row["bbox"][0]
        row["bbox"][2:] = [4, 3 if large else 2.99]
    if not Path("photos").exists():
        world.write(Path())
    Path("annotations.json").write_text(json.dumps(coco))
    numhal.build("annotations.json", images="photos", out=out)
    return out


@pytest.fixture
def replies(monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", build("sized"))
    return offline.replies("random", "random.jsonl")


def test_an_item_is_clear_only_if_all_of_it_is_known_to_be():
    box = (0, 0, 10, 10)
    assert is_clear(2, [box, box], 100, 100)
    assert not any(
        is_clear(*each) for each in [(1, [box], 101, 100), (2, [box], 100, 100), (0, [], 9, 9), (1, [box], None, 9)]
    )


def test_a_full_run_gets_the_clear_scores_that_a_clear_run_does(server, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", build("sized"))
    alone = harness.evaluate("openai", server.arguments("random"), ["numhal_clear"])
    assert {(photo, scripts.parse(prompt)[1][0]) for photo, prompt in server.answered if "How many" in prompt} == {
        (photo, name) for photo, name, _ in CLEAR
    }
    (clear_run,) = harness.run_folders()
    harness.evaluate("openai", server.arguments("random"))
    (full_run,) = {*harness.run_folders()} - {clear_run}
    scored = numhal.score(full_run)
    assert list(scored.tasks) == [task.name for task in (*GROUPS["numhal"], *GROUPS["numhal_clear"])]
    pairs = sum(n * (n - 1) // 2 for n in Counter(photo for photo, *_ in CLEAR).values())
    for task, size in zip(GROUPS["numhal_clear"], (len(CLEAR), len(CLEAR), pairs), strict=True):
        found = scored.tasks[task.name]
        assert found.signature == alone[task.name]["signature"] and found.signature.endswith(f":{size}/{size}")
        for name, each in found.metrics.items():
            assert each.value == pytest.approx(alone[task.name][name], nan_ok=True)
    right = sum(scripts.meaning("random", photo, "count", (name,)) == n for photo, name, n in CLEAR)
    assert scored.tasks["numhal_clear_count"].metrics["accuracy"].value == right / len(CLEAR)
    assert values(numhal.score(full_run, tasks=["numhal_clear"])) == values(numhal.score(clear_run))
    assert numhal.compare(full_run, clear_run).differences["numhal_clear_count"]["mae"].value == 0

    submitted = json.loads((numhal.submit(full_run) / "submission.json").read_text())
    assert list(submitted["signatures"]) == ["numhal_count", "numhal_binary", "numhal_compare"]
    numhal.submit(clear_run, model="clear only")
    with pytest.raises(NumhalError, match="come with those"):
        numhal.submit(full_run, tasks=["numhal_clear"], model="again")
    assert len(numhal.leaderboard(data="sized").scored) == 1
    numhal.write_report(full_run, out="report.html")
    assert Path("results/README.md").read_text().count(f" {right / len(CLEAR):.3f} |") >= 2
    for page in ("results/index.html", "report.html"):
        assert "Clear: Counting" in Path(page).read_text() and "Always 1, yes" in Path(page).read_text()


def test_a_partial_run_has_clear_scores_only_if_they_are_asked_for(replies):
    partial = offline.write("partial.jsonl", offline.lines(replies)[:40])
    assert "numhal_clear_count" not in numhal.score(partial).tasks
    assert numhal.score(partial, tasks=["numhal_clear_count"]).tasks["numhal_clear_count"].partial


@pytest.mark.parametrize("seed", range(3))
def test_corrected_counts_score_as_a_build_with_those_counts_does(seed, replies):
    generator = random.Random(seed)
    changes = {(photo, name): generator.choice([None, n + 1, n + 5]) for photo, name, n in generator.sample(ITEMS, 9)}
    file = offline.write(
        "right.jsonl", ({"id": f"{photo}/{name}", "count": n or "none"} for (photo, name), n in changes.items())
    )
    counts = {
        photo: {name: now for name, n in each.items() if (now := changes.get((photo, name), n))}
        for photo, each in world.COUNTS.items()
    }
    before, found = numhal.score(replies), numhal.score(replies, corrections=file)
    numhal.write_questions("asked.jsonl", data=build("right", counts), tasks=["numhal_count", "numhal_compare"])
    rebuilt = offline.write("rebuilt.jsonl", offline.answer("random", "asked.jsonl"))
    wanted = numhal.score(rebuilt, data="right")
    for name in ("numhal_count", "numhal_compare", "numhal_clear_count", "numhal_clear_compare"):
        assert values(found)[name] == values(wanted)[name]
        assert found.tasks[name].signature == wanted.tasks[name].signature and not found.tasks[name].partial
    assert found.tasks["numhal_count"].signature != before.tasks["numhal_count"].signature
    assert found.tasks["numhal_count"].labels == ["corrected"]


def test_a_correction_voids_the_claims_that_rested_on_the_old_count(data):
    replies = offline.replies("off_by_one", "m.jsonl")
    (photo, name, n), far, (other, dropped, _) = ITEMS[0], ITEMS[1], ITEMS[2]
    rows = f"{photo}/{name};{n + 1}.0\r\n {far[0]}/{far[1]} ;{far[2] + 9}\r\n\r\n{other}/{dropped};None\r\n"
    Path("right.csv").write_text(f"\ufeffID;Count\r\n{rows}")
    found = numhal.score(replies, corrections="right.csv").tasks["numhal_binary"]
    assert (found.corrections.changed, found.corrections.left_out) == (2, 1)
    assert list(found.corrections.void[f"{far[0]}/{far[1]}"]) == ["question_truth", "question_near"]
    assert "question_truth" in found.corrections.void[f"{photo}/{name}"]
    # It accepts only its own count, which is now right for one item.
    assert found.metrics["accuracy_own"].value == 1 / (len(ITEMS) - 1) and found.metrics["accuracy_truth"].value == 0
    printed = harness.run("numhal", "score", replies, "--corrections", "right.csv").stdout
    assert "Follow-up questions that no longer apply" in printed and f"{photo}/{name}, question_truth: There" in printed
    compared = numhal.compare(replies, replies, corrections="right.csv")
    assert compared.a.tasks["numhal_binary"].signature == found.signature
    numhal.write_report(replies, out="report.html", corrections="right.csv")
    assert "no longer apply" in Path("report.html").read_text() and found.signature in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("99/dog,2", "1 ids that are no item of .*'99/dog'.*looks like"),
        ("{id},2\n{id},3", "line 3 has a second count"),
        *((f"{{id}},{n}", "line 2: the count must be a whole number") for n in ("many", "-1", "2.5", "1.000", "")),
        ("", "changes nothing"),
    ],
)
def test_a_wrong_correction_is_refused(rows, cause, replies):
    Path("right.csv").write_text("id,count\n" + rows.format(id="{}/{}".format(*ITEMS[0])))
    with pytest.raises(NumhalError, match=cause):
        numhal.score(replies, corrections="right.csv")


def test_scores_break_down_by_category_and_count(replies):
    found = numhal.score(replies, by=["Category", "count"]).tasks
    dogs = [scripts.meaning("random", photo, "count", (name,)) == n for photo, name, n in ITEMS if name == "dog"]
    group = found["numhal_count"].groups["category"]["dog"]
    assert (group.documents, group.metrics["accuracy"].value) == (len(dogs), sum(dogs) / len(dogs))
    assert list(found["numhal_binary"].groups["count"]) == [str(n) for n in sorted({n for *_, n in ITEMS})]
    ((_, times),) = Counter(n for _, name, n in ITEMS if name == "dog").most_common(1)
    assert group.commonest.metrics["accuracy"] == times / len(dogs)
    assert "category" not in found["numhal_compare"].groups
    assert "hot dog " in harness.run("numhal", "score", replies, "--by", "category").stdout
    with pytest.raises(NumhalError, match="no tag 'colour': choose from 'count', 'category'"):
        numhal.score(replies, by="colour")


def test_the_commonest_answer_scores_as_the_constant_model_that_gives_it(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", str(street.built(tmp_path)))
    groups = ["numhal_all", "numhal_pope_reworded"]
    printed = harness.results("numhal_random", tasks=groups)["results"]
    found = numhal.score("numhal-runs").tasks
    ((count, _),) = Counter(n for each in street.COUNTS.values() for n in each.values()).most_common(1)
    assert found["numhal_binary"].commonest.answers == f"{count}, yes" and not found["numhal_caption_short"].commonest
    pair = found["numhal_compare"].commonest.answers.replace(", ", ",compare=")
    for arguments, names in {
        f"count={count}": ["numhal_count", "numhal_binary", "numhal_pope_random", "numhal_pope_popular_reworded"],
        f"count={pair}": ["numhal_compare"],
        "count=0,binary=no": ["numhal_zero"],
    }.items():
        for name, scores in harness.evaluate("numhal_constant", arguments, names).items():
            baseline, first = found[name].commonest.metrics, TASKS[name].summary[0]
            assert baseline == pytest.approx({metric: scores[metric] for metric in baseline}, nan_ok=True)
            assert printed[name][f"commonest_{first},none"] == baseline[first]


def test_the_coco_sample(real_data, monkeypatch):
    numhal.build(real_data / "coco/annotations/eval.json", out="built")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    harness.evaluate("numhal_constant", tasks=["numhal_count"])
    found = numhal.score("numhal-runs").tasks
    assert found["numhal_count"].commonest.metrics["accuracy"] == 822 / 1802
    assert found["numhal_clear_count"].signature.endswith(":782/782")
