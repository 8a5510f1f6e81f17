"""What the leaderboard shows of the submissions to one set of questions."""

import math
from typing import Any

from msgspec import Struct

from numhal.protocol import count, suite
from numhal.protocol.commonest import Baseline
from numhal.protocol.metrics import HINDRANCES
from numhal.protocol.signatures import has_rows
from numhal.reports import wording
from numhal.reports.boards.recipes import Recipe
from numhal.reports.boards.submission import Submission
from numhal.reports.scoring import UNRECORDED, Estimate, TaskScores
from numhal.reports.settings import in_words
from numhal.runs.run_folder import sees_photos

STALE = "without their follow-up question"


class Scored(Struct, omit_defaults=True):
    # Of the submission's files and the tasks' versions.
    fingerprint: str
    signatures: dict[str, str]
    # By task and metric: the score and its interval.
    metrics: dict[str, dict[str, tuple[float | None, float | None, float | None]]]
    labels: dict[str, list[str]] = {}
    # By task: the commonest answers, and the scores of always giving them.
    commonest: dict[str, tuple[str, dict[str, float | None]]] = {}


def tables_of(recipe: Recipe, entries: dict[str, Submission], scored: dict[str, Scored]) -> list[dict[str, Any]]:
    """One board, or several where runs had other words or other bytes for the photos."""
    # A run that saw no photo compares with those on any.
    by_sight = sorted(entries, key=lambda name: (not _sees(entries[name]), bool(entries[name].wordings), name))
    groups: list[dict[str, Submission]] = []
    for name in by_sight:
        fitting = [group for group in groups if _fits(entries[name], list(group.values()))]
        if not fitting:
            groups += (fitting := [{}])
        for group in fitting[: 1 if _sees(entries[name]) else None]:
            group[name] = entries[name]
    return [_board(recipe, group, scored) | {"title": _title(recipe, group, len(groups))} for group in groups]


def _sees(entry: Submission) -> bool:
    return sees_photos(entry.backend, entry.blind)


def _fits(entry: Submission, board: list[Submission]) -> bool:
    """Runs of different tasks have no digest in common, which alone could show that their photos are the same."""
    recorded = [other for other in board if other.photos] if entry.photos else []
    is_shown = any(
        entry.photos.keys() & other.photos.keys() or (entry.official_photos and other.official_photos)
        for other in recorded
    )
    return (is_shown or not recorded) and all(_compare(entry, other) for other in board)


def _compare(one: Submission, other: Submission) -> bool:
    shared = one.signatures.keys() & other.signatures.keys()
    if any(one.wordings.get(task) != other.wordings.get(task) for task in shared):
        return False
    return not (_sees(one) and _sees(other)) or all(one.photos.get(task) == other.photos.get(task) for task in shared)


def _title(recipe: Recipe, entries: dict[str, Submission], boards: int) -> str:
    digests = sorted(
        (task != count.TASK.name, digest) for each in entries.values() for task, digest in each.photos.items()
    )
    words = [recipe.title]
    if any(each.official_photos for each in entries.values()):
        words.append("photos from COCO's server")
    elif digests:
        words.append(f"local photos {digests[0][1][:8]}")
    elif boards > 1 and recipe.kind.startswith("coco") and any(map(_sees, entries.values())):
        words.append(UNRECORDED)
    if any(each.wordings for each in entries.values()):
        words.append(wording.LABEL)
    return ", ".join(words)


def _number(stored: float | None) -> float:
    return math.nan if stored is None else stored


def _baseline(scored: Scored, task: str) -> Baseline | None:
    answers, metrics = scored.commonest.get(task, ("", {}))
    return Baseline(answers, {metric: _number(value) for metric, value in metrics.items()}) if answers else None


def _board(recipe: Recipe, entries: dict[str, Submission], scored: dict[str, Scored]) -> dict[str, Any]:
    signatures = {task: each for name in entries for task, each in scored[name].signatures.items()}
    shown = [task for name, task in suite.TASKS.items() if name in signatures]
    # A public set goes by exact answers, as its authors do.
    ranked = next((task for task in shown if task.base is count.TASK), count.TASK)
    ranked_by = ("accuracy",) if recipe.kind == "public" else ("macro_f1", "accuracy")
    rows: list[tuple[float, str, dict[str, Any]]] = []
    for name, entry in entries.items():
        tasks = {
            task: TaskScores(
                scored[name].signatures[task],
                False,
                {metric: Estimate(*map(_number, each)) for metric, each in metrics.items()},
                [],
                0,
                scored[name].labels.get(task, []),
                _baseline(scored[name], task),
            )
            for task, metrics in scored[name].metrics.items()
        }
        counting = tasks[ranked.name].metrics if ranked.name in tasks else {}
        ranks = (counting[metric].value for metric in ranked_by if counting)
        rank = next((each for each in ranks if not math.isnan(each)), -1)
        label = entry.model + (" (blind)" if entry.blind else "")
        stale = [f"{task}: {text}" for task, each in tasks.items() for text in each.labels if text.endswith(STALE)]
        settings = in_words(entry.settings | wording.settings(entry.wordings.values()))
        hindered = [max(each[share][0] or 0 for each in scored[name].metrics.values()) for share in HINDRANCES]
        row = {"label": label, "entry": entry, "settings": settings, "folder": name, "hindered": hindered}
        rows.append((-rank, name, {**row, "stale": stale, "tasks": tasks}))
    return {
        "kind": recipe.kind,
        "signatures": signatures,
        "model_labelled": any("model-labelled" in each for name in entries for each in scored[name].labels.values()),
        "headline": [
            (name, key, title, task.metrics[key].digits)
            for name, task in suite.TASKS.items()
            if (
                has_rows(signatures[name])
                if name in signatures
                else task in suite.PAPER_TASKS and recipe.kind != "public"
            )
            for key, title in task.headline.items()
        ],
        "commonest": {
            task: each.commonest for *_, row in rows for task, each in row["tasks"].items() if each.commonest
        },
        "rows": [row for *_, row in sorted(rows)],
    }
