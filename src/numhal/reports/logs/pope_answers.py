"""Answers to POPE's published questions, as LLaVA's scripts write them: `question_id`, `prompt` and `text`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from numhal._util.ids import id_key
from numhal._util.user_tables import read_rows
from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol import pope
from numhal.protocol.task import Document, Task
from numhal.reports.logs.entries import Entry, judged
from numhal.runs.reply_rows import Given, given_in

TOOL = "LLaVA's script"
COLUMNS = ("question_id", ("answer", "text"))
# Beside one of these, an answer may be the gold.
_OTHER_REPLIES = ("text", "prediction", "pred", "response", "output", "model_answer", "model_output", "generated_text")
# LLaVA's one file for all three samplers numbers each from another multiple of this.
_BLOCK = 10**7
# Its script takes a reply for a yes unless the first sentence has one of these words.
_DENIAL = re.compile(r"(?<![^ ])(?:No|no|not)(?![^ ])")


class Answer(NamedTuple):
    question_id: str
    given: Given
    # The yes or no that the tool took it for, or anything else.
    taken_for: str


def read_answers(path: Path, benchmark: Benchmark, tasks: Sequence[Task]) -> Iterator[Entry]:
    known = {number for each in _candidates(path, benchmark).values() for number in each}
    blocks: dict[int, list[Answer]] = defaultdict(list)
    for line, row in read_rows(path, COLUMNS):
        if "answer" in row and (others := [name for name in _OTHER_REPLIES if name in row]):
            raise NumhalError(f"{path}, line {line} has both answer and {others[0]}: keep only the model's, as text")
        number, text = id_key(row["question_id"]), row.get("answer", row.get("text"))
        if not isinstance(text, str | None):
            raise NumhalError(f"{path}, line {line}: the answer must be text")
        block = 0
        if number.isdecimal() and len(number) < 12 and number not in known:
            block, number = int(number) // _BLOCK, str(int(number) % _BLOCK)
        if given := given_in(row, text):
            is_denial = _DENIAL.search(given.reply.text.partition(".")[0].replace(",", ""))
            blocks[block].append(Answer(number, given, "no" if is_denial else "yes"))
    return entries_of(path, blocks.values(), benchmark, tasks)


def entries_of(
    path: Path, blocks: Iterable[list[Answer]], benchmark: Benchmark, tasks: Sequence[Task]
) -> Iterator[Entry]:
    """Each block has the answers to one sampler's questions. Samplers that are not wanted are passed over."""
    candidates = _candidates(path, benchmark)
    for answers in blocks:
        task = _sampler(path, answers, candidates, tasks)
        for number, given, taken_for in answers if task in tasks or not tasks else ():
            document = candidates[task][number]
            yield Entry(task, document, {document["question"]: given}, judged(taken_for == document["answer"]))


def _candidates(path: Path, benchmark: Benchmark) -> dict[Task, dict[str, Document]]:
    if "pope" not in benchmark.record.custom:
        raise NumhalError(
            f"{path} answers published questions by their question_id: name a build with --pope as --data"
        )
    return {task: dict(_numbered(benchmark.documents(task))) for task in pope.BY_SAMPLER.values()}


def _numbered(documents: Sequence[Document]) -> Iterator[tuple[str, Document]]:
    # A file without ids is numbered as the published ones are.
    return ((each["question_id"] or str(at), each) for at, each in enumerate(documents, start=1))


def _sampler(
    path: Path, rows: list[Answer], candidates: Mapping[Task, Mapping[str, Document]], tasks: Sequence[Task]
) -> Task:
    """Each sampler's file has the same ids, so the prompts decide, then the wanted tasks, then the file's name."""
    misfits = {
        task: [number for number, given, _ in rows if not _fits(documents.get(number), given.asked)]
        for task, documents in candidates.items()
    }
    if not (fitting := [task for task, numbers in misfits.items() if not numbers]):
        nearest = min(misfits.values(), key=len, default=[row.question_id for row in rows])
        raise NumhalError(
            f"{path} has other questions than the build's POPE files, at the question_id {some_of(nearest)}"
        )
    fitting = [task for task in fitting if task in tasks] or fitting
    named = [task for sampler, task in pope.BY_SAMPLER.items() if task in fitting and sampler in path.name.lower()]
    if len(chosen := named or fitting) > 1:
        raise NumhalError(f"{path} does not say its sampler: add --tasks {' or '.join(task.name for task in chosen)}")
    return chosen[0]


def _fits(document: Document | None, asked: str | None) -> bool:
    return document is not None and (
        asked is None or f" {document['category']} ".lower() in " ".join(asked.lower().split())
    )
