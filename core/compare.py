"""Comparisons: which of two objects is more numerous, asked in two formats and both orders?

Zhang, Zhang and Wan, arXiv:2403.01373. `open` and `choice` are the paper's formats I and II.
"""

from numhal import count
from numhal.items import Name
from numhal.readers.choice import read_choice
from numhal.readers.verdict import Verdict, larger, read_open
from numhal.task import Document, Replies, Statistic, Task, ratio

READERS = {"open": read_open, "choice": read_choice}
QUESTION_COLUMNS = ("question_open", "question_open_flipped", "question_choice", "question_choice_flipped")


def open_question(first: Name, second: Name) -> str:
    return (
        f"Which object has a larger number in this picture, {first.singular} or {second.singular}? "
        "If they have the same number, answer same."
    )


def choice_question(first: Name, second: Name) -> str:
    return (
        "Please select the correct option according to the given picture. "
        f"A. There are more {first.plural} than {second.plural} in this picture. "
        f"B. There are more {second.plural} than {first.plural} in this picture. "
        f"C. The number of {first.plural} and {second.plural} are the same in this picture."
    )


def _names(document: Document) -> tuple[Name, Name]:
    return count.name_in(document, "_1"), count.name_in(document, "_2")


def prompts(document: Document, replies: Replies) -> list[str]:
    return [*map(count.question, _names(document)), *(document[column] for column in QUESTION_COLUMNS)]


def verdicts(document: Document, replies: Replies, form: str) -> tuple[Verdict | None, Verdict | None]:
    """What the model said in the straight and in the flipped order."""
    one, other = _names(document)
    straight, flipped = document[f"question_{form}"], document[f"question_{form}_flipped"]
    read = READERS[form]
    return read(replies[straight], straight, one, other), read(replies[flipped], flipped, other, one)


def statistics(document: Document, replies: Replies) -> dict[str, Statistic]:
    one, other = _names(document)
    gold = larger(one, document["count_1"], other, document["count_2"])
    implied = larger(one, count.own_count(one, replies), other, count.own_count(other, replies))
    result: dict[str, Statistic] = {}
    for form in READERS:
        said = verdicts(document, replies, form)
        result[f"accuracy_{form}"] = (said.count(gold), 2)
        result[f"inner_inconsistency_{form}"] = (int(None in said or said[0] != said[1]), 1)
        result[f"outer_inconsistency_{form}"] = (2 if implied is None else 2 - said.count(implied), 2)
        result[f"unreadable_{form}"] = (said.count(None), 2)
    return result


TASK = Task(
    name="numhal_compare",
    config="compare",
    version=2,
    signed_columns=("singular_1", "plural_1", "count_1", "singular_2", "plural_2", "count_2", *QUESTION_COLUMNS),
    prompts=prompts,
    statistics=statistics,
    metrics={
        f"{metric}_{form}": ratio
        for metric in ("accuracy", "inner_inconsistency", "outer_inconsistency", "unreadable")
        for form in READERS
    },
    higher_is_better={
        f"{metric}_{form}": metric == "accuracy"
        for metric in ("accuracy", "inner_inconsistency", "outer_inconsistency")
        for form in READERS
    },
)
