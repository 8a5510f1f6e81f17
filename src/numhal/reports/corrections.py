"""Scoring stored replies against counts that a user has corrected."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from numhal._util.user_tables import read_rows
from numhal.builders.sources.table_cells import counts_in
from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol.task import ItemKey
from numhal.reports.answers import Answered, Corrections, Run

COLUMNS = (("id", "item", "item_id"), "count")
LEAVE_OUT = "none"

# None leaves the item out.
Counts = Mapping[ItemKey, int | None]


def corrected(runs: list[Run], path: Path) -> list[Run]:
    """Each id must be an item of one of the runs' sets."""
    given = _read(path)
    counts = {each: _changes(each, given) for each in {run.benchmark for run in runs}}
    known = {item["id"] for each in counts for item in each.items.values()}
    if unknown := [key for key in given if key not in known]:
        sets = " or ".join(dict.fromkeys(run.benchmark.title for run in runs))
        raise NumhalError(
            f"{path} has {len(unknown):,} ids that are no item of {sets}: {some_of(unknown)}. "
            f"An item's id looks like {min(known)!r}"
        )
    if not any(counts.values()):
        raise NumhalError(f"{path} changes nothing: its column count has no count that differs from the labels")
    photos = defaultdict(set)
    for item in (item for each in counts for item in each.items.values() if item["id"] in given):
        photos[item["id"]].add(item["photo"])
    if shared := [key for key, found in photos.items() if len(found) > 1]:
        raise NumhalError(f"{path}: {some_of(shared)} is on another photo in each set, so take one set at a time")
    return [_run(run, counts[run.benchmark]) if counts[run.benchmark] else run for run in runs]


def _read(path: Path) -> dict[str, int | None]:
    rows = [(line, row, str(row["count"]).strip()) for line, row in read_rows(path, COLUMNS)]
    counts, unclear = counts_in({written for *_, written in rows})
    given: dict[str, int | None] = {}
    for line, row, written in rows:
        key, count = next(str(row[name]).strip() for name in COLUMNS[0] if name in row), counts[written]
        # An empty cell may be an item to leave out, or one that nobody has looked at.
        if row["count"] is None or written in unclear or (count is None and written.lower() != LEAVE_OUT):
            raise NumhalError(
                f"{path}, line {line}: the count must be a whole number from 0 up, or the word {LEAVE_OUT} to leave "
                f"the item out, and is {'empty' if row['count'] is None else repr(written)}"
            )
        if given.setdefault(key, count) != count:
            raise NumhalError(f"{path}, line {line} has a second count for {key!r}")
    return given


def _run(run: Run, counts: Counts) -> Run:
    return replace(run, tasks={name: _task(each, run.benchmark, counts) for name, each in run.tasks.items()})


def _changes(benchmark: Benchmark, given: Mapping[str, int | None]) -> Counts:
    items = benchmark.items.items()
    return {key: given[item["id"]] for key, item in items if given.get(item["id"], item["answer"]) != item["answer"]}


def _task(old: Answered, benchmark: Benchmark, counts: Counts) -> Answered:
    task = old.task
    if not task.corrected:
        return old
    documents, changed, void = [], 0, {}
    for document in old.documents:
        gold = task.gold(document)
        now = {
            label: new for label, n in gold.items() if (new := counts.get((document["image_id"], label), n)) is not None
        }
        if now == gold:
            documents.append(document)
        elif len(now) == len(gold):
            documents.append(new_document := task.corrected(document, now))
            changed += 1
            if gone := {column: text for column, text in document.items() if text and new_document[column] is None}:
                void[document["id"]] = gone
    dropped = {key for key, n in counts.items() if n is None}
    whole = sum(dropped.isdisjoint(task.items_of(document)) for document in benchmark.documents(task))
    done = Corrections(changed, len(old.documents) - len(documents), void)
    within = old.within and _task(old.within, benchmark, counts)
    return replace(old, documents=documents, whole=whole, within=within, corrections=done, verdicts=None)
