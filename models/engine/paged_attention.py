"""Attention over the paged cache, as one batch for any number of photos.

An entry of the batch pairs some of a photo's slots with all of its tokens in the pass, so a prefix is read once.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from numhal.models.engine.packing import sent
from numhal.models.engine.pages import PAGE, PagedCache

_FEW_ROWS = 4
# A token may see nothing of a page. Kernels make NaNs of a row that is all infinite, or near to it.
_HIDDEN = -1e6


class Tokens(NamedTuple):
    """The branches' bits and the depths, of a pass's tokens or of slots."""

    bits: np.ndarray
    depths: np.ndarray


class Attention(ABC):
    def __init__(self, tokens: Tokens, rows: np.ndarray, slots: Tokens) -> None:
        """For each entry of the batch, `rows` has the places of its tokens, or -1, and `slots` what they may see."""
        self._tokens, self._rows, self._slots = tokens, rows, slots
        # Layers of one kind share these.
        self._masks: dict[tuple[Any, ...], torch.Tensor] = {}
        self._indices: dict[tuple[Any, ...], list[torch.Tensor]] = {}

    def attend(
        self,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        heads: int,
        window: int | None,
        scale: float | None,
    ) -> torch.Tensor:
        """`queries` has a row for each head of each token of the pass, and the result for each of this part's."""
        # Heads that share keys go in as more rows of one head, which saves copying the keys for each.
        key_heads, device = keys.shape[1], queries.device
        copies = heads // key_heads
        if (kind := (heads, key_heads, device)) not in self._indices:
            folded = np.arange(heads).reshape(key_heads, copies).T.reshape(-1)
            taken = (self._rows.clip(0)[..., None] * heads + folded).reshape(-1)
            self._indices[kind] = [sent(each, device) for each in (taken, *self._way_back(np.argsort(folded)))]
        if (mask_kind := (window, copies, device)) not in self._masks:
            self._masks[mask_kind] = self._mask(window, queries).repeat_interleave(copies, 1)[:, None]
        chosen, *indices = self._indices[kind]
        batch = queries.index_select(0, chosen).view(len(self._rows), -1, key_heads, queries.shape[1]).transpose(1, 2)
        return self._attend(batch, keys, values, self._masks[mask_kind], scale, indices)

    @abstractmethod
    def _way_back(self, heads: np.ndarray) -> list[np.ndarray]:
        """The indices that `_attend` needs, where `heads` has the place of each head in a folded token."""

    @abstractmethod
    def _attend(
        self,
        batch: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        mask: torch.Tensor,
        scale: float | None,
        indices: Sequence[torch.Tensor],
    ) -> torch.Tensor: ...

    def _mask(self, window: int | None, like: torch.Tensor) -> torch.Tensor:
        bits, depths = (sent(each[self._rows][:, :, None], like.device) for each in self._tokens)
        slot_bits, slot_depths = (sent(each[:, None], like.device) for each in self._slots)
        hidden = ((bits & slot_bits) == 0) | (slot_depths > depths)
        if window:
            hidden |= slot_depths <= depths - window
        return like.new_zeros(hidden.shape).masked_fill_(hidden, max(_HIDDEN, torch.finfo(like.dtype).min))

    def _by_token(self) -> tuple[np.ndarray, np.ndarray]:
        """The places in the batch that are no padding, in their tokens' order, and those tokens."""
        rows = self._rows.reshape(-1)
        places = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        return places, rows[places]


class Gathered(Attention):
    """For questions, whose many tokens are worth a copy of one layer of their prefix. An entry is a photo."""

    def __init__(
        self, cache: PagedCache, tokens: Tokens, rows: Sequence[Sequence[int]], pages: Sequence[np.ndarray]
    ) -> None:
        seen = []
        for own_rows, own in zip(rows, pages, strict=True):
            on_the_way = cache.bits[own] & np.bitwise_or.reduce(tokens.bits[own_rows])
            page, column = np.nonzero(on_the_way * (cache.depths[own] <= tokens.depths[own_rows].max()))
            seen.append(own[page] * PAGE + column)
        slots = _table(seen)
        self._taken = np.where(slots < 0, slots[:, :1], slots)
        bits = np.where(slots < 0, 0, cache.bits.reshape(-1)[slots])
        super().__init__(tokens, _table(rows), Tokens(bits, cache.depths.reshape(-1)[slots]))

    def _way_back(self, heads: np.ndarray) -> list[np.ndarray]:
        return [*np.divmod(self._taken, PAGE), (self._by_token()[0][:, None] * len(heads) + heads).reshape(-1)]

    def _attend(
        self,
        batch: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        mask: torch.Tensor,
        scale: float | None,
        indices: Sequence[torch.Tensor],
    ) -> torch.Tensor:
        pages, columns, back = indices
        keys, values = (each[pages, :, columns].transpose(1, 2) for each in (keys, values))
        output = scaled_dot_product_attention(batch, keys, values, mask, scale=scale)
        return output.transpose(1, 2).flatten(0, 2).index_select(0, back)


class InPlace(Attention):
    """For replies. An entry is a page, read where it lies, and a token's pages are then weighed against each other."""

    def __init__(
        self, cache: PagedCache, tokens: Tokens, rows: Sequence[Sequence[int]], pages: Sequence[np.ndarray]
    ) -> None:
        read = np.concatenate(pages)
        first, stop = int(read.min()), int(read.max()) + 1
        table = np.full((stop - first, max(map(len, rows))), -1)
        table[read - first] = _table(rows).repeat([len(each) for each in pages], 0)
        self._span = slice(first, stop)
        super().__init__(tokens, table, Tokens(cache.bits[first:stop], cache.depths[first:stop]))

    def _way_back(self, heads: np.ndarray) -> list[np.ndarray]:
        """A bag is one head of one token, and has an output from each page."""
        places, tokens = self._by_token()
        bags = (tokens[:, None] * len(heads) + np.arange(len(heads))).reshape(-1)
        order = np.argsort(bags, kind="stable")
        outputs, bags = (places[:, None] * len(heads) + heads).reshape(-1)[order], bags[order]
        return [outputs, bags, np.flatnonzero(np.diff(bags, prepend=-1)), np.arange(len(bags))]

    def _attend(
        self,
        batch: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        mask: torch.Tensor,
        scale: float | None,
        indices: Sequence[torch.Tensor],
    ) -> torch.Tensor:
        outputs, bags, starts, in_order = indices
        output, log_sums = with_log_sums(batch, keys[self._span], values[self._span], mask, scale)
        log_sums = log_sums.transpose(1, 2).reshape(-1).index_select(0, outputs)
        largest = log_sums.new_empty(starts.shape).scatter_reduce_(0, bags, log_sums, "amax", include_self=False)
        weights = log_sums.sub_(largest.index_select(0, bags)).exp_()
        # Unlike `index_add`, these sums come in one order on a GPU.
        totals = embedding_bag(in_order, weights[:, None], starts, mode="sum")
        by_page = output.transpose(1, 2).flatten(0, 2).float()
        return (
            embedding_bag(outputs, by_page, starts, mode="sum", per_sample_weights=weights).div_(totals).to(batch.dtype)
        )


def with_log_sums(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Attention, and the logarithm of each softmax's denominator, which only the kernels behind PyTorch's own give."""
    kernels, width = torch.ops.aten, query.shape[3]
    # For so few rows a CPU is quicker with plain products, but in half precision they would round the scores.
    is_small = query.dtype == torch.float32 and query.shape[2] <= _FEW_ROWS
    if query.device.type == "cpu" and value.shape[3] == width and not is_small:
        return kernels._scaled_dot_product_flash_attention_for_cpu(query, key, value, attn_mask=mask, scale=scale)
    if query.is_cuda and _has_kernel(query.device, query.dtype) and width % 8 == value.shape[3] % 8 == 0:
        return _on_cuda(query, key, value, mask, scale)
    return _by_products(query, key, value, mask, scale)


@lru_cache
def _has_kernel(device: torch.device, dtype: torch.dtype) -> bool:
    """GPUs before the A100 have none for bfloat16."""
    return bool(torch.version.cuda) and (dtype != torch.bfloat16 or torch.cuda.get_device_capability(device)[0] >= 8)


def _on_cuda(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float | None
) -> tuple[torch.Tensor, torch.Tensor]:
    bias = mask.expand(-1, query.shape[1], -1, -1)
    output, log_sums, *_ = torch.ops.aten._scaled_dot_product_efficient_attention(
        query, key, value, bias, True, scale=scale
    )
    # The kernel pads them to a multiple of 32.
    return output, log_sums[:, :, : query.shape[2]]


def _by_products(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float | None
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = ((query * (scale or query.shape[3] ** -0.5)) @ key.mT).float().add_(mask)
    weights = scores.softmax(-1)
    return weights.to(value.dtype) @ value, scores.amax(-1).sub_(weights.amax(-1).log_())


def _table(rows: Sequence[Any]) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows))), -1)
    for at, row in enumerate(rows):
        table[at, : len(row)] = row
    return table
