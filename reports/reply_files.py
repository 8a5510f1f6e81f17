"""Reading files of replies that were got outside lmms-eval: JSON lines or CSV, with `id` and `reply`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from numhal.errors import NumhalError, some_of
from numhal.failures import is_failure
from numhal.files import well_formed
from numhal.rows import read_rows


def merged(rows: Iterable[tuple[str, str]], source: object) -> dict[str, str]:
    """Replies by id. A failed request's notice is no reply, and an id may repeat only with the same reply."""
    replies: dict[str, str] = {}
    conflicts = {key: None for key, reply in rows if not is_failure(reply) and replies.setdefault(key, reply) != reply}
    if conflicts:
        raise NumhalError(f"{source} has conflicting replies for the id {some_of(conflicts)}")
    return replies


def read_replies(path: Path) -> Iterator[tuple[str, str]]:
    """The id and reply of each row that has a reply."""
    for line, row in read_rows(path, ("id", "reply")):
        key, reply = row["id"], row["reply"]
        if isinstance(reply, list | dict) or not isinstance(key, str) or not key.strip():
            raise NumhalError(f"{path}, line {line}: the id and the reply must be text")
        if reply is not None:
            yield key.strip().lower(), well_formed(str(reply))
