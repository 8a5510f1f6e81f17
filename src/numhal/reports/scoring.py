"""Scores with 95% intervals from a bootstrap over photos, and paired differences between runs."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from numhal._util.collector import collector_paused
from numhal._util.files import StrPath
from numhal.errors import NumhalError
from numhal.protocol import binary, signatures
from numhal.protocol.commonest import Baseline, commonest
from numhal.protocol.metrics import Array, Metric, Statistic
from numhal.protocol.task import Document
from numhal.reports import tags, wording
from numhal.reports.answers import Answered, Corrections, Run, Verdicts, on_other_photos
from numhal.reports.loading import load_run, load_runs, runs_on_other_sets
from numhal.runs.run_folder import sees_photos

FORMAT = 1
UNRECORDED = "photos not recorded"
RESAMPLES = 1000
# With fewer, the resamples miss too much of how photos vary, and an interval is too narrow.
FEWEST_PHOTOS = 30
_AT_ONCE = 20


class Estimate(Struct):
    """NaN, which is null in JSON, stands for a score that means nothing on the data, or an interval that would not."""

    value: float
    low: float
    high: float


class Group(Struct):
    documents: int
    metrics: dict[str, Estimate]
    commonest: Baseline | None


class TaskScores(Struct):
    signature: str
    partial: bool
    metrics: dict[str, Estimate]
    missing_ids: list[str]
    stale_setting_two: int
    # Such as model-labelled or boxes-only.
    labels: list[str] = []
    # What always giving the commonest answer would get.
    commonest: Baseline | None = None
    # By tag and value.
    groups: dict[str, dict[str, Group]] = {}
    corrections: Corrections | None = None
    verdicts: Verdicts | None = None

    @property
    def has_rows(self) -> bool:
        return signatures.has_rows(self.signature)


class Scores(Struct, kw_only=True):
    format: int = FORMAT
    model: str
    blind: bool
    tasks: dict[str, TaskScores]
    # Those that set the run apart from the protocol.
    settings: dict[str, str] = {}
    data: str = ""


class Comparison(Struct, kw_only=True):
    format: int = FORMAT
    a: Scores
    b: Scores
    # B minus A, by task and metric.
    differences: dict[str, dict[str, Estimate]]


class Bootstrap:
    """Each metric on the documents, and on resamples of their photos. Equal photos give equal resamples."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        documents: Sequence[Document],
        statistics: Sequence[Mapping[str, Statistic]],
    ) -> None:
        self.values = {name: metric.score(each[name] for each in statistics) for name, metric in metrics.items()}
        self.resampled: dict[str, Array] = {name: np.array([math.nan]) for name in metrics}
        photos = {photo: at for at, photo in enumerate(sorted({document["photo"] for document in documents}))}
        if len(photos) < FEWEST_PHOTOS:
            return
        owners = np.array([photos[document["photo"]] for document in documents])
        cells: dict[str, dict[Statistic, int]] = {name: {} for name in metrics}
        tallies = {}
        for name, distinct in cells.items():
            rows = [distinct.setdefault(each[name], len(distinct)) for each in statistics]
            tallies[name] = csr_array(
                (np.ones(len(rows), np.float32), (rows, owners)), shape=(len(distinct), len(photos))
            )
        occurrences: dict[str, list[Array]] = {name: [] for name in metrics}
        # The legacy generator's stream is frozen, so intervals do not move with NumPy's version.
        generator = np.random.RandomState(0)
        for _ in range(RESAMPLES // _AT_ONCE):
            drawn = generator.randint(len(photos), size=(_AT_ONCE, len(photos)), dtype=np.int32)
            times = np.stack(
                [np.bincount(each, minlength=len(photos)) for each in drawn], axis=1, dtype=np.float32, casting="unsafe"
            )
            for name, tally in tallies.items():
                occurrences[name].append((tally @ times).T)
        for name, metric in metrics.items():
            # A share may rest on a few of the photos, such as those that the model miscounts.
            counting = [at for statistic, at in cells[name].items() if metric.rests_on(statistic)]
            if np.count_nonzero(tallies[name][counting].sum(axis=0)) >= FEWEST_PHOTOS:
                self.resampled[name] = metric.pooled(list(cells[name]), np.concatenate(occurrences[name], dtype=float))

    def estimates(self) -> dict[str, Estimate]:
        """What never varies among these photos, such as a fault that none shows, may still occur in others."""
        found = {name: _estimate(value, self.resampled[name]) for name, value in self.values.items()}
        without = {name: Estimate(each.value, math.nan, math.nan) for name, each in found.items()}
        return {name: each if each.low < each.high else without[name] for name, each in found.items()}


def _estimate(value: float, resampled: Array) -> Estimate:
    defined = resampled[~np.isnan(resampled)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) and not math.isnan(value) else (math.nan, math.nan)
    return Estimate(value, float(low), float(high))


def _bootstrap(answered: Answered) -> Bootstrap:
    return Bootstrap(answered.task.metrics, answered.documents, answered.statistics)


def _groups(run: Run, answered: Answered, tag: str) -> dict[str, Group]:
    def scored(places: list[int]) -> Group:
        documents, statistics = [answered.documents[at] for at in places], [answered.statistics[at] for at in places]
        estimates = Bootstrap(answered.task.metrics, documents, statistics).estimates()
        return Group(len(places), estimates, commonest(answered.task, documents))

    return {value: scored(places) for value, places in tags.groups(answered, run.benchmark, tag).items()}


def scores_of(run: Run, bootstraps: Mapping[str, Bootstrap] | None = None, by: Iterable[str] = ()) -> Scores:
    is_corrected = any(each.corrections for each in run.tasks.values())
    tasks = {
        name: TaskScores(
            each.signature,
            each.partial,
            ((bootstraps or {}).get(name) or _bootstrap(each)).estimates(),
            [question.id for question in each.missing],
            each.stale if each.task.base in binary.TASKS else 0,
            run.benchmark.record.labels(each.task)
            + list(each.labels)
            + [wording.LABEL] * bool(each.wording)
            + ["corrected" if each.corrections else "not corrected"] * is_corrected,
            commonest(each.task, each.documents),
            {tag: found for tag in by if (found := _groups(run, each, tag))},
            each.corrections,
            each.verdicts,
        )
        for name, each in run.tasks.items()
    }
    settings = {**run.settings, **wording.settings(each.wording for each in run.tasks.values())}
    return Scores(model=run.label, blind=run.blind, tasks=tasks, settings=settings, data=run.benchmark.title)


@collector_paused()
def score(
    *paths: StrPath,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    by: Iterable[str] = (),
    corrections: StrPath | None = None,
) -> Scores:
    """Score stored replies, with no model: a run folder, or files of `id` and `reply`.

    `by` names tags to break the scores down by. `corrections` is a file of item ids with a new `count`, or none.
    """
    run = load_run(*paths, data=data, tasks=tasks, corrections=corrections)
    return scores_of(run, by=tags.named_tags(by, [run.benchmark]))


@collector_paused()
def score_each_set(
    *paths: StrPath,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    by: Iterable[str] = (),
    corrections: StrPath | None = None,
) -> list[Scores]:
    """As `score`, and also for a folder in which one model has a run on each of several sets."""
    folders = runs_on_other_sets(paths[0], tasks) if len(paths) == 1 and data is None else []
    if not folders:
        return [score(*paths, data=data, tasks=tasks, by=by, corrections=corrections)]
    runs = load_runs(folders, data, tasks, corrections)
    named = tags.named_tags(by, (run.benchmark for run in runs))
    return [scores_of(run, by=named) for run in runs]


@collector_paused()
def compare(
    a: StrPath,
    b: StrPath,
    *,
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    corrections: StrPath | None = None,
) -> Comparison:
    """The differences of B from A on the tasks that both have, with both resampled on the same photos."""
    both = load_runs((a, b), data, tasks, corrections)
    shared = [name for name in both[0].tasks if all(name in run.tasks and run.tasks[name].documents for run in both)]
    if not shared:
        raise NumhalError(f"{a} and {b} have no task in common")
    for name in shared:
        one, other = (run.tasks[name].questions for run in both)
        if one != other:
            raise NumhalError(f"{a} and {b} answer different questions of {name}: {one} and {other}")
        if on_other_photos(both, name):
            raise NumhalError(
                f"{a} and {b} were shown different photos in {name}: the names agree, and the bytes do not"
            )
    first, second = ({name: _bootstrap(run.tasks[name]) for name in shared} for run in both)
    differences = {
        name: {
            metric: _estimate(
                value - first[name].values[metric], second[name].resampled[metric] - first[name].resampled[metric]
            )
            for metric, value in second[name].values.items()
        }
        for name in shared
    }
    sides = scores_of(both[0], first), scores_of(both[1], second)
    for name in shared:
        digests = [run.tasks[name].photos() for run in both]
        for run, side, digest in zip(both, sides, digests, strict=True):
            if any(digests) and not digest and sees_photos(run.backend, run.blind):
                side.tasks[name].labels.append(UNRECORDED)
    return Comparison(a=sides[0], b=sides[1], differences=differences)
