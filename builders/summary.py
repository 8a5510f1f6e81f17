"""What a build kept and dropped, in words."""

from numhal import pope
from numhal.builders.layout import IMAGES, BuildRecord
from numhal.count import POOLED_FROM

PAPER_ITEMS = 20_200


def summary(record: BuildRecord) -> str:
    items = sum(record.answers.values())
    countable = record.pairs - record.crowded - record.not_exhaustive
    photos = record.rows[IMAGES]
    beside_paper = f" (the paper has {PAPER_ITEMS:,})" if record.source.startswith("instances_val2014") else ""
    if record.stored_photos:
        where = "stored in the folder"
    elif record.linked_photos == photos:
        where = "taken from COCO when a run needs them"
    else:
        where = "not included: build with --images to evaluate"
    polls = " + ".join(f"{record.rows[task.config]:,}" for task in pope.TASKS)
    lines = [
        f"Read     {record.pairs:,} (photo, category) pairs in {record.annotated_photos:,} photos",
        *(f"Merged   {label!r} into {kept!r}" for label, kept in record.merged.items()),
        f"Dropped  {record.crowded:,} with a crowd, {record.not_exhaustive:,} not exhaustively annotated, "
        f"{countable - items:,} beyond k = {record.k}",
        f"Kept     {items:,} items{beside_paper} and {record.rows['compare']:,} comparisons",
        f"Polls    {polls} for POPE's samplers, and {record.rows['zero']:,} absent objects to count",
        f"Captions {record.rows['caption']:,} photos, judged by "
        f"{f'boxes and {record.references}' if record.references else 'boxes only'}",
        *([f"Labels   model-labelled, by {record.labelled_by}"] if record.labelled_by else []),
        f"Photos   {photos:,}, {where}",
        "",
        "Answer   Items   Share",
    ]
    for answer in range(1, POOLED_FROM + 1):
        n = record.answers.get(answer, 0)
        lines.append(f"{f'{answer}+' if answer == POOLED_FROM else answer:>6} {n:>7,} {n / items:>7.1%}")
    return "\n".join(lines)
