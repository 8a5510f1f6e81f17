"""The readers on what published models wrote."""

import json
import re
from pathlib import Path

import pytest

from numhal.protocol import binary, count
from numhal.protocol.subjects import subject_of
from numhal.readers.number import read_count
from numhal.readers.yes_no import read_yes_no
from support import harness

# What MM-Vet's counting questions ask about, and each reply's count in the file's order (model-labelled).
VERBOSE = {
    "85": ("bird", [5, 6, 6, 6]),
    "86": ("tomato", [3, 5, 6, 6]),
    "87": ("book", [None, 87, 55]),
    "108": ("person", [2, 1, 1]),
    "231": ("apple", [11, 12]),
    "280": ("apple", [7, 7, 7]),
    "282": ("orange", [3, 3, 3]),
    "283": ("person", [3, 3, 3]),
    "286": ("person", [1]),
    "310": ("family", [113]),
    "380": ("character", [4, 4]),
    "406": ("difference", [3]),
    "495": ("foot", [32, 20]),
    "500": ("foot", [14]),
    "501": ("duck", [6, 7, 6]),
    "514": ("dwarf", [6, 7, 6]),
}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def counted(reply, label):
    return read_count(reply, count.question(subject_of(label)), subject_of(label))


def test_verbose_counts(real_data):
    rows = lines(real_data / "answers/mmvet_verbose_counts.jsonl")
    found = {
        question: (label, [counted(row["model_answer"], label) for row in rows if row["id"][3:] == question])
        for question, (label, _) in VERBOSE.items()
    }
    assert found == VERBOSE


def test_short_counts(real_data):
    replies = {row["model_answer"] for row in lines(real_data / "answers/how_many.jsonl")}
    right = {reply: int(reply) for reply in replies if reply.isdecimal()}
    right |= {"two": 2, "three": 3, "thirteen": 13, "1 million": 1_000_000}
    right |= dict.fromkeys(("ounces", "Twice", "4.01", "1.5", "12 oz", "12 ounces", "16 ounces"))
    assert {reply: counted(reply, "thing") for reply in replies} == right
    assert counted("16 ounces", "ounce") == 16


def test_yes_and_no(real_data):
    dog = subject_of("dog")
    rows = json.loads((real_data / "answers/pope_popular_llava15.json").read_text())
    assert rows
    for row in rows:
        opening = re.match(r"(Yes|No)\b", row["model_answer"])
        assert read_yes_no(row["model_answer"], binary.question(dog, 1), dog, 1) == opening[1].lower()


@pytest.mark.parametrize(("options", "share"), [((), 0.99), (("--as-questions",), 0.96)])
def test_recent_models(real_data, options, share):
    script = Path(__file__).parents[2] / "benchmarks/labelled_replies.py"
    summary = harness.run("python", script, real_data / "answers/modern_models.jsonl", *options).stdout.splitlines()[-1]
    whole, right, wrong = map(int, re.search(r"(\d+) replies: (\d+) right .*, (\d+) wrong", summary).groups())
    assert right / whole >= share and wrong / whole <= 0.003
