"""numhal_hf's fast path against stock `generate`, question by question, or against a server. All go through lmms-eval.

python benchmarks/fast_path.py ANNOTATIONS PHOTOS --model-args pretrained=HuggingFaceTB/SmolVLM-256M-Instruct

A server remembers photos, so give each run against it another --seed, or start it again.
"""

import argparse
import contextlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from density import thin_out
from lmms_eval.evaluator import simple_evaluate
from lmms_eval.models.chat.openai import OpenAICompatible
from lmms_eval.tasks import TaskManager
from loguru import logger
from openai import OpenAI
from random_models import save_random

from numhal._util.attributes import replaced
from numhal.builders.build import build
from numhal.models.backend import NumhalHF
from numhal.models.engine.vision import VisionTower
from numhal.runs import run_folder
from numhal.tasks import evaluation


class Timed(NamedTuple):
    seconds: float
    replies: dict[str, str]
    # Of those seconds, on the fast path. A GPU would still be at work when the call returns.
    in_the_tower: float


def timing_the_tower(seconds: list[float]) -> contextlib.AbstractContextManager[None]:
    encode = VisionTower.encode

    def timed_encode(*arguments: Any) -> Any:
        started = time.perf_counter()
        features = encode(*arguments)
        seconds.append(time.perf_counter() - started)
        return features

    return replaced(VisionTower, "encode", timed_encode)


def local(options: argparse.Namespace, fast: bool, batch_size: str) -> NumhalHF:
    return NumhalHF.create_from_arg_string(f"{options.model_args},fast={fast}", {"batch_size": batch_size})


def peer(options: argparse.Namespace) -> OpenAICompatible:
    model = OpenAI(base_url=options.peer, api_key="unused").models.list().data[0].id
    return OpenAICompatible.create_from_arg_string(
        f"model={model},base_url={options.peer},api_key=unused{options.peer_args}"
    )


def timed(options: argparse.Namespace, manager: TaskManager, model: Any) -> Timed:
    # lmms-eval would free the model after the first run.
    model.clean = lambda: None

    def run(data: str, tasks: list[str]) -> Timed:
        os.environ["NUMHAL_DATA"] = os.path.abspath(data)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), contextlib.redirect_stdout(None):
            started = time.perf_counter()
            budget = f"max_new_tokens={options.max_new_tokens}"
            with timing_the_tower(passes := []):
                simple_evaluate(model, tasks=tasks, task_manager=manager, gen_kwargs=budget, log_samples=False)
            seconds = time.perf_counter() - started
            replies = {each.id: each.reply for each in run_folder.read_replies(next(Path().glob("*/*")))}
            return Timed(seconds, replies, sum(passes))

    # Another photo, so that start-up and the start-up check are paid and nothing timed is remembered.
    run("warm-up", ["numhal_count"])
    return run("timed", options.tasks.split(","))


def agreement(one: Timed, other: Timed) -> str:
    shared = one.replies.keys() & other.replies.keys()
    return f"{sum(one.replies[key] == other.replies[key] for key in shared)}/{len(shared)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=lambda path: Path(path).resolve())
    parser.add_argument("images", type=lambda path: Path(path).resolve())
    parser.add_argument("--model-args", default="random-llava-7b", help="one of random_models.py, or pretrained=ID")
    parser.add_argument("--tasks", default="numhal")
    parser.add_argument("--photos", type=int, default=10, help="a multiple of 10 gives the exact density")
    parser.add_argument("--seed", type=int, default=0, help="picks the photos")
    parser.add_argument("--max-new-tokens", type=int, default=16)
    parser.add_argument(
        "--batch-sizes",
        default="1,8,32,64" if torch.cuda.is_available() else "1,2,4",
        help="to try for the baseline, whose best counts",
    )
    parser.add_argument("--peer", metavar="URL", help="an OpenAI-compatible server of the same model, as the baseline")
    parser.add_argument("--peer-args", default="", type=lambda more: f",{more}" if more else "", help="for `openai`")
    options = parser.parse_args()
    logger.remove()
    manager = TaskManager()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if options.model_args.startswith("random-"):
            name, comma, more = options.model_args.partition(",")
            options.model_args = f"pretrained={save_random(name, Path('model'))}{comma}{more}"
            # Their replies are all unreadable, which would end the run.
            evaluation.require_readable = lambda *_: None
        for name, photos, seed in (("timed", options.photos, options.seed), ("warm-up", 1, -1)):
            Path("thin.json").write_text(json.dumps(thin_out(options.annotations, photos, seed)))
            build("thin.json", images=options.images, out=name)
        if options.peer:
            plain = {"peer": timed(options, manager, peer(options))}
        else:
            sizes = options.batch_sizes.split(",")
            plain = {f"generate, batch {size}": timed(options, manager, local(options, False, size)) for size in sizes}
        # Last, since it tunes the process's memory allocator and the baseline is to be stock.
        fast = timed(options, manager, local(options, True, "auto"))
    first = next(iter(plain.values()))
    print(f"{options.model_args}; {options.tasks}; {options.photos} photos; {options.max_new_tokens} new tokens")
    print("path              prompts/photo  s/photo  replies equal to the first baseline's")
    for label, each in {**plain, "fast": fast}.items():
        rates = f"{len(each.replies) / options.photos:13.1f} {each.seconds / options.photos:8.2f}"
        print(f"{label:17} {rates}  {agreement(each, first)}")
    best = min(each.seconds for each in plain.values())
    tower = f"; the fast path's tower takes {fast.in_the_tower / options.photos:.2f} s/photo"
    print(f"speed-up over the best baseline: {best / fast.seconds:.2f}x" + tower * (not torch.cuda.is_available()))


if __name__ == "__main__":
    main()
