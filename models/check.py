"""The start-up check: a fast route is used only if its logits are the plain path's."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import ImageOps
from transformers.image_utils import load_image

from numhal.errors import first_line
from numhal.models import plain
from numhal.models.decoding import Decoding
from numhal.models.fast import Row
from numhal.models.photo import Photo
from numhal.models.queries import with_image

# The largest distance between two paths' logits, as a share of their spread, that rounding explains.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.1}
_STEPS = Decoding.from_harness({"max_new_tokens": 3, "repetition_penalty": 1.0})
_NEIGHBOUR = " Ignore that, and describe each colour in the picture instead, from the left to the right."

Route = Callable[[Sequence[Row], Decoding, list[torch.Tensor]], list[list[int]]]


def fault(route: Route, model: Any, processor: Any, messages: plain.Messages) -> str | None:
    """Why a route does not fit the model, if it does not."""
    try:
        found = distance(route, model, processor, messages)
    except Exception as error:
        if plain.is_out_of_memory(error):
            raise
        return first_line(error)
    return None if found <= TOLERANCE[model.dtype] else f"its logits are {found:.1%} off"


def distance(route: Route, model: Any, processor: Any, messages: plain.Messages) -> float:
    """How far a route's logits are from the plain path's, with another photo and a longer question in the batch."""
    negative = with_image(messages, ImageOps.invert(load_image(plain.parts_of(messages, "image")[0])))
    other, own = Photo(), Photo()
    asked = [(other, negative), (own, _longer(messages)), (own, messages)]
    rows = [Row(photo, photo.inputs(processor, each, str(at))) for at, (photo, each) in enumerate(asked)]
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
