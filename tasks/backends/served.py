"""`openai` and `async_openai`, with numhal sending the requests.

The backends encode the photo as PNG for each prompt, and let the server drain after each call.
"""

import base64
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from lmms_eval.api.instance import Instance
from lmms_eval.models.model_utils.usage_metrics import is_budget_exceeded, log_usage
from loguru import logger

from numhal.data.pictures import plain_suffix, says_where
from numhal.protocol.records import ImageId, Reply
from numhal.tasks import patches
from numhal.tasks.backends import pacing
from numhal.tasks.backends.dispatch import Dispatcher, Take
from numhal.tasks.backends.options import compression, name_of
from numhal.tasks.backends.stock import StockBackend
from numhal.tasks.backends.trailer import from_trailer
from numhal.tasks.blind import Photos

# The backends take a model with one of these in its name for one that refuses `max_tokens`.
_NEWER_MODELS = ("o1", "o3", "o4", "gpt-5")


def is_served_directly(backend: Any) -> bool:
    """Not with an MCP server, whose tools the backend calls, nor in the form that puts the text first."""
    is_stock = type(backend).__module__ in ("lmms_eval.models.chat.openai", "lmms_eval.models.chat.async_openai")
    return is_stock and getattr(backend, "mcp_client", None) is None


class ServedBackend(StockBackend):
    def __init__(
        self,
        backend: Any,
        arguments: Mapping[str, Any],
        generation: Mapping[str, Any],
        photos: Photos,
        further_pauses: Sequence[float],
    ) -> None:
        from openai import OpenAI

        super().__init__(backend, arguments, generation)
        client = backend.client
        if name_of(backend) == "async_openai":
            client = OpenAI(api_key=client.api_key, base_url=client.base_url, timeout=client.timeout)
        # Its own retries would hide a 429.
        self._client = client.with_options(max_retries=0)
        # A backend that a program made itself does not tell a choice from a default.
        chosen = arguments if patches.how_loaded(backend) else vars(backend)
        given = next((max(1, int(chosen[name])) for name in ("num_concurrent", "num_cpus") if name in chosen), None)
        first, most = (given, given) if given else (pacing.FIRST, pacing.MOST)
        if backend.adaptive_concurrency:
            most = backend.adaptive_config.max_concurrency
        timeout = getattr(client.timeout, "read", client.timeout)
        self._pacing = pacing.Pacing(min(first, most), most, backend.retry_backoff_s, timeout or math.inf)
        pauses = (
            min(backend.retry_backoff_s * 2**at, pacing.LONGEST_PAUSE)
            for at in range(min(backend.max_retries, 999) - 1)
        )
        self._pauses = [*pauses, *further_pauses]
        self._photos = photos
        self._data_url = lru_cache(maxsize=most + pacing.FIRST)(self._encoded)
        # By row: the replies of a call of `replies` that has not returned.
        self.unreturned: dict[int, Reply | None] = {}

    def stream(self, photos: Iterator[list[Instance]], take: Take) -> None:
        with patches.applied(patches.with_running_budget()):
            Dispatcher(self._reply_to, self._pacing, self._pauses, self._note_failure, is_budget_exceeded).run(
                photos, take
            )

    def replies(self, requests: list[Instance], budget: int) -> list[Reply | None]:
        by_photo: dict[ImageId, list[Instance]] = {}
        for request in requests:
            by_photo.setdefault(self._row(request)["image_id"], []).append(request)

        def take(request: Instance, reply: Reply | None) -> list[Instance]:
            self.unreturned[request.args[3]] = reply
            return []

        self.stream(iter(by_photo.values()), take)
        return [self.unreturned.pop(request.args[3]) for request in requests]

    def _row(self, request: Instance) -> Mapping[str, Any]:
        *_, row, task, split = request.args
        return self._backend.task_dict[task][split][row]

    def _reply_to(self, request: Instance) -> Reply:
        assert self._service
        backend, (text, _, settings, *_) = self._backend, request.args
        photo = {"type": "image_url", "image_url": {"url": self._data_url(self._row(request)["image_id"])}}
        messages = [{"role": "user", "content": [photo, {"type": "text", "text": text}]}]
        if own_prompt := getattr(backend, "system_prompt", None):
            messages = backend._apply_system_prompt(messages, own_prompt)
        stock: dict[str, Any] = {"model": backend.model_version, "messages": messages}
        if (thinks := getattr(backend, "enable_thinking_kwarg", None)) is not None:
            stock["extra_body"] = {"chat_template_kwargs": {"enable_thinking": str(thinks).lower() in ("true", "1")}}
        if name_of(backend) == "openai" and any(each in backend.model_version for each in _NEWER_MODELS):
            stock["max_completion_tokens"] = None
        response = self._service.call(self._client.chat.completions.create, settings["max_new_tokens"], **stock)
        if (reply := from_trailer(response.choices[0].message.content or "")) is None:
            raise RuntimeError("the model called a tool, and none was offered")
        self._log_usage(response.usage, reply)
        self._note_temperature()
        return self._until_stop_string(reply)

    def _log_usage(self, usage: Any, reply: Reply) -> None:
        """Where a server counts no tokens, --max_tokens goes by the reply's words, as in the backend."""
        read, made = (usage.prompt_tokens, usage.completion_tokens) if usage else (0, len(reply.text.split()))
        thought = getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", 0)
        log_usage(self._backend.model_version, None, read or 0, made or 0, thought or 0)

    def _note_failure(self, error: Exception, is_final: bool) -> None:
        self.last_failure = str(error) if is_final else self.last_failure
        logger.info(f"A request failed: {error}")

    def _encoded(self, image_id: ImageId) -> str:
        """The photo's own bytes where any server sees in them what our backends do."""
        kind, quality = compression()
        content = self._photos.content(image_id)
        if not kind and (suffix := plain_suffix(content)) and not says_where(content):
            kind = "JPEG" if suffix == ".jpg" else "PNG"
        else:
            kind = kind or "PNG"
            options = {"quality": quality} if kind in ("JPEG", "WEBP") else {}
            self._photos.picture(image_id).save(buffer := io.BytesIO(), kind, **options)
            content = buffer.getvalue()
        return f"data:image/{kind.lower()};base64,{base64.b64encode(content).decode()}"
