"""Sparing `generate` the rows whose replies have ended, which it would run until the last one has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


class _LiveRows:
    def __init__(self, cache: Any, ends: set[int], idle: int) -> None:
        self._cache, self._ends, self._idle = cache, ends, idle
        self._rows = 0
        self._live: list[int] = []
        # Of the live rows, once any has left.
        self._index: torch.Tensor | None = None

    def narrow(self, _: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        tokens = options["input_ids"][:, -1]
        if self._rows:
            self._leave(tokens)
        else:
            # These are the prompts' last tokens, which end nothing.
            self._rows, self._live = len(tokens), list(range(len(tokens)))
        if self._index is None:
            return None
        by_row = {key: options.get(key) for key in ("input_ids", "attention_mask", "position_ids")}
        return arguments, options | {key: each[..., self._index, :] for key, each in by_row.items() if each is not None}

    def widen(self, _: Any, __: Any, output: Any) -> None:
        if self._index is not None:
            logits = output.logits.new_zeros(self._rows, *output.logits.shape[1:])
            output.logits = logits.index_copy_(0, self._index.to(logits.device), output.logits)

    def _leave(self, tokens: torch.Tensor) -> None:
        last = tokens.tolist()
        staying = [at for at, row in enumerate(self._live) if last[row] not in self._ends and row >= self._idle]
        # On some devices `generate` takes a step after the last reply has ended.
        if 0 < len(staying) < len(self._live):
            self._cache.reorder_cache(tokens.new_tensor(staying))
            self._live = [self._live[at] for at in staying]
            self._index = tokens.new_tensor(self._live)


@contextmanager
def only_live_rows(model: Any, cache: Any, ends: set[int], idle: int = 0) -> Iterator[None]:
    """For one call of `generate` on this cache, without beams. The first `idle` rows leave after one token."""
    rows = _LiveRows(cache, ends, idle)
    with model.register_forward_pre_hook(rows.narrow, with_kwargs=True), model.register_forward_hook(rows.widen):
        yield
