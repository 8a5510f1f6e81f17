"""Published counting sets: where each is on the Hugging Face Hub, and the figures that its authors report."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from numhal.protocol import binary, count
from numhal.protocol.metrics import Mean, Metric, RootOfRatio, Statistic, Statistics
from numhal.protocol.readings import Readings
from numhal.protocol.task import Document, Table, Task

PREFIX = "public:"


class Figure(NamedTuple):
    metric: Metric
    # From the counting task's statistics and the true count.
    statistic: Callable[[Statistics, int], Statistic]
    # The tag's value on the items that it is over, unless that is all of them.
    among: str | None = None


class PublicSet(NamedTuple):
    title: str
    credit: str
    repo: str
    size: int
    # Besides `image`. No other is ever read, so none can reach a prompt.
    columns: tuple[str, ...]
    # Each question of a row, with its answer and its value of the tag.
    questions: Callable[[Mapping[str, Any]], Iterable[tuple[str, object, str | None]]]
    # Those of the counting task's metrics that its authors report, and the others that they do.
    reported: tuple[str, ...] = ("accuracy",)
    figures: Mapping[str, Figure] = {}
    tag: str | None = None
    revision: str | None = None


def _exact(among: str) -> Figure:
    metric = Mean(f"Exact, {among}", f"The share of replies to {among} questions that are the true count.", True)
    return Figure(metric, lambda found, _: found["accuracy"], among)


def _rmse(among: str) -> Figure:
    metric = RootOfRatio(f"RMSE, {among}", f"The root of the mean squared error on {among} questions.", False, 2)
    return Figure(metric, lambda found, _: (found["mae"][0] ** 2, 1), among)


def _within(percent: int) -> Figure:
    metric = Mean(f"Within {percent}%", f"The share of replies that are at most {percent}% from the true count.", True)
    # An unreadable reply is off by the whole count, or by 1 of 0.
    return Figure(metric, lambda found, gold: (int(100 * found["mae"][0] <= percent * gold), 1))


SETS = {
    "countbenchqa": PublicSet(
        "CountBenchQA",
        "Paiss et al., arXiv:2302.12066, with the questions of Beyer et al., arXiv:2407.07726",
        "vikhyatk/CountBenchQA",
        491,
        ("question", "number"),
        lambda row: [(row["question"], row["number"], None)],
    ),
    "pixmo": PublicSet(
        "PixMo-Count",
        "Deitke et al., arXiv:2409.17146, under ODC-BY",
        "kcz358/pixmo-count",
        534,
        ("question", "answer"),
        lambda row: [(row["question"], row["answer"], None)],
    ),
    "tallyqa": PublicSet(
        "TallyQA",
        "Acharya, Kafle and Kanan, arXiv:1810.12440, under Apache-2.0",
        "vikhyatk/tallyqa-test",
        38_589,
        ("qa",),
        lambda row: [(qa["question"], qa["answer"], "simple" if qa["is_simple"] else "complex") for qa in row["qa"]],
        reported=(),
        figures={f"accuracy_{among}": _exact(among) for among in ("simple", "complex")}
        | {f"rmse_{among}": _rmse(among) for among in ("simple", "complex")},
        tag="difficulty",
    ),
    "countqa": PublicSet(
        "CountQA",
        "Tamarapalli, Grover, Pande and Yerramilli, arXiv:2508.06585, under CC BY 4.0",
        "Jayant-Sravan/CountQA",
        1528,
        ("questions", "answers", "is_focused"),
        lambda row: [
            (*asked, "focused" if row["is_focused"] else "cluttered")
            for asked in zip(row["questions"], row["answers"], strict=True)
        ],
        figures={f"within_{percent}_percent": _within(percent) for percent in (5, 10)},
        tag="scene",
        revision="f92cc6fe46542c61e2916e3d2ae9a911e2216b1a",
    ),
}


def _tasks(name: str, published: PublicSet) -> list[Task]:
    def value(document: Document) -> str | None:
        return document["tags"][published.tag] if published.tag else None

    def statistics(document: Document, readings: Readings) -> Statistics:
        found = count.statistics(document, readings)
        return found | {
            key: figure.statistic(found, document["answer"]) if figure.among in (None, value(document)) else (0, 0)
            for key, figure in published.figures.items()
        }

    metrics = {key: count.METRICS[key] for key in published.reported}
    metrics |= {key: figure.metric for key, figure in published.figures.items()}
    counting = count.TASK.variant(
        f"numhal_{name}_count",
        published.title,
        data=PREFIX + name,
        signed=lambda document: (*count.signed(document), value(document)),
        stratum=value,
        statistics=statistics,
        metrics=metrics | count.METRICS,
        tables=[Table("Its authors' figures", f"{published.credit}.", list(metrics)), *count.TASK.tables],
        headline={key: metric.title for key, metric in metrics.items()},
        key_figures=tuple(metrics)[:2],
    )
    return [
        counting,
        *(task.variant(f"numhal_{name}_binary", published.title, data=PREFIX + name) for task in binary.TASKS),
    ]


TASKS = [task for name, published in SETS.items() for task in _tasks(name, published)]
