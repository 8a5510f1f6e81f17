"""The gated delta rule of Qwen3.5's recurrent layers, for many short rows on a CPU."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch

from numhal._util.attributes import replaced

_STEP, _CHUNKS = "torch_recurrent_gated_delta_rule", "torch_chunk_gated_delta_rule"
_LONGEST_CHUNK = 32
# As in transformers' own normalisation of queries and keys.
_EPSILON = 1e-6


@contextmanager
def for_cpu(model: Any) -> Iterator[None]:
    """The layers call functions of their own module, which no argument or hook reaches."""
    source = sys.modules[type(model.get_decoder()).__module__]
    with ExitStack() as stack:
        if model.device.type == "cpu" and hasattr(source, _STEP) and hasattr(source, _CHUNKS):
            for name, own in ((_STEP, _step), (_CHUNKS, _in_even_chunks)):
                stack.enter_context(replaced(source, name, partial(own, getattr(source, name))))
        yield


def _in_even_chunks(stock: Callable[..., Any], query: torch.Tensor, *arguments: Any, **options: Any) -> Any:
    """transformers pads each row to a multiple of 64 tokens, which doubles the work for a question."""
    length = max(1, query.shape[1])
    chunks = -(-length // _LONGEST_CHUNK)
    return stock(query, *arguments, **{"chunk_size": -(-length // chunks), **options})


def _step(
    stock: Callable[..., Any], query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **options: Any
) -> Any:
    """One token, with the state updated in place. transformers' five copies of it cost more than the weights do."""
    state = options.get("initial_state")
    is_usual = options.get("output_final_state") and options.get("use_qk_l2norm_in_kernel") and query.shape[1] == 1
    if not is_usual or state is None or state.dtype != torch.float32:
        return stock(query, key, value, **options)
    # From here on by row and head, with one key head for each value head.
    pair = torch.stack([key[:, 0], query[:, 0]], 2).float().repeat_interleave(value.shape[2] // key.shape[2], 1)
    pair *= (pair.square().sum(-1, keepdim=True) + _EPSILON).rsqrt()
    keys, queries = pair.split(1, 2)
    decay, rate = options["g"][:, 0, :, None, None].float().exp(), options["beta"][:, 0, :, None, None].float()
    by_key, by_query = (pair @ state * decay).split(1, 2)
    change = (value[:, 0, :, None].float() - by_key) * rate
    state.mul_(decay).addcmul_(keys.mT, change)
    output = (by_query + (queries * keys).sum(-1, keepdim=True) * change) * key.shape[-1] ** -0.5
    return output.transpose(1, 2).to(query.dtype), state
