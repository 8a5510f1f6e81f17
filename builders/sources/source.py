"""What every source gives a build: its items, their photos, and where they came from."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from numhal.data.coco_copy import OFFICIAL
from numhal.data.layout import Screening, TableTally
from numhal.data.provenance import Provenance
from numhal.errors import NumhalError
from numhal.protocol.records import Contents, ImageId, Item, Subject
from numhal.protocol.sampling import PAPER_K


class Embedded(NamedTuple):
    """A photo that is no file of its own."""

    read: Callable[[], bytes]
    # For messages.
    place: str


class PhotoFile(NamedTuple):
    # Inside the folder of photos, with forward slashes.
    file_name: str
    width: int | None = None
    height: int | None = None
    license: str | None = None
    # On COCO's server, or as hf://... on the Hub.
    url: str | None = None
    # What signatures know it by, in place of its bytes. With `sha256`, only for as long as it has those.
    identity: str | None = None
    sha256: str | None = None
    # Where its bytes are, if the source has found them itself. It is then stored, with or without a folder of photos.
    content: Path | Embedded | None = None

    @property
    def is_cocos(self) -> bool:
        return bool(self.url and self.url.startswith(OFFICIAL))


class Inventory(NamedTuple):
    """What a source with a list of categories knows of each photo: what it shows, and what it lacks."""

    subjects: Mapping[str, Subject]
    # Those with an annotation. Any other may never have been looked at.
    annotated: Collection[ImageId]
    contents: Callable[[ImageId], Contents]


@dataclass(frozen=True, kw_only=True)
class Source:
    # Without a path, since records are passed on. Messages have the `location`.
    name: str
    location: str
    provenance: Provenance
    items: Sequence[Item]
    photo_ids: Collection[ImageId]
    photo: Callable[[ImageId], PhotoFile]
    photo_folder: Path | None = None
    inventory: Inventory | None = None
    # The most items to keep for each label and count, unless the user says.
    k: int = PAPER_K
    # Whether its items are all asked, in the order that they have.
    is_published: bool = False
    # The makers' description, for credit.
    info: Any = None
    # The detector that made the labels.
    labelled_by: str | None = None
    # What gave no item, since its true count is unknown.
    crowded: int = 0
    not_exhaustive: int = 0
    screening: Screening = field(default_factory=Screening)
    # Labels that prompts could not tell apart, and the label that they are counted under.
    merged: dict[str, str] = field(default_factory=dict)
    table: TableTally | None = None


@contextmanager
def named_in_errors(location: str) -> Iterator[None]:
    try:
        yield
    except NumhalError as error:
        raise type(error)(f"{location}: {error}") from None
