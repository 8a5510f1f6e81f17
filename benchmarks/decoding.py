"""The operations of a packed decoding step, against those of a step of stock batched `generate`.

python benchmarks/decoding.py --photos 4,32 --layers 32

Counts depend on a model's depth and not on its width, so the model is a narrow LLaVA with random weights.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from statistics import median_low
from typing import Any, NamedTuple

import torch
import transformers
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode

from numhal.models.engine import chat
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.models.engine.queries import Query
from standins import tiny

QUESTIONS = "How many dogs are there?", "How many persons are there?", "Describe it."
_WAITING = {getattr(torch.ops.aten, name) for name in ("item", "_local_scalar_dense", "is_nonzero", "nonzero", "equal")}


class Cost(NamedTuple):
    operations: int
    # Those whose result the host needs, so that it waits for a GPU. Reading the chosen tokens is one more.
    waits: int


class _Steps(TorchDispatchMode):
    """Counts from one pass of a model to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: list[Counter[str]] = [Counter()]

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.counts[-1].update(operations=1, waits=int(operation.overloadpacket in _WAITING))
        return operation(*args, **(kwargs or {}))


def step_cost(model: Any, generate: Callable[[], object]) -> Cost:
    """The median over the passes of `generate`, most of which must be decoding steps."""
    with _Steps() as steps, model.register_forward_hook(lambda *_: steps.counts.append(Counter())):
        generate()
    return Cost(*(median_low(count[name] for count in steps.counts[1:-1]) for name in Cost._fields))


def queries(photos: int, tokens: int) -> list[Query]:
    """Photos of many shapes, whose replies all use up their budget."""
    decoding = Decoding.from_harness({"max_new_tokens": tokens, "eos_token_id": 1})
    pictures = [Image.new("RGB", (16 + 8 * (at % 5), 32), (at, 5 * at % 256, 99)) for at in range(photos)]
    asked = [chat.conversation(picture, question) for picture in pictures for question in QUESTIONS]
    return [Query(lambda messages=messages: messages, decoding) for messages in asked]  # type: ignore[misc]


def cost_on(model: Any, processor: Any, fast: bool, photos: int, tokens: int = 8) -> Cost:
    engine = Engine(model, processor, fast, photos if fast else photos * len(QUESTIONS))
    engine.answer(queries(1, 1))
    return step_cost(model, lambda: engine.answer(queries(photos, tokens)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", default="4,32")
    parser.add_argument("--layers", type=int, default=32)
    options = parser.parse_args()
    processor, config = tiny.llava()
    processor.tokenizer.padding_side = "left"
    config.text_config.num_hidden_layers = options.layers
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval().to(tiny.DEVICE)
    print(f"{options.layers} layers, {len(QUESTIONS)} questions a photo")
    print("path      photos  operations  waits before the tokens are read")
    for label, fast in (("packed", True), ("generate", False)):
        for photos in map(int, options.photos.split(",")):
            cost = cost_on(model, processor, fast, photos)
            print(f"{label:9} {photos:6} {cost.operations:11,} {cost.waits:6}")


if __name__ == "__main__":
    main()
