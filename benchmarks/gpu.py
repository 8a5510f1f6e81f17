"""numhal on one GPU of 80 GB, in under eight minutes, with no network and no data.

python benchmarks/gpu.py

With random weights in the shapes of LLaVA-1.5-7B and Qwen3-VL-8B, it checks that the routes agree, times short and long
replies against batched `generate`, and takes training steps. A failed stage prints its cause and the others go on; the
exit status is then 1. A missed goal is no failure. `--tiny` runs the same code on tiny models, on any device.
"""

import argparse
import gc
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import combinations, cycle, islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from accelerate import Accelerator
from PIL import Image
from random_models import SUBJECTS, llava_7b, qwen3_vl_8b, random_model
from torch.nn.attention import SDPBackend, sdpa_kernel

from numhal.models import connector
from numhal.models.engine import chat
from numhal.models.engine.check import TOLERANCE
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.models.engine.queries import Query
from numhal.models.training import loop
from numhal.models.training.features import FeatureCache
from numhal.models.training.trainable import TrainableModel
from numhal.protocol import binary, compare, count
from numhal.protocol.training_examples import Example
from numhal.training_settings import Resources, Settings

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHAPES = {"LLaVA-1.5-7B": llava_7b, "Qwen3-VL-8B": qwen3_vl_8b}
# COCO's commonest sizes, about as often as they occur there.
SIZES = [(640, 480), (640, 427), (480, 640), (640, 426), (640, 480), (500, 375), (640, 428), (427, 640), (640, 480)]
SIZES += [(500, 333), (612, 612), (640, 360), (375, 500)]
# Ten photos with these numbers of items have the benchmark's 55 prompts.
ITEMS_A_PHOTO = (1, 2, 1, 1, 1, 1, 1, 3, 1, 1)
# Sampling from the one likeliest token is greedy, and is left to `generate`.
ROUTES = {"packed": {}, "padded": {"temperature": 1.0, "top_k": 1}}
# The random models' tokenizers have no special token from here on.
FIRST_WORD = 16
# cuDNN's attention makes a plan for each new length, which would hold the plain path back.
WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Asked = list[tuple[int, str]]


class Race(NamedTuple):
    tokens: int
    photos: int
    # The baseline's, with the likeliest best first, since the time may run out.
    batch_sizes: tuple[int, ...]
    batches: int
    goal: int


class Scale(NamedTuple):
    short: Race
    long: Race
    compared_photos: int
    training_photos: int


FULL = Scale(Race(16, 60, (64, 32, 128, 16), 2, 8), Race(256, 30, (64, 32, 96, 16), 1, 2), 4, 20)
TINY = Scale(Race(2, 2, (4, 2), 1, 8), Race(6, 2, (4,), 1, 2), 2, 2)


class Failed(Exception):
    """A check whose message says it all."""


class Overtime(BaseException):
    """Not an Exception, which a start-up check would take for a fault of its route."""


@cache
def picture(photo: int) -> Image.Image:
    colours = np.random.default_rng(photo).integers(0, 256, (12, 16, 3), np.uint8)
    return Image.fromarray(colours).resize(SIZES[photo % len(SIZES)])


def questions(photos: int, first: int = 0) -> Asked:
    asked, subjects = [], cycle(SUBJECTS)
    for photo, items in zip(range(first, first + photos), cycle(ITEMS_A_PHOTO)):
        named = list(islice(subjects, items))
        texts = [count.question(each) for each in named] + [binary.question(each, n) for each in named for n in (2, 3)]
        for pair in combinations(named, 2):
            texts += [
                form(*pair[::way]) for form in (compare.open_question, compare.choice_question) for way in (1, -1)
            ]
        asked += [(photo, text) for text in texts]
    return asked


def queries(asked: Asked, tokens: int, **settings: Any) -> list[Query]:
    decoding = Decoding.from_harness({"max_new_tokens": tokens, **settings}, by_protocol=True)
    return [Query(partial(chat.conversation, picture(photo), text), decoding) for photo, text in asked]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    synchronise = torch.cuda.synchronize if DEVICE == "cuda" else lambda: None
    synchronise()
    started = time.perf_counter()
    result = work()
    synchronise()
    return time.perf_counter() - started, result


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def fell_back(engine: Engine) -> bool:
    return not engine.usable or not all(engine.usable.values())


def logits_of(engine: Engine, model: Any, asked: list[Query]) -> torch.Tensor:
    """Every row of logits that answering computes. One token is always chosen, so no near tie parts two routes."""
    rows = []

    def note(_: Any, __: Any, logits: torch.Tensor) -> torch.Tensor:
        rows.append(logits.flatten(0, -2).to(torch.float32, copy=True))
        forced = torch.zeros_like(logits)
        forced[..., FIRST_WORD] = 1
        return forced

    with model.get_output_embeddings().register_forward_hook(note):
        engine.answer(asked)
    found = torch.cat(rows)
    return found - found.mean(1, keepdim=True)


def distances(wanted: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
    """From each wanted row to each found one, as a share of its spread."""
    return torch.stack([(found - row).norm(dim=1) / row.norm() for row in wanted])


def agreement(model: Any, processor: Any, scale: Scale) -> Iterator[str]:
    asked, steps, tolerance = questions(scale.compared_photos), 3, TOLERANCE[model.dtype]
    plain = Engine(model, processor, False, 1)
    with sdpa_kernel(WITHOUT_CUDNN):
        wanted, replies = logits_of(plain, model, queries(asked, steps)), plain.answer(queries(asked, steps))
    apart = distances(wanted, wanted).fill_diagonal_(torch.inf).amin(1).median()
    yield f"tolerance {tolerance:.1%}; the nearest logits of another prompt or step are typically {apart:.1%} away"
    faults = []
    for route, settings in ROUTES.items():
        engine = Engine(model, processor, True, None)
        equal = sum(map(tuple.__eq__, engine.answer(queries(asked, steps, **settings)), replies))
        # A route orders its rows as it likes, so each of the plain path's is held against its nearest.
        off = distances(wanted, logits_of(engine, model, queries(asked, steps, **settings))).amin(1).max()
        yield f"{route} route: logits at most {off:.4%} off, {equal} of {len(asked)} replies equal"
        if fell_back(engine):
            faults.append(f"the {route} route failed its start-up check")
        # In half precision a near tie can go either way.
        elif not off <= tolerance or (model.dtype == torch.float32 and equal < len(asked)):
            faults.append(f"the {route} route differs from the plain path")
    if faults:
        raise Failed("; ".join(faults))


def rate(engine: Engine, model: Any, warm_up: Asked, asked: Asked, tokens: int) -> float:
    """Prompts a second. Tokens are drawn at random, since random weights loop, and the fast path gains from a loop."""

    def noise(_: Any, __: Any, logits: torch.Tensor) -> torch.Tensor:
        drawn = torch.randn_like(logits)
        drawn[..., :FIRST_WORD] = -torch.inf
        return drawn

    engine.answer(queries(warm_up, min(tokens, 4)))
    timing = queries(asked, tokens)
    with model.get_output_embeddings().register_forward_hook(noise):
        seconds, replies = timed(partial(engine.answer, timing))
    if {reply.tokens for reply in replies} != {tokens}:
        raise Failed(f"not every reply has {tokens} tokens")
    return len(asked) / seconds


def speed(race: Race, model: Any, processor: Any) -> Iterator[str]:
    asked, others = questions(race.photos), questions(race.photos, race.photos)
    engine = Engine(model, processor, True, None)
    fast = rate(engine, model, others, asked, race.tokens)
    if fell_back(engine):
        raise Failed(f"a route failed its start-up check: {engine.usable}")
    del engine
    yield f"fast path: {fast:.1f} prompts/s, {len(asked)} prompts about {race.photos} photos, {race.tokens} tokens each"
    rates: dict[int, float] = {}
    with suppress(Overtime), sdpa_kernel(WITHOUT_CUDNN):
        for size in race.batch_sizes:
            free_memory()
            some = asked[: size * race.batches]
            plain = Engine(model, processor, False, size)
            rates[size] = rate(plain, model, others[:size], some, race.tokens)
            halved = f", which ran out of memory and became {plain.photos_at_once}" * (plain.photos_at_once < size)
            yield f"generate, batch {size}{halved}: {rates[size]:.1f} prompts/s"
    if not rates:
        raise Overtime
    if untried := [size for size in race.batch_sizes if size not in rates]:
        yield f"no time for batches of {untried}"
    ratio = fast / max(rates.values())
    verdict = "meets" if ratio >= race.goal else "misses"
    yield f"{ratio:.2f}x the best baseline, which {verdict} the goal of {race.goal}x"


def training(model: Any, processor: Any, scale: Scale) -> Iterator[str]:
    examples = [Example(photo, "count", text, "2") for photo, text in questions(scale.training_photos)]
    sample, settings = chat.conversation(picture(0), examples[0].question), Settings(learning_rate=1e-4)
    trainable = TrainableModel(model, processor, connector.find_modules(model), FeatureCache(8), sample, True)
    checksums = {photo: str(photo) for photo in range(scale.training_photos)}
    process = partial(trainable.process, photos=SimpleNamespace(picture=picture), checksums=checksums)
    fit = partial(loop.fit, trainable, examples, process, settings, Resources(), Accelerator(), None, lambda _: None)
    seconds, state = timed(fit)
    losses = state["losses"]
    yield (
        f"{trainable.route} route: {len(losses)} steps, {len(examples) * settings.epochs / seconds:.1f} questions/s, "
        f"loss from {losses[0]:.3f} to {losses[-1]:.3f}"
    )
    if trainable.route != "packed" or not losses[-1] < losses[0]:
        raise Failed("it should take the packed route, and its loss should fall")


class Stage(NamedTuple):
    name: str
    dtype: torch.dtype
    # Of the time, against the other stages' shares.
    share: int
    run: Callable[[Any, Any], Iterator[str]]


def stages(scale: Scale) -> list[Stage]:
    # A CPU may have to emulate half precision.
    usual = torch.bfloat16 if DEVICE == "cuda" else torch.float32
    return [
        # Only float32 shows a small fault: bfloat16's rounding would hide it.
        Stage("agreement in float32", torch.float32, 4, partial(agreement, scale=scale)),
        Stage("agreement in bfloat16", torch.bfloat16, 3, partial(agreement, scale=scale)),
        Stage("training", usual, 3, partial(training, scale=scale)),
        Stage("short replies", usual, 3, partial(speed, scale.short)),
        Stage("long replies", usual, 5, partial(speed, scale.long)),
    ]


@contextmanager
def within(seconds: float) -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise Overtime

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-3))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def passes(label: str, stage: Stage, shape: Callable[[], tuple[Any, Any]], seconds: float) -> bool:
    """Each stage has a model of its own, so that one which breaks off leaves the next nothing."""
    say, started = partial(print, f"{label}, {stage.name}:", flush=True), time.monotonic()
    try:
        with within(seconds):
            free_memory()
            if DEVICE == "cuda":
                torch.cuda.reset_peak_memory_stats()
            processor, config = shape()
            for result in stage.run(random_model(config, stage.dtype, DEVICE), processor):
                say(result + peak_memory())
    except (Failed, Overtime) as error:
        if isinstance(error, Overtime):
            traceback.print_exc(file=sys.stdout)
        say(f"FAILED: {str(error) or f'it ran out of its {seconds:.0f} s'}")
    except Exception as error:
        traceback.print_exc(file=sys.stdout)
        say(f"FAILED: {error!r}")
    else:
        say(f"passed in {time.monotonic() - started:.0f} s")
        return True
    return False


def peak_memory() -> str:
    """Since the last result."""
    if DEVICE != "cuda":
        return ""
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    return f" (peak {peak / 2**30:.1f} GiB)"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tiny", action="store_true", help="tiny models and few photos")
    parser.add_argument("--seconds", type=float, default=420, help="for all stages; imports come on top")
    parser.add_argument("--only", default="", help="the stages with this in their label, such as Qwen or long")
    given = parser.parse_args(arguments)
    if DEVICE != "cuda" and not given.tiny:
        parser.error("PyTorch finds no GPU: only --tiny runs without one")
    shapes = {label: cache(partial(shape, given.tiny)) for label, shape in SHAPES.items()}
    every = [(label, stage) for stage in stages(TINY if given.tiny else FULL) for label in shapes]
    if not (chosen := [(label, stage) for label, stage in every if given.only in f"{label}, {stage.name}"]):
        parser.error(f"no stage has {given.only!r} in its label")
    # PyTorch would round float32 convolutions to ten bits.
    torch.backends.cudnn.allow_tf32 = False
    deadline, failed = time.monotonic() + given.seconds, 0
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    print(f"{device}, PyTorch {torch.__version__}, transformers {transformers.__version__}", flush=True)
    for at, (label, stage) in enumerate(chosen):
        # What a stage leaves of its time goes to those after it.
        share = stage.share / sum(each.share for _, each in chosen[at:])
        failed += not passes(label, stage, shapes[label], share * (deadline - time.monotonic()))
    print(f"{len(chosen) - failed} of {len(chosen)} stages passed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
