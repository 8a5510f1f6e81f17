"""What earlier releases stored, brought up to today's formats as it is read.

Format 2 of a built folder, a training set, a run folder and a submission otherwise only adds fields, whose defaults
stand for "not recorded". Format 3 allows more: a built folder's rows may lack a subject, and a submission may be to a
public set. The boards on which old submissions may lie are `recipes_for` in reports/boards/recipes.py.
"""

from collections.abc import Collection, Iterable
from typing import Any

from numhal.errors import NumhalError
from numhal.protocol.records import ImageId
from numhal.protocol.signatures import version_in
from numhal.protocol.task import Document, Task
from numhal.runs.reply_rows import reply_of
from numhal.runs.run_folder import Line, Manifest


def upgrade_build_record(record: dict[str, Any]) -> None:
    """Format 1 knows its files only by their names."""
    if record["format"] > 1:
        return
    record["provenance"] = {"kind": "file", "name": record.get("source")}
    if isinstance(references := record.get("references"), str):
        record["references_provenance"] = {"kind": "file", "name": references}
        if not references.startswith("captions_val2014.json"):
            record["custom"] = [*record.get("custom", ()), "captions"]


def upgrade_documents(config: str, rows: list[dict[str, Any]]) -> None:
    """Add the columns that format 1 of a built folder lacks."""
    for row in rows:
        if config == "binary":
            # "There are 3 dogs"
            row["count_near"] = int(row["question_near"].split(maxsplit=3)[2])
        elif config.startswith("pope_"):
            row["question_id"] = None


def records_photos(manifest: Manifest) -> bool:
    """Format 1 has no digest of the photos' bytes."""
    return manifest.format > 1


def sound_lines(lines: Iterable[Line]) -> list[Line]:
    """Up to 0.3.0, some failed requests were stored as replies."""
    return [each for each in lines if reply_of(each.reply, each.stop)]


def reread_photos(task: Task, signature: str, documents: Collection[Document]) -> set[ImageId]:
    """All photos of a run under an earlier version of the task, whose follow-up questions went by earlier readers."""
    if (version := version_in(signature)) > task.version:
        raise NumhalError(f"these replies are to version {version} of {task.name}, which needs a newer numhal")
    return {document["image_id"] for document in documents} if version < task.version else set()
