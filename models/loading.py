"""Loading a transformers image-text-to-text model and its processor."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from numhal.errors import NumhalError, some_of
from numhal.models import cpu

DTYPES = ("auto", "bfloat16", "float16", "float32")


def load_processor(pretrained: str, source: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
    """The processor, with options such as `do_image_splitting=False`. A value may be JSON."""
    options = {key: _parsed(key, value) for key, value in options.items()}
    try:
        processor = AutoProcessor.from_pretrained(pretrained, **source, **options)
        config = AutoConfig.from_pretrained(pretrained, **source)
    except (OSError, ValueError) as error:
        raise _cannot_load(pretrained, error) from None
    if not hasattr(processor, "image_processor"):
        raise NumhalError(f"{pretrained} is not an image-text-to-text model: it has no processor for both")
    # transformers would accept a misspelt option, and ignore it.
    stock = AutoProcessor.from_pretrained(pretrained, **source) if options else processor
    known = {*vars(stock), *stock.image_processor.to_dict(), *stock.image_processor.valid_kwargs.__annotations__}
    if unknown := options.keys() - known:
        raise NumhalError(
            f"neither numhal_hf nor the processor of {pretrained} has the option {some_of(sorted(unknown))}"
        )
    has_encoder = config.is_encoder_decoder or config.get_text_config().is_encoder_decoder
    processor.tokenizer.padding_side = "right" if has_encoder else "left"
    if processor.tokenizer.pad_token is None:
        processor.tokenizer.pad_token = processor.tokenizer.eos_token
    return processor


def load_model(pretrained: str, source: Mapping[str, Any], dtype: str, device: torch.device, **options: Any) -> Any:
    if dtype not in DTYPES:
        raise NumhalError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    try:
        if dtype == "auto" and device.type == "cpu":
            dtype = dtype_on(device, str(AutoConfig.from_pretrained(pretrained, **source).dtype).removeprefix("torch."))
        # On a GPU transformers would fetch kernels from the Hub, and fail on a node that is offline.
        model, loading = AutoModelForImageTextToText.from_pretrained(
            pretrained, dtype=dtype, output_loading_info=True, **source, **{"use_kernels": False, **options}
        )
    except (OSError, ValueError) as error:
        raise _cannot_load(pretrained, error) from None
    if missing := loading["missing_keys"]:
        raise NumhalError(
            f"{pretrained} does not fill these weights, which would be random: {some_of(sorted(missing))}"
        )
    return model.eval()


def dtype_on(device: torch.device, wanted: str) -> str:
    """That dtype, or float32 on a CPU that would have to emulate it."""
    return wanted if device.type != "cpu" or (wanted == "bfloat16" and cpu.has_bfloat16()) else "float32"


def _parsed(key: str, value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else value
    except json.JSONDecodeError as error:
        raise NumhalError(f"the value of {key} is not valid JSON: {error}") from None


def _cannot_load(pretrained: str, error: Exception) -> NumhalError:
    return NumhalError(f"cannot load {pretrained}: {str(error).strip().splitlines()[0]}")
