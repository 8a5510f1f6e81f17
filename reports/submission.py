"""A submission: a run's raw replies, and what is needed to score them again. It holds no gold answer."""

import gzip
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from numhal import __version__, suite
from numhal.builders.benchmark import Benchmark
from numhal.builders.build import StrPath
from numhal.errors import NumhalError, some_of
from numhal.files import read_versioned, staged
from numhal.reports.answers import Run, answered, load_run, reread_photos, resolve
from numhal.reports.recipes import Recipe, recipe_of
from numhal.reports.reply_files import merged, read_rows
from numhal.secrets import without_secrets

FORMAT = 1
RECORD = "submission.json"
REPLIES = "replies.jsonl.gz"

TunedOnCoco = Literal["yes", "no", "unknown"]
_Text = Annotated[str, Meta(min_length=1, max_length=200)]
_LOCAL = re.compile(r"(?:^|[\s\"'=:,\[])(?:[~.]{0,2}/|[A-Za-z]:)|\\\w|://")


class Submission(Struct, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    model: _Text
    revision: _Text | None
    blind: bool
    tuned_on_coco: TunedOnCoco
    backend: _Text | None
    arguments: dict[str, Any]
    generation: dict[str, Any]
    versions: dict[str, str]
    signatures: Annotated[
        dict[str, Annotated[str, Meta(pattern=r"^v[1-9]\d{0,3}:[0-9a-f]{12}:\d{1,9}/\d{1,9}$")]], Meta(min_length=1)
    ]
    questions: Recipe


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
    run = load_run(*paths, data=data, tasks=tasks)
    if partial := {name: each.signature for name, each in run.tasks.items() if each.partial}:
        raise NumhalError(
            f"only whole tasks can be submitted, and these are partial: {some_of(map(' '.join, partial.items()))}. "
            "--tasks picks the others"
        )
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
        arguments=_public(stated.arguments, stated.name if local else None) if stated else {},
        generation=_public(manifest.settings["generation"]) if manifest else {},
        versions=manifest.versions if manifest else {"numhal": __version__},
        signatures={name: (manifest.tasks[name] if manifest else each).signature for name, each in run.tasks.items()},
        questions=recipe_of(run.benchmark),
    )
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip(".-")[:80] or "model"
    folder = Path(results, submission.questions.key, slug + ("-blind" if submission.blind else ""))
    if folder.exists():
        raise NumhalError(f"{folder} already exists: remove it, or tell this run apart with --model")
    _, replies = resolve({each.task: each.documents for each in run.tasks.values()}, run.replies)
    # Without the prompts, since those of setting I state the gold counts.
    lines = msgspec.json.Encoder().encode_lines({"id": key, "reply": reply} for key, reply in replies.items())
    with staged(folder) as stage:
        stage.mkdir()
        (stage / RECORD).write_bytes(_formatted(submission))
        (stage / REPLIES).write_bytes(gzip.compress(lines, mtime=0))
        rescore(stage, read_submission(stage), run.benchmark)
    return folder


def _formatted(submission: Submission) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(submission))
    # Photo ids on one line, and not on hundreds.
    return re.sub(rb"(?<=\d,)\n +(?=\d)", b" ", text) + b"\n"


def _public(settings: Mapping[str, Any], local_model: str | None = None) -> dict[str, Any]:
    """The settings without keys, and without paths or addresses, which mean nothing to others."""

    def is_local(value: Any) -> bool:
        texts = value if isinstance(value, list) else [value]
        return any(
            isinstance(text, str | dict)
            and (text == local_model or bool(_LOCAL.search(str(text))) or _exists(str(text)))
            for text in texts
        )

    return {key: "[local]" if is_local(value) else value for key, value in without_secrets(settings).items()}


def _exists(text: str) -> bool:
    return "/" in text and len(text) < 255 and Path(text).exists()


def read_submission(folder: Path) -> Submission:
    """The record of a well-formed, whole submission."""
    if (found := {path.name for path in folder.iterdir()}) != {RECORD, REPLIES}:
        raise NumhalError(
            f"{folder} must hold just {RECORD} and {REPLIES}, and has {some_of(sorted(found)) or 'nothing'}"
        )
    submission = read_versioned(folder / RECORD, Submission, FORMAT)
    for name, signature in submission.signatures.items():
        if name not in suite.TASKS:
            raise NumhalError(f"{folder} has the unknown task {name!r}")
        if len(set(signature.rpartition(":")[2].split("/"))) > 1:
            raise NumhalError(f"{folder} is partial: {name} {signature}")
    return submission


def stored_replies(folder: Path) -> dict[str, str]:
    return merged(read_rows(folder / REPLIES), folder / REPLIES)


def rescore(folder: Path, submission: Submission, benchmark: Benchmark) -> Run:
    """The submission's run, if its replies are exactly those that the benchmark's questions need."""
    selected = {
        task: benchmark.rows(task.config) for task in suite.TASKS.values() if task.name in submission.signatures
    }
    by_id = stored_replies(folder)
    replies, used = resolve(selected, by_id)
    tasks, outdated = {}, False
    for task, documents in selected.items():
        claimed, found = submission.signatures[task.name], suite.signature_of(task, documents, len(documents))
        if not suite.same_questions(claimed, found):
            raise NumhalError(
                f"{folder} does not match its questions: it has {claimed} for {task.name}, and they have {found}"
            )
        reread = reread_photos(task, claimed, documents)
        outdated |= bool(reread)
        tasks[task.name] = answered(task, documents, replies, len(documents), reread)
        if missing := tasks[task.name].missing:
            raise NumhalError(f"{folder} is partial: it lacks the replies {some_of(each.id for each in missing)}")
    if not outdated and (unknown := by_id.keys() - used.keys()):
        raise NumhalError(f"{folder} has unknown ids: {some_of(sorted(unknown))}")
    return Run(submission.model, benchmark, tasks, used, blind=submission.blind)
