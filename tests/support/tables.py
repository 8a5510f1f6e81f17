"""Writing a table in each format, and reading back what a build made of it."""

import csv
import json
from itertools import count
from pathlib import Path

import numhal
from numhal.builders.named_sets import open_benchmark
from support import world

_builds = count()


def photos(folder=".", names=("a.png", "b.png", "c.png")):
    for number, name in enumerate(names, start=1):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        world.picture(number).save(Path(folder, name))


def png(number):
    return world.encoded(world.picture(number))


def write(name, rows):
    """In the format that its name says."""
    path, header = Path(name), list(rows[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, header, delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".xlsx":
        workbook(path, {"Sheet": [header, *(list(row.values()) for row in rows)]})
    elif path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
    return path


def workbook(path, sheets, change=lambda book: None):
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(path)
    return path


def built(table, **options):
    out = f"built-{next(_builds)}"
    numhal.build(table, out=out, **options)
    return open_benchmark(out)


def answers(table, **options):
    return {row["id"]: row["answer"] for row in built(table, **options).rows("count")}
