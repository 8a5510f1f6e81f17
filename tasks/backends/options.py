"""Which of a user's options a stock backend applies. It would pass over the others, and we would record them."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

from lmms_eval.api.model import lmms
from lmms_eval.utils import simple_parse_args_string

from numhal.errors import NumhalError, some_of
from numhal.protocol.generation import BUDGET_NAMES, GREEDY
from numhal.runs.run_folder import is_transport
from numhal.tasks.backends.services import SERVICES
from numhal.tasks.patches import how_loaded

_EVERY_BACKENDS = (*GREEDY, *BUDGET_NAMES)
_VLLMS = ("top_p", "top_k", "min_p", "seed", "repetition_penalty", "presence_penalty", "frequency_penalty")
_WITHOUT_EFFECT = {"repetition_penalty": 1, "num_beams": 1, "n": 1, "top_p": 1}
_OF_THE_TEMPLATE = ("system_prompt", "enable_thinking", "chat_template_kwargs")
# Arguments that a backend's chat form takes and does not use, or uses for videos alone.
_PASSED_OVER = {
    **dict.fromkeys(("qwen2_5_vl", "llava_onevision1_5", "thyme"), ("system_prompt", "reasoning_prompt")),
    **dict.fromkeys(("baichuan_omni", "minicpm_o", "omnivinci"), ("system_prompt",)),
    **dict.fromkeys(("qwen3_vl", "qwen3_5"), ("reasoning_prompt",)),
    **dict.fromkeys(("openai", "litellm"), ("max_size_in_mb",)),
    "async_openai": ("max_pixels", "min_pixels", "max_size_in_mb"),
    "vllm": ("max_pixels",),
}
_COMPRESSING = ("openai", "async_openai", "litellm", "vllm")
_FORMAT, _QUALITY = "LMMS_IMAGE_ENCODE_FORMAT", "LMMS_IMAGE_JPEG_QUALITY"


def name_of(backend: Any) -> str:
    return type(backend).__module__.rpartition(".")[2]


def arguments_of(backend: Any) -> dict[str, Any]:
    """The backend's --model_args, with the system prompt that the model gets."""
    # Our own backends say what they loaded, with the defaults filled in.
    if own := getattr(backend, "numhal_settings", None):
        return own
    given = simple_parse_args_string(loaded.model_args) if (loaded := how_loaded(backend)) else {}
    # Some backends add one by default.
    if (own_prompt := getattr(backend, "system_prompt", None)) and "system_prompt" not in _passed_over(backend):
        return given | {"system_prompt": own_prompt}
    if given.get("system_prompt"):
        given["system_prompt"] = lmms._resolve_system_prompt(str(given["system_prompt"]))
    return given


def image_settings(backend: Any) -> dict[str, str]:
    """The variables that set how lmms-eval compresses a photo, if the backend heeds them."""
    given = {name: os.environ[name] for name in (_FORMAT, _QUALITY) if name in os.environ}
    if given and (backend.is_simple or name_of(backend) not in _COMPRESSING):
        raise NumhalError(f"{type(backend).__name__} does not compress photos as {some_of(given)} says: unset it")
    if _QUALITY in given and given.get(_FORMAT, "").upper() not in ("JPEG", "JPG", "WEBP"):
        raise NumhalError(f"{_QUALITY} does nothing without {_FORMAT}=JPEG: set that too, or unset it")
    if given.get(_FORMAT, "PNG").upper() not in ("PNG", "JPEG", "JPG", "WEBP"):
        raise NumhalError(f"{_FORMAT} must be PNG, JPEG or WEBP, not {given[_FORMAT]!r}")
    if not given.get(_QUALITY, "85").strip().isdecimal():
        raise NumhalError(f"{_QUALITY} must be a whole number, not {given[_QUALITY]!r}")
    return given


def compression() -> tuple[str | None, int]:
    """Pillow's name for the format that the user asks for, and the quality, whose default is lmms-eval's."""
    kind = os.environ.get(_FORMAT, "").upper().replace("JPG", "JPEG")
    return kind or None, int(os.environ.get(_QUALITY, 85))


def generation_configs(backend: Any) -> list[Any]:
    """Those of a transformers model in the backend, which fill in whatever a call of `generate` leaves out."""
    model = getattr(backend, "model", None)
    parts = (model, getattr(model, "language_model", None))
    return [config for part in parts if (config := getattr(part, "generation_config", None)) is not None]


def settings_for_configs(generation: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in generation.items() if key not in _EVERY_BACKENDS}


def require_applied(backend: Any, arguments: Mapping[str, Any], generation: Mapping[str, Any]) -> None:
    name = name_of(backend)
    service = SERVICES.get(name)
    taken = {key for kind in type(backend).__mro__[:-1] for key in inspect.signature(kind).parameters}
    taken |= {*(service.arguments if service else ()), *vars(backend).keys() & {"system_prompt"}}
    taken -= {*_passed_over(backend)}
    # A local backend may hand other arguments on to its engine.
    checked = arguments if service else arguments.keys() & {*_OF_THE_TEMPLATE, *_passed_over(backend)}
    if ignored := [key for key in checked if key not in taken and not is_transport(key)]:
        raise NumhalError(f"lmms-eval's {name} backend would ignore {some_of(ignored)} in --model_args: leave it out")
    if {"enable_thinking", "enable_thinking_kwarg"} <= arguments.keys():
        raise NumhalError("enable_thinking and enable_thinking_kwarg are one option: give only the first")
    if service:
        known: Any = service.settings
    elif configs := generation_configs(backend):
        known = vars(configs[0])
    else:
        known = _VLLMS if name.startswith("vllm") else ("top_p",)
    settings = settings_for_configs(generation).items()
    if ignored := [
        key for key, value in settings if key not in known and value not in (None, _WITHOUT_EFFECT.get(key))
    ]:
        raise NumhalError(f"lmms-eval's {name} backend would ignore {some_of(ignored)} in --gen_kwargs: leave it out")
    if generation.get("do_sample") and not generation.get("temperature"):
        raise NumhalError("do_sample needs a temperature above 0: add temperature=1 to --gen_kwargs")


def _passed_over(backend: Any) -> tuple[str, ...]:
    return () if backend.is_simple else _PASSED_OVER.get(name_of(backend), ())
