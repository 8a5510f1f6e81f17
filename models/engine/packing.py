"""Many questions about many photos in one sequence, with no padding.

A photo's prefix is in its cache once. Its questions are branches of a tree of tokens that grows from there, so what
they start with is computed once too. Linear layers see one flat sequence; our attention function lets a token see only
its ancestors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from transformers import AttentionInterface, DynamicCache

from numhal.models.engine import patches

_ATTENTION = "numhal_packed"

# By layer.
KeysAndValues = dict[int, tuple[torch.Tensor, torch.Tensor]]


@dataclass(eq=False)
class Prefix:
    """The tokens up to a photo's end."""

    tokens: list[int]
    # Of the token after it. With 3-D positions this is less than the number of tokens.
    next_position: int = 0
    # In training, which needs their gradients. Generation keeps them in pages.
    cache: KeysAndValues = field(default_factory=dict)


@dataclass(eq=False)
class Branch:
    prefix: Prefix
    tokens: list[int]
    # How many of its first tokens have been run.
    done: int = 0
    # How many of its last tokens need the logits before them: a guess to confirm, or an answer to learn.
    guessed: int = 0


class Layer(NamedTuple):
    window: int | None
    # The layer whose keys and values it attends to: itself or, in Gemma 4's last layers, an earlier one.
    source: int


def attention_layers(model: Any) -> list[Layer]:
    """Raises NotImplementedError for a model with layers other than full or sliding attention."""
    config = model.config.get_text_config(decoder=True)
    kinds = set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}
    if kinds or model.config.is_encoder_decoder or config.is_encoder_decoder:
        raise NotImplementedError(f"it has {', '.join(sorted(kinds)) or 'cross-attention'} layers")
    if any(kind in str(getattr(config, "rope_parameters", "")) for kind in ("dynamic", "longrope")):
        raise NotImplementedError("its positions depend on a sequence's length")
    windows = [getattr(layer, "sliding_window", None) for layer in DynamicCache(config=model.config).layers]
    attentions = [each for each in model.get_decoder().modules() if hasattr(each, "layer_idx")]
    shared = {each.layer_idx for each in attentions if getattr(each, "is_kv_shared_layer", False)}
    sources = list(range(len(config.layer_types if shared else windows)))
    for at in sorted(shared):
        sources[at] = max(each for each in sources[:at] if config.layer_types[each] == config.layer_types[at])
    return [Layer(windows[source], source) for source in sources]


def start_positions(decoder_options: Mapping[str, Any], tokens: torch.Tensor) -> list[int]:
    """The position that a call of the decoder gave to each row's last token."""
    rows, length = tokens.shape
    if (positions := decoder_options.get("position_ids")) is None:
        return [length - 1] * rows
    return positions[..., -1].reshape(-1, positions.shape[-2])[-1].expand(rows).tolist()


def shared_start(branch: Branch, earlier: Sequence[Branch]) -> tuple[int, Branch]:
    """How many of its first tokens need not be run, and the branch that has them."""
    # The tokens whose logits are wanted are always run.
    sure = branch.tokens[: -1 - branch.guessed]
    shared = ((_in_common(each.tokens, sure), each) for each in earlier)
    return max(shared, key=lambda each: each[0], default=(0, branch))


def _in_common(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


class Pack(Protocol):
    """One pass over a flat sequence."""

    layers: Sequence[Layer]
    branches: Sequence[Branch]
    tokens: list[int]
    positions: list[int]
    # The places whose logits are wanted.
    ends: list[int]

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor: ...


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: Any,
    *,
    pack: Pack,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    for extra in ("softcap", "s_aux", "position_bias"):
        if options.get(extra) is not None:
            raise NotImplementedError(f"its attention has a {extra}")
    return pack.attend(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(_ATTENTION, _attend)


def sent(numbers: Any, device: torch.device) -> torch.Tensor:
    """As a tensor there. A blocking copy would wait for all that a GPU has queued."""
    return torch.from_numpy(np.array(numbers, np.int64)).to(device, non_blocking=device.type == "cuda")


def logits_of(model: Any, pack: Pack) -> torch.Tensor:
    """Run the branches' new tokens, and give the logits at each one's end."""
    wants_all = pack.ends == list(range(len(pack.tokens)))
    with patches.attention(model.get_decoder().config, _ATTENTION):
        output = model(
            input_ids=sent([pack.tokens], model.device),
            position_ids=sent([pack.positions], model.device),
            # Not a tensor, which a model on several GPUs would move to the first.
            logits_to_keep=0 if wants_all else np.array(pack.ends),
            use_cache=False,
            pack=pack,
        )
    return output.logits[0].float()
