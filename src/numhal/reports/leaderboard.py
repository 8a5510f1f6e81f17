"""The leaderboard: every submission scored again from its replies, one board for each set of questions."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, listed, read_versioned, write_whole
from numhal._util.messages import log
from numhal.builders.named_sets import open_benchmark
from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol import signatures, suite
from numhal.protocol.task import Task
from numhal.reports.boards import submission as submissions
from numhal.reports.boards.recipes import Recipe, rebuilt, recipe_of, recipes_of, serves
from numhal.reports.boards.submission import Submission
from numhal.reports.boards.tables import STALE, Scored, tables_of
from numhal.reports.pages.render import render
from numhal.reports.parts import with_parts
from numhal.reports.scoring import scores_of

FORMAT = 1
SCORES = "scores.json"
PAGES = {"README.md": "leaderboard.md", "index.html": "leaderboard.html"}


class _Scores(Struct, kw_only=True):
    """The last scoring, which stands in on a machine that lacks a board's data."""

    format: int = FORMAT
    submissions: dict[str, Scored]


class Outcome(NamedTuple):
    # Titles of boards.
    scored: list[str]
    without_data: list[str]
    # Why each submission that is in no table could not be scored.
    left_out: list[str]


class _OtherQuestions(NumhalError):
    """A submission answers questions that are not here, which is no reason to keep the others from their tables."""


@collector_paused()
def leaderboard(
    results: StrPath = "results", *, data: StrPath | Iterable[StrPath] = (), fetch: bool = False, check: bool = False
) -> Outcome:
    """Score the submissions under `results` and write the tables there, or with `check` only see that they are current.

    A board's questions come from `data`, or are rebuilt. With `fetch` that may download. A submission whose questions
    cannot be had is left out, which fails a `check`. With both `fetch` and `check`, no board may keep its last scores.
    """
    results = Path(results)
    boards = _boards(results)
    opened = list(map(open_benchmark, listed(data)))
    given = {each: recipes_of(each) for each in opened}
    if unused := [each.name for each, recipes in given.items() if not boards.keys() & recipes]:
        raise NumhalError(f"no submission answers the questions of {some_of(unused)}")
    last = read_versioned(results / SCORES, _Scores, FORMAT).submissions if (results / SCORES).exists() else {}
    scored: dict[str, Scored] = {}
    outcome = Outcome([], [], [])
    shown = []
    for recipe, entries in boards.items():
        served = _data_for(recipe, entries, [each for each in given if recipe in given[each]], fetch)
        if served.keys() != entries.keys() and fetch and check:
            raise NumhalError(f"nobody else can rebuild the questions of {results / recipe.key}: push them to the Hub")
        (outcome.scored if served.keys() == entries.keys() else outcome.without_data).append(recipe.title)
        for name, entry in entries.items():
            try:
                scored[name] = _score(results / name, entry, served.get(name), last.get(name))
            except _OtherQuestions as error:
                outcome.left_out.append(str(error))
        if kept := {name: entry for name, entry in entries.items() if name in scored}:
            shown += tables_of(recipe, kept, scored)
    if outcome.left_out and (check or not scored):
        raise NumhalError(outcome.left_out[0])
    files = {SCORES: msgspec.json.encode(_Scores(submissions=scored)) + b"\n"}
    files |= {name: render(template, boards=shown) for name, template in PAGES.items()}
    for name, content in files.items():
        if not check:
            write_whole(results / name, content)
        elif not (results / name).is_file() or (results / name).read_bytes().replace(b"\r\n", b"\n") != content:
            raise NumhalError(f"{results / name} is stale: run `numhal leaderboard`")
    for cause in outcome.left_out:
        log.warning(f"left out of the tables: {cause}")
    return outcome


def _boards(results: Path) -> dict[Recipe, dict[str, Submission]]:
    if not results.is_dir():
        raise NumhalError(f"{results} is not a folder of submissions")
    ours = {SCORES, *PAGES} if (results / SCORES).exists() else set()
    if stray := sorted(each.name for each in results.glob("[!.]*") if each.is_file() and each.name not in ours):
        raise NumhalError(f"{results} holds files that are no part of a leaderboard: {some_of(stray)}")
    boards: dict[Recipe, dict[str, Submission]] = defaultdict(dict)
    for folder in sorted(results.glob("[!.]*/[!.]*")):
        if not folder.is_dir():
            raise NumhalError(f"{folder} is not a submission's folder, as `numhal submit` writes it")
        entry = submissions.read_submission(folder)
        if folder.parent.name != entry.questions.key:
            raise NumhalError(f"{folder} belongs in {results / entry.questions.key}")
        if any((each.model, each.blind) == (entry.model, entry.blind) for each in boards[entry.questions].values()):
            raise NumhalError(f"{folder} has the same model name as another submission of its board")
        boards[entry.questions][f"{folder.parent.name}/{folder.name}"] = entry
    return boards


def _data_for(
    recipe: Recipe, entries: Mapping[str, Submission], given: list[Benchmark], fetch: bool
) -> dict[str, Benchmark]:
    """The questions to score each submission by, where they can be had."""
    found: dict[str, Benchmark] = {}
    for offered in (*given, None):
        if found.keys() != entries.keys() and (benchmark := offered or rebuilt(recipe, fetch)):
            found = dict.fromkeys(_served(benchmark, recipe, entries), benchmark) | found
    return found


def _served(benchmark: Benchmark, recipe: Recipe, entries: Mapping[str, Submission]) -> list[str]:
    served = [name for name, entry in entries.items() if serves(benchmark, recipe, _tasks(entry))]
    # Labels that are not known to be the board's stand in only where no submission contradicts them.
    if not any(_mismatch(entries[name], benchmark) for name in served):
        return served
    return [name for name in served if recipe_of(benchmark, _tasks(entries[name])) == recipe]


def _tasks(entry: Submission) -> list[Task]:
    return [suite.TASKS[name] for name in entry.signatures]


def _mismatch(entry: Submission, benchmark: Benchmark) -> str | None:
    selected = ((task, benchmark.documents(task)) for task in _tasks(entry))
    found = (signatures.mismatch(task, entry.signatures[task.name], rows, len(rows)) for task, rows in selected)
    return next(filter(None, found), None)


def _score(folder: Path, entry: Submission, benchmark: Benchmark | None, last: Scored | None) -> Scored:
    versions = [suite.TASKS[name].version for name in sorted(entry.signatures)]
    replies = submissions.stored_replies(folder)
    content = msgspec.json.encode([entry, versions, replies])
    fingerprint = hashlib.sha256(content).hexdigest()[:16]
    if benchmark is None:
        if last is None or last.fingerprint != fingerprint:
            ways = "--data" if entry.questions.kind == "private" or entry.questions.labels else "--data or --fetch"
            # Scores that are in the tables do not vanish for want of data.
            fault = NumhalError if last else _OtherQuestions
            raise fault(f"{folder} has not been scored as it stands, and its questions are not here: give {ways}")
        return last
    if mismatch := _mismatch(entry, benchmark):
        raise _OtherQuestions(f"{folder} does not match its questions: {mismatch}")
    run = with_parts(submissions.rescore(folder, entry, replies, benchmark))
    tasks = scores_of(run).tasks
    for name, each in run.tasks.items():
        if each.stale:
            tasks[name].labels.append(f"{each.stale:,} {STALE}")
    metrics: dict[str, Any] = {
        name: {metric: tuple(map(_stored, msgspec.structs.astuple(each))) for metric, each in task.metrics.items()}
        for name, task in tasks.items()
    }
    labels = {name: task.labels for name, task in tasks.items() if task.labels}
    commonest = {
        name: (baseline.answers, {metric: _stored(value) for metric, value in baseline.metrics.items()})
        for name, task in tasks.items()
        if (baseline := task.commonest)
    }
    return Scored(fingerprint, {name: task.signature for name, task in tasks.items()}, metrics, labels, commonest)


def _stored(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)
