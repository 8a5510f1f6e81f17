"""Captions: which of the objects and numbers that a model states of its own accord are wrong?

CHAIR is from Rohrbach et al., "Object Hallucination in Image Captioning", arXiv:1809.02156. The prompts and the hit
ratios are from Li et al., arXiv:2305.10355. The numbers are ours.
"""

from functools import lru_cache, partial
from typing import NamedTuple

from numhal import pope
from numhal.readers.caption import Lexicon, is_cut_off, lexicon_of
from numhal.readers.caption_numbers import StatedNumber, stated_numbers
from numhal.readers.text import unwrapped
from numhal.task import Document, Replies, Statistic, Task, mean_of_ratios, ratio, ratio_of_sums

PROMPTS = {
    "short": "Generate a short caption of the image.",
    "brief": "Provide a brief description of the given image.",
}
PHOTOS = 2000
HIT_RANKS = (10, 20, 30)
# The columns that rank categories, for the hit ratios HR_A and HR_C.
RANKINGS = ("frequent", "cooccurring")


class Reading(NamedTuple):
    text: str
    lexicon: Lexicon
    # Categories, with repeats.
    mentions: list[str]
    numbers: list[StatedNumber]


# Both waves and the scoring read the same reply.
@lru_cache(maxsize=4096)
def _read(reply: str, prompt: str, vocabulary: str) -> Reading:
    text, lexicon = unwrapped(reply, prompt), lexicon_of(vocabulary)
    found = lexicon.find(text.lower())
    return Reading(text, lexicon, [each.word.category for each in found], stated_numbers(text.lower(), found))


def read(prompt: str, document: Document, replies: Replies) -> Reading:
    """A caption, with only the mentions that the annotations can judge."""
    reading, known = _read(replies[prompt], prompt, document["vocabulary"]), {*document["present"], *document["absent"]}
    return reading._replace(mentions=[category for category in reading.mentions if category in known])


def checked_numbers(reading: Reading, document: Document) -> list[tuple[StatedNumber, int]]:
    """Each stated number whose true count is known, with that count."""
    gold = dict.fromkeys(document["absent"], 0) | {each["category"]: each["count"] for each in document["counts"]}
    return [(stated, gold[stated.category]) for stated in reading.numbers if stated.category in gold]


def _polls(reading: Reading) -> dict[str, str]:
    return {category: pope.question(reading.lexicon.names[category]) for category in reading.mentions}


def prompts(prompt: str, document: Document, replies: Replies) -> list[str]:
    """The caption, and then whether the photo shows each object that it names."""
    return [prompt, *(_polls(read(prompt, document, replies)).values() if prompt in replies else ())]


def statistics(prompt: str, document: Document, replies: Replies) -> dict[str, Statistic]:
    reading = read(prompt, document, replies)
    wrong = [category for category in reading.mentions if category in document["absent"]]
    invented = set(wrong)
    errors = [stated.error(gold) for stated, gold in checked_numbers(reading, document)]
    # A file of captions has no polls.
    confirmed = {
        category: pope.said(poll, reading.lexicon.names[category], replies) == "yes"
        for category, poll in _polls(reading).items()
        if poll in replies
    }
    confirmed_wrong = [confirmed[category] for category in invented & confirmed.keys()]
    return {
        "chair_i": (len(wrong), len(reading.mentions)),
        "chair_s": (int(bool(wrong)), 1),
        "length": (len(reading.text.split()), 1),
        **{
            f"hit_{ranking}_{k}": (len(invented & {*document[ranking][:k]}), len(invented) if document[ranking] else 0)
            for ranking in RANKINGS
            for k in HIT_RANKS
        },
        "numbers": (len(errors), 1),
        "numbers_wrong": (sum(map(bool, errors)), len(errors)),
        "numbers_mae": (sum(errors), len(errors)),
        "polled_yes": (sum(confirmed.values()), len(confirmed)),
        "polled_yes_hallucinated": (sum(confirmed_wrong), len(confirmed_wrong)),
        "cut_off": (int(is_cut_off(reading.text)), 1),
        "unreadable": (int(not reading.text), 1),
    }


TASKS = [
    Task(
        name=f"numhal_caption_{kind}",
        config="caption",
        version=2,
        signed_columns=("present", "absent", "counts", *RANKINGS, "vocabulary"),
        prompts=partial(prompts, prompt),
        statistics=partial(statistics, prompt),
        metrics={
            "chair_i": ratio_of_sums,
            **dict.fromkeys(("chair_s", "length"), ratio),
            **{f"hit_{ranking}_{k}": mean_of_ratios for ranking in RANKINGS for k in HIT_RANKS},
            "numbers": ratio,
            **dict.fromkeys(("numbers_wrong", "numbers_mae", "polled_yes", "polled_yes_hallucinated"), ratio_of_sums),
            **dict.fromkeys(("cut_off", "unreadable"), ratio),
        },
        higher_is_better=dict.fromkeys(("chair_i", "chair_s", "numbers_wrong", "numbers_mae"), False),
    )
    for kind, prompt in PROMPTS.items()
]
