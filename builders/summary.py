"""What a build kept and dropped, in words."""

from numhal.builders.sources.remarks import LEAST_SCORE
from numhal.data.layout import IMAGES, RECORD, BuildRecord, Screening, TableTally
from numhal.data.provenance import COCO
from numhal.protocol.count import POOLED_FROM

PAPER_ITEMS = 20_200
# For each reason to leave rows out.
MOST_PRINTED = 20


def summary(record: BuildRecord) -> str:
    items = sum(record.answers.values())
    photos = record.rows[IMAGES]
    beside_paper = f" (the paper has {PAPER_ITEMS:,})" if record.title == COCO else ""
    if record.stored_photos:
        where = "stored in the folder"
    elif record.linked_photos == photos:
        where = f"taken from {record.linked_to} when a run needs them"
    else:
        where = "not included: build with --images to evaluate"
    judges = f"boxes and {record.references_provenance.title}" if record.references_provenance else "boxes only"
    rows = {config: n for config, n in record.rows.items() if config != IMAGES}
    lines = [
        f"Source   {record.provenance.title}",
        *(_table_lines(record, record.table, items) if record.table else _box_lines(record, items)),
        f"Kept     {items:,} items{beside_paper}",
        f"Rows     {', '.join(f'{n:,} {config}' for config, n in rows.items())}",
        *([f"Captions judged by {judges}"] if "caption" in rows else []),
        *([f"Labels   model-labelled, by {record.labelled_by}"] if record.labelled_by else []),
        f"Photos   {photos:,}, {where}",
        "",
        "Answer   Items   Share",
    ]
    for answer in range(min(1, *record.answers), POOLED_FROM + 1):
        n = record.answers.get(answer, 0)
        lines.append(f"{f'{answer}+' if answer == POOLED_FROM else answer:>6} {n:>7,} {n / items:>7.1%}")
    return "\n".join(lines)


def _box_lines(record: BuildRecord, items: int) -> list[str]:
    countable = record.pairs - record.crowded - record.not_exhaustive - record.screening.doubtful
    return [
        f"Read     {record.pairs:,} (photo, category) pairs in {record.annotated_photos:,} photos",
        *_merged_lines(record),
        *screening_lines(record.screening),
        f"Dropped  {record.crowded:,} with a crowd, {record.not_exhaustive:,} not exhaustively annotated, "
        f"{countable - items:,} beyond k = {record.k}",
    ]


def _table_lines(record: BuildRecord, table: TableTally, items: int) -> list[str]:
    lines = [f"Read     {_rows(table.rows)}"]
    if table.columns:
        lines.append(f"Columns  {', '.join(f'{role}={name}' for role, name in table.columns.items())}")
    if table.tags:
        lines.append(f"Tags     {', '.join(table.tags)}")
    lines += [f"No tag   from {name}, where it has {what}" for name, what in table.untagged.items()]
    lines += _merged_lines(record)
    for each in table.left_out:
        lines.append(f"Left out {_rows(each.rows)} {each.reason}")
        lines += [f"           {row}" for row in each.named[:MOST_PRINTED]]
        if each.rows > MOST_PRINTED:
            lines.append(f"           and {each.rows - MOST_PRINTED:,} more: see {RECORD}")
    if record.pairs > items:
        why = [*([f"beyond k = {record.k}"] if record.k else []), *(["about other photos"] if record.subset else [])]
        lines.append(f"Dropped  {record.pairs - items:,} {' or '.join(why)}")
    return lines


def _rows(n: int) -> str:
    return "1 row" if n == 1 else f"{n:,} rows"


def _merged_lines(record: BuildRecord) -> list[str]:
    return [f"Merged   {label!r} into {kept!r}" for label, kept in record.merged.items()]


def screening_lines(found: Screening) -> list[str]:
    lines = [
        ("Skipped ", found.duplicate_rows, "rows that repeat another's box, mask or point"),
        ("Skipped ", found.empty_rows, "rows with an all-zero box and no mask"),
        (
            "Dropped ",
            found.doubtful,
            f"pairs in doubt: a score under {LEAST_SCORE} or off its scale, a row without a usable box or mask, "
            "or two masks in one box",
        ),
        ("Counted ", found.boxless_rows, "rows of COCO's photos that have no box or mask"),
    ]
    return [f"{verb} {n:,} {what}" for verb, n, what in lines if n]
