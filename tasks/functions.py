"""The functions that the YAML files name."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from numhal import binary, compare, count, suite
from numhal.task import Document, Metric, Task, ratio, score
from numhal.tasks.blind import is_blind

Value = dict[str, Any]


def _processor(task: Task) -> Callable[[Document, Sequence[str]], dict[str, Value]]:
    def process_results(document: Document, results: Sequence[str]) -> dict[str, Value]:
        """A document's result is JSON: each of its prompts, with the raw reply."""
        # A config without rows has one blank document, since lmms-eval needs one.
        blank = document["id"] is None
        statistics = dict.fromkeys(task.metrics, (0, 0)) if blank else task.statistics(document, json.loads(results[0]))
        values = {}
        for metric, (part, whole) in statistics.items():
            values[metric] = {"statistic": (part, whole), "image_id": document["image_id"]}
            # lmms-eval gives the standard error of the mean of `score`, which suits ratios and not F-scores.
            if whole and task.metrics[metric] is ratio:
                values[metric]["score"] = part / whole
        fingerprint = None if blank else suite.document_fingerprint(task, document)
        return {**values, "signature": {"task": task.name, "document": fingerprint, "of": document["whole"]}}

    return process_results


def _aggregator(metric: Metric) -> Callable[[Sequence[Value]], float]:
    return lambda values: score(metric, (value["statistic"] for value in values))


def signature(values: Sequence[Value]) -> str:
    documents = [value["document"] for value in values if value["document"]]
    found = suite.signature(suite.TASKS[values[0]["task"]], documents, values[0]["of"])
    return f"{found} (blind)" if is_blind() else found


process_count = _processor(count.TASK)
process_binary = _processor(binary.TASK)
process_compare = _processor(compare.TASK)
mean = _aggregator(ratio)
macro_f1 = _aggregator(count.TASK.metrics["macro_f1"])
weighted_f1 = _aggregator(count.TASK.metrics["weighted_f1"])
