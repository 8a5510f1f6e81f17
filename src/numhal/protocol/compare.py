"""Comparisons: which of two objects is more numerous, asked in two formats and both orders?

Zhang, Zhang and Wan, arXiv:2403.01373. `open` and `choice` are the paper's formats I and II.
"""

from collections.abc import Mapping
from operator import itemgetter

from numhal.protocol import count
from numhal.protocol.metrics import HINDRANCES, UNREADABLE, Mean, Statistics, hindrances
from numhal.protocol.readings import Readings
from numhal.protocol.records import Item, Prompt, Subject
from numhal.protocol.sampling import Sample, pairs
from numhal.protocol.task import Document, Fault, Table, Task, label_in, subject_in, total
from numhal.readers.choice import read_choice
from numhal.readers.verdict import SAME, Verdict, larger, read_open


class OpenComparison(Prompt, frozen=True):
    def read(self, reply: str) -> Verdict | None:
        return read_open(reply, self.text, *self.subjects)

    @property
    def options(self) -> Mapping[object, str]:
        return {"first": self.subjects[0].singular, "second": self.subjects[1].singular, SAME: SAME}

    @property
    def gist(self) -> str:
        return f"Which object has a larger number, {self.subjects[0].singular} or {self.subjects[1].singular}?"


class MultipleChoice(Prompt, frozen=True):
    def read(self, reply: str) -> Verdict | None:
        return read_choice(reply, self.text, *self.subjects)

    @property
    def options(self) -> Mapping[object, str]:
        return {"first": "A", "second": "B", SAME: "C"}

    @property
    def gist(self) -> str:
        first, second = (subject.plural for subject in self.subjects)
        return f"A. More {first} than {second}. B. More {second} than {first}. C. The same."


FORMS = {"open": OpenComparison, "choice": MultipleChoice}


def open_question(first: Subject, second: Subject) -> str:
    return (
        f"Which object has a larger number in this picture, {first.singular} or {second.singular}? "
        "If they have the same number, answer same."
    )


def choice_question(first: Subject, second: Subject) -> str:
    return (
        "Please select the correct option according to the given picture. "
        f"A. There are more {first.plural} than {second.plural} in this picture. "
        f"B. There are more {second.plural} than {first.plural} in this picture. "
        f"C. The number of {first.plural} and {second.plural} are the same in this picture."
    )


def rows(sample: Sample) -> list[Document]:
    def row(one: Item, other: Item) -> Document:
        first, second = one.about, other.about
        return {
            "id": f"{one.image_id}/{one.label}/{other.label}",
            "image_id": one.image_id,
            **{
                f"{column}_{side}": value
                for side, item in enumerate((one, other), start=1)
                for column, value in {"category": item.category, **item.about._asdict(), "count": item.count}.items()
            },
            "question_open": open_question(first, second),
            "question_open_flipped": open_question(second, first),
            "question_choice": choice_question(first, second),
            "question_choice_flipped": choice_question(second, first),
            "answer": SAME if one.count == other.count else (one if one.count > other.count else other).label,
        }

    return [row(*pair) for pair in pairs(sample.items, sample.seed)]


def prompts(document: Document, readings: Readings) -> list[Prompt]:
    """The two counts, and each format in the straight and in the flipped order."""
    subjects = subject_in(document, "_1"), subject_in(document, "_2")
    asked: list[Prompt] = list(map(count.prompt, subjects))
    for form, kind in FORMS.items():
        asked.append(kind(document[f"question_{form}"], subjects))
        asked.append(kind(document[f"question_{form}_flipped"], subjects[::-1]))
    return asked


def answers(document: Document) -> tuple[object, ...]:
    n, m = document["count_1"], document["count_2"]
    both_orders = (SAME, SAME) if n == m else ("first", "second") if n > m else ("second", "first")
    return n, m, *both_orders * len(FORMS)


def corrected(document: Document, counts: Mapping[str, int]) -> Document:
    one, other = (label_in(document, side) for side in ("_1", "_2"))
    n, m = counts[one], counts[other]
    return {**document, "count_1": n, "count_2": m, "answer": SAME if n == m else one if n > m else other}


def statistics(document: Document, readings: Readings) -> Statistics:
    asked = prompts(document, readings)
    one, other = asked[0].subjects[0], asked[1].subjects[0]
    n, m = document["count_1"], document["count_2"]
    gold = larger(one, n, other, m)
    implied = larger(one, count.own_count(asked[0], n, readings), other, count.own_count(asked[1], m, readings))
    result: Statistics = {}
    for form, kind in FORMS.items():
        said = [readings[prompt].value for prompt in asked if isinstance(prompt, kind)]
        result[f"accuracy_{form}"] = (said.count(gold), 2)
        result[f"inner_inconsistency_{form}"] = (int(None in said or said[0] != said[1]), 1)
        result[f"outer_inconsistency_{form}"] = (2 if implied is None else 2 - said.count(implied), 2)
        result[f"unreadable_{form}"] = (said.count(None), 2)
    return result | hindrances(asked, readings)


_OF_EACH_FORM = {
    "accuracy": Mean("Accuracy", "The share of verdicts that the true counts bear out.", True),
    "inner_inconsistency": Mean("Inner inconsistency", "The verdict changes with the order of the objects.", False),
    "outer_inconsistency": Mean("Outer inconsistency", "The verdict goes against the model's own counts.", False),
    "unreadable": UNREADABLE,
}
TASKS = [
    Task(
        name="numhal_compare",
        version=4,
        config="compare",
        rows=rows,
        needs=("subject",),
        signed=itemgetter(
            *(f"{column}_{side}" for side in (1, 2) for column in ("singular", "plural", "count")),
            *(f"question_{form}{order}" for form in FORMS for order in ("", "_flipped")),
        ),
        logged=("question_open", "answer"),
        prompts=prompts,
        statistics=statistics,
        answers=answers,
        corrected=corrected,
        metrics={**{f"{name}_{form}": each for name, each in _OF_EACH_FORM.items() for form in FORMS}, **HINDRANCES},
        tables=[
            Table(
                f"Comparing, {title}",
                "Which of two objects is more numerous, asked in both orders.",
                [*(f"{name}_{form}" for name in _OF_EACH_FORM), *HINDRANCES],
            )
            for form, title in {"open": "open question", "choice": "multiple choice"}.items()
        ],
        headline={"accuracy_open": "Compare I accuracy", "accuracy_choice": "Compare II accuracy"},
        faults=[
            Fault("Order changes the verdict", total("inner_inconsistency_open", "inner_inconsistency_choice")),
            Fault("Verdict against its counts", total("outer_inconsistency_open", "outer_inconsistency_choice")),
        ],
        gold=lambda document: {label_in(document, side): document[f"count{side}"] for side in ("_1", "_2")},
    )
]
