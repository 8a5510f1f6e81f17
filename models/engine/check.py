"""The start-up check: a fast route is used only if it computes what the plain path does."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from PIL import ImageOps
from transformers.image_utils import load_image

from numhal.errors import first_line
from numhal.models.engine import chat, hf_generate, masks, memory
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.photo import Photo, ProcessedPrompt
from numhal.protocol.generation import NO_PENALTY

# The largest distance between two paths' logits, as a share of their spread, that rounding explains.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.1}
_STEPS = Decoding.from_harness({"max_new_tokens": 3, **NO_PENALTY})
_NEIGHBOUR = " Ignore that, and describe each colour in the picture instead, from the left to the right."

# Generates on a route, and puts the last prompt's logits in the list.
Trial = Callable[[Sequence[ProcessedPrompt], Decoding, list[torch.Tensor]], list[list[int]]]


class Comparison(NamedTuple):
    # Between the logits, as a share of their spread.
    distance: float
    # In masks or positions.
    mismatch: str | None
    # Whether a token after the first was compared. Only those come from a decoding step.
    has_decoded: bool


def fault(route: Trial, model: Any, processor: Any, messages: chat.Messages, decodes: bool = True) -> str | None:
    """Why a route does not fit the model, if it does not. One that `decodes` must show a decoding step too."""
    try:
        found = compare(route, model, processor, messages)
        if decodes and not found.has_decoded and not found.mismatch and found.distance <= TOLERANCE[model.dtype]:
            found = compare(route, model, processor, _longer(messages))
            if not found.has_decoded:
                return "its replies end too soon to be compared"
    except Exception as error:
        if memory.is_out_of_memory(error):
            raise
        return first_line(error)
    return found.mismatch if found.distance <= TOLERANCE[model.dtype] else f"its logits are {found.distance:.1%} off"


def compare(route: Trial, model: Any, processor: Any, messages: chat.Messages) -> Comparison:
    """How a route differs from the plain path, with another photo and a longer question in the batch."""
    negative = chat.with_image(messages, ImageOps.invert(load_image(chat.parts_of(messages, "image")[0])))
    other, own = Photo(), Photo()
    asked = [(other, negative), (own, _longer(messages)), (own, messages)]
    prompts = [photo.prompt(processor, each, str(at)) for at, (photo, each) in enumerate(asked)]
    found: list[torch.Tensor] = []
    with masks.watching(model) as on_route:
        found_tokens = route(prompts, _STEPS, found)[-1]
    wanted: list[torch.Tensor] = []
    inputs = chat.model_inputs(processor, [messages])
    with masks.watching(model) as on_plain:
        (tokens,) = hf_generate.generate(model, processor.tokenizer, inputs, _STEPS, wanted)
    mismatch = masks.mismatch(on_route.pack, on_plain, inputs["input_ids"].shape[1]) if on_route.pack else None
    # After a near tie has gone the other way, the two paths are no longer reading the same text.
    steps = [at for at in range(len(tokens)) if tokens[:at] == found_tokens[:at]]
    return Comparison(
        float(torch.stack([_relative(found[at], wanted[at]) for at in steps]).max()), mismatch, len(steps) > 1
    )


def _relative(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    # Some models rule tokens out with a huge negative logit, which would swamp the spread.
    possible = wanted > -1e4
    found, wanted = (each[possible] - each[possible].mean() for each in (found, wanted))
    return (found - wanted).norm() / wanted.norm()


def _longer(messages: chat.Messages) -> chat.Messages:
    *earlier, last = messages
    *parts, final = last["content"]
    more = (
        [{**final, "text": final["text"] + _NEIGHBOUR}]
        if final["type"] == "text"
        else [final, {"type": "text", "text": _NEIGHBOUR}]
    )
    return [*earlier, {**last, "content": [*parts, *more]}]
