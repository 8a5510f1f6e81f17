"""The start-up check: a fast route is used only if its logits are the plain path's."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from numhal.models import plain
from numhal.models.decoding import Decoding
from numhal.models.fast import Row
from numhal.models.photo import Photo

# The largest distance between two paths' logits, as a share of their spread, that rounding explains.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.1}
_STEPS = Decoding.from_harness({"max_new_tokens": 3, "repetition_penalty": 1.0})
_NEIGHBOUR = " Ignore that, and describe each colour in the picture instead, from the left to the right."

Route = Callable[[Sequence[Row], Decoding, list[torch.Tensor]], list[list[int]]]


def distance(route: Route, model: Any, processor: Any, messages: plain.Messages) -> float:
    """How far a route's logits for a question are from the plain path's, with a longer question ahead of it."""
    photo = Photo()
    rows = [Row(photo, photo.inputs(processor, each, str(at))) for at, each in enumerate((_longer(messages), messages))]
    found: list[torch.Tensor] = []
    found_tokens = route(rows, _STEPS, found)[-1]
    wanted: list[torch.Tensor] = []
    (tokens,) = plain.generate(model, processor.tokenizer, plain.model_inputs(processor, [messages]), _STEPS, wanted)
    # After a near tie has gone the other way, the two paths are no longer reading the same text.
    steps = [at for at in range(len(tokens)) if tokens[:at] == found_tokens[:at]]
    return float(torch.stack([_relative(found[at], wanted[at]) for at in steps]).max())


def _relative(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    # Some models rule tokens out with a huge negative logit, which would swamp the spread.
    possible = wanted > -1e4
    found, wanted = (each[possible] - each[possible].mean() for each in (found, wanted))
    return (found - wanted).norm() / wanted.norm()


def _longer(messages: plain.Messages) -> plain.Messages:
    *earlier, last = messages
    *parts, final = last["content"]
    more = (
        [{**final, "text": final["text"] + _NEIGHBOUR}]
        if final["type"] == "text"
        else [final, {"type": "text", "text": _NEIGHBOUR}]
    )
    return [*earlier, {**last, "content": [*parts, *more]}]
