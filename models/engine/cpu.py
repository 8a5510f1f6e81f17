"""Faster arithmetic for CPUs."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from transformers.activations import GELUTanh
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from numhal.models.engine import patches

# Scores of this size stay in the cache between the two products.
_SCORES_AT_ONCE = 2**21
# A second copy of larger weights would cost more memory than the time is worth.
_MOST_WEIGHTS_TO_COPY = 10**9


def prepacked_forwards(model: Any) -> dict[Any, Callable[[torch.Tensor], torch.Tensor]]:
    """By module, on copies of the linear weights in oneDNN's layout, which PyTorch would make anew on every call."""
    suits = model.device.type == "cpu" and model.dtype == torch.bfloat16 and has_bfloat16()
    if not suits or not torch.backends.mkldnn.is_available() or model.num_parameters() > _MOST_WEIGHTS_TO_COPY:
        return {}
    linear = _plain_linear(model.modules())
    forwards = {each: _linear(each) for each in linear if each.weight.dtype == torch.bfloat16}
    for block in model.modules():
        activation = getattr(block, "activation_fn", None)
        if isinstance(activation, GELUTanh) and getattr(block, "fc1", None) in forwards:
            forwards |= {block.fc1: _linear(block.fc1, "gelu", "tanh"), activation: lambda values: values}
    return forwards


def halved_forwards(model: Any) -> dict[Any, Callable[[torch.Tensor], torch.Tensor]]:
    """By module of a language model in float32, on copies of the linear weights that take half the bytes.

    A decoding step mostly waits for its weights. FBGEMM keeps them in float16 and computes in float32, which loses
    nothing where the checkpoint was in half precision. Other weights are left alone.
    """
    suits = model.device.type == "cpu" and model.num_parameters() <= _MOST_WEIGHTS_TO_COPY
    kernels = torch.ops.quantized
    if not suits or not hasattr(kernels, "linear_dynamic_fp16"):
        return {}
    if torch.backends.quantized.engine not in ("x86", "fbgemm") or not torch.cpu.get_capabilities().get("avx2"):
        return {}

    def forward(layer: Any) -> Callable[[torch.Tensor], torch.Tensor]:
        weight = kernels.linear_prepack_fp16(layer.weight, layer.bias)
        return lambda values: kernels.linear_dynamic_fp16(values, weight)

    linear = _plain_linear([*model.get_decoder().modules(), model.get_output_embeddings()])
    return {each: forward(each) for each in linear if _fits_float16(each.weight)}


def _fits_float16(weight: torch.Tensor) -> bool:
    """bfloat16's tiniest numbers do not, but lose less in all than rounding to float32 does."""
    return weight.dtype == torch.float32 and bool(torch.dist(weight, weight.half()) <= 2**-24 * weight.norm())


def _plain_linear(modules: Iterable[Any]) -> list[Any]:
    # A module with a `forward` of its own is being offloaded or adapted.
    return [each for each in modules if type(each) is torch.nn.Linear and "forward" not in vars(each)]


def _linear(layer: Any, activation: str = "none", variant: str = "") -> Callable[[torch.Tensor], torch.Tensor]:
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 1024)
    return lambda values: torch.ops.mkldnn._linear_pointwise(values, weight, layer.bias, activation, [], variant)


def has_bfloat16() -> bool:
    """Half precision is many times slower on a CPU that has to emulate it."""
    able = torch.cpu.get_capabilities()
    return any(able.get(feature) for feature in ("avx512_bf16", "amx_bf16", "bf16"))


def vision_attention() -> AbstractContextManager[None]:
    """Use plain products in place of PyTorch's fused attention, which is slow in bfloat16 on a CPU without AMX."""
    if torch.cpu.get_capabilities().get("amx_bf16"):
        return nullcontext()
    # One buffer for all scores: fresh memory of this size costs more in page faults than the softmax does.
    return patches.sdpa(partial(_attend, torch.empty(_SCORES_AT_ONCE, dtype=torch.bfloat16)))


def _attend(
    buffer: torch.Tensor,
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: Any,
    **options: Any,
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
            part = query[some, row : row + rows]
            scores = buffer[: part.shape[0] * part.shape[1] * length].view(*part.shape[:2], length)
            torch.bmm(part, key[some].transpose(1, 2), out=scores)
            torch.bmm(torch.softmax(scores, -1, out=scores), value[some], out=output[some, row : row + rows])
    return output.unflatten(0, (batch, heads)).transpose(1, 2).contiguous(), None
