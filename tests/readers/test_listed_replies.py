"""Replies that point at, box or list the objects, or answer in JSON."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.reading import read, rows


def in_json(key, size, **options):
    return lambda labels: json.dumps(
        [{key: list(range(at, at + size)), "label": label} for at, label in enumerate(labels)], **options
    )


def each(form, between=""):
    return lambda labels: between.join(form.format(at=at, label=label) for at, label in enumerate(labels))


FORMATS = {
    "Qwen's boxes": lambda labels: f"```json\n{in_json('bbox_2d', 4, indent=2)(labels)}\n```",
    "Qwen's points": in_json("point_2d", 2),
    "Gemini's boxes": lambda labels: "Here are the detections:\n" + in_json("box_2d", 4)(labels),
    "Gemini's points": in_json("point", 2),
    "Python's quotes": lambda labels: in_json("bbox", 4)(labels).replace('"', "'"),
    "JSON lines": each('{{"label": "{label} {at}", "box": {{"x": {at}, "y": 5}},}}', "\n"),
    "Qwen's tokens": each("<|object_ref_start|>{label}<|object_ref_end|><|box_start|>({at},2),(30,40)<|box_end|>"),
    "Qwen's, decoded": each("{label}({at},2),(30,40)"),
    "InternVL": each("<ref>{label}</ref><box>[[{at}, 2, 30, 40]]</box>"),
    "Molmo": each('<point x="{at}.5" y="2.0" alt="{label}">{label}</point>', " "),
    "Molmo2": each('<points coords="1 1 {at:03} 200">{label}</points>', " and "),
    "PaliGemma": each("<loc{at:04}><loc0002><loc0300><loc0400> {label}", " ; "),
    "numbered": lambda labels: "".join(f"{at}. A small {label} by the wall\n" for at, label in enumerate(labels, 1)),
}


@pytest.mark.parametrize("form", FORMATS)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.sampled_from(["dog", "puppy", "poodle", "cat", "hot dog", "cat bowl"]), min_size=2, max_size=40))
def test_the_marks_of_the_asked_object_count_unless_a_total_is_stated(form, labels):
    reply, dogs = FORMATS[form](labels), sum(label in ("dog", "puppy", "poodle") for label in labels)
    assert read("count", reply) == (dogs or None)
    assert read("count", f"{reply}\nThere are 77 dogs in total.") == 77
    assert read("count", f"There are at least 2 dogs.\n{reply}") is None
    assert read("count", f"<think>{reply}</think>I cannot tell.") is None


REPLIES = {
    0: [
        '{"dogs": []}',
        '[{"bbox_2d": [0, 0, 0, 0], "label": "dog"}]',
        "[]",
        "```json\n[]\n```",
        '{"points": []}',
        '{"count": 0}',
    ],
    1: [
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "squirrel"}]',
        '[{"bbox_2d": [[1, 2], [30, 40]], "label": "dog"}]',
        '{"label": "dog", "box": [[1, 2], [30, 2], [30, 40], [1, 40]]}',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "dog bowl"}]',
        '<point x="10.5" y="20.5" alt="dog">dog</point>',
        '[{"box_2d": [1, 2, 3, 4], "point": [2, 3], "label": "dog"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [1, 2], "label": "dog"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "man with a dog"}]',
    ],
    2: [
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "shiba inu"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "狗"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "dog"}]\nOne dog is asleep.',
        "1. A brown dog\n2. A white dog\nOne dog is asleep.",
        "1. A brown dog\n2. A second dog\nNo other dogs are visible.",
        '[{"point": [1, 2], "label": "dog", "count": 1}, {"point": [3, 4], "label": "dog", "count": 1}]',
        '{"objects": [{"name": "dog", "count": 2}, {"name": "cat", "count": 5}], "total": 7}',
        '{"total": 7, "dogs": 2, "cats": 5}',
        '<points coords="1 1 073 160 2 173 600">dogs</points>',
        "[[10, 20, 30, 40], [50, 60, 70, 80]]",
        "dog[[10, 20, 30, 40], [50, 60, 70, 80]] cat[[1, 2, 3, 4]]",
        "<|ref|>dogs<|/ref|><|det|>[[10, 20, 30, 40], [50, 60, 70, 80]]<|/det|>",
        '{"dogs": [[1, 2], [3, 4]], "cats": [[5, 6]]}',
        '{"objects": [{"x_min": 0.1, "y_min": 0.2}, {"x_min": 0.3, "y_min": 0.2}]}',
        "The dogs are:\n1. Left: a brown labrador\n2. **Right**: a white dog lying down",
        "1. One dog on the sofa\n2. Another dog on the floor",
        "1. a brown dog 2. a white dog",
    ],
    3: [
        '{"count": 3, "status": "success"}',
        '{"label": "dog", "count": 3, "box": [1, 2, 3, 4]}',
        'Counting the <points x1="1" y1="2" x2="3" y2="4" alt="dogs">dogs</points> shows a total of 3.',
        'There are 3 dogs.\n[{"bbox_2d": [1, 2, 3, 4], "label": "dog"}, {"bbox_2d": [5, 6',
        '{"count": 3, "points": [[1, 2], [3, 4]]}',
        '{"confidence": 0.9, "count": "3"}',
        '{"reasoning": "2 dogs on the left and 1 dog on the right", "answer": 3}',
        '{"cats": 2, "dogs": 3}',
        '{"number_of_dogs": 3}',
        '{"dog_count": 3}',
        '[{"object": "cat", "count": 2}, {"object": "dog", "count": 3}]',
        "[3]",
        "[[3]]",
    ],
    None: [
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "basenji"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "basenji"}]\nOne dog is asleep.',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "dog\'s tail"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "pack of dogs"}]',
        '[{"point": [1, 2], "label": "dog"}, {"point": [3, 4], "label": "dog"}]\nAnother is hidden.',
        '[{"location": "left", "count": 2}, {"location": "right", "count": 1}]',
        '{"left": {"count": 2}, "right": {"count": 1}}',
        '{"width": 640}',
        "1. A brown dog\n2. A white dog\nAnother dog is partly hidden behind them.",
        "1. A brown dog\n2. A white dog\nThere is one dog by the door.",
        "1. A dog carrying a pup\n2. A white dog",
        "1. A brown dog\n2. A stuffed dog",
        '[{"bbox_2d": [1, 2, 3, 4], "label": "dog"}, {"bbox_2d": [5, 6, 7, 8], "label": "dog"}, {"bbox',
        '[{"bbox_2d": [1, 2, 3, 4], "label": "dog"}',
        '<points x1="1.0" y1="2.0" x2="3.0" y2="4.0" x3="5',
        '<points coords="1 1 073 160 2 173',
        "<loc0001><loc0002><loc0003><loc0004> dog ; <loc0001><loc0002>",
        "<|box_start|>(1,2),(3,4)<|box_end|><|box_start|>(5,6),(7,8",
        '[{"point": [1, 2], "label": "squirrel"}]',
        '{"object": "cat", "count": 2}',
        '{"count": null}',
        '{"count": [2, 3]}',
        '{"usage": {"total": 30}}',
        "[2, 3]",
        "[ ] look for dogs",
        "[[" * 3000 + "1, 2",
        "1. Identify each dog\n2. Count each dog\n3. Report the result",
        "1. Scan the left for a dog\n2. Scan the right for a dog",
        "1. The dog is brown.\n2. The dog is asleep.",
        "1. Two dogs on the left\n2. A dog on the right",
        "1. A brown dog\n2. Possibly a dog behind the fence",
        "1. A brown dog\n2. A white dog\nThere are more in the distance.",
        "1. A brown dog and a white dog\n2. A black dog",
        "1. A brown dog\n3. A white dog",
    ],
}


@pytest.mark.parametrize(("reply", "value"), rows(REPLIES), ids=lambda value: str(value)[:60])
def test_lists_and_json(reply, value):
    assert read("count", reply) == value


@pytest.mark.parametrize(("reply", "value"), [('{"answer": true}', "yes"), ('{"is_correct": false}', "no")])
def test_a_verdict_in_json(reply, value):
    assert read("binary", reply) == value


def test_an_unknown_label_may_be_another_word_for_a_rare_object():
    reply = '[{"point": [1, 2], "label": "gondola"}, {"point": [3, 4], "label": "skiff"}]'
    assert read("count", reply, "gondola") is None


PIECES = sorted(
    {piece for reply, _ in rows(REPLIES) for piece in re.split(r"(?<=[ >\]}])", reply[:200])} | {"有三只狗，"}
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_garbled_structure_gives_a_count_or_none(reply):
    count = read("count", reply)
    # A count is written out, is of marks or items that each take a number, or is a small one in words.
    numbers = re.findall(r"\d+", reply)
    assert count is None or count in {0, 1, 2, 3, *map(int, numbers), *range(len(numbers))}


@pytest.mark.parametrize("reply", ["2}073", "2<br>3", '2""3', "**2***3*"])
def test_markup_between_two_numbers_does_not_join_them(reply):
    assert read("count", reply) not in (23, 2073)
