"""Other tools' logs, written by the real lmms-eval command."""

import json
import shutil
from pathlib import Path

import datasets
import lmms_eval
import pytest

import numhal
from numhal.errors import NumhalError
from numhal.reports.text_tables import scores_table
from standins import public_sets
from support import harness, offline, street, world

STOCK = Path(lmms_eval.__file__).parent / "tasks"


def samples(task):
    (file,) = Path("out").rglob(f"*_samples_{task}.jsonl")
    return file


def stock(tasks, server):
    """Run stock tasks as they are, but on these rows, and under other names while they run."""
    for name, (file, split, rows) in tasks.items():
        Path(name, "data").mkdir(parents=True)
        pictured = [{**row, "image": world.picture(1 + at % 20)} for at, row in enumerate(rows)]
        datasets.Dataset.from_list(pictured).to_parquet(f"{name}/data/{split}.parquet")
        folder = shutil.copytree((STOCK / file).parent, f"stock/{name}", ignore=shutil.ignore_patterns("*.yaml"))
        own = f"task: local_{name}\ndataset_path: parquet\n"
        own += f"dataset_kwargs:\n  data_files:\n    {split}: {name}/data/{split}.parquet\n"
        lines = (STOCK / file).read_text().splitlines(keepends=True)
        Path(folder, "task.yaml").write_text(
            own + "".join(each for each in lines if not each.startswith(("task:", "dataset_", "  token")))
        )
    names = ",".join(f"local_{name}" for name in tasks)
    options = "--include_path", "stock", "--log_samples"
    harness.stored_scores(harness.command("openai", server.arguments("lab/m"), names, *options))
    for file in Path("out").rglob("*_samples_*"):
        file.rename(str(file).replace("_local_", "_"))


def test_samples_of_our_tasks_score_as_their_run_does(server, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", str(street.built(tmp_path)))
    server.script = street.reply
    tasks = ["numhal_count", "numhal_binary", "numhal_pope_random_reworded", "numhal_caption_brief"]
    harness.stored_scores(harness.command("openai", server.arguments("lab/m"), ",".join(tasks), "--log_samples"))
    wanted, found = numhal.score("out"), numhal.score(*map(samples, tasks))
    assert found.model == "m" and found.tasks.keys() == {*tasks}
    for name in tasks:
        renamed = numhal.score(shutil.copy(samples(name), "renamed.jsonl")).tasks[name]
        for each in (found.tasks[name], renamed):
            assert (each.signature, str(each.metrics)) == (
                wanted.tasks[name].signature,
                str(wanted.tasks[name].metrics),
            )
    assert "differ from those of lmms-eval in 0 of 84 rows" in scores_table(found)

    # As 0.3.0 wrote them, with a reader that got one reply wrong.
    rows = offline.lines(samples("numhal_count"))
    for row in rows:
        row["filtered_resps"] = json.dumps(
            {key: each["text"] for key, each in json.loads(row["filtered_resps"]).items()}
        )
    next(row for row in rows if row["accuracy"]["statistic"][0])["accuracy"]["statistic"] = [0, 1]
    verdicts = numhal.score(offline.write("old.jsonl", rows)).tasks["numhal_count"].verdicts
    assert (len(verdicts.only_ours_right), verdicts.only_theirs_right) == (1, [])
    with pytest.raises(NumhalError, match="does not answer the questions of"):
        numhal.score("old.jsonl", data="scenes")
    with pytest.raises(NumhalError, match="is damaged"):
        numhal.score(offline.write("cut.jsonl", [{**rows[0], "filtered_resps": "3"}]))


def test_samples_of_its_pope_and_counting_tasks(server, hub):
    polls = {"adversarial": ["dog", "cup"], "popular": ["dog", "car"], "random": ["dog", "kite"]}
    for sampler, names in polls.items():
        asked = zip(names, ["yes", "no"], strict=True)
        rows = [
            {"question_id": at, "image": "1.png", "text": f"Is there a {name} in the image?", "label": label}
            for at, (name, label) in enumerate(asked, start=1)
        ]
        offline.write(f"pope_{sampler}.json", rows)
    built = street.built(Path("street"), pope=[f"pope_{sampler}.json" for sampler in polls])
    pope = [
        {"question_id": str(row["question_id"]), "question": row["text"], "answer": row["label"]}
        for sampler in polls
        for row in offline.lines(f"pope_{sampler}.json")
    ]
    questions = [("How many jars are there?", 3), ("How many tins are there?", 1), ("How many cups are there?", 2)]
    sets = {"countbenchqa": public_sets.countbenchqa(questions), "pixmo": public_sets.pixmo(questions)}
    for name, rows in sets.items():
        public_sets.publish(hub, name, rows, lambda _: world.encoded(world.picture(1)))
    said = {"jars": "3.", "tins": '<points x1="5" y1="5" x2="9" y2="9" alt="tins">tins</points>', "cups": "2"}
    said |= {"dog": "Yes.", "car": "no", "cup": "yes", "kite": "There is no kite."}

    def script(_, photo, prompt):
        # Its third sampler's dog is the fifth row, and a server need not answer alike twice.
        return (
            "No"
            if photo == 5 and "dog" in prompt
            else next(text for word, text in said.items() if f" {word} " in prompt)
        )

    server.script = script
    stock(
        {
            "pope": ("pope/pope.yaml", "test", pope),
            "countbenchqa": ("countbenchqa/countbenchqa.yaml", "test", sets["countbenchqa"][:12]),
            "pixmo_count": ("pixmo_count/pixmo_count.yaml", "test", sets["pixmo"][:12]),
            "fsc147": (
                "fsc147/fsc147.yaml",
                "train",
                [{"caption": text.split()[2], "count": n} for text, n in questions],
            ),
        },
        server,
    )

    def summary(scores):
        return {
            name: (
                each.metrics["accuracy"].value,
                len(each.verdicts.only_ours_right),
                len(each.verdicts.only_theirs_right),
            )
            for name, each in scores.tasks.items()
        }

    assert summary(numhal.score(samples("pope"), data=built)) == {
        "numhal_pope_random": (0.5, 1, 0),
        "numhal_pope_popular": (1, 1, 0),
        "numhal_pope_adversarial": (0.5, 1, 0),
    }
    assert list(numhal.score(samples("pope"), data=built, tasks=["numhal_pope_popular"]).tasks) == [
        "numhal_pope_popular"
    ]
    with pytest.raises(NumhalError, match="would not have"):
        numhal.submit(samples("pope"), data=built, model="m")
    bench = numhal.score(samples("countbenchqa"))
    assert summary(bench) == {"numhal_countbenchqa_count": (2 / 3, 4, 0)}
    assert "prompts held the caption" in scores_table(bench) and "in 4 of 12 rows" in scores_table(bench)
    assert summary(numhal.score(samples("pixmo_count"))) == {"numhal_pixmo_count": (2 / 3, 0, 4)}
    assert summary(numhal.score(samples("fsc147"))) == {"numhal_count": (2 / 3, 0, 1)}
    numhal.write_report(samples("fsc147"), samples("pixmo_count"), out="report.html")
    assert "4 wrong here and right there" in Path("report.html").read_text()

    rows = offline.lines(samples("pixmo_count"))
    shifted = offline.write("shifted.jsonl", [{**row, "doc_id": row["doc_id"] + 1} for row in rows])
    with pytest.raises(NumhalError, match="line 1 has another question or answer than row 1 of PixMo-Count"):
        numhal.score(shifted, tasks=["numhal_pixmo"])
    for changes in ({"target": "B"}, {"input": "How many jars?\n(A) 2\n(B) 5"}):
        with pytest.raises(NumhalError, match="neither a numhal task"):
            numhal.score(offline.write("mmmu.jsonl", [{**rows[0], **changes}]))
    asked = {"input": "Can you look closely? How many cats are black? Be brief.", "acc": 0.3, "exact_match": {}}
    other = offline.write("other.jsonl", [{**rows[0], **asked, "filtered_resps": "Of the 5 cats, 3 are black."}])
    found = numhal.score(other).tasks["numhal_count"]
    assert (found.metrics["accuracy"].value, found.verdicts) == (1, None) and "unknown size" in found.labels[0]
    with pytest.raises(NumhalError, match="would not have"):
        numhal.submit(other, model="m")


def test_llavas_verdicts_are_those_of_its_script():
    said = {"dog": "I can't see a dog.", "car": "No, there is not.", "cup": "Yes, but not clearly.", "kite": "Yes"}
    questions = [
        {"question_id": at, "image": "1.png", "text": f"Is there a {name} in the image?", "label": "no"}
        for at, name in enumerate(said)
    ]
    built = street.built(Path("street"), pope=offline.write("random.json", questions))
    answers = offline.write("m.jsonl", ({"question_id": at, "text": text} for at, text in enumerate(said.values())))
    verdicts = numhal.score(answers, data=built).tasks["numhal_pope_random"].verdicts
    assert (verdicts.rows, verdicts.only_ours_right, verdicts.only_theirs_right) == (4, ["1/dog/0"], ["1/cup/2"])
