"""Generating on the packed and the padded route."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch

from numhal.models.engine import chat, check, cpu, greedy, hf_generate, patches, reply_text
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.packing import next_logits
from numhal.models.engine.padded_route import PaddedRoute
from numhal.models.engine.photo import ProcessedPrompt
from numhal.models.engine.routes import shared_prefix

# In a padded batch, replies get this many tokens before the few longer ones go on without the rest.
SHORT_REPLY_TOKENS = 48


class GenerationRoutes(PaddedRoute):
    def __init__(self, model: Any, processor: Any, padded_rows: Callable[[Decoding], int]) -> None:
        super().__init__(model, processor, 1024 if model.device.type == "cpu" else 16384)
        self._padded_rows = padded_rows

    def choose(self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, messages: chat.Messages) -> str | None:
        """The fastest route that fits these prompts about one photo, the first of which is `messages`."""
        may_pack = self._is_greedy(decoding) and shared_prefix(self._model, prompts)
        packs = may_pack and self.fits("packed", messages, ", so the photo's prefix is not shared")
        if packs and not decoding.is_long:
            return "packed"
        if not self.fits("padded", messages, ", so it takes the plain path"):
            return None
        # Each branch attends over the slots of all its photo's branches, so only short replies are worth packing.
        return "packed first" if packs else "padded"

    @torch.inference_mode()
    def generate(
        self, route: str, prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        """Each prompt's new tokens. A photo's prompts must adjoin. `seen` collects the last one's logits."""
        with patches.forwards(self._prepacked):
            if route == "packed":
                return self._packed(prompts, decoding, seen)
            size, replies = self._padded_rows(decoding), {}
            # Starting again gives the same tokens only if decoding is greedy.
            if self._is_greedy(decoding) and decoding.budget > SHORT_REPLY_TOKENS and len(prompts) > 1:
                short = replace(decoding, options={**decoding.options, "max_new_tokens": SHORT_REPLY_TOKENS})
                made = self._packed(prompts, short) if route == "packed first" else self._padded(prompts, short, size)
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
        return cpu.prepacked_forwards(self._model)

    def _packed(
        self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        layers = self._layers
        branches = self._branches(prompts)
        budgets = [hf_generate.budget_after(self._model, decoding, each.length) for each in prompts]
        ends = hf_generate.end_tokens(self._model, self._tokenizer, decoding)

        def has_ended(reply: list[int]) -> bool:
            return reply[-1] in ends or reply_text.has_stopped(self._tokenizer, reply, decoding)

        penalty = decoding.on(hf_generate.defaults(self._model, self._tokenizer, decoding)).get("repetition_penalty", 1)
        replies = greedy.decode(
            branches, budgets, lambda live: next_logits(self._model, live, layers), has_ended, penalty, seen
        )
        for (photo, _), branch in zip(prompts, branches, strict=True):
            photo.prefix = branch.prefix
        for prefix in {branch.prefix for branch in branches}:
            prefix.drop_branches()
        return replies

    def _is_greedy(self, decoding: Decoding) -> bool:
        return decoding.is_greedy(hf_generate.defaults(self._model, self._tokenizer, decoding))
