"""What a language model has made of some tokens, taken out of transformers' cache and put together in a new one.

A recurrent state has no length, and keys and values are padded on the left. So states of any lengths share a batch, and
no padding ever passes through a recurrent layer.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer, LinearAttentionLayer


class Attended(NamedTuple):
    keys: torch.Tensor
    values: torch.Tensor


class Recurrent(NamedTuple):
    # Either may be missing: some layers are only a convolution.
    convolution: torch.Tensor | None
    memory: torch.Tensor | None


class State(NamedTuple):
    """One row's. Nothing writes to its tensors."""

    tokens: list[int]
    layers: list[Attended | Recurrent]
    # The next token's, in the shape of the model's `position_ids`. After a photo it need not be the number of tokens.
    position: torch.Tensor


def can_be_joined(config: Any) -> bool:
    text = config.get_text_config(decoder=True)
    # Such positions depend on the length of the whole batch.
    stretches = any(kind in str(getattr(text, "rope_parameters", "")) for kind in ("dynamic", "longrope"))
    if stretches or config.is_encoder_decoder or text.is_encoder_decoder:
        return False
    layers = DynamicCache(config=config).layers
    plain = all(type(each) in (DynamicLayer, LinearAttentionLayer) for each in layers)
    return plain and all(getattr(each, "number_of_states", 1) == 1 for each in layers)


def is_recurrent(state: State) -> bool:
    return any(isinstance(each, Recurrent) for each in state.layers)


def split(cache: Any, rows: Sequence[list[int]], positions: torch.Tensor) -> list[State]:
    """The state of each row of a cache, given its tokens and its next position."""
    return [
        State(tokens, [_row_of(layer, at, len(tokens)) for layer in cache.layers], positions[..., at : at + 1, :])
        for at, tokens in enumerate(rows)
    ]


def _row_of(layer: Any, at: int, length: int) -> Attended | Recurrent:
    if isinstance(layer, DynamicLayer):
        return Attended(layer.keys[at, :, -length:], layer.values[at, :, -length:])
    return Recurrent(
        *(None if each[0] is None else each[0][at] for each in (layer.conv_states, layer.recurrent_states))
    )


def joined(config: Any, states: Sequence[State]) -> Any:
    """A cache with a copy of each state."""
    cache, width = DynamicCache(config=config), max(len(each.tokens) for each in states)
    for at, rows in enumerate(zip(*(each.layers for each in states), strict=True)):
        first, second = zip(*rows, strict=True)
        if isinstance(rows[0], Attended):
            cache.update(_padded(first, width), _padded(second, width), at)
            continue
        if first[0] is not None:
            cache.update_conv_state(torch.stack(first), at)
        if second[0] is not None:
            cache.update_recurrent_state(torch.stack(second), at)
        # The layer takes the few tokens in its convolution for all that it has seen, and masks go by its count.
        if hasattr(layer := cache.layers[at], "cumulative_length_linear"):
            layer.cumulative_length_linear.fill_(width)
    return cache


def _padded(rows: Sequence[torch.Tensor], width: int) -> torch.Tensor:
    heads, _, size = rows[0].shape
    batch = rows[0].new_zeros(len(rows), heads, width, size)
    for at, row in enumerate(rows):
        batch[at, :, width - row.shape[1] :] = row
    return batch
