"""Faster arithmetic for CPUs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

# Scores of this size stay in the cache between the two products.
_SCORES_AT_ONCE = 2**21


@contextmanager
def vision_attention() -> Iterator[None]:
    """Use plain products in place of PyTorch's fused attention, which is slow in bfloat16 on a CPU without AMX."""
    if torch.cpu.get_capabilities().get("amx_bf16"):
        yield
        return
    with patch.dict(ALL_ATTENTION_FUNCTIONS._local_mapping, sdpa=_attend):
        yield


def _attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    causal = options.get("is_causal", getattr(module, "is_causal", True))
    biased = attention_mask is not None or options.get("position_bias") is not None or options.get("softcap")
    if causal is not False or biased or query.dtype != torch.bfloat16 or query.shape != key.shape:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    batch, heads, length, width = query.shape
    query = query * (options.get("scaling") or width**-0.5)
    query, key, value = (each.flatten(0, 1).contiguous() for each in (query, key, value))
    output = torch.empty_like(value)
    rows = max(1, _SCORES_AT_ONCE // length)
    step = max(1, rows // length)
    for head in range(0, len(query), step):
        some = slice(head, head + step)
        for row in range(0, length, rows):
            scores = torch.bmm(query[some, row : row + rows], key[some].transpose(1, 2))
            torch.bmm(scores.softmax(-1), value[some], out=output[some, row : row + rows])
    return output.unflatten(0, (batch, heads)).transpose(1, 2).contiguous(), None
