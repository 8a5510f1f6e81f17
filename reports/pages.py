"""What the report and the leaderboard share: templates, columns, and the paper's figures."""

import math
import operator
from typing import Any, NamedTuple

import jinja2

from numhal.builders.card import inert_markdown
from numhal.reports.scoring import TaskScores
from numhal.reports.text_tables import interval, number


class Column(NamedTuple):
    metric: str
    title: str
    # 1 where higher is better, -1 where lower is, and 0 where a score is not ranked.
    better: int = 0
    digits: int = 3


class Table(NamedTuple):
    title: str
    task: str
    columns: list[Column]
    note: str


COUNTING = Table(
    "Counting",
    "numhal_count",
    [
        Column("macro_f1", "Macro-F1", 1),
        Column("weighted_f1", "Weighted-F1", 1),
        Column("mae", "MAE", -1, 2),
        Column("accuracy", "Exact", 1),
        Column("bias", "Bias", 0, 2),
        Column("unreadable", "Unreadable"),
    ],
    "F-scores pool counts of 10 and above. Bias is the reply minus the true count.",
)
YES_NO = Table(
    "Yes or no",
    "numhal_binary",
    [
        Column("accuracy_truth", "I, true count", 1),
        Column("yes_ratio_truth", "I, yes"),
        Column("accuracy_own", "II, own count", 1),
        Column("yes_ratio_own", "II, yes"),
        Column("accuracy_near", "III, near count", 1),
        Column("yes_ratio_near", "III, yes"),
    ],
    "Accuracy and share of yes, when a count is put to the model: the true one, its own, or one at most 2 away.",
)
YES_NO_CONSISTENCY = Table(
    "Consistency of yes and no",
    "numhal_binary",
    [
        Column("inner_inconsistency", "Inner inconsistency"),
        Column("contradiction_rate", "Contradiction rate"),
        Column("outer_inconsistency", "Outer inconsistency", -1),
        Column("unreadable", "Unreadable"),
    ],
    "Inner: it accepts both its own wrong count and the true one, over all items or, as the contradiction rate, over "
    "those that it miscounts. Unreadable replies lower both, so they are not ranked. Outer: it does not accept its "
    "own count.",
)
COMPARING = [
    Table(
        title,
        "numhal_compare",
        [
            Column(f"accuracy_{form}", "Accuracy", 1),
            Column(f"inner_inconsistency_{form}", "Inner inconsistency", -1),
            Column(f"outer_inconsistency_{form}", "Outer inconsistency", -1),
            Column(f"unreadable_{form}", "Unreadable"),
        ],
        "Inner: the verdict changes with the order of the two objects. Outer: it goes against the model's own counts.",
    )
    for form, title in {"open": "Comparing, open question", "choice": "Comparing, multiple choice"}.items()
]
TABLES = [COUNTING, YES_NO, YES_NO_CONSISTENCY, *COMPARING]
HEADLINE = [
    *((COUNTING.task, column) for column in COUNTING.columns[:3]),
    (YES_NO.task, Column("accuracy_near", "Binary III accuracy", 1)),
    (YES_NO.task, Column("outer_inconsistency", "Rejects own count", -1)),
    ("numhal_compare", Column("accuracy_open", "Compare I accuracy", 1)),
    ("numhal_compare", Column("accuracy_choice", "Compare II accuracy", 1)),
]

# As reported by Zhang, Zhang and Wan (arXiv:2403.01373), on their own sample.
PAPER_COLUMNS = ("Macro-F1", "Weighted-F1", "MAE", "Binary I", "Binary II", "Binary III", "Compare I", "Compare II")
PAPER = {
    "Random, 1 to 10": (".086", ".103", "3.56", "", "", "", "", ""),
    "LLaVA-1.5-7B": (".186", ".288", "1.84", ".749", ".437", ".649", ".456", ".368"),
    "LLaVA-1.5-13B": (".196", ".299", "1.80", ".755", ".365", ".604", ".478", ".412"),
    "InstructBLIP (Vicuna-7B)": (".201", ".300", "2.35", ".992", ".346", ".513", ".377", ""),
    "MiniGPT-v2": (".193", ".293", "2.06", ".751", ".521", ".618", ".448", ".444"),
}


def _is_best(own: TaskScores, all_runs: list[TaskScores], column: Column) -> bool:
    """Whether no other run does better, where there are others and all answer the same questions."""
    if not column.better or len(all_runs) < 2 or len({each.signature for each in all_runs}) > 1:
        return False
    value = own.metrics[column.metric].value * column.better
    return not math.isnan(value) and not any(
        each.metrics[column.metric].value * column.better > value for each in all_runs
    )


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("numhal.reports"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(number=number, interval=interval, inert=inert_markdown)
_templates.globals.update(tables=TABLES, paper=PAPER, paper_columns=PAPER_COLUMNS, headline=HEADLINE, is_best=_is_best)
_templates.tests.update(holding=operator.contains)


def render(template: str, **values: Any) -> bytes:
    return _templates.get_template(template).render(values).encode(errors="replace")
