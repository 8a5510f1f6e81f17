"""Running a model's vision tower once for a photo, and replaying its output for every question."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch

from numhal.models.engine import cpu, patches
from numhal.models.engine.chat import on_model
from numhal.models.engine.hooks import run_until

ONE_STEP = {"max_new_tokens": 1, "do_sample": False, "num_beams": 1, "cache_implementation": None}


class Features(NamedTuple):
    # The shape of the pixels that the tower was given.
    shape: tuple[int, ...]
    output: Any


class VisionTower:
    # Or else a photo with features has only stand-ins for them.
    keeps_pixels = True

    def __init__(self, model: Any) -> None:
        self._model = model
        self._module = model.get_encoder(modality="image")
        if self._module is model:
            raise NotImplementedError("transformers does not name its vision tower")

    def encode(self, inputs: Mapping[str, Any], photos: int) -> list[Features]:
        """The features of each photo in a stack. The model itself calls its tower, so the arguments are its own."""
        on_cpu = self._model.device.type == "cpu"
        forward = partial(_tile_by_tile, self._module.forward) if on_cpu else self._module.forward
        with patches.forwards({self._module: forward}), cpu.vision_attention() if on_cpu else nullcontext():
            # `generate` knows how each model wants its inputs.
            call = run_until(self._module, lambda: self._model.generate(**on_model(self._model, inputs), **ONE_STEP))
        rows, *rest = _pixels(call.arguments, call.options).shape
        return [
            Features((rows // photos, *rest), _combine(partial(_share, photos, at), [call.output]))
            for at in range(photos)
        ]

    @contextmanager
    def replaying(self, features: Sequence[Features]) -> Iterator[None]:
        """Answer the tower's next call, if it is for these photos' pixels, without running it."""
        stock = self._module.forward
        expected = [(sum(each.shape[0] for each in features), *features[0].shape[1:])]

        def forward(*arguments: Any, **options: Any) -> Any:
            if expected and expected.pop() == _pixels(arguments, options).shape:
                return _combine(_joined, [each.output for each in features])
            if not self.keeps_pixels:
                raise NotImplementedError("it calls its vision tower with other pixels than before")
            return stock(*arguments, **options)

        with patches.forwards({self._module: forward}):
            yield


def each_tensor(change: Callable[[torch.Tensor], Any], output: Any) -> Any:
    return _combine(lambda tensors: change(tensors[0]), [output])


def _pixels(arguments: Sequence[Any], options: Mapping[str, Any]) -> torch.Tensor:
    return next(each for each in (*arguments, *options.values()) if torch.is_tensor(each) and each.is_floating_point())


def _tile_by_tile(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """One tile's activations stay in a CPU's cache, and a dozen tiles' do not."""
    pixels = _pixels(arguments, options)
    tensors = [each for each in (*arguments, *options.values()) if torch.is_tensor(each)]
    if pixels.ndim != 4 or any(each.shape[:1] != pixels.shape[:1] for each in tensors):
        return forward(*arguments, **options)
    outputs = []
    for at in range(len(pixels)):
        tile_arguments, tile_options = _combine(partial(_share, len(pixels), at), [(arguments, options)])
        outputs.append(forward(*tile_arguments, **tile_options))
    return _combine(_joined, outputs)


def _share(parts: int, at: int, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return tensors[0].unflatten(0, (parts, -1))[at]


def _joined(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat(list(tensors)) if len(tensors) > 1 else tensors[0]


def _combine(join: Callable[[Sequence[torch.Tensor]], torch.Tensor], outputs: Sequence[Any]) -> Any:
    """A new structure like the outputs', with `join` of their tensors at each place. Models write into these."""
    first = outputs[0]
    if torch.is_tensor(first):
        return join(outputs)
    if isinstance(first, Mapping):
        return type(first)(**{key: _combine(join, [each[key] for each in outputs]) for key in first})
    if isinstance(first, list | tuple):
        return type(first)(_combine(join, each) for each in zip(*outputs, strict=True))
    return first
