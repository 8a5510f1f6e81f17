"""What a model would score that never looked, and gave each kind of prompt its commonest right answer."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from numhal.protocol.readings import UNASKED, Readings
from numhal.protocol.records import Reply, Stop
from numhal.protocol.task import Document, Task


class Baseline(Struct):
    # Such as "1, yes".
    answers: str
    metrics: dict[str, float]


def commonest(task: Task, documents: Sequence[Document]) -> Baseline | None:
    """None for a task without right answers, such as a caption."""
    if not task.answers or not documents:
        return None
    # Documents with the same right answers score alike, so one stands for each lot of them.
    sizes: Counter[Hashable] = Counter()
    lots: dict[tuple[tuple[object, ...], Hashable], Document] = {}
    for document in documents:
        lots[key := (task.answers(document), task.stratum(document))] = document
        sizes[key] += 1
    tallies: dict[type, Counter[object]] = {}
    for key, document in lots.items():
        for prompt, answer in zip(task.prompts(document, UNASKED), key[0], strict=True):
            # A tie goes to the first option.
            tallies.setdefault(type(prompt), Counter(dict.fromkeys(prompt.options, 0)))[answer] += sizes[key]
    chosen = {kind: tally.most_common(1)[0][0] for kind, tally in tallies.items()}
    statistics = [task.statistics(document, _always(chosen, task, document)) for document in lots.values()]
    occurrences = np.array([[sizes[key] for key in lots]], dtype=float)
    metrics = {
        name: float(metric.pooled([each[name] for each in statistics], occurrences)[0])
        for name, metric in task.metrics.items()
    }
    return Baseline(", ".join(dict.fromkeys(map(str, chosen.values()))), metrics)


def _always(chosen: Mapping[type, object], task: Task, document: Document) -> Readings:
    readings = Readings()
    while due := [prompt for prompt in task.prompts(document, readings) if prompt not in readings]:
        for prompt in due:
            answer = chosen.get(type(prompt), next(iter(prompt.options)))
            readings.add(prompt.text, Reply(prompt.saying(answer), Stop.ENDED))
    return readings
