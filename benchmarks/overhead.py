"""What a whole run costs for each prompt when the model costs nothing: numhal's share and lmms-eval's together.

python benchmarks/overhead.py instances_val2014.json.gz ANY_PHOTO.jpg
"""

import argparse
import contextlib
import os
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from lmms_eval.api.model import lmms
from lmms_eval.evaluator import simple_evaluate
from lmms_eval.tasks import TaskManager
from loguru import logger

from numhal.builders.build import build
from numhal.builders.photo_store import PhotoStore

REPLIES = {"How": " 2.", "There": " Yes.", "Which": "Same", "Please": " B. There are more.\n\nThe correct answer is C."}


class Instant(lmms):
    loglikelihood = generate_until_multi_round = None
    asked = 0
    seconds_on_photos = 0.0

    def generate_until(self, requests: list[Any]) -> list[str]:
        started = time.perf_counter()
        for _, _, to_visual, row, task, split in (request.args for request in requests):
            to_visual(self.task_dict[task][split][row])
        self.seconds_on_photos += time.perf_counter() - started
        self.asked += len(requests)
        return [REPLIES[request.args[0].split()[0]] for request in requests]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=lambda path: Path(path).resolve())
    parser.add_argument("photo", type=lambda path: Path(path).resolve(), help="stands in for every photo")
    options = parser.parse_args()
    logger.remove()
    manager, model = TaskManager(), Instant()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        build(options.annotations, out="built")
        Path("val2014").mkdir()
        for name in pq.read_table("built/images")["file_name"].to_pylist():
            Path("val2014", name).symlink_to(options.photo)
        os.environ.update(NUMHAL_DATA="built", NUMHAL_COCO=scratch)
        check, checking = PhotoStore.make_available, []

        def timed_check(*job: Any) -> Any:
            started = time.perf_counter()
            checksums = check(*job)
            checking.append(time.perf_counter() - started)
            return checksums

        PhotoStore.make_available = timed_check
        started = time.perf_counter()
        simple_evaluate(model, tasks=["numhal"], task_manager=manager, log_samples=False)
        total = time.perf_counter() - started
    print(f"{model.asked:,} prompts, peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    for label, seconds in {
        "loading, asking, saving and scoring": total - model.seconds_on_photos - checking[0],
        "checking local photos beforehand": checking[0],
        "decoding photos for the backend": model.seconds_on_photos,
    }.items():
        print(f"{label:36} {seconds / model.asked * 1e3:.2f} ms a prompt")


if __name__ == "__main__":
    main()
