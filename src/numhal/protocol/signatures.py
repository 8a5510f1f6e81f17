"""Signatures, which are equal only for scores that compare."""

from collections.abc import Iterable

from numhal._util.hashing import digest
from numhal.protocol.task import Document, Task


def document_fingerprint(task: Task, document: Document) -> str:
    return digest(document["photo"], *task.signed(document))


def signature(task: Task, fingerprints: Iterable[str], whole: int) -> str:
    """The task's version, a fingerprint of the scored documents in any order, and their number out of the whole."""
    scored = sorted(fingerprints)
    return f"v{task.version}:{digest(task.name, *scored, length=12)}:{len(scored)}/{whole}"


def signature_of(task: Task, documents: Iterable[Document], whole: int) -> str:
    return signature(task, (document_fingerprint(task, document) for document in documents), whole)


def version_in(signed: str) -> int:
    return int(signed.partition(":")[0].removeprefix("v"))


def has_rows(signed: str) -> bool:
    return not signed.endswith("/0")


def without_version(signed: str) -> str:
    return signed.partition(":")[2]


def mismatch(task: Task, claimed: str, documents: Iterable[Document], whole: int) -> str | None:
    """How these documents differ from those of a signature, which may be of another version of the task."""
    if without_version(found := signature_of(task, documents, whole)) != without_version(claimed):
        return f"it has {claimed} for {task.name}, and they have {found}"
    return None
