"""A submission: a run's raw replies, and what is needed to score them again. It holds no gold answer."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import DecodeError, Meta, Struct, json

from numhal._util.files import StrPath, read_bytes, read_versioned
from numhal._util.user_tables import LARGEST_FILE
from numhal.data.benchmark import Benchmark
from numhal.errors import NumhalError, some_of
from numhal.protocol import signatures, suite
from numhal.protocol.records import Reply, Stop
from numhal.reports.answers import Run, answered, resolve
from numhal.reports.boards.recipes import Recipe
from numhal.reports.settings import departures
from numhal.reports.wording import Wording
from numhal.runs.older_formats import reread_photos
from numhal.runs.reply_files import merged
from numhal.runs.reply_rows import Given

FORMAT = 3
RECORD = "submission.json"
REPLIES = "replies.jsonl.gz"

TunedOnCoco = Literal["yes", "no", "unknown"]
_Text = Annotated[str, Meta(min_length=1, max_length=200)]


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
    # The variables that set how photos are compressed.
    environment: dict[str, str] = {}
    # By task: a digest of the photos' bytes, where the signature knows them by name alone.
    photos: dict[str, Annotated[str, Meta(pattern=r"^[0-9a-f]{12}$")]] = {}
    official_photos: bool = False
    wordings: dict[str, Wording] = {}

    @property
    def settings(self) -> dict[str, str]:
        return departures(self.arguments, self.generation, self.environment)


class Line(Struct, omit_defaults=True):
    """Without the prompt, since those of setting I state the gold counts."""

    id: str
    reply: str
    stop: Stop = Stop.UNKNOWN
    tokens: int | None = None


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


def stored_replies(folder: Path) -> dict[str, Reply]:
    """A failure's text that an earlier numhal took for a reply stays one, and is unreadable."""
    path = folder / REPLIES
    try:
        lines = json.Decoder(Line).decode_lines(read_bytes(path, LARGEST_FILE))
    except (DecodeError, RecursionError) as error:
        raise NumhalError(f"{path} is damaged: {error}") from None
    given = merged(((line.id, Given(Reply(line.reply, line.stop, line.tokens))) for line in lines), path)
    return {key: each.reply for key, each in given.items()}


def rescore(folder: StrPath, submission: Submission, by_id: Mapping[str, Reply], benchmark: Benchmark) -> Run:
    """The submission's run, if its replies are exactly those that the benchmark's questions need."""
    run = matched(folder, submission, by_id, benchmark)
    is_current = all(each.questions == submission.signatures[name] for name, each in run.tasks.items())
    if is_current and (unknown := by_id.keys() - run.replies.keys()):
        raise NumhalError(f"{folder} has unknown ids: {some_of(sorted(unknown))}")
    return run


def matched(folder: StrPath, submission: Submission, by_id: Mapping[str, Reply], benchmark: Benchmark) -> Run:
    """The submission's run, from those of the replies that its tasks need."""
    selected = {task: benchmark.documents(task) for task in suite.TASKS.values() if task.name in submission.signatures}
    readings, used = resolve(selected, by_id)
    tasks = {}
    for task, documents in selected.items():
        claimed = submission.signatures[task.name]
        if mismatch := signatures.mismatch(task, claimed, documents, len(documents)):
            raise NumhalError(f"{folder} does not match its questions: {mismatch}")
        tasks[task.name] = replace(
            answered(task, documents, readings, len(documents), reread_photos(task, claimed, documents)),
            wording=submission.wordings.get(task.name),
            photos=partial(submission.photos.get, task.name),
        )
        if missing := tasks[task.name].missing:
            raise NumhalError(f"{folder} is partial: it lacks the replies {some_of(each.id for each in missing)}")
    return Run(
        submission.model,
        benchmark,
        tasks,
        used,
        blind=submission.blind,
        settings=submission.settings,
        backend=submission.backend,
    )
