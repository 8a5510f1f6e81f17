"""Which GPUs a process uses, and how."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from numhal.errors import NumhalError

_SPREADING = ("auto", "balanced", "balanced_low_0", "sequential")


def pin(device: torch.device) -> None:
    """Otherwise each rank would also use the first GPU, for what ranks gather among others."""
    if device.type == "cuda" and device.index is not None:
        if device.index >= (gpus := torch.cuda.device_count()):
            raise NumhalError(f"this process needs GPU {device.index}, and PyTorch finds only {gpus}")
        torch.cuda.set_device(device)


def placement(device: torch.device, device_map: str | None) -> dict[str, Any]:
    """Arguments of `from_pretrained`. With several ranks on a node, a model spreads only over its rank's GPUs."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", os.environ.get("WORLD_SIZE", 1)))
    if device_map not in _SPREADING or device.type != "cuda" or ranks == 1:
        return {"device_map": device_map or device}
    own = range(device.index or 0, torch.cuda.device_count(), ranks)
    if len(own) == 1:
        return {"device_map": device}
    return {"device_map": device_map, "max_memory": {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in own}}


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """It makes a plan for each new shape, and prompts and steps have many."""
    before = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(before)
