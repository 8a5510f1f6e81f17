"""Scores as text for a terminal."""

import math

from tabulate import tabulate

from numhal.errors import some_of
from numhal.protocol.metrics import HINDRANCES
from numhal.protocol.suite import TASKS
from numhal.reports.answers import Corrections, Verdicts
from numhal.reports.scoring import Comparison, Estimate, Group, Scores, TaskScores
from numhal.reports.settings import in_words

MOST_LISTED = 20


def number(value: float, digits: int = 4, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.{digits}f}"


def interval(estimate: Estimate, digits: int = 4, sign: str = "") -> str:
    return (
        ""
        if math.isnan(estimate.low)
        else f"{number(estimate.low, digits, sign)} to {number(estimate.high, digits, sign)}"
    )


def remarks(scores: TaskScores) -> list[str]:
    return [
        *(_corrections(scores.corrections) if scores.corrections else ()),
        *(_verdicts(scores.verdicts) if scores.verdicts else ()),
    ]


def _verdicts(found: Verdicts) -> list[str]:
    sides = {"right here and wrong there": found.only_ours_right, "wrong here and right there": found.only_theirs_right}
    lines = [f"Verdicts differ from those of {found.tool} in {sum(map(len, sides.values())):,} of {found.rows:,} rows"]
    return lines + [f"  {len(ids):,} {side}: {some_of(ids)}" for side, ids in sides.items() if ids]


def _corrections(done: Corrections) -> list[str]:
    lines = [f"Rows with a corrected count: {done.changed:,}. Left out: {done.left_out:,}"]
    if void := [
        _printable(f"  {item}, {column}: {text}") for item, gone in done.void.items() for column, text in gone.items()
    ]:
        lines += [f"Follow-up questions that no longer apply, and are not scored: {len(void):,}", *void[:MOST_LISTED]]
        lines += [f"  and {len(void) - MOST_LISTED:,} more, which `numhal score --json` lists"] * (
            len(void) > MOST_LISTED
        )
    return lines


def _heading(name: str, scores: TaskScores) -> list[str]:
    lines = ["  ".join([name, scores.signature, *scores.labels, *["PARTIAL"] * scores.partial])]
    if scores.missing_ids:
        lines.append(f"{len(scores.missing_ids):,} replies are missing: {some_of(scores.missing_ids)}")
    if scores.stale_setting_two:
        lines.append(
            f"Setting II counts as not asked for {scores.stale_setting_two:,} items, whose count now reads otherwise"
        )
    lines += remarks(scores)
    for key, metric in HINDRANCES.items():
        if (share := scores.metrics[key].value) > 0:
            lines.append(f"{share:.2%} of the replies were {metric.title.lower()}")
    return lines


def _title(scores: Scores) -> str:
    return f"{scores.model}  ({in_words(scores.settings)})" if scores.settings else scores.model


def _table(headers: list[str], rows: list[list[str]]) -> str:
    return tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))


def _baseline(task: TaskScores, metric: str | None = None) -> list[str]:
    """The cell for the commonest answer, or without a metric its heading."""
    if not task.commonest:
        return []
    return [number(task.commonest.metrics[metric]) if metric else f"always {task.commonest.answers}"]


def _groups_table(metrics: list[str], tag: str, groups: dict[str, Group]) -> str:
    first, *others = metrics
    rows = [
        [
            _printable(value),
            f"{group.documents:,}",
            number(group.metrics[first].value),
            interval(group.metrics[first]),
            *(number(group.metrics[metric].value) for metric in others),
            f"{group.commonest.answers}: {number(group.commonest.metrics[first])}" if group.commonest else "",
        ]
        for value, group in groups.items()
    ]
    return _table([_printable(tag), "rows", first, "95% interval", *others, f"{first} if always"], rows)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def scores_table(scores: Scores) -> str:
    lines = [_title(scores), f"Data: {scores.data}"]
    for name, task in scores.tasks.items():
        lines += ["", *_heading(name, task)]
        rows = [
            [metric, number(each.value), interval(each), *_baseline(task, metric)]
            for metric, each in task.metrics.items()
        ]
        if any(not math.isnan(each.value) for each in task.metrics.values()):
            lines.append(_table(["metric", "score", "95% interval", *_baseline(task)], rows))
        for tag, groups in task.groups.items():
            lines += ["", _groups_table(TASKS[name].summary, tag, groups)]
    return "\n".join(lines)


def comparison_table(comparison: Comparison) -> str:
    lines = [f"A: {_title(comparison.a)}", f"B: {_title(comparison.b)}"]
    for name, differences in comparison.differences.items():
        a, b = comparison.a.tasks[name], comparison.b.tasks[name]
        rows = [
            [
                metric,
                *(number(side.metrics[metric].value) for side in (a, b)),
                number(each.value, sign="+"),
                interval(each, sign="+"),
                "*" if each.low > 0 or each.high < 0 else "",
                *_baseline(a, metric),
            ]
            for metric, each in differences.items()
        ]
        headings = dict.fromkeys([*_heading(name, a), *_heading(name, b)])
        lines += ["", *headings, _table(["metric", "A", "B", "B - A", "95% interval", "", *_baseline(a)], rows)]
    lines += ["", "* The interval leaves out 0."]
    if alone := sorted((comparison.a.tasks.keys() | comparison.b.tasks.keys()) - comparison.differences.keys()):
        lines.append(f"Not in both runs: {', '.join(alone)}")
    return "\n".join(lines)
