"""A task's scoring, in the shape that lmms-eval calls."""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numhal.protocol import signatures
from numhal.protocol.commonest import commonest
from numhal.protocol.metrics import Mean, Metric
from numhal.protocol.readings import Readings
from numhal.protocol.records import Reply, Stop
from numhal.protocol.suite import TASKS
from numhal.protocol.task import Document, Task
from numhal.tasks.blind import is_blind

Value = dict[str, Any]


def metric_list(task: Task, scored: Callable[[], Sequence[Document]]) -> list[dict[str, Any]]:
    return [
        *(
            {"metric": name, "aggregation": partial(_aggregate, each), "higher_is_better": each.higher_is_better}
            for name, each in task.metrics.items()
        ),
        *(
            {"metric": name, "aggregation": partial(_commonest, task.name, scored), "higher_is_better": None}
            for name in _baselines(task)
        ),
        {"metric": "signature", "aggregation": partial(_signature, task.name), "higher_is_better": None},
    ]


def result_of(task: Task, document: Document, readings: Readings) -> str:
    """A document's result, as lmms-eval passes and logs it: each of its prompts, with the raw reply."""
    return json.dumps({each.text: readings.replies[each.text]._asdict() for each in task.prompts(document, readings)})


def values_of(task: Task, document: Document | None, result: str, whole: int, labels: list[str]) -> dict[str, Value]:
    """What a document adds to each metric, and to the signature. None stands in for a task that has no rows."""
    replies = {
        text: Reply(each["text"], Stop(each["stop"]), each["tokens"]) for text, each in json.loads(result).items()
    }
    statistics = task.statistics(document, Readings(replies)) if document else dict.fromkeys(task.metrics, ())
    values: dict[str, Value] = {}
    for name, statistic in statistics.items():
        values[name] = {"statistic": statistic, "image_id": document and document["image_id"]}
        # lmms-eval gives the standard error of the mean of `score`.
        if isinstance(task.metrics[name], Mean) and statistic and statistic[1]:
            values[name]["score"] = statistic[0] / statistic[1]
    fingerprint = document and signatures.document_fingerprint(task, document)
    values |= {name: {} for name in _baselines(task)}
    return {**values, "signature": {"document": fingerprint, "of": whole, "labels": ", ".join(labels)}}


def _aggregate(metric: Metric, values: Sequence[Value]) -> float:
    return metric.score(value["statistic"] for value in values if value["statistic"])


def _baselines(task: Task) -> list[str]:
    return [f"commonest_{task.summary[0]}"] if task.answers else []


def _commonest(name: str, scored: Callable[[], Sequence[Document]], _: Sequence[Value]) -> float:
    baseline = commonest(TASKS[name], scored())
    return baseline.metrics[TASKS[name].summary[0]] if baseline else math.nan


def _signature(task: str, values: Sequence[Value]) -> str:
    fingerprints = (value["document"] for value in values if value["document"])
    found = signatures.signature(TASKS[task], fingerprints, values[0]["of"])
    labels = ", ".join(filter(None, [values[0]["labels"], "blind" * is_blind()]))
    return f"{found} ({labels})" if labels else found
