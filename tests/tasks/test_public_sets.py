"""The published sets, from a loopback Hub that has their columns and sizes."""

import json
import math
import random
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

import numhal
from numhal.builders.named_sets import open_benchmark
from numhal.errors import NumhalError
from numhal.protocol.public import SETS
from numhal.protocol.suite import GROUPS
from standins import public_sets
from support import harness, offline, world

QUESTIONS = [(f"How many jars are on shelf {shelf}?", n) for shelf, n in zip("ABCDE", (0, 2, 3, 20, 40), strict=True)]
HARD = [("How many of the 5 jars are open?", 1), ("How many jars are behind the tin?", 4)]
SAID = {**{question: n + (n >= 3) + (n == 40) * 2 for question, n in QUESTIONS}, HARD[0][0]: 1, HARD[1][0]: 7}
ROWS = {
    "countbenchqa": public_sets.countbenchqa(QUESTIONS),
    "pixmo": public_sets.pixmo(QUESTIONS),
    "tallyqa": public_sets.tallyqa(QUESTIONS, HARD),
    "countqa": public_sets.countqa(QUESTIONS),
}


@cache
def coloured(shade):
    return world.encoded(world.picture(shade).convert("RGBA" if shade % 2 else "RGB"))


def photo(row):
    return coloured(row % 30)


def script(_, photo, prompt):
    """It trusts its own count, and fails on any other prompt than ours."""
    if claim := re.fullmatch(
        r'The answer to the question "(.+)" is (\d+), is that correct\? Answer yes or no\.', prompt
    ):
        return "Yes." if SAID[claim[1]] == int(claim[2]) else "No."
    return str(SAID[prompt.removesuffix(" Answer in a single number.")])


pytestmark = pytest.mark.usefixtures("hub")


def publish(hub, name, rows=None, photo=photo):
    public_sets.publish(hub, name, rows or ROWS[name], photo)


def test_all_four_and_other_data_run_in_one_command(hub, server, data):
    for name in SETS:
        publish(hub, name)
    server.script = lambda *asked: "2" if "in this picture?" in asked[2] else script(*asked)
    given = harness.arguments("openai", server.arguments("m"), "numhal_public,numhal_count", "--limit", 10)
    found = harness.stored_scores(harness.run("lmms-eval", *given))
    assert found.keys() == {"numhal_count", *(task.name for task in GROUPS["numhal_public"])}
    assert found["numhal_countbenchqa_count"]["accuracy"] == found["numhal_pixmo_count"]["accuracy"] == 2 / 5
    assert found["numhal_pixmo_count"]["signature"].endswith(":10/534")
    tally = found["numhal_tallyqa_count"]
    assert (tally["accuracy_simple"], tally["accuracy_complex"]) == (2 / 5, 3 / 5)
    assert (tally["rmse_simple"], tally["rmse_complex"]) == pytest.approx((math.sqrt(11 / 5), math.sqrt(18 / 5)))
    # 21 for 20 is within 5%, 43 for 40 within 10%, and 4 for 3 within neither.
    dense = found["numhal_countqa_count"]
    assert (dense["accuracy"], dense["within_5_percent"], dense["within_10_percent"]) == (0.4, 0.6, 0.8)
    assert found["numhal_tallyqa_binary"]["outer_inconsistency"] == 0
    assert found["numhal_tallyqa_binary"]["accuracy_truth"] == 1 / 2
    # Each photo with its own question.
    assert (3, f"{QUESTIONS[3][0]} Answer in a single number.") in server.answered
    assert not any("caption" in prompt or "<image>" in prompt for _, prompt in server.answered)

    hub.repos.clear()
    scored = numhal.score("out", tasks=["numhal_tallyqa"], by=["difficulty"]).tasks["numhal_tallyqa_count"]
    assert scored.signature == tally["signature"]
    assert scored.groups["difficulty"]["complex"].metrics["accuracy"].value == 3 / 5
    each_set = json.loads(harness.run("numhal", "score", "out", "--tasks", "numhal_public_count", "--json").stdout)
    assert {scores["data"] for scores in each_set} == {each.title for each in SETS.values()}
    numhal.write_report("out", out="report.html")
    page = Path("report.html").read_text()
    for shown in ("TallyQA: Its authors", "Exact, complex", "m on CountQA", "Within 5%", "data:image/jpeg"):
        assert shown in page
    assert "answer different questions" not in page


def test_each_set_has_a_group_and_counting_can_run_alone():
    for name in SETS:
        assert [task.name for task in GROUPS[f"numhal_{name}"]] == [f"numhal_{name}_count", f"numhal_{name}_binary"]
    assert GROUPS["numhal_public"] == [task for name in SETS for task in GROUPS[f"numhal_{name}"]]
    assert GROUPS["numhal_public_count"] == GROUPS["numhal_public"][::2]


def test_a_few_questions_fetch_one_row_group(hub):
    publish(hub, "pixmo", photo=lambda row: photo(row) + random.Random(row).randbytes(20_000))
    assert numhal.write_questions("first.jsonl", tasks=["numhal_pixmo_count"], limit=10) == 10
    assert 100 * 20_000 < hub.sent < 120 * 20_000
    hub.repos.clear()
    assert numhal.write_questions("again.jsonl", tasks=["numhal_pixmo_count"], limit=100) == 100
    with pytest.raises(NumhalError, match=r"cannot get .*pixmo-count.* from the Hub"):
        numhal.write_questions("more.jsonl", tasks=["numhal_pixmo_count"], limit=101)
    assert not Path("more.jsonl").exists()


def test_a_whole_set_has_intervals_and_a_board(hub, monkeypatch):
    publish(hub, "countbenchqa")
    monkeypatch.setenv("NUMHAL_DATA", "public:countbenchqa")
    numhal.write_questions("asked.jsonl", tasks=["numhal_countbenchqa_count"])
    offline.write("m.jsonl", offline.answer(lambda *asked: script(None, *asked), "asked.jsonl"))
    counted = numhal.score("m.jsonl").tasks["numhal_countbenchqa_count"]
    exact = counted.metrics["accuracy"]
    assert not counted.partial and exact.low < exact.value == 197 / 491 < exact.high
    monkeypatch.delenv("NUMHAL_DATA")
    folder = numhal.submit("m.jsonl", model="m", tasks=["numhal_countbenchqa_count"])
    assert folder.parent.name.startswith("public-") and numhal.leaderboard().scored == ["CountBenchQA"]
    assert "| CountBenchQA: Exact |" in Path("results/README.md").read_text()
    assert "not run" not in Path("results/README.md").read_text()


def test_a_run_keeps_its_commit_and_only_other_files_change_the_signature(hub, tmp_path):
    def signature():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        found = harness.evaluate("numhal_constant", tasks=["numhal_pixmo_count"], limit=5)
        return found["numhal_pixmo_count"]["signature"]

    publish(hub, "pixmo")
    first = signature()
    (run,) = harness.run_folders()
    hub.add(SETS["pixmo"].repo, hub.files(SETS["pixmo"].repo) | {"README.md": b"Another card"})
    assert signature() == first
    publish(hub, "pixmo", photo=lambda row: photo(row + 1))
    assert signature() != first
    assert numhal.score(run).tasks["numhal_pixmo_count"].signature == first


def test_a_question_that_a_photo_has_twice_is_scored_twice(hub):
    rows = public_sets.countqa(QUESTIONS)
    rows[0] |= {"questions": ["How many jars?"] * 2, "answers": ["2", "3"]}
    publish(hub, "countqa", rows)
    found = harness.evaluate("numhal_constant", tasks=["numhal_countqa"], limit=2)
    assert found["numhal_countqa_count"]["accuracy"] == found["numhal_countqa_binary"]["accuracy_own"] == 1 / 2
    ids = [row["id"] for row in open_benchmark("public:countqa").rows("count")]
    assert ids[:2] == ["0/How many jars?", "0/How many jars? #2"] and len(set(ids)) == 1528


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[1:], "has 533 questions, and not 534"),
        (lambda rows: [{"query": row["question"], "answer": "1"} for row in rows], "lacks the column 'question'"),
        (lambda rows: [{**row, "image": "https://example.invalid/a.jpg"} for row in rows], "holds no photos"),
        *(
            (lambda rows, answer=answer: [{**rows[0], "answer": answer}, *rows[1:]], "row 0 is not questions with")
            for answer in ("many", "2 or 3", "2.5", "-1", None)
        ),
    ],
)
def test_a_set_that_is_not_as_expected_is_refused_until_it_is_mended(spoil, cause, hub):
    publish(hub, "pixmo", spoil(ROWS["pixmo"]))
    with pytest.raises(NumhalError, match=f"pixmo-count is not the PixMo-Count that numhal knows.*{cause}"):
        open_benchmark("public:pixmo")
    publish(hub, "pixmo")
    assert open_benchmark("public:pixmo").record.rows["count"] == 534


def test_wrong_names_and_a_missing_set_are_refused(hub, data):
    with pytest.raises(NumhalError, match="choose from public:countbenchqa"):
        open_benchmark("public:tally")
    with pytest.raises(NumhalError, match="cannot get vikhyatk/tallyqa-test from the Hub"):
        open_benchmark("public:tallyqa")
    with pytest.raises(NumhalError, match="one set at a time"):
        numhal.write_questions("asked.jsonl", tasks=["numhal_public"])
    with pytest.raises(NumhalError, match=r"is for public:pixmo.*use numhal_count"):
        numhal.write_questions("asked.jsonl", tasks=["numhal_pixmo"], data=data)


def test_the_real_questions_are_asked_as_they_stand(hub, real_data):
    def real(name):
        return [json.loads(line) for line in (real_data / "counting" / name).read_text().splitlines()]

    bench = [(row["question"], row["number"]) for row in real("countbenchqa.jsonl")]
    tally = real("tallyqa_test_sample.jsonl")
    kinds = ([(row["question"], row["answer"]) for row in tally if row["issimple"] is kind] for kind in (True, False))
    publish(hub, "countbenchqa", public_sets.countbenchqa(bench))
    publish(hub, "tallyqa", rows := public_sets.tallyqa(*kinds))
    wanted = {
        "countbenchqa": bench[:491],
        "tallyqa": [(qa["question"], qa["answer"]) for row in rows for qa in row["qa"]],
    }
    for name, pairs in wanted.items():
        asked = [(row["question"], row["answer"]) for row in open_benchmark(f"public:{name}").rows("count")]
        assert asked == [(f"{' '.join(text.split())} Answer in a single number.", int(n)) for text, n in pairs]
