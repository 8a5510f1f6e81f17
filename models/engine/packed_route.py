"""Generating on the packed route."""

from collections.abc import Sequence
from functools import cached_property

import torch

from numhal.models.engine import greedy, hf_generate, reply_text
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.greedy import Draft
from numhal.models.engine.packing import Branch, Prefix, logits_of
from numhal.models.engine.pages import PagedCache, places_of
from numhal.models.engine.photo import ProcessedPrompt
from numhal.models.engine.routes import Keeper, Routes
from numhal.models.engine.step import Step

# Up to so many tokens, a pass takes about as long to read the weights as to use them.
_CHEAP_ROWS_ON_A_CPU, _CHEAP_ROWS = 32, 256


class PackedRoute(Routes):
    @cached_property
    def cache(self) -> PagedCache:
        return PagedCache()

    def drop_cache(self) -> None:
        """No photo that has been packed may be asked about again."""
        vars(self).pop("cache", None)

    def _drafts(self, prompts: Sequence[ProcessedPrompt], decoding: Decoding) -> list[Draft]:
        # Before any work, since it refuses some models.
        self._layers  # noqa: B018
        budgets = [hf_generate.budget_after(self._model, decoding, each.length) for each in prompts]
        branches = self._branches(prompts)
        for (photo, _), branch in zip(prompts, branches, strict=True):
            photo.prefix = branch.prefix
        ends = hf_generate.end_tokens(self._model, self._tokenizer, decoding)

        def has_ended(reply: list[int]) -> bool:
            return reply[-1] in ends or reply_text.has_stopped(self._tokenizer, reply, decoding)

        penalty = decoding.on(hf_generate.defaults(self._model, self._tokenizer, decoding)).get("repetition_penalty", 1)
        return [Draft(branch, budget, has_ended, penalty) for branch, budget in zip(branches, budgets, strict=True)]

    def _step(self, drafts: Sequence[Draft]) -> None:
        on_cpu = self._model.device.type == "cpu"
        greedy.step(drafts, self._next_logits, _CHEAP_ROWS_ON_A_CPU if on_cpu else _CHEAP_ROWS)
        for draft in drafts:
            if draft.ended:
                self.cache.close(draft.branch)

    def _packed(
        self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        drafts = self._drafts(prompts, decoding)
        drafts[-1].seen = seen
        while live := [draft for draft in drafts if not draft.ended]:
            self._step(live)
        return [draft.tokens for draft in drafts]

    def _next_logits(self, branches: Sequence[Branch]) -> torch.Tensor:
        return logits_of(self._model, Step(self.cache, branches, self._layers))

    def _keeper(self, prefixes: Sequence[Prefix]) -> Keeper:
        slots = self.cache.add(prefixes)

        def keep(layer: int, keys: torch.Tensor, values: torch.Tensor) -> None:
            keys, values = (each.transpose(1, 2).flatten(0, 1) for each in (keys, values))
            self.cache.write(layer, places_of(slots, keys.device), keys, values)

        return keep
