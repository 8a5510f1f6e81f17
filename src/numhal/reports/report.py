"""The report: one self-contained page about one or more runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, write_whole
from numhal.errors import NumhalError
from numhal.protocol import count
from numhal.protocol.suite import TASKS, named_tasks
from numhal.reports.answers import Run, on_other_photos
from numhal.reports.loading import find_runs, having, load_runs
from numhal.reports.pages import breakdowns, gallery
from numhal.reports.pages.render import render
from numhal.reports.scoring import Group, scores_of
from numhal.reports.settings import in_words
from numhal.reports.tags import in_order, named_tags, values_by_tag

MOST_VALUES_SHOWN = 30


@collector_paused()
def write_report(
    *paths: StrPath,
    out: StrPath,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    by: Iterable[str] = (),
    corrections: StrPath | None = None,
) -> None:
    """Write a page that needs no network. Each path is a run folder, a folder above some, or a file of replies."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise NumhalError(f"the report is a web page, so its name must end in .html: {out}")
    wanted = named_tasks(tasks)
    found = dict.fromkeys(each.resolve() for path in paths for each in having(find_runs(path), wanted))
    runs = load_runs(found, data, [task.name for task in wanted], corrections)
    named = named_tags(by, (run.benchmark for run in runs))
    rows = [
        {"at": at, "label": label, **_row(run, named or _telling_tags(run))}
        for at, (run, label) in enumerate(zip(runs, _labels(runs), strict=True))
    ]
    counted = [row for row in rows if row["errors"]]
    error: Counter[str] = Counter()
    for row in counted:
        error.update({category: group.mae for category, group in row["errors"]["category"].items()})
    different = [name for name in TASKS if len({run.tasks[name].signature for run in runs if name in run.tasks}) > 1]
    other_photos = [name for name in TASKS if name not in different and on_other_photos(runs, name)]
    page = render(
        "report.html",
        rows=rows,
        different=different,
        other_photos=other_photos,
        counted=counted,
        counting=count.METRICS,
        pooled=count.POOLED_FROM,
        true_counts=[(n, f"{n}+" if n == count.POOLED_FROM else n) for n in range(count.POOLED_FROM + 1)],
        sizes=list(enumerate(breakdowns.SIZES)),
        categories=[(category, category) for category, _ in error.most_common()],
        by_tag=_by_tag(rows),
        has_boxes=any(row["errors"]["size"].keys() - {breakdowns.NO_BOXES} for row in counted),
        cards=gallery.cards(runs),
    )
    write_whole(Path(out), page)


def _labels(runs: list[Run]) -> list[str]:
    several_sets = len({run.benchmark.title for run in runs}) > 1
    names = Counter(run.label for run in runs)
    labels = [
        f"{run.label} on {run.benchmark.title}" if several_sets and names[run.label] > 1 else run.label for run in runs
    ]
    return [
        label if labels.count(label) == 1 else f"{label} #{labels[:at].count(label) + 1}"
        for at, label in enumerate(labels)
    ]


def _telling_tags(run: Run) -> list[str]:
    """Not ids and captions, of which each item has its own."""
    most = min(MOST_VALUES_SHOWN, max(len(run.benchmark.items) // 2, 2))
    return [tag for tag, values in values_by_tag(run.benchmark).items() if len(values) <= most]


def _by_tag(rows: list[dict[str, Any]]) -> dict[str, dict[str, list[tuple[str, dict[str, Any], Group]]]]:
    """By tag and task: each value with the runs that have it."""
    tables: dict[str, dict[str, list[tuple[str, dict[str, Any], Group]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for name, task in row["tasks"].items():
            for tag, groups in task.groups.items():
                tables[tag][name] += [(value, row, group) for value, group in groups.items()]
                tables[tag][name].sort(key=lambda line: in_order(line[0]))
    return tables


def _row(run: Run, by: list[str]) -> dict[str, Any]:
    scores = scores_of(run, by=by)
    row: dict[str, Any] = {
        "tasks": scores.tasks,
        "settings": in_words(scores.settings),
        "data": scores.data,
        "errors": None,
    }
    if counted := run.counted:
        row["errors"] = {
            "confusion": breakdowns.confusion(counted),
            "count": breakdowns.grouped(counted, lambda document: count.class_of(document["answer"])),
            "category": breakdowns.grouped(counted, lambda document: document["category"]),
            "size": breakdowns.grouped(counted, breakdowns.size_class),
            "without_small": breakdowns.without_small_objects(counted),
        }
    return row
