"""`numhal build` on a file of the official size, against pycocotools only loading it.

python benchmarks/build.py instances_val2014.json.gz
"""

import argparse
import gzip
import json
import random
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measure import BIN, Cost, cost

OFFICIAL_BYTES = 160_000_000


def pad(source: Path, target: Path) -> None:
    """Give a file without polygons as many bytes of them as the official one has."""
    content = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    coco = json.loads(content)
    generator = random.Random(0)
    numbers = (OFFICIAL_BYTES - len(json.dumps(coco))) / len(coco["annotations"]) / 7.7 - 4.5
    for row in coco["annotations"]:
        points = round(numbers / 2 * generator.uniform(0.5, 1.5))
        row.setdefault("segmentation", [[round(generator.uniform(0, 640), 2) for _ in range(2 * points)]])
        row.setdefault("area", 1234.5)
    target.write_text(json.dumps(coco))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    source = parser.parse_args().annotations
    with tempfile.TemporaryDirectory() as scratch:
        padded = Path(scratch, "instances_val2014.json")
        # A child's peak memory starts from its parent's, so the parent stays small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(pad, source, padded).result()
        load = "import sys, pycocotools.coco as coco; coco.COCO(sys.argv[1])"
        rounds = [
            (cost(sys.executable, "-c", load, padded), cost(BIN / "numhal", "build", padded, "--out", f"{scratch}/{n}"))
            for n in range(5)
        ]
        print(f"{padded.stat().st_size / 1e6:.0f} MB; median of {len(rounds)} whole processes each")
    theirs, ours = (Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    print(f"pycocotools.COCO  {theirs.seconds:.2f} s  {theirs.megabytes:.0f} MB")
    print(f"numhal build      {ours.seconds:.2f} s  {ours.megabytes:.0f} MB")
    print(f"ratio             {ours.seconds / theirs.seconds:.2f}    {ours.megabytes / theirs.megabytes:.2f}")


if __name__ == "__main__":
    main()
