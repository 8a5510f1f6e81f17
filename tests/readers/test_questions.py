"""Replies to questions in a source's own words."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numhal.readers.question import read_agreement, read_answer
from support.reading import rows

HATS = "How many people are wearing hats?"
BROWN = "How many of the 5 dogs are brown?"
ANSWERS = {
    HATS: {
        2: [
            *("2", "Two.", "**2**", "<think>5 people</think>2", '{"count": 2}', "There are 2.", "I see two people."),
            "There are 2 people wearing hats.",
            "Two men have hats on.",
            "There are 5 people, and 2 of them are wearing hats",
            "There are 5 people in total. Two wear hats.",
            "There are 5, but only 2 wear hats.",
            "Of the five people, two are wearing hats.",
            "2 out of 5 people are wearing hats.",
            "Three people are not wearing hats, and two are wearing hats.",
            "2 people with hats and 3 without.",
            "People: 5\nWearing hats: 2",
            "People without hats: 3\nPeople with hats: 2",
            "The number of people wearing hats is 2.",
            "There are 2 people, both wearing hats.",
            "There are 2 people. They are all wearing hats.",
            "There are 2 people. One wears a red hat and one wears a blue hat.",
            "2. There are 5 people in total.",
            "I see 5 people, and some have caps. The answer is 2.",
            "3 people wear hats. Wait, one is a hood. So there are 2.",
            "1. A man wearing a hat\n2. A woman in a straw hat",
            "1. A man with a hat\n2. A woman with no hat\n3. A boy with a hat\n\nSo 2 people are wearing hats.",
            '<points x1="1" y1="2" x2="3" y2="4" alt="people wearing hats">people wearing hats</points>',
            f"{HATS} Answer in a single number. 2",
            f'The answer to "{HATS}" is two.',
        ],
        1: ["There are 4 people, and one of them is wearing a hat.", "There is a man wearing a hat."],
        0: [
            *("None.", "Zero", "Nobody is wearing a hat.", "No one is wearing a hat.", "There are no people."),
            "There are 5 people but none wears a hat",
            "There are 5 people, none of whom is wearing a hat.",
            "There are two people, and neither of them has a hat.",
            "I don't see any people wearing hats.",
            "None of the 5 people are wearing hats.",
        ],
        None: [
            "There are 5 people, and some of them are wearing hats.",
            "There are 5 people, and 2 have caps.",
            "There are 5 people, all bareheaded.",
            "There are 5 people and no hats.",
            "There are 5 people near a man with a hat.",
            "A man is wearing a hat. There are 5 people.",
            "3 people are not wearing hats.",
            "3 people are holding hats.",
            "3 people are wearing scarves.",
            "There are 3 people. One is wearing a red hat.",
            "There are 5 people. One wears a hat. Another wears a hat too.",
            "2 people wear hats and 3 do not. Total: 5",
            "All but one of the 5 people are wearing hats.",
            "Half of the 6 people are wearing hats.",
            "Two men and one woman are wearing hats.",
            "A man and two women are wearing hats.",
            "2 or 3 people are wearing hats.",
            "There is a man on a bench.",
            "1. A man wearing a hat\n2. A woman without a hat",
            "1. A man wearing a hat\n2. A woman in a coat",
        ],
    },
    BROWN: {
        2: ["Of the 5 dogs, 2 are brown.", "Two of the five dogs are brown.", "There are 5 dogs; 2 are brown."],
        5: ["5", "Five.", "All 5 dogs are brown.", "5 of the 5 dogs are brown.", "The answer is 5.", "There are 5."],
        0: ["None of the 5 dogs is brown."],
        None: [BROWN, "There are 5 dogs.", "Some of the 5 dogs are brown.", "I cannot see the 5 dogs.", "3 are black."],
    },
    "How many 2-door cars are there?": {
        3: ["There are 3 2-door cars.", "I see three two-door cars.", "There are three 2 door cars."],
        2: ["There are two 2-door cars.", "2 cars"],
        None: ["I see some 2 door cars.", "The cars have 2 doors."],
    },
    "How many players wear number 23?": {
        1: ["One player wears number 23.", "Only 1 player is wearing 23.", "Number 23 is worn by one player."],
        23: ["23", "23 players wear number 23."],
        None: ["I see 23 on a jersey.", "The goalkeeper wears 23.", "23 is on the goalkeeper's shirt."],
    },
    "How many benches are between the two trees?": {
        3: ["Between the two trees there are 3 benches.", "There are two trees, with three benches between them."],
        2: ["There are two benches between the two trees.", "Two."],
        None: ["There are two trees.", "I see 2 tall trees."],
    },
    "How many shapes are drawn in 3D?": {4: ["4 shapes are drawn in 3D."], 3: ["3 shapes are in 3D.", "3"]},
    "How many no parking signs are visible?": {2: ["There are 2 no parking signs."]},
    "How many people are not smiling?": {1: ["3 people are smiling and 1 is not smiling."], None: ["3 are smiling."]},
    "How many red cars are there?": {
        2: ["There are 5 cars, 2 of which are red.", "3 blue cars and 2 red cars", "I count 2 cars."],
        None: ["There are 3 blue cars.", "3 cars are blue."],
    },
    "How many cats are under the table?": {
        1: ["There are 2 cats on the table and 1 under the table.", "One cat is beneath the table."],
        None: ["There are 2 cats on the table.", "There are 2 cats on the floor.", "On the sofa, I see 2 cats."],
    },
    "How many windows does the house have?": {
        6: ["The house has six windows.", "It has 6 windows.", "There is one house, and it has 6 windows."],
        None: ["There is one house."],
    },
    "How many slices of pizza are left?": {3: ["There are 3 slices left.", "3 pizza slices are left."]},
    "How many pieces does the puzzle have?": {500: ["It is a 500-piece puzzle."]},
    "How many hot dogs are there?": {2: ["There are 3 dogs and 2 hot dogs."]},
    "How many animals are shown?": {2: ["There are two zebras."], None: ["There are two zebras and a giraffe."]},
    "How many men are there?": {2: ["2 men and 3 women", "There are 2 people."], None: ["There are 3 women."]},
    "How many are standing?": {2: ["Two are standing.", "2 people are standing."]},
    "How many red cars are parked?": {2: ["There are 5 red cars, and 2 of them are parked."]},
    "How many dents are in the door?": {0: ["There is 1 scratch in the door, but no dents."]},
    "How many players are playing?": {4: ["There are 4 players. One has the ball."]},
    "How many cows are fully visible?": {2: ["3 cows are partly visible and 2 are fully visible."]},
    "How many lights are on?": {2: ["There are 4 lights, and 2 are on."], None: ["3 lights are off."]},
    "How many legs can you see?": {None: ["It has four legs, but only three are visible."]},
    "How many of these cups are full?": {3: ["3 of these cups are full."]},
    "How many eggs are on each plate?": {2: ["There are 3 plates, and each plate has 2 eggs."]},
    "How many glass doors are there?": {3: ["There are 3 glass doors."]},
    "How many cups and bowls are there?": {
        5: ["3 cups and 2 bowls, 5 in total.", "There are 5 cups and bowls.", "I see 5."],
        None: ["3 cups and 2 bowls", "There are 3 cups and a bowl."],
    },
    "Count the sea shells.": {8: ["I count the sea shells: 8", "There are 8 shells.", "8 sea shells and 2 crabs"]},
    "Count the 3 star reviews.": {4: ["Count the 3 star reviews. 4"], None: ["Count the 3 star reviews."]},
    "What is the number of cups on the shelf?": {4: ["There are 4 cups on the shelf and 2 on the table."]},
    "图中有几只狗？": {3: ["3", "三只", "图中有三只狗。", "There are 3 dogs."], None: ["图中有三只猫。"]},
    "这五只狗中有几只是棕色的？": {2: ["两只。"], None: ["图中有五只狗。", "有5只狗，其中2只是棕色的。"]},
    "Wie viele der 5 Hunde sind braun?": {2: ["2", "2.", "Two."], None: ["Von den 5 Hunden sind 2 braun."]},
    "": {3: ["Three."]},
}
AGREEMENTS = {
    HATS: {
        "yes": [
            *("Yes", "Yes, 2 of the 5 do.", "That is correct.", "The answer is 2."),
            "There are 5 people, and 2 of them are wearing hats.",
            f'The answer to the question "{HATS}" is 2, is that correct? Answer yes or no. Yes',
        ],
        "no": [
            *("no.", "No, there are 3.", "There are 3 people wearing hats.", "The correct answer is 3."),
            "There are 2 people but none wears a hat.",
            f'The answer to the question "{HATS}" is 3.',
        ],
        None: [
            "There are 2 people, and some wear hats.",
            f'The answer to the question "{HATS}" is 2, is that correct? Answer yes or no.',
            f'The answer to the question "{HATS}" is 2, is that correct?',
        ],
    },
    "How many of the 2 dogs are brown?": {"no": ["Of the 2 dogs, 1 is brown."], None: ["There are 2 dogs."]},
    "How many sums are correct?": {"no": ["3 sums are correct.", "That is not correct."], "yes": ["That is correct."]},
    "How many sums are wrong?": {"yes": ["Two sums are wrong."], "no": ["That is wrong."]},
}


def answer(reply, question):
    return read_answer(reply, f"{question} Answer in a single number.", question)


def agreement(reply, question, claimed=2):
    prompt = f'The answer to the question "{question}" is {claimed}, is that correct? Answer yes or no.'
    return read_agreement(reply, prompt, question, claimed)


def cases(tables):
    return [(question, *row) for question, table in tables.items() for row in rows(table)]


@pytest.mark.parametrize(("question", "reply", "value"), cases(ANSWERS))
def test_answers(question, reply, value):
    assert answer(reply, question) == value


@pytest.mark.parametrize(("question", "reply", "value"), cases(AGREEMENTS))
def test_agreements(question, reply, value):
    assert agreement(reply, question) == value


def test_bare_replies_do_no_work_on_the_question():
    assert read_answer(" 12.\n", None, None) == 12
    assert read_agreement("No.", None, None, 3) == "no"


def test_questions_need_no_library():
    program = (
        "import sys; sys.modules['inflect'] = None; from numhal.readers.question import read_answer;"
        "assert read_answer('I see 3 geese.', '', 'How many geese are there?') == 3"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.integers(0, 30),
    st.integers(2, 30),
    st.sampled_from(["dogs", "people", "boxes", "traffic lights", "sheep", "tea cups"]),
    st.sampled_from(["are brown", "are on the left", "have stripes", "are facing the camera"]),
    st.sampled_from(["How many of the {all} {noun} {are}?", "How many {noun} {are}?"]),
    st.sampled_from(
        [
            "Of the {all} {noun}, {some} {are}.",
            "{some} of the {all} {noun} {are}.",
            "There are {all} {noun}, and **{some}** of them {are}.",
            "{some} {noun} {are}, out of {all}.",
        ]
    ),
)
def test_the_part_is_read_and_not_the_whole(some, others, noun, are, question, reply):
    words = {"some": some, "all": some + others % 5 * 3, "noun": noun, "are": are}
    assert answer(reply.format(**words), question.format(**words)) == some
    assert agreement(reply.format(**words), question.format(**words), others) == ("yes" if some == others else "no")


WORDS = sorted({word for question, reply, _ in cases(ANSWERS) for word in f"{question} {reply}".split()})
TEXTS = st.one_of(st.text(), st.lists(st.sampled_from(WORDS)).map(" ".join))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, st.sampled_from(["", "How many "]), TEXTS)
def test_any_text_reads_as_a_legal_value(reply, opening, question):
    count = answer(reply, opening + question)
    assert count is None or (type(count) is int and 0 <= count <= 10**9)
    assert agreement(reply, opening + question) in (None, "yes", "no")
