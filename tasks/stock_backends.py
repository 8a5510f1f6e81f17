"""The habits of lmms-eval's own backends that would spoil a run, and what is done about each."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from lmms_eval.api.instance import Instance, unwrap_generation_output
from lmms_eval.models.model_utils.usage_metrics import is_budget_exceeded
from loguru import logger
from tqdm import tqdm

from numhal.errors import NumhalError
from numhal.failures import is_failure
from numhal.files import well_formed

_UNUSABLE = {
    "batch_gpt4": "sends a photo as text",
    "srt_api": "ends its server after the first questions",
}
_SWITCHED_OFF = (
    # This order goes by a prompt's text, which scatters a photo's questions.
    "prefix_aware_queue",
    # This cache goes by a row's number, which stands for another question in each of our calls.
    "continual_mode",
)
# Gemini's and async_openai's words for a response without text. Asking again would not change it.
_NO_TEXT = ("[SAFETY_BLOCKED", 'Error: can only concatenate str (not "NoneType") to str')
# The openai backend sends no temperature to a model with this anywhere in its name, as in LlamaV-o1.
_TAKEN_FOR_A_REASONER = re.compile("o[134]|gpt-5")


def name_of(backend: Any) -> str:
    return type(backend).__module__.rpartition(".")[2]


def require_usable(backend: Any) -> None:
    if fault := _UNUSABLE.get(name_of(backend)):
        raise NumhalError(f"lmms-eval's {name_of(backend)} backend {fault}: use --model openai, with a base_url")


def refused_temperature(backend: Any) -> bool:
    return hasattr(backend, "numhal_refused")


def generate(backend: Any, generation: Mapping[str, Any], requests: list[Instance]) -> list[str | None]:
    """Each request's reply, or None where it failed."""
    with _logged_errors() as errors, _no_progress_bars(), _adjusted(backend, generation):
        outputs = list(_outputs(backend, requests))
    if len(outputs) != len(requests):
        raise NumhalError(f"the backend gave {len(outputs)} replies to {len(requests)} questions")
    return [_reply(output, bool(errors) or is_budget_exceeded()) for output in outputs]


def _outputs(backend: Any, requests: list[Instance]) -> Iterator[Any]:
    if name_of(backend) == "claude":
        # After a failure it reads the response that it does not have: within one call, the previous question's.
        for request in requests:
            try:
                yield from backend.generate_until([request])
            except UnboundLocalError:
                yield None
            except IndexError:
                yield ""
    elif name_of(backend) == "gpt4v":
        yield from (output or "" for output in backend.generate_until(requests))
    else:
        yield from backend.generate_until(requests)


def _reply(output: Any, had_trouble: bool) -> str | None:
    if output is None:
        return None
    text = unwrap_generation_output(output)[0] or ""
    if isinstance(text, list):
        text = text[0]
    # Dozens of backends give an empty text after an exception or past --max_tokens. Else the model itself said nothing.
    if is_failure(text) or (had_trouble and not text.strip()):
        return None
    return "" if text.startswith(_NO_TEXT) else well_formed(text)


@contextmanager
def _adjusted(backend: Any, generation: Mapping[str, Any]) -> Iterator[None]:
    with ExitStack() as patches:
        for option in _SWITCHED_OFF:
            patches.enter_context(patch.object(backend, option, False, create=True))
        if name_of(backend) == "async_openai":
            # Each call has an event loop of its own, and a connection kept from the last one sends a request twice.
            client = backend.client.with_options(default_headers={"Connection": "close"})
            patches.enter_context(patch.object(backend, "client", client))
        if name_of(backend) in ("openai", "litellm") and _TAKEN_FOR_A_REASONER.search(backend.model_version):
            completions = backend.client.chat.completions
            create = partial(_with_temperature, backend, completions.create, generation.get("temperature", 0))
            patches.enter_context(patch.object(completions, "create", create))
        yield


def _with_temperature(backend: Any, create: Callable[..., Any], wanted: float, **payload: Any) -> Any:
    if not refused_temperature(backend):
        try:
            return create(**{"temperature": wanted, **payload})
        except Exception as error:
            if getattr(error, "status_code", None) != 400 or "temperature" not in str(error):
                raise
            if vars(backend).setdefault("numhal_refused", error) is error:
                print(f"numhal: {backend.model_version} takes no temperature, so it samples", file=sys.stderr)
    return create(**payload)


@contextmanager
def _logged_errors() -> Iterator[list[Any]]:
    errors: list[Any] = []
    sink = logger.add(errors.append, level="ERROR")
    try:
        yield errors
    finally:
        logger.remove(sink)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    """A backend would draw a new bar for every call, and the run has one of its own."""
    stock = tqdm.__init__
    with patch.object(
        tqdm, "__init__", lambda bar, *args, **options: stock(bar, *args, **{**options, "disable": True})
    ):
        yield
