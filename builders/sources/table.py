"""A table as a source: each row is a photo, a count, and a question or an object."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from numhal._util.messages import log
from numhal._util.user_tables import GARBLED
from numhal.builders.sources.source import PhotoFile, Source, named_in_errors
from numhal.builders.sources.table_cells import count_of_number, counts_in, shown, tag_of, text_of
from numhal.builders.sources.table_columns import Named, asks_objects, other_columns
from numhal.builders.sources.table_parts import Table
from numhal.builders.sources.table_photos import find_photos
from numhal.builders.sources.table_rows import Rows, read_cells
from numhal.data.layout import LeftOut, TableTally
from numhal.errors import NumhalError
from numhal.protocol.count import INSTRUCTION, how_many, own_words
from numhal.protocol.records import ImageId, Item
from numhal.protocol.sampling import ALL
from numhal.protocol.subjects import subject_of

LONGEST_QUESTION = 10_000
# For each reason, in the record.
MOST_NAMED = 1000
# A terminal's colours, padding, and a carriage return as Excel escapes it.
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]|_x000D_")


class _LeftOut:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.reasons: dict[str, LeftOut] = {}

    def add(self, row: int, reason: str, value: str) -> None:
        tally = self.reasons.setdefault(reason, LeftOut(reason))
        tally.rows += 1
        if tally.rows <= MOST_NAMED:
            tally.named.append(f"{self._rows.place(row)}: {value}")


_INSTRUCTION = re.compile(r"[?.] (?:Answer|Reply|Respond|Output|Options?:|\(?A[.)] )")


def read_table(table: Table, images: Path | None, named: Named) -> Source:
    rows = read_cells(table, named)
    with named_in_errors(table.location):
        roles = other_columns(rows.cells, rows.header, named)
        questions = _questions(rows, roles.get("question"))
        objects = [unicodedata.normalize("NFC", " ".join(text.split())) for text in rows.texts(roles.get("object"))]
        asked = _asked_objects(rows, roles, named, objects)
        left_out = _LeftOut(rows)
        counts = _usable_rows(rows, roles, questions, asked, left_out)
        labels = _labels(rows, {objects[row]: row for row in reversed(counts) if not questions[row]})
        photos = _photos(rows, counts, table, images)
        tags, untagged = _tags(rows, [name for name in rows.cells if name not in roles.values()])
        items = {
            row: Item(
                photos[row].file_name,
                count,
                subject=None if questions[row] else subject_of(labels[objects[row]]),
                question=questions[row] or None,
                category=labels.get(objects[row]) or tag_of(objects[row])[0] or None,
                tags={name: values[row] for name, values in tags.items() if values[row]} or None,
            )
            for row, count in counts.items()
        }
        if not (kept := _distinct(items, rows, left_out)):
            causes = (f"{each.rows:,} {each.reason} ({each.named[0]})" for each in left_out.reasons.values())
            raise NumhalError(f"no row can be used: {'; '.join(causes) or 'it has none'}")
    if instructed := [item.question for item in kept if item.question and _INSTRUCTION.search(item.question)]:
        log.warning(
            f"{len(instructed):,} of the questions seem to have an instruction or options of their own, and "
            f"{INSTRUCTION!r} will follow them too: {shown(instructed[0])}"
        )
    by_id: dict[ImageId, PhotoFile] = {photo.file_name: photo for photo in photos.values()}
    return Source(
        name=table.provenance.name,
        location=table.location,
        provenance=msgspec.structs.replace(table.provenance, sha256=table.provenance.sha256 or _checksum(kept)),
        items=kept,
        photo_ids=dict.fromkeys(item.image_id for item in kept).keys(),
        photo=by_id.__getitem__,
        k=ALL,
        merged={label: first for label, first in labels.items() if label != first},
        table=TableTally(
            len(kept) + sum(each.rows for each in left_out.reasons.values()),
            {"image": rows.image_column, **roles},
            list(left_out.reasons.values()),
            list(tags),
            untagged,
        ),
    )


def _questions(rows: Rows, column: str | None) -> list[str]:
    """Empty where a row has none."""
    questions = []
    for row, text in enumerate(rows.texts(column)):
        if len(text) > LONGEST_QUESTION:
            raise NumhalError(f"{rows.place(row)}: the question is over the limit of {LONGEST_QUESTION:,} characters")
        if GARBLED in text:
            raise NumhalError(f"{rows.place(row)} has {GARBLED} for an apostrophe: import the original as UTF-8")
        question = own_words(unicodedata.normalize("NFC", _CONTROL.sub(" ", text)))
        questions.append(question if any(map(str.isalpha, question)) and not _is_error(text) else "")
    return questions


def _asked_objects(rows: Rows, roles: Mapping[str, str], named: Named, objects: list[str]) -> list[str]:
    """An object does not stand in for a question that is there and unusable, since that may have asked for less."""
    if not asks_objects(roles, named):
        return [""] * len(objects)
    if "question" not in roles:
        return objects
    return [
        "" if each and text_of(cell) else each
        for each, cell in zip(objects, rows.cells[roles["question"]], strict=True)
    ]


def _is_error(text: str) -> bool:
    """A spreadsheet's, such as #REF!."""
    return text.startswith("#") and text.endswith(("!", "?")) and text.isupper() and " " not in text


def _usable_rows(
    rows: Rows, roles: Mapping[str, str], questions: Sequence[str], objects: Sequence[str], left_out: _LeftOut
) -> dict[int, int]:
    """The count of each row that has all that an item needs."""
    cells = rows.cells[roles["answer"]]
    counts, unclear = counts_in({cell.strip() for cell in cells if isinstance(cell, str)})
    unasked = "without a question" if "question" in roles else "without an object"
    usable = {}
    for row, (image, cell) in enumerate(zip(rows.images, cells, strict=True)):
        text = cell.strip() if isinstance(cell, str) else ""
        if text in unclear:
            raise NumhalError(
                f"{rows.place(row)} has the answer {text!r}, whose mark may be a decimal one or stand for thousands: "
                "write counts in plain digits"
            )
        count = counts[text] if isinstance(cell, str) else count_of_number(cell)
        has_object = any(map(str.isalnum, objects[row])) and not _is_error(objects[row])
        if not image:
            if any(text_of(column[row]) for column in rows.cells.values()):
                left_out.add(row, "without an image", shown(questions[row] or objects[row] or text_of(cell)))
        elif not questions[row] and not has_object:
            value = image if isinstance(image, str) else image.file_name
            left_out.add(row, unasked, shown(value))
        elif count is None:
            left_out.add(row, "whose answer is no count", shown(text or text_of(cell)))
        else:
            usable[row] = count
    return usable


def _labels(rows: Rows, objects: Mapping[str, int]) -> dict[str, str]:
    """The label under which each is counted. "Dog", "dog" and "dogs" get one question, so they must get one count."""
    first: dict[str, str] = {}
    labels = {}
    for label, row in sorted(objects.items()):
        if not any(map(str.isalpha, label)) or label.endswith("?") or tag_of(label)[1]:
            raise NumhalError(
                f"{rows.place(row)} has {shown(label)} for its object, which is no name to ask about: see --column"
            )
        subject = subject_of(label)
        if subject.singular.lower() == "same":
            raise NumhalError(f"{rows.place(row)} has the object 'same', which comparisons need as an answer")
        labels[label] = first.setdefault(subject.plural.casefold(), label)
    return labels


def _photos(rows: Rows, usable: Iterable[int], table: Table, images: Path | None) -> dict[int, PhotoFile]:
    written = {row: rows.images[row] for row in usable}
    paths: dict[str, int] = {}
    for row, image in written.items():
        if isinstance(image, str):
            paths.setdefault(image, row)
    has_pictures = any(not isinstance(image, str) for image in written.values())
    found = find_photos(paths, rows.place, table, images, may_link=not has_pictures) if paths else {}
    return {row: found[image] if isinstance(image, str) else image for row, image in written.items()}


def _tags(rows: Rows, names: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Each column's values, and what kept some from being tags."""
    tags, untagged = {}, dict.fromkeys(rows.unread, "pictures or other bytes")
    for name in sorted(names):
        # Most columns have few values, and rows then share their text.
        known: dict[str, tuple[str, str]] = {}
        found = [
            (known.get(cell) or known.setdefault(cell, tag_of(cell))) if isinstance(cell, str) else tag_of(cell)
            for cell in rows.cells[name]
        ]
        if any(values := [text for text, _ in found]):
            tags[name] = values
        if faults := sorted({fault for _, fault in found if fault}):
            untagged[name] = " or ".join(faults)
    return tags, untagged


def _distinct(items: Mapping[int, Item], rows: Rows, left_out: _LeftOut) -> list[Item]:
    """One item for each photo and question, and none where rows disagree on its count."""
    first: dict[tuple[ImageId, str], int] = {}
    repeated: dict[int, list[int]] = {}
    for row, item in items.items():
        asked = item.question or how_many(item.about)
        if (earlier := first.setdefault((item.image_id, asked.casefold()), row)) != row:
            repeated.setdefault(earlier, []).append(row)
    contradicted = set()
    for earlier, later in repeated.items():
        about = shown(f"{items[earlier].image_id}/{items[earlier].label}")
        if all(items[row].count == items[earlier].count for row in later):
            for row in later:
                left_out.add(row, "already given above", f"{about}, as in {rows.place(earlier)}")
        else:
            contradicted.add(earlier)
            for row in (earlier, *later):
                left_out.add(row, "that contradict each other", f"{about} is {items[row].count}")
    return [items[row] for row in first.values() if row not in contradicted]


def _checksum(items: Sequence[Item]) -> str:
    described = [(item.image_id, item.label, item.count, item.category, item.tags) for item in items]
    return hashlib.sha256(msgspec.json.encode(described)).hexdigest()
