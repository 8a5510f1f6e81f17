"""Generating on the padded route, which has a row for each question."""

from collections.abc import Sequence

import torch

from numhal.models.engine import hf_generate
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.photo import ProcessedPrompt
from numhal.models.engine.routes import Routes, in_batches


class PaddedRoute(Routes):
    def _padded(
        self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, size: int, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        """Replies from the model's own `generate`, over features that are encoded once."""
        self._encode(prompts)
        replies: dict[int, list[int]] = {}
        kinds = hf_generate.batch_kinds(self._model, self._tokenizer, decoding, [each.length for each in prompts])
        places = range(len(prompts))
        for batch in in_batches(places, lambda at: (prompts[at].photo.layout(), kinds[at]), lambda _: size):
            watched = seen if batch[-1] == len(prompts) - 1 else None
            chosen = [prompts[at] for at in batch]
            with self._replaying(chosen):
                generated = hf_generate.generate(self._model, self._tokenizer, self._stack(chosen), decoding, watched)
            replies.update(zip(batch, generated, strict=True))
        return [replies[at] for at in places]
