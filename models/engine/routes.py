"""What generation and training share: choosing a route, and encoding and prefilling each photo once.

Both fast routes encode a photo once. The packed one also prefills it once, and the padded one has a row for each
question. The plain route shares nothing.
"""

import inspect
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from transformers import DynamicCache

from numhal._util.messages import log
from numhal.models.engine import chat, check
from numhal.models.engine.hooks import run_until
from numhal.models.engine.packing import Branch, Layer, Prefix, attention_layers, start_positions
from numhal.models.engine.photo import PER_TOKEN, Inputs, Photo, ProcessedPrompt, stack
from numhal.models.engine.vision import VisionTower

T = TypeVar("T")
# Takes a layer's number, and its keys and values for a batch of prefixes.
Keeper = Callable[[int, torch.Tensor, torch.Tensor], None]


def in_batches(items: Sequence[T], kind: Callable[[T], Hashable], size: Callable[[T], int]) -> Iterator[list[T]]:
    alike = defaultdict(list)
    for item in items:
        alike[kind(item)].append(item)
    for group in alike.values():
        step = max(1, size(group[0]))
        yield from (group[at : at + step] for at in range(0, len(group), step))


def cache_name(model: Any) -> str:
    """Models differ in what they call that argument."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def shared_prefix(model: Any, prompts: Sequence[ProcessedPrompt]) -> list[int] | None:
    """The tokens up to the photo's end, if these prompts about one photo agree in them and differ only after."""
    prefixes = set()
    for photo, inputs in prompts:
        tokens = inputs["input_ids"][0]
        places = _photo_places(model, inputs)
        # Any other input may carry the question into the photo's tokens, as InstructBLIP's Q-Former does.
        if not len(places) or places[-1] == len(tokens) - 1 or inputs.keys() - PER_TOKEN - photo.pixels.keys():
            return None
        prefixes.add(tuple(tokens[: int(places[-1]) + 1].tolist()))
    return list(prefixes.pop()) if len(prefixes) == 1 else None


def _photo_places(model: Any, inputs: Inputs) -> torch.Tensor:
    patches = inputs["input_ids"][0] == getattr(model.config, "image_token_id", -1)
    # Molmo2's photo goes on after its last patch, with marks that all its tokens see.
    kinds = inputs.get("mm_token_type_ids")
    return (patches if kinds is None else patches | (kinds[0] != 0)).nonzero()


class _PrefillCache(DynamicCache):
    """Hands on each layer's keys and values, whole, and holds none itself."""

    def __init__(self, keep: Keeper) -> None:
        super().__init__()
        self._keep = keep

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any) -> Any:
        # A view of a fused projection would keep the queries in memory too.
        keys, values = keys.contiguous(), values.contiguous()
        # The last token is run only for its position.
        self._keep(layer, keys[:, :, :-1], values[:, :, :-1])
        return keys, values


class Routes(ABC):
    # Training reads whole answers, and takes no decoding step.
    _decodes = True

    def __init__(self, model: Any, processor: Any, stacked_tokens: int) -> None:
        self._model, self._processor, self._stacked_tokens = model, processor, stacked_tokens
        self._tokenizer = processor.tokenizer
        self._stacks_photos = True
        # By route, for those that have been tried.
        self.usable: dict[str, bool] = {}
        self.last_fault: str | None = None

    def fits(self, route: str, messages: chat.Messages, consequence: str = "") -> bool:
        """Whether a route gives the logits of `generate`. It is tried once, on the first conversation that asks."""
        if route not in self.usable:
            find_fault = partial(
                check.fault, self._trial(route, messages), self._model, self._processor, messages, self._decodes
            )
            if (fault := find_fault()) and not any(self.usable.values()):
                # Some towers, such as Pixtral's, cannot be given photos in a stack and have them cut apart again.
                self._stacks_photos = False
                fault = find_fault()
                self._stacks_photos = fault is not None
            self.usable[route], self.last_fault = fault is None, fault
            if fault:
                log.warning(f"the {route} route does not fit this model ({fault}){consequence}")
        return self.usable[route]

    @abstractmethod
    def _trial(self, route: str, messages: chat.Messages) -> check.Trial: ...

    @abstractmethod
    def _keeper(self, prefixes: Sequence[Prefix]) -> Keeper: ...

    @cached_property
    def _tower(self) -> VisionTower:
        return VisionTower(self._model)

    @cached_property
    def _layers(self) -> list[Layer]:
        return attention_layers(self._model)

    def _encode(self, prompts: Sequence[ProcessedPrompt]) -> None:
        unseen = {each.photo: each for each in reversed(prompts) if each.photo.features is None}
        for batch in in_batches(list(unseen.values()), lambda each: each.photo.layout(), self._stack_size):
            for (photo, _), features in zip(batch, self._tower.encode(self._stack(batch), len(batch)), strict=True):
                photo.features = features
                if not self._tower.keeps_pixels:
                    photo.drop_pixels()

    def _branches(self, prompts: Sequence[ProcessedPrompt]) -> list[Branch]:
        """Each prompt as a branch from its photo's prefix, which is prefilled unless the photo has kept it."""
        by_photo = in_batches(prompts, lambda each: each.photo, lambda _: len(prompts))
        tokens = {alike[0].photo: shared_prefix(self._model, alike) or [] for alike in by_photo}
        if not all(tokens.values()):
            raise NotImplementedError("its questions do not start with the same photo tokens")
        self._encode(prompts)
        prefixes = {photo: photo.prefix for photo in tokens if photo.prefix and photo.prefix.tokens == tokens[photo]}
        # With one token more, whose position the model works out: every question starts there.
        starts = {each.photo: each.cut(len(tokens[each.photo]) + 1) for each in prompts if each.photo not in prefixes}
        for batch in in_batches(
            list(starts.values()), lambda each: (each.photo.layout(), *tokens[each.photo]), self._stack_size
        ):
            prefixes |= self._prefill(batch)
        return [
            Branch(prefixes[photo], inputs["input_ids"][0, len(tokens[photo]) :].tolist()) for photo, inputs in prompts
        ]

    def _prefill(self, starts: Sequence[ProcessedPrompt]) -> dict[Photo, Prefix]:
        prefixes = {photo: Prefix(own["input_ids"][0, :-1].tolist()) for photo, own in starts}
        cache, inputs = (
            _PrefillCache(self._keeper(list(prefixes.values()))),
            chat.on_model(self._model, self._stack(starts)),
        )
        forward = partial(self._model, **inputs, **{cache_name(self._model): cache}, use_cache=True, logits_to_keep=1)
        with self._replaying(starts):
            positions = start_positions(run_until(self._model.get_decoder(), forward).options, inputs["input_ids"])
        for prefix, position in zip(prefixes.values(), positions, strict=True):
            prefix.next_position = position
        return prefixes

    def _stack_size(self, prompt: ProcessedPrompt) -> int:
        # At least two, so that the start-up check tries what a later, smaller photo may need.
        return max(2, self._stacked_tokens // prompt.length) if self._stacks_photos else 1

    def _stack(self, prompts: Sequence[ProcessedPrompt]) -> Inputs:
        return stack([each.inputs for each in prompts], prompts[0].photo, self._tokenizer.pad_token_id)

    def _replaying(self, prompts: Sequence[ProcessedPrompt]) -> AbstractContextManager[None]:
        return self._tower.replaying([photo.features for photo, _ in prompts if photo.features])
