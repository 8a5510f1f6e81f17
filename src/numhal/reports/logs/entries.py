"""From the entries of another tool's log to a run, with that tool's verdicts beside ours."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from numhal.data.benchmark import Benchmark
from numhal.protocol.metrics import Statistics
from numhal.protocol.records import Reply
from numhal.protocol.suite import question_id
from numhal.protocol.task import Document, Task
from numhal.reports.answers import Answered, Run, Verdicts, answered, as_in_a_file, resolve
from numhal.runs.reply_files import merged
from numhal.runs.reply_rows import Given


class Entry(NamedTuple):
    task: Task
    document: Document
    # By our prompt's text.
    replies: Mapping[str, Given]
    # What the tool made of them, for some of our metrics.
    verdicts: Statistics
    labels: tuple[str, ...] = ()


def judged(right: object) -> Statistics:
    return {"accuracy": (int(bool(right)), 1)}


def run_of(name: str, tool: str, source: str, benchmark: Benchmark, entries: Iterable[Entry]) -> Run:
    """Each task has only its own replies, since other tools ask a prompt again for each task that has it."""
    by_task: dict[Task, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_task[entry.task].append(entry)
    tasks: dict[str, Answered] = {}
    replies: dict[str, Reply] = {}
    for task, own in by_task.items():
        rows = (
            (question_id(entry.document["image_id"], entry.document["photo"], text), each)
            for entry in own
            for text, each in entry.replies.items()
        )
        given, documents = merged(rows, source), benchmark.documents(task)
        readings, used = resolve({task: documents}, {key: each.reply for key, each in given.items()})
        # A reply that two documents share is no answer to the one that the tool did not ask.
        logged = {entry.document["id"] for entry in own}
        found = answered(
            task, [each for each in documents if each["id"] in logged], readings, len(documents), set(readings)
        )
        found = as_in_a_file(found, benchmark, {key: each.asked for key, each in given.items() if each.asked})
        labels = tuple(dict.fromkeys(label for entry in own for label in entry.labels))
        tasks[task.name] = replace(found, verdicts=_verdicts(tool, found, own), labels=labels)
        replies |= used
    return Run(name, benchmark, tasks, replies)


def _verdicts(tool: str, found: Answered, entries: list[Entry]) -> Verdicts | None:
    theirs = {entry.document["id"]: entry.verdicts for entry in entries if entry.verdicts}
    compared = Verdicts(tool, 0, [], [])
    for document, ours in zip(found.documents, found.statistics, strict=True):
        if verdicts := theirs.get(document["id"]):
            compared.rows += 1
            gained = sum(ours[metric][0] - right for metric, (right, _) in verdicts.items())
            if any(ours[metric][0] != right for metric, (right, _) in verdicts.items()):
                (compared.only_ours_right if gained > 0 else compared.only_theirs_right).append(document["id"])
    return compared if compared.rows else None
