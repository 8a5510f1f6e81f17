"""Choosing from a source what a build asks about."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from numhal._util.hashing import digest
from numhal._util.ids import id_key
from numhal.builders.sources.coco_file import read_references
from numhal.builders.sources.pope_files import read_polls
from numhal.builders.sources.source import Inventory, Source, named_in_errors
from numhal.errors import NumhalError, some_of
from numhal.protocol import caption
from numhal.protocol.records import ImageId
from numhal.protocol.samplers import polls
from numhal.protocol.sampling import Sample, k_uniform, number_of_pairs, photo_order
from numhal.protocol.subjects import subject_of

MOST_COMPARISONS = 2_000_000


class NothingToCount(NumhalError):
    """The chosen photos give no item."""


def draw_sample(
    source: Source,
    photos: Collection[ImageId],
    k: int,
    seed: int,
    pope: Sequence[Path],
    references: Path | None,
    caption_photos: Iterable[object] | None,
    anchor: str | None,
) -> Sample:
    with named_in_errors(source.location):
        items = [item for item in source.items if item.image_id in photos]
        items = items if source.is_published else k_uniform(items, k, seed)
        if not items and source.table:
            raise NothingToCount("it has no row about the chosen photos")
        if not items:
            raise NothingToCount("it has no annotation that can be counted (crowds and doubtful rows cannot)")
        objects = Counter(item.image_id for item in items if item.subject)
        if (pairs := sum(map(number_of_pairs, objects.values()))) > MOST_COMPARISONS:
            raise NumhalError(f"it gives {pairs:,} comparisons, over the limit of {MOST_COMPARISONS:,}: lower --k")
        if (inventory := source.inventory) is None:
            if pope or references or caption_photos or anchor:
                raise NumhalError("it does not say what its photos lack, so it has no POPE or captions to set")
            return Sample(seed, items)
        annotated = [photo for photo in inventory.annotated if photo in photos]
        if caption_photos is None:
            captioned = sorted(annotated, key=lambda photo: digest(seed, "caption", photo))[: caption.PHOTOS]
        else:
            captioned = _known_photos(source, caption_photos)
        anchor = _category(inventory, anchor)
    captioned.sort(key=lambda photo: photo_order(photo, seed))
    return Sample(
        seed,
        items,
        inventory.subjects,
        read_polls(pope, source) if pope else polls(annotated, inventory.contents, inventory.subjects, seed),
        [inventory.contents(photo) for photo in captioned],
        read_references(references, captioned) if references else {},
        anchor,
    )


def _category(inventory: Inventory, anchor: str | None) -> str:
    wanted = subject_of(anchor or caption.ANCHOR).plural.casefold()
    found = next((each for each, subject in inventory.subjects.items() if subject.plural.casefold() == wanted), None)
    if anchor and not found:
        raise NumhalError(f"it has no category {anchor!r}")
    return found or caption.ANCHOR


def _known_photos(source: Source, ids: Iterable[object]) -> list[ImageId]:
    known, wanted = {id_key(photo): photo for photo in source.photo_ids}, dict.fromkeys(map(id_key, ids))
    if unknown := [each for each in wanted if each not in known]:
        raise NumhalError(f"it lacks {len(unknown):,} of the captions' photos: the id {some_of(unknown)}")
    return [known[each] for each in wanted]
