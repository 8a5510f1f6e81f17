"""Absent objects: the counting prompt for POPE's absent objects, where the right answer is 0.

Zhang, Zhang and Wan (arXiv:2403.01373) left these out, after LLaVA got 95% of random ones right.
"""

from numhal import count, pope
from numhal.samplers import SAMPLERS
from numhal.task import Document, Replies, Statistic, Task, ratio


def prompts(document: Document, replies: Replies) -> list[str]:
    return [document["question"], document["question_poll"]]


def statistics(document: Document, replies: Replies) -> dict[str, Statistic]:
    name = count.name_in(document)
    counted, says = count.own_count(name, replies), pope.said(document["question_poll"], name, replies)
    readable = counted is not None and says is not None
    drawn = {sampler: sampler in document["samplers"] for sampler in SAMPLERS}
    return {
        **{f"accuracy_{sampler}": (int(by_it and counted == 0), int(by_it)) for sampler, by_it in drawn.items()},
        "contradiction_rate": (int(readable and (counted != 0) != (says == "yes")), int(readable)),
        "unreadable": ([counted, says].count(None), 2),
    }


TASK = Task(
    name="numhal_zero",
    config="zero",
    version=2,
    signed_columns=("singular", "plural", "question_poll", "samplers"),
    prompts=prompts,
    statistics=statistics,
    metrics=dict.fromkeys(
        (*(f"accuracy_{sampler}" for sampler in SAMPLERS), "contradiction_rate", "unreadable"), ratio
    ),
    higher_is_better={f"accuracy_{sampler}": True for sampler in SAMPLERS},
)
