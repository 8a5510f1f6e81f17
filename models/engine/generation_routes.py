"""Choosing between the packed and the padded route, and running either with the device's best kernels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch

from numhal.models.engine import chat, check, cpu, hf_generate, patches
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.greedy import Draft
from numhal.models.engine.packed_route import PackedRoute
from numhal.models.engine.padded_route import PaddedRoute
from numhal.models.engine.photo import ProcessedPrompt
from numhal.models.engine.routes import shared_prefix

# In a padded batch, replies get this many tokens before the few longer ones go on without the rest.
SHORT_REPLY_TOKENS = 48


class GenerationRoutes(PackedRoute, PaddedRoute):
    def __init__(self, model: Any, processor: Any, padded_rows: Callable[[Decoding], int]) -> None:
        super().__init__(model, processor, 1024 if model.device.type == "cpu" else 16384)
        self._padded_rows = padded_rows

    @property
    def shares_photos(self) -> bool:
        return self.usable.get("padded", True) or self.usable.get("packed", False)

    def choose(self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, messages: chat.Messages) -> str | None:
        """The fastest route that fits these prompts about one photo, the first of which is `messages`."""
        may_pack = self._is_greedy(decoding) and shared_prefix(self._model, prompts)
        if may_pack and self.fits("packed", messages, ", so it takes the padded one"):
            return "packed"
        return "padded" if self.fits("padded", messages, ", so it takes the plain path") else None

    def start(self, prompts: Sequence[ProcessedPrompt], decoding: Decoding) -> list[Draft]:
        """On the packed route. A photo is encoded and prefilled unless it has been."""
        with self._running():
            return self._drafts(prompts, decoding)

    def advance(self, drafts: Sequence[Draft], most_steps: int) -> int:
        """Take steps until a reply ends, and say how many."""
        steps = 0
        with self._running():
            while steps < most_steps and not any(draft.ended for draft in drafts):
                self._step(drafts)
                steps += 1
        return steps

    def generate(
        self, route: str, prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        """Each prompt's new tokens. A photo's prompts must adjoin. `seen` collects the last one's logits."""
        with self._running():
            if route == "packed":
                return self._packed(prompts, decoding, seen)
            size, replies = self._padded_rows(decoding), {}
            # Starting again gives the same tokens only if decoding is greedy.
            if self._is_greedy(decoding) and decoding.budget > SHORT_REPLY_TOKENS and len(prompts) > 1:
                short = replace(decoding, options={**decoding.options, "max_new_tokens": SHORT_REPLY_TOKENS})
                made = self._padded(prompts, short, size)
                ends = hf_generate.end_tokens(self._model, self._tokenizer, decoding)
                replies = {at: each for at, each in enumerate(made) if each[-1] in ends or len(each) < short.budget}
            waiting = [at for at in range(len(prompts)) if at not in replies]
            made = self._padded([prompts[at] for at in waiting], decoding, size, seen)
            replies.update(zip(waiting, made, strict=True))
            return [replies[at] for at in range(len(prompts))]

    def _trial(self, route: str, messages: chat.Messages) -> check.Trial:
        return partial(self.generate, route)

    @cached_property
    def _prepacked(self) -> dict[Any, Any]:
        return cpu.prepacked_forwards(self._model) | cpu.halved_forwards(self._model)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with torch.inference_mode(), patches.forwards(self._prepacked):
            yield

    def _is_greedy(self, decoding: Decoding) -> bool:
        return decoding.is_greedy(hf_generate.defaults(self._model, self._tokenizer, decoding))
