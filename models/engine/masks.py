"""Which tokens see which, on the plain path and on the packed route.

A token or two that are wrongly hidden move the logits less than half precision does. Masks and positions are exact.
"""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.attention.flex_attention import BlockMask, create_mask

from numhal.models.engine.packing import Pack


@dataclass
class AttentionTrace:
    """What the language model's attention was first given."""

    # By layer. None stands for a causal mask that the kernel makes itself.
    masks: dict[int, Any] = field(default_factory=dict)
    looks_ahead: bool = False
    positions: torch.Tensor | None = None
    # On the packed route.
    pack: Pack | None = None

    def note_attention(self, module: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        if "pack" in options:
            self.pack = self.pack or options["pack"]
        elif module.layer_idx not in self.masks:
            given = {**dict(zip(inspect.signature(module.forward).parameters, arguments, strict=False)), **options}
            self.masks[module.layer_idx] = mask = given.get("attention_mask")
            self.looks_ahead |= mask is None and given.get("is_causal", module.is_causal) is False

    def note_decoder(self, _: Any, __: tuple[Any, ...], options: dict[str, Any]) -> None:
        if not self.masks:
            self.positions = options.get("position_ids")


@contextmanager
def watching(model: Any) -> Iterator[AttentionTrace]:
    trace, decoder = AttentionTrace(), model.get_decoder()
    with ExitStack() as hooks:
        hooks.enter_context(decoder.register_forward_pre_hook(trace.note_decoder, with_kwargs=True))
        for module in decoder.modules():
            if hasattr(module, "is_causal") and hasattr(module, "layer_idx"):
                hooks.enter_context(module.register_forward_pre_hook(trace.note_attention, with_kwargs=True))
        yield trace


def mismatch(pack: Pack, plain: AttentionTrace, prompt_length: int) -> str | None:
    """How the plain path's pass over the last prompt differs from what packing takes for granted, if it does."""
    prefix = pack.branches[-1].prefix
    start = len(prefix.tokens)
    places = torch.arange(prompt_length)
    # Layers of one kind share their mask.
    kinds = {(id(mask), pack.layers[layer].window): mask for layer, mask in plain.masks.items()}
    for (_, window), mask in kinds.items():
        if (visible := visible_in(mask, prompt_length)) is None:
            continue
        for rows, columns in ((slice(None), slice(start, None)), (slice(start, None), slice(start))):
            behind = places[rows, None] - places[columns]
            if not torch.equal(visible[rows, columns].cpu(), (behind >= 0) & (behind < (window or prompt_length))):
                return "its attention mask is not causal from the photo's end on"
    if plain.looks_ahead:
        return "its attention is not causal"
    if plain.positions is not None and plain.positions.shape[-1] == prompt_length:
        # With 3-D positions, a text's are the same along each axis.
        positions = plain.positions.flatten(0, -2)[-1, start:].cpu()
        if not torch.equal(positions.long(), prefix.next_position + places[: prompt_length - start]):
            return "its positions after the photo are not those that packing gives"
    return None


def visible_in(mask: Any, length: int) -> torch.Tensor | None:
    if isinstance(mask, BlockMask):
        mask = create_mask(mask.mask_mod, 1, 1, length, length, mask.kv_indices.device)
    if not torch.is_tensor(mask) or mask.ndim != 4 or mask.shape[2] != length:
        return None
    mask = mask[0, 0, :, :length]
    return mask if mask.dtype == torch.bool else mask > -1e4
