"""Tasks that are part of another, and so are scored from its replies."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from numhal.protocol.suite import TASKS
from numhal.protocol.task import Task
from numhal.reports.answers import Answered, Run, answered


def with_wholes(tasks: Sequence[Task]) -> list[Task]:
    return list(dict.fromkeys([*(task.base for task in tasks if task.keeps), *tasks]))


def with_parts(run: Run, wanted: Collection[Task] = ()) -> Run:
    """Only the wanted tasks, or without any, also each part that the run answers in full."""
    tasks = {}
    for name, task in TASKS.items():
        if wanted and task not in wanted:
            continue
        if name in run.tasks:
            tasks[name] = run.tasks[name]
        elif task.keeps and (whole := run.tasks.get(task.base.name)):
            part = _part(task, whole, run)
            if wanted or (part.documents and not part.partial):
                tasks[name] = part
    return replace(run, tasks=tasks)


def _part(task: Task, whole: Answered, run: Run) -> Answered:
    every = run.benchmark.documents(task)
    scored = {document["id"] for document in whole.documents}
    part = replace(whole, task=task, documents=[each for each in every if each["id"] in scored], whole=len(every))
    if whole.missing or whole.stale:
        stale = answered(task, part.documents, whole.readings, 0, set(whole.readings)).stale
        lacking = set(answered(task, every, whole.readings, 0, set()).missing)
        part = replace(part, stale=stale, missing=[question for question in whole.missing if question in lacking])
    return replace(part, within=whole)
