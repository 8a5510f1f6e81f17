"""Time and memory per item of `numhal build` and `numhal score` on a large table, as ratios to COCO val2014's.

python benchmarks/tables.py instances_val2014.json.gz
"""

import argparse
import contextlib
import csv
import json
import os
import random
import resource
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from measure import BIN, cost
from tabulate import tabulate

FORMATS = ("csv", "jsonl", "parquet", "xlsx")
QUESTIONS_A_PHOTO = 4


class Use(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_tables(size: int, formats: list[str]) -> None:
    """The photos have COCO's names, so that they are linked as in the build that this is set against."""
    import pandas as pd

    generator = random.Random(0)
    rows = [
        {
            "image": f"COCO_val2014_{row // QUESTIONS_A_PHOTO:012}.jpg",
            "question": f"How many {generator.choice(['jars', 'red tins', 'boxes'])} are on shelf {row}?",
            "answer": generator.randint(0, 12),
            "source": generator.choice(["shop", "store", "home"]),
            "is_simple": generator.random() < 0.5,
        }
        for row in range(size)
    ]
    with open("table.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    Path("table.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).to_parquet("table.parquet")
    if "xlsx" in formats:
        pd.DataFrame(rows).to_excel("table.xlsx", index=False)


def write_replies(built: str) -> int:
    """For counts and binary questions. Gives the number of items."""
    from numhal.builders.named_sets import open_benchmark
    from numhal.protocol import count, suite
    from numhal.protocol.readings import ReadingTable
    from numhal.protocol.records import Reply

    benchmark = open_benchmark(built)
    tasks = [suite.TASKS[name] for name in ("numhal_count", "numhal_binary")]
    documents = [(task, row) for task in tasks for row in benchmark.documents(task)]
    generator, readings = random.Random(0), ReadingTable()
    with open(f"{built}.jsonl", "w") as file:
        while questions := suite.pending(documents, readings):
            for question in questions:
                is_count = isinstance(question.prompt, count.HowMany)
                reply = f" {generator.randint(1, 5) if is_count else generator.choice(['Yes', 'No'])}."
                readings.add(question.image_id, question.prompt.text, Reply(reply))
                print(json.dumps({"id": question.id, "reply": reply}), file=file)
    return benchmark.record.rows["count"]


def use(repeats: int, *arguments: object) -> Use:
    """The least of each measure. What the last run wrote stays in `out`."""
    runs = []
    for _ in range(repeats):
        shutil.rmtree("out", ignore_errors=True)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, megabytes = cost(BIN / "numhal", *arguments)
        runs.append(Use(seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes))
    return Use(*map(min, zip(*runs, strict=True)))


def elsewhere(function, *arguments):
    """A child's peak memory starts from its parent's, so the parent stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=lambda path: Path(path).resolve())
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(NUMHAL_COCO=scratch, NUMHAL_CACHE=f"{scratch}/cache")
        elsewhere(write_tables, given.rows, given.formats)
        uses = {("build", "COCO"): use(given.repeats, "build", given.annotations, "--out", "out")}
        os.rename("out", "COCO")
        for kind in given.formats:
            uses["build", kind] = use(given.repeats, "build", f"table.{kind}", "--out", "out")
        os.rename("out", "questions")
        items = {"COCO": elsewhere(write_replies, "COCO"), "table": elsewhere(write_replies, "questions")}
        for name, built in {"COCO": "COCO", "table": "questions"}.items():
            uses["score", name] = use(given.repeats, "score", f"{built}.jsonl", "--data", built)
    rows = []
    for (command, name), used in uses.items():
        n = items.get(name, items["table"])
        ratios = [(own / n) / (coco / items["COCO"]) for own, coco in zip(used, uses[command, "COCO"], strict=True)]
        rows.append([command, name, n, *used, *ratios])
    header = ["Command", "Input", "Items", "Wall s", "CPU s", "MB", "Wall ratio", "CPU ratio", "MB ratio"]
    print(
        tabulate(rows, header, "github", floatfmt=["", "", "", ".1f", ".1f", ",.0f", ".2f", ".2f", ".2f"], intfmt=",")
    )


if __name__ == "__main__":
    main()
