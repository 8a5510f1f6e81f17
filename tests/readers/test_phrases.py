"""Subjects that are whole phrases: their two forms, and replies about them."""

import json

import pytest

from numhal.protocol import binary
from numhal.protocol.subjects import subject_of
from numhal.readers.phrases import is_narrowed
from numhal.readers.vocabulary import SYNONYMS
from support.reading import read, rows

FORMS = """
red car parked on the left | red cars parked on the left
man riding a horse | men riding a horse
woman holding umbrella | women holding umbrella
dog sleeping | dogs sleeping
truck carrying logs | trucks carrying logs
child not wearing a hat | children not wearing a hat
car partly hidden by a tree | cars partly hidden by a tree
chair made of wood | chairs made of wood
wall painted red | walls painted red
cup that is empty | cups that are empty
cup that is empty and has a handle | cups that are empty and have a handle
man who wears a hat | men who wear a hat
bird that flies | birds that fly
boy who doesn't smile | boys who don't smile
cup that the man is holding | cups that the man is holding
dog that can swim | dogs that can swim
bottle of wine that is open | bottles of wine that are open
dog next to the sofa | dogs next to the sofa
cat under the table | cats under the table
jar full of water | jars full of water
policeman behind a fence | policemen behind a fence
cat on its back | cats on their back
orange on a plate | oranges on a plate
oil painting on the wall | oil paintings on the wall
light on | lights on
"""
NAMES = (
    "building, tall building, painting, ceiling fan, flower bed, stuffed animal, brown stuffed animal, king size bed, "
    "swimming pool, indoor swimming pool, metal watering can, baby changing table, pedestrian crossing, wedding ring, "
    "pick up truck, walk in closet, hard boiled egg, dog sled, upper left window, black and white dog, taxi, A frame"
)
PAIRS = [line.split(" | ") for line in FORMS.strip().splitlines()] + [[name, name + "s"] for name in NAMES.split(", ")]


@pytest.mark.parametrize(("singular", "plural"), PAIRS)
def test_either_form_gives_both(singular, plural):
    assert subject_of(singular) == subject_of(plural) == (singular, plural)


@pytest.mark.parametrize(
    ("label", "singular", "plural"),
    [
        ("the dogs", "dog", "dogs"),
        ("a dog", "dog", "dogs"),
        ("An apple", "apple", "apples"),
        ("people wearing hats", "person wearing hats", "people wearing hats"),
        ("sheep that is lying down", "sheep that is lying down", "sheep that are lying down"),
        ("man with his arms raised", "man with his arms raised", "men with their arms raised"),
    ],
)
def test_forms(label, singular, plural):
    assert subject_of(label) == (singular, plural)


def test_categories_are_read_as_plain_names(real_data):
    lvis = json.loads((real_data / "formats/lvis_val_100.json").read_text())["categories"]
    labels = [*SYNONYMS, *(each["name"] for each in lvis)]
    assert not [label for label in labels if is_narrowed(subject_of(label).singular)]


PARKED = "red car parked on the left"
COUNTS = {
    2: [
        "There are 2 red cars parked on the left.",
        "I see two red cars.",
        "2 cars",
        "There are 3 red cars parked on the right and 2 red cars parked on the left.",
        "There are 5 red cars, and 2 of them are parked on the left.",
        '[{"point": [1, 2], "label": "red car"}, {"point": [3, 4], "label": "red car"}]',
    ],
    1: ["There is 1 red car parked on the left.", "There is a red car parked on the left."],
    0: ["There are no red cars parked on the left.", "There are no red cars."],
    None: ["There are 3 blue cars.", "There are 3 red cars on the right.", "I see 4 red cars, some on the left."],
}


@pytest.mark.parametrize(("reply", "value"), rows(COUNTS))
def test_counts(reply, value):
    assert read("count", reply, PARKED) == value


def test_a_number_in_the_phrase_is_no_count():
    assert read("count", "I see 23 on a shirt.", "player wearing number 23") is None
    assert read("count", "Two players are wearing 23.", "player wearing number 23") == 2


def test_a_claim_is_judged_by_those_that_fit():
    claim = binary.prompt(subject_of("people wearing hats"), 2)
    assert claim.read("There are 5 people, and 2 are wearing hats.") == "yes"
    assert claim.read("There are 2 people, and one of them is wearing a hat.") == "no"


def test_an_article_names_neither_object():
    assert read("open", "The dog.", ("cat under the table", "dog")) == "dog"
