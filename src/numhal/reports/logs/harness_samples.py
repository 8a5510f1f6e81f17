"""lmms-eval's samples of our tasks, of its `pope` and of its counting tasks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from numhal._util.files import StrPath
from numhal._util.ids import id_key
from numhal.builders.named_sets import open_logged
from numhal.data.benchmark import Benchmark, Opener
from numhal.errors import NumhalError, some_of
from numhal.protocol import count, signatures
from numhal.protocol.readings import UNASKED
from numhal.protocol.suite import TASKS, data_for
from numhal.protocol.task import Document, Task
from numhal.reports.answers import Run
from numhal.reports.logs import pope_answers
from numhal.reports.logs.entries import Entry, judged, run_of
from numhal.runs.reply_rows import Given, reply_of
from numhal.runs.sample_files import Logged, names_in, read_samples

TOOL = "lmms-eval"
LOGGED_ONLY = "the logged rows only, of a set of unknown size"
WITH_CAPTION = "its prompts held the caption, which states the count"
# Its tasks on the public sets, and ours.
_PUBLIC = {
    "countbenchqa": "numhal_countbenchqa_count",
    "countbench": "numhal_countbenchqa_count",
    "pixmo_count": "numhal_pixmo_count",
}
_LONGEST_PROMPT = 2000
_RIGHT = ("acc", "exact_match", "fsc147_exact_match")
_COUNT = re.compile(r"\d{1,9}", re.ASCII)
_QUESTION = re.compile(r"(?:^|(?<=[.?!\n]))[^.?!\n]*?how many[^?\n]*\??", re.IGNORECASE)
# With these, a target may be an option's number.
_OPTIONS = re.compile(r"(?:^|\s)\(?[A0-1][.):] .*\s\(?[B1-2][.):] ", re.DOTALL)


def from_samples(paths: Sequence[Path], data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> Run:
    found = [_entries(path, data, tasks, opened) for path in paths]
    if len(sets := {benchmark.name: benchmark.title for benchmark, _ in found}) > 1:
        raise NumhalError(f"these files are on {len(sets)} sets of questions: {some_of(sets.values())}")
    entries = [entry for _, each in found for entry in each]
    run = run_of(names_in(paths[0])[0], TOOL, ", ".join(map(str, paths)), found[0][0], entries)
    return replace(run, blind=any("blind" in entry.labels for entry in entries))


def _entries(path: Path, data: StrPath | None, tasks: Sequence[Task], opened: Opener) -> tuple[Benchmark, list[Entry]]:
    rows, named = read_samples(path), names_in(path)[1]
    task = TASKS.get(_PUBLIC.get(named, named))
    data = data or data_for([task] if task else tasks)
    if not rows:
        raise NumhalError(f"{path} has no samples")
    if "signature" in rows[0].columns:
        return (benchmark := opened(data)), _ours(path, rows, benchmark, task)
    if "pope_accuracy" in rows[0].columns:
        return (benchmark := opened(data)), list(pope_answers.entries_of(path, _polls(path, rows), benchmark, tasks))
    if data and (benchmark := opened(data)).record.provenance.kind == "public":
        task = next(each for each in TASKS.values() if each.data == benchmark.record.source and each.base is count.TASK)
    elif not all(map(_asks_for_a_count, rows)):
        raise NumhalError(f"{path} has samples of neither a numhal task, nor pope, nor a counting task")
    else:
        questions = {row.doc_id: (_QUESTION.findall(row.asked[:_LONGEST_PROMPT])[-1], int(row.target)) for row in rows}
        benchmark, task = open_logged(named or "a counting task", questions), count.TASK
    return benchmark, list(_counts(path, rows, benchmark, task))


def _asks_for_a_count(row: Logged) -> bool:
    asked = row.asked[:_LONGEST_PROMPT]
    return bool(_COUNT.fullmatch(row.target) and _QUESTION.search(asked) and not _OPTIONS.search(asked))


def _ours(path: Path, rows: list[Logged], benchmark: Benchmark, named: Task | None) -> list[Entry]:
    try:
        replies = [row.replies() for row in rows]
        signed = [(row.columns["signature"]["document"], row.columns["signature"]["of"]) for row in rows]
        is_blind = "blind" in rows[0].columns["signature"]["labels"]
        logged = [
            {key: tuple(each["statistic"]) for key, each in row.columns.items() if key.startswith("accuracy")}
            for row in rows
        ]
    except (KeyError, TypeError, ValueError):
        raise NumhalError(
            f"{path} is damaged: its samples lack the replies or the signature of a numhal task"
        ) from None

    def fits(task: Task) -> bool:
        documents = benchmark.documents(task)
        return all(
            row.doc_id < whole == len(documents)
            and signatures.document_fingerprint(task, documents[row.doc_id]) == fingerprint
            and all(prompt.text in given for prompt in task.prompts(documents[row.doc_id], UNASKED))
            for row, given, (fingerprint, whole) in zip(rows, replies, signed, strict=True)
        )

    if not signed[0][1]:
        return []
    # A YAML file may give a task another name. Of those that fit, it is the one whose metrics are the log's.
    candidates = (
        [named]
        if named
        else sorted(TASKS.values(), key=lambda task: (-len(task.metrics.keys() & rows[0].columns), not task.data))
    )
    if not (task := next((each for each in candidates if benchmark.serves(each) and fits(each)), None)):
        raise NumhalError(f"{path} does not answer the questions of {benchmark.title}: name its own with --data")
    documents = benchmark.documents(task)
    return [
        Entry(
            task,
            documents[row.doc_id],
            {prompt: Given(reply) for prompt, reply in given.items() if reply},
            {metric: each for metric, each in verdicts.items() if metric in task.metrics},
            ("blind",) * is_blind,
        )
        for row, given, verdicts in zip(rows, replies, logged, strict=True)
    ]


def _polls(path: Path, rows: list[Logged]) -> list[list[pope_answers.Answer]]:
    """Its `pope` has the three samplers one after another, each with the same ids."""
    blocks: list[list[pope_answers.Answer]] = []
    seen: set[str] = set()
    for row in rows:
        if not isinstance(value := row.columns.get("pope_accuracy"), dict) or "question_id" not in value:
            raise NumhalError(f"{path}, line {row.line} lacks the question_id of its pope_accuracy")
        if (number := id_key(value["question_id"])) in seen or not blocks:
            blocks.append([])
            seen.clear()
        seen.add(number)
        if reply := reply_of(row.response):
            blocks[-1].append(
                pope_answers.Answer(number, Given(reply, row.asked or None), str(value.get("prediction")))
            )
    return list(filter(None, blocks))


def _counts(path: Path, rows: list[Logged], benchmark: Benchmark, task: Task) -> Iterator[Entry]:
    """A sample's number is its row in the set, and so its photo's id."""
    documents: dict[object, Document] = {each["image_id"]: each for each in benchmark.documents(task)}
    for row in rows:
        document, asked = documents.get(row.doc_id), " ".join(row.asked.split())
        at = asked.find(document["own_words"][:-1]) if document else -1
        if not document or at < 0 or _COUNT.findall(row.target)[:1] != [str(document["answer"])]:
            raise NumhalError(
                f"{path}, line {row.line} has another question or answer than row {row.doc_id} of {benchmark.title}"
            )
        right = next((row.columns[name] for name in _RIGHT if name in row.columns), None)
        has_caption = task.name == _PUBLIC["countbenchqa"] and "\n\n" in row.asked and at > 0
        replies = {document["question"]: Given(reply, row.asked)} if (reply := reply_of(row.response)) else {}
        labels = (WITH_CAPTION,) * has_caption + (LOGGED_ONLY,) * (not task.data)
        # A share, or a value of the task's own making, is no verdict.
        yield Entry(task, document, replies, judged(right) if right in (0, 1) else {}, labels)
