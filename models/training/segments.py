"""A packed pass with gradients. It attends photo by photo, and writes nothing in place."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch

from numhal.models.engine.packing import Branch, KeysAndValues, Layer, shared_start


class Segments:
    """A prefix's branches must adjoin."""

    def __init__(self, branches: Sequence[Branch], layers: Sequence[Layer]) -> None:
        self.branches, self.layers = branches, layers
        self._segments = [_Segment(list(own), layers) for _, own in groupby(branches, key=lambda each: each.prefix)]
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.ends: list[int] = []
        for segment in self._segments:
            self.ends += [len(self.tokens) + end for end in segment.ends]
            self.tokens += segment.tokens
            self.positions += segment.positions

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        sizes = [len(segment.tokens) for segment in self._segments]
        parts = zip(self._segments, *(each.split(sizes, dim=2) for each in (query, key, value)), strict=True)
        return torch.cat([segment.attend(layer, q, k, v, scale) for segment, q, k, v in parts], dim=1)


class _Segment:
    """One photo's part of the flat sequence."""

    def __init__(self, branches: Sequence[Branch], layers: Sequence[Layer]) -> None:
        self._prefix = prefix = branches[0].prefix
        self._layers = layers
        self._lenders = {source for at, (_, source) in enumerate(layers) if source != at}
        self._lent: KeysAndValues = {}
        self._masks: dict[tuple[Any, ...], torch.Tensor] = {}
        self.tokens: list[int] = []
        self.ends: list[int] = []
        start = len(prefix.tokens)
        # How far along its own branch each token lies, counted from the prefix's first.
        depths = list(range(start))
        slots: dict[Branch, list[int]] = {}
        blocks = []
        for at, branch in enumerate(branches):
            done, other = shared_start(branch, branches[:at])
            new = branch.tokens[done:]
            slots[branch] = [*slots.get(other, [])[:done], *range(len(depths), len(depths) + len(new))]
            depths += range(start + done, start + len(branch.tokens))
            blocks.append((slice(len(self.tokens), len(self.tokens) + len(new)), slots[branch], done))
            self.tokens += new
            self.ends += range(len(self.tokens) - 1 - branch.guessed, len(self.tokens))
        self.positions = [prefix.next_position + depth - start for depth in depths[start:]]
        self._depths = torch.tensor(depths)
        self._visible = torch.zeros(len(self.tokens), len(depths), dtype=torch.bool)
        self._visible[:, :start] = True
        for rows, own, done in blocks:
            self._visible[rows, own] = torch.ones(rows.stop - rows.start, len(own), dtype=torch.bool).tril(done)

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        window, source = self._layers[layer]
        if source == layer:
            keys, values = self._prefix.cache[layer]
            key, value = torch.cat([keys, key], 2), torch.cat([values, value], 2)
        else:
            key, value = self._lent[source]
        if layer in self._lenders:
            # Checkpointing runs a layer twice.
            self._lent.setdefault(layer, (key, value))
        _, heads, length, width = query.shape
        # Heads that share keys go in as more rows of one head, which saves copying the keys for each.
        folded = query.reshape(1, key.shape[1], -1, width)
        mask = self._mask(window, heads // key.shape[1], query)
        if query.requires_grad and query.device.type == "cpu":
            # On a CPU the fused kernel and its backward pass take three times as long.
            scores = torch.baddbmm(mask, folded[0], key[0].mT, alpha=scale or width**-0.5)
            output = scores.softmax(-1) @ value[0]
        else:
            output = torch.nn.functional.scaled_dot_product_attention(folded, key, value, mask, scale=scale)
        return output.reshape(1, heads, length, -1).transpose(1, 2)

    def _mask(self, window: int | None, copies: int, like: torch.Tensor) -> torch.Tensor:
        kind = window, copies, like.device
        if kind not in self._masks:
            visible = self._visible
            if window:
                visible = visible & (self._depths[-len(self.tokens) :, None] - self._depths < window)
            mask = torch.zeros(visible.shape, dtype=like.dtype).masked_fill_(~visible, -torch.inf)
            self._masks[kind] = mask.to(like.device).repeat(copies, 1)
        return self._masks[kind]
