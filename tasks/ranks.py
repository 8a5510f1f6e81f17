"""The processes of one job, which may be one."""

import atexit
from typing import Any, TypeVar

import torch.distributed as distributed

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def gather(value: T) -> list[T]:
    """Every rank's value, on every rank."""
    values = [value] * size()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


@atexit.register
def _leave() -> None:
    """Gloo's threads can abort a process that ends while its group is open, after all the work is done."""
    if distributed.is_initialized() and distributed.get_backend() == "gloo":
        distributed.destroy_process_group()


def share_one_model(backend: Any) -> bool:
    """Whether ranks must make the same calls, because they meet inside each: under FSDP, or vLLM's parallelism."""
    kind = getattr(getattr(backend, "accelerator", None), "distributed_type", None)
    in_one_engine = getattr(backend, "_tp_world_size", 1) * getattr(backend, "data_parallel_size", 1)
    return size() > 1 and (kind in ("FSDP", "DEEPSPEED") or in_one_engine > 1)
