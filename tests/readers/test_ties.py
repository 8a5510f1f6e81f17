"""Replies that have a question's words and describe something else."""

import pytest

from numhal.protocol.records import Subject
from numhal.readers.number import read_count
from numhal.readers.question import read_answer
from support.reading import rows

ANSWERS = {
    "How many cows are facing the gate?": {
        2: ["Two cows are facing towards the gate.", "5 cows are facing away from the gate and 2 are facing the gate."],
        None: ["Four cows are facing away from the gate.", "I see 4 cows, all facing away from the gate."],
    },
    "How many books are on the desk?": {
        2: ["The desk has 2 books on top of it.", "Two books lie on the desk by the window.", "2 books on a red desk"],
        None: ["There are 4 books on a shelf by the desk.", "There are 4 books near the edge of the desk."],
    },
    "How many goats are in front of the barn?": {
        2: ["The barn has 2 goats in front of it.", "There are 2 goats on the grass in front of the barn."],
        None: ["There are 4 goats inside the barn.", "There are 4 goats in the barn.", "The barn has 4 goats."],
    },
    "How many boys are near the fountain?": {
        2: ["Two boys are by the fountain.", "Two boys are next to the fountain."],
        None: ["Four boys are in the fountain.", "Four boys are across from the fountain."],
    },
    "How many eggs are missing from the carton?": {
        2: ["Two eggs are missing.", "The carton holds 10 eggs, and 2 are missing from the carton."],
        None: ["The carton has 10 eggs.", "There are 10 eggs in the carton."],
    },
    "How many keys on the piano are broken?": {
        2: ["Two keys are broken.", "There are 88 keys on the piano, and 2 of them are broken."],
        None: ["The piano has 88 keys."],
    },
    "How many green boats are there?": {
        2: ["There are 2 green boats by a green shed.", "Green boats: 2", "Two boats are green."],
        None: ["There are 4 boats beside a green shed.", "A green truck tows 4 boats.", "4 boats with green sails"],
    },
    "How many girls are wearing a pink coat?": {
        2: ["Two girls are in pink coats.", "Two girls by the door are wearing pink coats."],
        None: ["Four girls are wearing pink boots and black coats.", "Four girls are buying pink coats."],
    },
    "How many girls are wearing pink?": {
        2: ["Two girls are wearing pink coats.", "There are two girls in pink dresses."],
        None: ["Four girls are sitting on a pink rug."],
    },
    "How many men are on a camel?": {2: ["Two men are riding camels."], None: ["Four men are leading a camel."]},
    "How many lamps are on?": {2: ["Two lamps on the desk are on."], None: ["There are 4 lamps on the desk."]},
}
PEOPLE = {
    3: [
        "I see a man, a woman and a boy, so there are 3 people.",
        "It is a photo of a family with 3 people.",
        "There are 3 people: a man and two girls.",
        "There are 3 people with a kite.",
    ],
    None: [
        "I see a girl and three men.",
        "A tall man and three women are waiting.",
        "There is a woman with 3 boys.",
        "A man is carrying three children.",
        "There are three boys with a woman.",
        "There is a woman. There are also three boys.",
    ],
}


@pytest.mark.parametrize(
    ("question", "reply", "value"), [(question, *row) for question, table in ANSWERS.items() for row in rows(table)]
)
def test_a_word_counts_only_in_the_role_that_it_was_asked_in(question, reply, value):
    assert read_answer(reply, f"{question} Answer in a single number.", question) == value


@pytest.mark.parametrize(("reply", "value"), rows(PEOPLE))
def test_one_more_with_no_number_makes_a_count_a_part(reply, value):
    question = "How many people are there?"
    assert read_answer(reply, question, question) == value
    assert read_count(reply, question, Subject("person", "persons")) == value


def test_a_name_that_describes_another_noun_is_not_one_more():
    assert read_count("It is a dog park with 3 dogs.", "How many dogs are there?", Subject("dog", "dogs")) == 3
