"""Rendering the report's and the leaderboard's templates."""

import math
import operator
from typing import Any

import jinja2

from numhal.builders.card import inert_markdown
from numhal.protocol.metrics import Metric
from numhal.protocol.suite import TASKS
from numhal.reports.pages.paper import PAPER, PAPER_COLUMNS
from numhal.reports.scoring import TaskScores
from numhal.reports.text_tables import correction_lines, interval, number


def _is_best(own: TaskScores, all_runs: list[TaskScores], key: str, metric: Metric) -> bool:
    """Whether no other run does better, where there are others and all answer the same questions."""
    if metric.higher_is_better is None or len(all_runs) < 2 or len({each.signature for each in all_runs}) > 1:
        return False
    sign = 1 if metric.higher_is_better else -1
    value = own.metrics[key].value * sign
    return not math.isnan(value) and not any(each.metrics[key].value * sign > value for each in all_runs)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("numhal.reports.pages"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(number=number, interval=interval, inert=inert_markdown, correction_lines=correction_lines)
_templates.globals.update(tasks=TASKS, paper=PAPER, paper_columns=PAPER_COLUMNS, is_best=_is_best)
_templates.tests.update(holding=operator.contains)


def render(template: str, **values: Any) -> bytes:
    return _templates.get_template(template).render(values).encode(errors="replace")
