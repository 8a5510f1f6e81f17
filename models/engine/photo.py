"""What the fast routes remember of one photo, and the prompts about it."""

import copy
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature

from numhal.models.engine import chat
from numhal.models.engine.packing import Prefix
from numhal.models.engine.states import State
from numhal.models.engine.vision import Features, each_tensor

Inputs = dict[str, torch.Tensor]

PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids"}


class _OnceOnly:
    """Stands in for an image processor, and gives every call the first one's result."""

    def __init__(self, stock: Any, photo: "Photo") -> None:
        self._stock, self._photo = stock, photo

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def __call__(self, *arguments: Any, **options: Any) -> BatchFeature:
        if not self._photo.pixels:
            self._photo.pixels = dict(self._stock(*arguments, **options))
        # Processors take entries out of the result, and some use up its lists.
        return BatchFeature(
            {key: copy.copy(each) if isinstance(each, list) else each for key, each in self._photo.pixels.items()}
        )


class Photo:
    def __init__(self) -> None:
        self.pixels: dict[str, Any] = {}
        self.features: Features | None = None
        self.prefix: Prefix | None = None
        self.state: State | None = None
        self._inputs: dict[str, Inputs] = {}
        # A second thread prepares photos ahead.
        self._lock = threading.Lock()

    def prompt(self, processor: Any, messages: chat.Messages, text: str) -> "ProcessedPrompt":
        """What the processor makes of one question, known by `text`, with the photo's share made only once."""
        with self._lock:
            if text not in self._inputs:
                processor = copy.copy(processor)
                processor.image_processor = _OnceOnly(processor.image_processor, self)
                self._inputs[text] = dict(chat.model_inputs(processor, [messages]))
            return ProcessedPrompt(self, self._inputs[text])

    def knows(self, text: str) -> bool:
        return text in self._inputs

    def drop_pixels(self) -> None:
        """Keep of the pixels only what a model still looks at: their shapes."""
        with self._lock:
            for inputs in (self.pixels, *self._inputs.values()):
                for key in inputs.keys() & self.pixels.keys():
                    if key.startswith("pixel_") and torch.is_tensor(each := inputs[key]):
                        inputs[key] = self.pixels[key] if inputs is not self.pixels else _stand_in(each)

    def size(self) -> int:
        """The bytes that it holds."""
        sizes: dict[int, int] = {}

        def note(tensor: torch.Tensor) -> torch.Tensor:
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with self._lock:
            each_tensor(note, [self.pixels, *self._inputs.values(), self.features and self.features.output])
        return sum(sizes.values())

    def forget_questions(self) -> None:
        self._inputs.clear()

    def layout(self) -> tuple[Any, ...]:
        """Photos of equal layout can be stacked."""
        return tuple(
            (each.shape, each.is_floating_point() or each.ndim > 2 or str(each.tolist()))
            if torch.is_tensor(each)
            else str(each)
            for each in self.pixels.values()
        )


class ProcessedPrompt(NamedTuple):
    """What the processor made of one question about a photo."""

    photo: Photo
    inputs: Inputs

    @property
    def length(self) -> int:
        return self.inputs["input_ids"].shape[1]

    def cut(self, length: int) -> "ProcessedPrompt":
        inputs = {key: each[:, :length] if key in PER_TOKEN else each for key, each in self.inputs.items()}
        return ProcessedPrompt(self.photo, inputs)


def _stand_in(pixels: torch.Tensor) -> torch.Tensor:
    # Not zeros, which mean padding to some models.
    return pixels.new_ones(()).expand_as(pixels) if pixels.is_floating_point() or pixels.all() else pixels


def stack(rows: Sequence[Inputs], photo: Photo, pad_token: int) -> Inputs:
    """One batch from questions about photos of this one's layout."""
    batch = {}
    for key in rows[0]:
        values = [row[key] for row in rows]
        if key in photo.pixels or len(rows) == 1:
            batch[key] = torch.cat(values) if len(rows) > 1 else values[0]
        else:
            # InstructBLIP's Q-Former counts positions from the left edge.
            side = "right" if key.startswith("qformer") else "left"
            filler = pad_token if key == "input_ids" else 0
            batch[key] = pad_sequence([each[0] for each in values], True, filler, side)
    return batch
