"""Absent objects: the counting prompt for POPE's absent objects, where the right answer is 0.

Zhang, Zhang and Wan (arXiv:2403.01373) left these out, after LLaVA got 95% of random ones right.
"""

from collections import defaultdict
from operator import itemgetter

from numhal.protocol import count, pope
from numhal.protocol.metrics import HINDRANCES, UNREADABLE, Mean, Metric, Statistics, hindrances
from numhal.protocol.readings import Readings
from numhal.protocol.records import ImageId, Prompt
from numhal.protocol.samplers import SAMPLERS
from numhal.protocol.sampling import Poll, Sample, photo_order
from numhal.protocol.task import Document, Fault, Table, Task, misses, subject_in, total


def rows(sample: Sample) -> list[Document]:
    drawn: dict[tuple[ImageId, str], list[tuple[str, Poll]]] = defaultdict(list)
    for sampler, polls in sample.polls.items():
        for poll in (each for each in polls if not each.is_present):
            drawn[poll.image_id, poll.category].append((sampler, poll))

    def row(samplers: list[tuple[str, Poll]]) -> Document:
        poll = samplers[0][1]
        columns = pope.columns_of(poll)
        questions = {"question": count.question(poll.subject), "question_poll": columns["question"]}
        return {**columns, **questions, "answer": 0, "samplers": [sampler for sampler, _ in samplers]}

    return [row(drawn[key]) for key in sorted(drawn, key=lambda key: (photo_order(key[0], sample.seed), key[1]))]


def prompts(document: Document, readings: Readings) -> list[Prompt]:
    subject = subject_in(document)
    return [count.prompt(subject), pope.prompt(subject, document["question_poll"])]


def statistics(document: Document, readings: Readings) -> Statistics:
    asked = prompts(document, readings)
    counted, says = count.own_count(asked[0], 0, readings), readings[asked[1]].value
    readable = counted is not None and says is not None
    drawn = {sampler: sampler in document["samplers"] for sampler in SAMPLERS}
    return {
        **{f"accuracy_{sampler}": (int(by_it and counted == 0), int(by_it)) for sampler, by_it in drawn.items()},
        "contradiction_rate": (int(readable and (counted != 0) != (says == "yes")), int(readable)),
        "unreadable": ([counted, says].count(None), 2),
        **hindrances(asked, readings),
    }


_METRICS: dict[str, Metric] = {
    **{
        f"accuracy_{sampler}": Mean(sampler.capitalize(), f"It counts 0 of absent objects that are {drawn}.", True)
        for sampler, drawn in SAMPLERS.items()
    },
    "contradiction_rate": Mean("Contradiction rate", "Its count contradicts its own yes or no about the object."),
    "unreadable": UNREADABLE,
    **HINDRANCES,
}
TASKS = [
    Task(
        name="numhal_zero",
        version=4,
        config="zero",
        rows=rows,
        needs_absences=True,
        signed=itemgetter("singular", "plural", "question_poll", "samplers"),
        logged=("question", "answer"),
        prompts=prompts,
        statistics=statistics,
        metrics=_METRICS,
        answers=lambda _: (0, "no"),
        stratum=lambda document: tuple(document["samplers"]),
        tables=[Table("Counting absent objects", "The share of counts that are 0, by POPE's sampler.", list(_METRICS))],
        headline={"accuracy_adversarial": "Zero, adversarial"},
        faults=[
            Fault("Counts an absent object", misses("accuracy_adversarial")),
            Fault("Count against its yes or no", total("contradiction_rate")),
        ],
        gold=lambda document: {document["category"]: 0},
    )
]
