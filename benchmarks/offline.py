"""`numhal score` and `numhal report` on a full run's replies, and on ten times as many.

python benchmarks/offline.py instances_val2014.json.gz PHOTOS
"""

import argparse
import contextlib
import gzip
import json
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

from measure import BIN, cost

# As SmolVLM-256M answers: briefly, except to a multiple choice.
FORMS = {
    "How": " {n}.",
    "There": " {yes}.",
    "Which": " {first}.",
    "Please": " B. {option}.\n\nThe correct answer is {letter}.",
}


def prepare(annotations: Path, photos: Path, times: int) -> int:
    """Write questions/, replies.jsonl and a COCO folder in which a few real photos stand in for all."""
    from numhal import suite
    from numhal.builders.benchmark import open_benchmark
    from numhal.builders.build import build

    coco = json.loads(gzip.decompress(annotations.read_bytes()))
    images, rows = [], []
    for shift in range(0, times * 10**6, 10**6):
        images += [
            {"id": each["id"] + shift, "file_name": f"COCO_val2014_{each['id'] + shift:012}.jpg"}
            for each in coco["images"]
        ]
        rows += [{**each, "id": None, "image_id": each["image_id"] + shift} for each in coco["annotations"]]
    Path("all.json").write_text(json.dumps({**coco, "images": images, "annotations": rows}))
    build("all.json", out="questions", k=50 * times)
    benchmark = open_benchmark("questions")
    Path("val2014").mkdir()
    for photo, stand_in in zip(benchmark.photos, cycle(sorted(photos.iterdir()))):
        Path("val2014", benchmark.photos.described(photo)["file_name"]).symlink_to(stand_in)
    documents = [(task, row) for task in suite.TASKS.values() for row in benchmark.rows(task.config)]
    generator, replies = random.Random(0), {}
    with Path("replies.jsonl").open("w") as file:
        while questions := suite.pending(documents, replies):
            for question in questions:
                reply = FORMS[question.prompt.split()[0]].format(
                    n=generator.randint(1, 5),
                    yes=generator.choice(["Yes", "No"]),
                    first=question.prompt.rpartition("picture, ")[2].partition(" or ")[0].capitalize(),
                    option=question.prompt.partition("B. ")[2].partition(".")[0],
                    letter=generator.choice("ABC"),
                )
                replies.setdefault(question.image_id, {})[question.prompt] = reply
                print(json.dumps({"id": question.id, "reply": reply}), file=file)
    return sum(map(len, replies.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=lambda path: Path(path).resolve())
    parser.add_argument("photos", type=lambda path: Path(path).resolve())
    parser.add_argument("--times", default="1,10")
    options = parser.parse_args()
    print(f"--help  {min(cost(BIN / 'numhal', '--help').seconds for _ in range(5)):.2f} s")
    for times in map(int, options.times.split(",")):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            # A child's peak memory starts from its parent's, so the parent stays small.
            with ProcessPoolExecutor(1) as pool:
                replies = pool.submit(prepare, options.annotations, options.photos, times).result()
            os.environ.update(NUMHAL_DATA="questions", NUMHAL_COCO=scratch)
            for command in ("score", "report"):
                seconds, megabytes = cost(BIN / "numhal", command, "replies.jsonl")
                print(f"{command:7} {replies:9,} replies  {seconds:5.1f} s  {megabytes:5.0f} MB", flush=True)
            print(f"the page has {Path('report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
