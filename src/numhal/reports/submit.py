"""Turning a run into a submission."""

import gzip
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec

from numhal import __version__
from numhal._util.collector import collector_paused
from numhal._util.files import StrPath, staged
from numhal._util.secrets import without_secrets
from numhal.errors import NumhalError, some_of
from numhal.protocol import caption
from numhal.reports.answers import Run, require_answers
from numhal.reports.boards.recipes import recipe_of
from numhal.reports.boards.submission import RECORD, REPLIES, Line, Submission, TunedOnCoco, matched, read_submission
from numhal.reports.loading import load_run
from numhal.reports.settings import public_arguments

_LOCAL = re.compile(r"^(?:[~.$]|/|[A-Za-z]:)|\\|://|/.*/")


@collector_paused()
def submit(
    *paths: StrPath,
    tuned_on_coco: TunedOnCoco = "unknown",
    model: str | None = None,
    results: StrPath = "results",
    data: StrPath | None = None,
    tasks: Iterable[str] | None = None,
    blind: bool = False,
) -> Path:
    """Write a whole run as a submission under `results`, and return its folder. Files of replies need `model`."""
    if tuned_on_coco not in get_args(TunedOnCoco):
        raise NumhalError(f"tuned_on_coco must be 'yes', 'no' or 'unknown', not {tuned_on_coco!r}")
    run = load_run(*paths, data=data, tasks=tasks)
    # The leaderboard works these out itself.
    run = replace(run, tasks={name: each for name, each in run.tasks.items() if not each.within})
    if not run.tasks:
        raise NumhalError("these tasks are part of others in the run, and come with those: leave out --tasks")
    if partial := {name: each.signature for name, each in run.tasks.items() if each.partial}:
        raise NumhalError(
            f"only whole tasks can be submitted, and these are partial: {some_of(map(' '.join, partial.items()))}. "
            "--tasks picks the others"
        )
    if not run.manifest and any(each.stale for each in run.tasks.values() if each.task in caption.TASKS):
        raise NumhalError("a file of captions lacks the task's polls: `numhal questions` writes all that it asks")
    if any(each.labels not in ((), ("blind",)) for each in run.tasks.values()) or _has_two_replies(run):
        raise NumhalError(
            "this log has prompts or replies that a run of numhal's tasks would not have: submit such a run"
        )
    require_answers(run, paths[0])
    manifest = run.manifest
    stated = manifest.model if manifest else None
    local = bool(stated and (stated.revision or "").startswith("files:"))
    name = model or (stated and stated.name and (run.name if local or _LOCAL.search(stated.name) else stated.name))
    if not name:
        raise NumhalError("the replies do not say which model gave them: name it with --model")
    submission = Submission(
        model=name,
        revision=stated.revision if stated and not _LOCAL.search(stated.revision or "") else None,
        blind=run.blind or blind,
        tuned_on_coco=tuned_on_coco,
        backend=stated.backend if stated else None,
        arguments=public_arguments(stated.arguments) if stated else {},
        generation=without_secrets(manifest.settings["generation"]) if manifest else {},
        versions=manifest.versions if manifest else {"numhal": __version__},
        signatures={
            name: manifest.tasks[name].signature if manifest else each.questions for name, each in run.tasks.items()
        },
        questions=recipe_of(run.benchmark, [each.task for each in run.tasks.values()]),
        environment=manifest.settings.get("environment", {}) if manifest else {},
        photos={name: digest for name, each in run.tasks.items() if not blind and (digest := each.photos())},
        official_photos=bool(manifest and manifest.data.official_photos),
        wordings={name: each.wording for name, each in run.tasks.items() if each.wording},
    )
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip(".-")[:80] or "model"
    folder = Path(results, submission.questions.key, slug + ("-blind" if submission.blind else ""))
    if folder.exists():
        raise NumhalError(f"{folder} already exists: remove it, or tell this run apart with --model")
    replies = matched(paths[0], submission, run.replies, run.benchmark).replies
    lines = msgspec.json.Encoder().encode_lines(Line(key, *reply) for key, reply in replies.items())
    with staged(folder) as stage:
        stage.mkdir()
        (stage / RECORD).write_bytes(_formatted(submission))
        (stage / REPLIES).write_bytes(gzip.compress(lines, compresslevel=6, mtime=0))
        read_submission(stage)
    return folder


def _has_two_replies(run: Run) -> bool:
    """Another tool asks a prompt again for each task, and a submission has one reply for all of them."""
    logged = (each for each in run.tasks.values() if each.verdicts)
    return any(
        run.replies[question.id].text != reply.text for each in logged for question, reply, _ in each.exchanges()
    )


def _formatted(submission: Submission) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(submission))
    # Photo ids on one line, and not on hundreds.
    return re.sub(rb"(?<=\d,)\n +(?=\d)", b" ", text) + b"\n"
