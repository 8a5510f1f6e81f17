"""The tasks together: which there are, and what is still to ask."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module, resources
from pkgutil import iter_modules
from typing import NamedTuple

import yaml

from numhal import protocol
from numhal._util.hashing import digest
from numhal.errors import NumhalError, some_of
from numhal.protocol.readings import ReadingTable
from numhal.protocol.records import ImageId, Prompt, Reading, Reply
from numhal.protocol.task import Document, Task


def _defined_tasks() -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    configs: dict[str, Task] = {}
    modules = (each.name for each in iter_modules(protocol.__path__, "numhal.protocol.") if each.name != __name__)
    for task in (task for name in modules for task in getattr(import_module(name), "TASKS", ())):
        if tasks.setdefault(task.name, task) is not task:
            raise NumhalError(f"two tasks are named {task.name}")
        first = configs.setdefault(task.config, task.base)
        if (first.rows, first.needs, first.needs_absences) != (task.rows, task.needs, task.needs_absences):
            raise NumhalError(f"{first.name} and {task.name} have different rows, and so need a config each")
    return tasks


def _groups(tasks: Mapping[str, Task]) -> dict[str, list[Task]]:
    """Those of the YAML files."""
    files = sorted(resources.files("numhal.tasks").joinpath("yaml").iterdir(), key=lambda file: file.name)
    configs = (yaml.load(file.read_bytes(), yaml.BaseLoader) for file in files if file.name.endswith(".yaml"))
    members = {config["group"]: config["task"] for config in configs if "group" in config}
    for group, names in members.items():
        if unknown := [name for name in names if name not in tasks]:
            raise NumhalError(f"the group {group} may list only tasks, and has {some_of(unknown)}")
    return {group: [tasks[name] for name in names] for group, names in members.items()}


_defined = _defined_tasks()
GROUPS = _groups(_defined)
# Prompts are asked, and scores shown, in the order of `numhal_all`.
TASKS = {task.name: task for group in (GROUPS["numhal_all"], *GROUPS.values()) for task in group} | _defined
PAPER_TASKS = GROUPS["numhal"]


def named_tasks(names: Iterable[str] | None) -> list[Task]:
    """The tasks that these names of tasks and groups stand for, and none without names. One text may list several."""
    chosen = {name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())} - {""}
    if unknown := chosen - {*GROUPS, *TASKS}:
        raise NumhalError(f"there is no task {some_of(unknown)}: choose from {', '.join([*GROUPS, *TASKS])}")
    grouped = {task.name for name in chosen for task in GROUPS.get(name, ())}
    return [task for name, task in TASKS.items() if name in chosen | grouped]


def data_for(tasks: Iterable[Task]) -> str | None:
    """The set that these tasks are for, unless they are for any."""
    if len(sets := list(dict.fromkeys(task.data for task in tasks))) > 1:
        raise NumhalError(f"these tasks are on {len(sets)} sets of questions: take one set at a time")
    return sets[0] if sets else None


class Question(NamedTuple):
    image_id: ImageId
    photo: str
    prompt: Prompt

    @property
    def id(self) -> str:
        return question_id(self.image_id, self.photo, self.prompt.text)


class Exchange(NamedTuple):
    """A row of the table of readings."""

    question: Question
    reply: Reply
    reading: Reading


def question_id(image_id: ImageId, photo: str, text: str) -> str:
    # The letter keeps spreadsheets from taking an id for a number.
    return "q" + digest(image_id, photo, text)


def pending(documents: Iterable[tuple[Task, Document]], table: ReadingTable) -> list[Question]:
    """The distinct prompts that have no reply yet, a photo's together. Their replies may call for more."""
    by_photo: dict[ImageId, dict[str, Question]] = defaultdict(dict)
    for task, document in documents:
        image_id = document["image_id"]
        readings = table[image_id]
        for prompt in task.prompts(document, readings):
            if prompt.text not in readings.replies:
                by_photo[image_id][prompt.text] = Question(image_id, document["photo"], prompt)
    return [question for questions in by_photo.values() for question in questions.values()]


def exchanges(documents: Iterable[tuple[Task, Document]], table: ReadingTable) -> Iterator[Exchange]:
    """Each document's prompts that have a reply. One that several documents share comes with each."""
    for task, document in documents:
        readings = table[document["image_id"]]
        for prompt in task.prompts(document, readings):
            if prompt in readings:
                question = Question(document["image_id"], document["photo"], prompt)
                yield Exchange(question, readings.replies[prompt.text], readings[prompt])
