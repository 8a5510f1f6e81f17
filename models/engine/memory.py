"""Keeping memory, and running out of it."""

import ctypes
import platform
import re
from typing import Any

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

# As the CPU's allocators, C++, CUDA, HIP, their libraries, Level Zero and MPS put it.
_OUT_OF_MEMORY = re.compile(
    r"can(?:'t|not) allocate memory|not enough memory|bad_alloc|out.?of.?(?:device.|host.)?memory|ErrorMemoryAllocation"
    r"|_ALLOC(?:ATION)?_FAILED|Invalid buffer size|Insufficient Memory",
    re.IGNORECASE,
)


def keep_freed_memory(model: Any) -> None:
    """Stop glibc from handing each layer's activations back to the system, only to fault them in again."""
    if model.device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def is_out_of_memory(error: BaseException) -> bool:
    in_words = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error)) is not None
    return in_words or isinstance(error, torch.OutOfMemoryError | MemoryError)
