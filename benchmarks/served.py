"""Prompts a second to a server that answers at once, against another install of numhal.

python benchmarks/served.py ANNOTATIONS PHOTOS --against OTHER_VENV/bin
"""

import argparse
import contextlib
import json
import shutil
import tempfile
import time
from pathlib import Path

from density import thin_out
from measure import BIN, cost
from tabulate import tabulate

from standins.loopback import Loopback


class InstantServer(Loopback):
    def __init__(self):
        super().__init__()
        self.arrivals = []

    def respond(self, request, body):
        self.arrivals.append((time.perf_counter(), len(body)))
        text = "2" if b"How many" in body[-900:] + body[:900] else "Yes"
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return 200, json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}).encode()


def measured(programs: Path, backend: str, images: Path) -> tuple[int, float, float]:
    """The prompts, their number a second from the first to the last, and the kB of each."""
    shutil.rmtree("built", ignore_errors=True)
    cost(programs / "numhal", "build", "thin.json", "--images", images, "--out", "built")
    with InstantServer() as server:
        arguments = "--model", backend, "--model_args", f"model=m,base_url={server.url}/v1,api_key=unused"
        cost(programs / "lmms-eval", *arguments, "--tasks", "numhal", env={"NUMHAL_DATA": "built"})
    times, sizes = zip(*server.arrivals, strict=True)
    return len(times), (len(times) - 1) / (max(times) - min(times)), sum(sizes) / len(sizes) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("annotations", "images"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--against", type=lambda path: Path(path).absolute(), help="the folder of its commands")
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--backends", nargs="+", default=["openai", "async_openai"])
    given = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("thin.json").write_text(json.dumps(thin_out(given.annotations, given.photos, 0)))
        for backend in given.backends:
            installs = {"other": given.against, "this": BIN}
            found = {name: measured(each, backend, given.images) for name, each in installs.items() if each}
            slowest = next(iter(found.values()))[1]
            rows += [[backend, name, *each, each[1] / slowest] for name, each in found.items()]
    print(tabulate(rows, ["Backend", "Install", "Prompts", "A second", "kB each", "Ratio"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
