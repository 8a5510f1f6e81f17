"""`numhal_all`, from one build to the report and the leaderboard."""

import json
import shutil
from pathlib import Path

import pytest

from numhal.builders.build import build
from numhal.errors import NumhalError
from numhal.protocol.metrics import HINDRANCES
from numhal.protocol.suite import GROUPS, TASKS
from numhal.reports.leaderboard import leaderboard
from numhal.reports.questions import write_questions
from numhal.reports.report import write_report
from numhal.reports.scoring import score
from numhal.reports.submit import submit
from numhal.tasks.patches import YAML_FOLDER
from support import harness, offline, street, world


def test_the_command_offline_scoring_and_the_report_agree(server, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", str(street.built(Path("street"))))
    server.script = street.reply
    found = harness.stored_scores(harness.command("openai", server.arguments("street"), "numhal_all"))
    assert len(server.answered) == len(set(server.answered))
    rows = []
    for wave in (1, 2):
        write_questions(f"wave{wave}", [offline.write("replies", rows)] if rows else [], tasks=["numhal_all"])
        rows += offline.answer(lambda *asked: street.reply(None, *asked), f"wave{wave}", finish_reason="stop")
    for scores in (score("out"), score(offline.write("replies", rows))):
        assert list(scores.tasks) == [task.name for task in GROUPS["numhal_all"]]
        for name, task in scores.tasks.items():
            assert found[name]["signature"].startswith(task.signature)
            own = {metric: each.value for metric, each in task.metrics.items()}
            assert own == pytest.approx({metric: found[name][metric] for metric in own}, nan_ok=True)
    write_report("out", out="report.html")
    page = Path("report.html").read_text()
    for shown in (
        "POPE, adversarial",
        "Counting absent objects",
        "boxes-only",
        "Sees an absent object",
        "Not annotated: dog",
        "dog: 0, not 2",
    ):
        assert shown in page


def test_every_task_and_group_is_known_to_lmms_eval_and_shown_whole(data):
    # The public sets have tests of their own, with a Hub.
    for group, tasks in ((group, tasks) for group, tasks in GROUPS.items() if not any(task.data for task in tasks)):
        assert harness.evaluate("numhal_random", tasks=[group], limit=2).keys() == {task.name for task in tasks}
    assert {file.stem for file in YAML_FOLDER.iterdir()} == {*TASKS, *GROUPS}
    for task in TASKS.values():
        assert {name for table in task.tables for name in table.metrics} == task.metrics.keys() >= HINDRANCES.keys()
        assert {*task.key_figures} <= task.headline.keys() <= task.metrics.keys()


def test_a_sample_of_coco_is_rebuilt_for_its_board(monkeypatch):
    Path("coco/annotations").mkdir(parents=True)
    source = Path("coco/annotations/instances_val2014.json")
    source.write_text(json.dumps(world.coco(street.COUNTS, "COCO_val2014_{:012}.jpg")))
    monkeypatch.setenv("NUMHAL_COCO", "coco")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    # With k = 1, some photos have captions and polls but no count.
    assert build(source, out="built", k=1, photo_ids=range(1, 23)).rows["images"] == 22
    harness.evaluate("numhal_constant", tasks=["numhal_all"])
    assert submit("numhal-runs").parent != submit("numhal-runs", tasks=["numhal"]).parent
    assert len(leaderboard().scored) == 2 == len(leaderboard(data=["built"], check=True).scored)
    assert "POPE adversarial F1" in Path("results/README.md").read_text()


def test_a_folder_from_before_these_tasks_still_opens(built, monkeypatch):
    old = shutil.copytree(built, Path("old"))
    record = json.loads((old / "numhal.json").read_text())
    for config in record["rows"].keys() - {"count", "binary", "compare", "images"}:
        del record["rows"][config]
        shutil.rmtree(old / config)
    kept = list(record)[: list(record).index("labelled_by")]
    (old / "numhal.json").write_text(json.dumps({key: record[key] for key in kept} | {"format": 1}))
    monkeypatch.setenv("NUMHAL_DATA", "old")
    replies = offline.replies("perfect", "replies.jsonl")
    assert score(replies).tasks["numhal_count"].metrics["accuracy"].value == 1
    submit(replies, model="perfect")
    assert leaderboard(data=["old"]).scored
    with pytest.raises(NumhalError, match=r"no questions for numhal_zero.*older than the task.*`numhal build`"):
        harness.evaluate("numhal_random", tasks=["numhal_zero"])
