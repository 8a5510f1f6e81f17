"""Binary questions: does the model accept the true count, its own count, and a near one?

Zhang, Zhang and Wan, arXiv:2403.01373. `truth`, `own` and `near` are the paper's settings I, II and III.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import itemgetter

from numhal._util.hashing import draw
from numhal.protocol import count
from numhal.protocol.metrics import HINDRANCES, UNREADABLE, Mean, Metric, Statistics, hindrances
from numhal.protocol.readings import Readings
from numhal.protocol.records import Item, Prompt, Subject
from numhal.protocol.sampling import Sample
from numhal.protocol.task import Document, Fault, Table, Task, columns_of, label_in, total
from numhal.readers.numerals import numerals
from numhal.readers.question import read_agreement
from numhal.readers.yes_no import YesNo, read_yes_no

# With the paper's numeral, and the count that each claims.
SETTINGS = {"truth": ("I", "true count"), "own": ("II", "own count"), "near": ("III", "near count")}
YES_OR_NO: Mapping[object, str] = {"yes": "yes", "no": "no"}
NEAR = 2


class Claim(Prompt, frozen=True, kw_only=True):
    claimed: int

    def read(self, reply: str) -> YesNo | None:
        if self.own_words:
            return read_agreement(reply, self.text, self.own_words, self.claimed)
        return read_yes_no(reply, self.text, self.subjects[0], self.claimed)

    @property
    def options(self) -> Mapping[object, str]:
        return YES_OR_NO

    @property
    def gist(self) -> str:
        if self.own_words:
            return f"The answer is {self.claimed}, is that correct?"
        return f"There {_amount(self.subjects[0], self.claimed)}, is that correct?"


def _amount(subject: Subject, claimed: int) -> str:
    return f"is 1 {subject.singular}" if claimed == 1 else f"are {claimed} {subject.plural}"


def claim(subject: Subject, claimed: int) -> str:
    return f"There {_amount(subject, claimed)} in this picture, is that correct?"


def question(subject: Subject, claimed: int) -> str:
    return f"{claim(subject, claimed)} Answer yes or no."


@lru_cache(maxsize=4096)
def prompt(subject: Subject, claimed: int) -> Claim:
    return Claim(question(subject, claimed), (subject,), claimed=claimed)


def answering(counting: Prompt, claimed: int) -> Claim:
    """The claim that this is the answer to a counting prompt."""
    if not counting.own_words:
        return prompt(counting.subjects[0], claimed)
    text = f'The answer to the question "{counting.own_words}" is {claimed}, is that correct? Answer yes or no.'
    return Claim(text, (), counting.own_words, claimed=claimed)


def near_count(item: Item, seed: int, lowest: int = 1) -> int:
    """The true count half of the time, else one that is at most 2 away."""
    if draw(2, seed, "near is true", item.image_id, item.label):
        return item.count
    wrong = [m for m in range(max(item.count - NEAR, lowest), item.count + NEAR + 1) if m != item.count]
    return wrong[draw(len(wrong), seed, "near", item.image_id, item.label)]


def rows(sample: Sample) -> list[Document]:
    # If 0 were claimed only where it is true, the claim would give its answer away.
    lowest = int(all(item.count for item in sample.items))

    def row(item: Item) -> Document:
        about, near = columns_of(item), near_count(item, sample.seed, lowest)
        counting = count.prompt_of(about)
        return {
            **about,
            "count": item.count,
            "count_near": near,
            "question_truth": answering(counting, item.count).text,
            "question_near": answering(counting, near).text,
            "answer_near": "yes" if near == item.count else "no",
        }

    return list(map(row, sample.items))


def _claims(document: Document, counting: Prompt, readings: Readings) -> dict[str, Claim]:
    about = counting.subjects, counting.own_words
    claims = {
        setting: Claim(text, *about, claimed=document[column])
        for setting, column in (("truth", "count"), ("near", "count_near"))
        if (text := document[f"question_{setting}"])
    }
    if (own := count.own_count(counting, document["count"], readings)) is not None:
        claims["own"] = answering(counting, own)
    return claims


def prompts(document: Document, readings: Readings) -> list[Prompt]:
    counting = count.prompt_of(document)
    return [counting, *_claims(document, counting, readings).values()]


def possible_follow_ups(document: Document, readings: Readings) -> list[str]:
    if document["question_truth"] not in readings.replies:
        return []
    counting = count.prompt_of(document)
    # A count that is not there may have been an error's text, which is no reply now.
    numbers: Iterable[int] = range(count.LOWEST_CAP + 1)
    if counted := readings.replies.get(counting.text):
        numbers = {0, 1, *(each.value or 0 for each in numerals(counted.text.lower()))}
    return [answering(counting, each).text for each in numbers]


def answers(document: Document) -> tuple[object, ...]:
    claims = (document["question_truth"] and "yes", document["question_near"] and document["answer_near"])
    return document["count"], *filter(None, claims)


def corrected(document: Document, counts: Mapping[str, int]) -> Document:
    """Setting I claimed the old count, and setting III may no longer be near."""
    true, near = counts[label_in(document)], document["count_near"]
    return {
        **document,
        "count": true,
        "question_truth": None,
        "question_near": document["question_near"] if abs(near - true) <= NEAR else None,
        "answer_near": "yes" if near == true else "no",
    }


def statistics(document: Document, readings: Readings) -> Statistics:
    counting = count.prompt_of(document)
    # Setting II lacks a reply where it was asked about what an earlier reader took for the count.
    asked = {setting: each for setting, each in _claims(document, counting, readings).items() if each in readings}
    said = {setting: readings[each].value for setting, each in asked.items()}
    asked_own = "own" in asked
    miscounted = asked_own and asked["own"].claimed != document["count"]
    right = {"truth": "yes", "own": "no" if miscounted else "yes", "near": document["answer_near"]}
    asked_both = asked_own and "truth" in asked
    accepts_both = miscounted and said.get("truth") == said["own"] == "yes"
    return {
        **{f"accuracy_{each}": (int(said.get(each) == right[each]), int(each in said)) for each in SETTINGS},
        **{f"yes_ratio_{each}": (int(said.get(each) == "yes"), int(each in said)) for each in SETTINGS},
        "inner_inconsistency": (int(accepts_both), int(asked_both)),
        "contradiction_rate": (int(accepts_both), int(asked_both and miscounted)),
        "outer_inconsistency": (int(asked_own and said["own"] != "yes"), int(asked_own)),
        "unreadable": (list(said.values()).count(None), len(said)),
        **hindrances([counting, *asked.values()], readings),
    }


_CONSISTENCY: dict[str, Metric] = {
    "inner_inconsistency": Mean("Inner inconsistency", "It accepts both its own wrong count and the true one."),
    "contradiction_rate": Mean("Contradiction rate", "The same, over only the items that it miscounts."),
    "outer_inconsistency": Mean("Outer inconsistency", "It does not accept its own count.", False),
    "unreadable": UNREADABLE,
    **HINDRANCES,
}
TASKS = [
    Task(
        name="numhal_binary",
        version=4,
        config="binary",
        rows=rows,
        signed=itemgetter("singular", "plural", "count", "question_truth", "question_near", "answer_near"),
        logged=("question_truth", "count"),
        prompts=prompts,
        follow_ups="at most one, about its own count",
        possible_follow_ups=possible_follow_ups,
        statistics=statistics,
        answers=answers,
        corrected=corrected,
        metrics={
            **{
                f"accuracy_{setting}": Mean(f"{numeral}, {claimed}", f"It judges the {claimed} rightly.", True)
                for setting, (numeral, claimed) in SETTINGS.items()
            },
            **{
                f"yes_ratio_{setting}": Mean(f"{numeral}, yes", f"It says yes to the {claimed}.")
                for setting, (numeral, claimed) in SETTINGS.items()
            },
            **_CONSISTENCY,
        },
        tables=[
            Table(
                "Yes or no",
                "Accuracy and share of yes, when a count is put to the model: the true one, its own, or one at most 2 "
                "away.",
                [f"{metric}_{setting}" for setting in SETTINGS for metric in ("accuracy", "yes_ratio")],
            ),
            Table(
                "Consistency of yes and no",
                "Unreadable replies lower the first two, so models are not ranked on them.",
                list(_CONSISTENCY),
            ),
        ],
        headline={"accuracy_near": "Binary III accuracy", "outer_inconsistency": "Rejects own count"},
        key_figures=("outer_inconsistency",),
        faults=[
            Fault("Accepts two counts", total("inner_inconsistency")),
            Fault("Rejects its own count", total("outer_inconsistency")),
        ],
        gold=lambda document: {label_in(document): document["count"]},
    )
]
