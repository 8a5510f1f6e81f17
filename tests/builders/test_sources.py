"""A source whose items lack categories and boxes, may be 0, and have tags."""

from pathlib import Path

import pytest

import numhal
from numhal.builders.named_sets import open_benchmark
from numhal.builders.sources.source import PhotoFile, Source
from numhal.builders.summary import summary
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol.records import Item, Subject
from support import harness, offline, world

JARS, TINS = Subject("jar", "jars"), Subject("tin", "tins")
ITEMS = [
    Item(1, 0, JARS, tags={"aisle": "<b>left</b>"}),
    Item(1, 4, TINS, tags={"aisle": "right", "light": "dim"}),
    Item(2, 2, JARS),
    Item(2, 7, question="How many shelves are empty?", tags={"aisle": "right"}),
    Item(2, 0, question="How many tins are dented?"),
]
REPLIES = {
    (1, "How many jars are there in this picture? Answer in a single number."): "There are no jars.",
    (1, "How many tins are there in this picture? Answer in a single number."): "4",
    (2, "How many jars are there in this picture? Answer in a single number."): "2",
    (2, "How many shelves are empty? Answer in a single number."): "5",
    (2, "How many tins are dented? Answer in a single number."): "0",
}


def built(items, out="built", **options):
    if not Path("photos").exists():
        world.write(Path(), {1: {}, 2: {}})
    source = Source(
        name="shelves",
        location="shelves",
        provenance=Provenance("object", "shelves"),
        items=items,
        photo_ids=[1, 2],
        photo=lambda photo: PhotoFile(f"{photo}.png"),
    )
    return numhal.build(source, images="photos", out=out, **options)


def test_a_build_makes_the_tasks_that_its_items_can_serve(monkeypatch):
    record = built(ITEMS)
    assert record.rows == {"count": 5, "binary": 5, "compare": 1, "images": 2}
    assert "     0       2   40.0%" in summary(record)
    assert built(ITEMS[3:], "questions").rows == {"count": 2, "binary": 2, "compare": 0, "images": 1}
    monkeypatch.setenv("NUMHAL_DATA", "questions")
    assert harness.evaluate("numhal_random")["numhal_compare"]["signature"].endswith(":0/0")
    with pytest.raises(NumhalError, match=r"no questions for numhal_zero.*what each photo lacks"):
        harness.evaluate("numhal_random", tasks=["numhal_zero"])
    with pytest.raises(NumhalError, match="no POPE or captions"):
        built(ITEMS, "other", anchor="jar")


def test_such_items_are_asked_scored_and_shown(server, monkeypatch):
    built(ITEMS)
    monkeypatch.setenv("NUMHAL_DATA", "built")
    server.script = lambda _, photo, prompt: REPLIES.get((photo, prompt), "Yes.")
    found = harness.evaluate("openai", server.arguments("shelves"), ["numhal_count", "numhal_binary"])
    assert (found["numhal_count"]["accuracy"], found["numhal_count"]["mae"]) == (4 / 5, 2 / 5)
    assert found["numhal_binary"]["accuracy_truth"] == 1
    assert numhal.score("numhal-runs").tasks["numhal_count"].signature == found["numhal_count"]["signature"]
    right = numhal.score("numhal-runs", by="Aisle").tasks["numhal_count"].groups["aisle"]["right"]
    assert (right.documents, right.metrics["accuracy"].value, right.metrics["bias"].value) == (2, 0.5, -1)
    numhal.write_report("numhal-runs", out="report.html")
    page = Path("report.html").read_text()
    for shown in (
        "count</code> by aisle",
        "&lt;b&gt;left",
        "binary</code> by light",
        "(none)",
        "shelves are empty? 7",
    ):
        assert shown in page
    assert "<tr><th>0</th>" in page and "By category" not in page
    assert "private" in numhal.submit("numhal-runs").parent.name and numhal.leaderboard(data="built").scored


def test_a_questions_own_words_enter_the_signature():
    def signature(question, out):
        built([Item(2, 7, question=question)], out)
        numhal.write_questions(f"{out}.jsonl", data=out, tasks=["numhal_count"])
        replies = offline.write("replies.jsonl", offline.answer(lambda *_: "7", f"{out}.jsonl"))
        return numhal.score(replies, data=out).tasks["numhal_count"].signature

    assert signature("How many jars?", "a") == signature("How many jars?", "b") != signature("How many tins?", "c")


@pytest.mark.parametrize("fields", [(1, 2), (1, -1, JARS), (1, 2, JARS, "How many?")])
def test_an_item_has_a_count_and_one_way_to_ask_for_it(fields):
    with pytest.raises(ValueError, match="either a subject or a question"):
        Item(*fields)


def test_a_set_without_tags_has_no_column_for_them(data):
    assert "tags" not in open_benchmark(data).rows("count")[0]
