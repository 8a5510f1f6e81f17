"""What goes to a model's service and what comes back, at the client that lmms-eval's backend calls.

The backends keep only a response's text, send what some models refuse, and leave out what the user asked for.
"""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, ClassVar

from numhal.errors import NumhalError
from numhal.protocol.generation import FIRST_BUDGET
from numhal.protocol.records import Reply, Stop
from numhal.runs.reply_rows import is_filtered, reply_of
from numhal.tasks import patches
from numhal.tasks.backends.trailer import with_trailer

Options = dict[str, Any]

_REFUSALS = (400, 403, 422, 451)
_OUT_OF_TOKENS = re.compile(r"could not finish the message|output limit was reached", re.IGNORECASE)
_TOO_LONG = re.compile(r"max_?(?:\w+_?)?tokens|context (?:length|size|window)|max_model_len", re.IGNORECASE)
_OF_THE_CONTEXT = re.compile(r"context|max_model_len|max_total_tokens|inputs", re.IGNORECASE)
_STATED_LIMIT = re.compile(r"(?:at most|equal to|<=|>|\[1,) ?`?(\d{4,6})\b")
# A thought of 16,384 tokens outlasts the clients' ten minutes at under 27 tokens a second.
_LONG_REPLY_SECONDS = 3600
_BUDGET, _BUDGET_NAME, _PENALTY = "budget", "max_tokens", "repetition_penalty"


class Service(ABC):
    # What it applies of --gen_kwargs beyond a temperature and a budget, and of --model_args that the backend lacks.
    settings: ClassVar[tuple[str, ...]] = ()
    arguments: ClassVar[tuple[str, ...]] = ()

    def __init__(self, backend: Any, arguments: Mapping[str, Any], generation: Mapping[str, Any]) -> None:
        self._backend = backend
        self._arguments = arguments
        self.wanted = {key: generation[key] for key in ("temperature", *self.settings) if key in generation}
        # What the requests so far have shown of the service.
        self.refused: set[str] = set()
        self.accepted: set[str] = set()
        self.largest_budget = sys.maxsize

    @abstractmethod
    def interception(self, budget: int) -> patches.Change:
        """What puts it between the backend and its client."""

    @abstractmethod
    def request(self, stock: Options, settings: Options, budget: int | None, refused: set[str]) -> Options:
        """What to send in place of the backend's request."""

    @abstractmethod
    def parts(self, response: Any) -> tuple[str, object, int | None]:
        """A response's text, why it stopped, and its tokens."""

    @abstractmethod
    def response(self, text: str, real: Any) -> Any:
        """All that the backend reads of a response. A refused request has no real one."""

    def call(self, send: Callable[..., Any], budget: int, **stock: Any) -> Any:
        attempts = _Attempts(self, stock, budget)
        while attempts.result is None:
            with attempts.next() as request:
                attempts.take(send(**request))
        return attempts.result

    async def _call_async(self, send: Callable[..., Any], budget: int, **stock: Any) -> Any:
        attempts = _Attempts(self, stock, budget)
        while attempts.result is None:
            with attempts.next() as request:
                attempts.take(await send(**request))
        return attempts.result


class _Attempts:
    """One question, sent again without whatever the service refuses in it and the protocol can do without."""

    def __init__(self, service: Service, stock: Options, budget: int) -> None:
        self._service, self._stock = service, stock
        self._budget: int | None = min(budget, service.largest_budget)
        self._refused = set(service.refused)
        # Left out on a guess, which later requests do not follow.
        self._guessed: set[str] = set()
        self.result: Any = None

    @contextmanager
    def next(self) -> Iterator[Options]:
        settings = {key: value for key, value in self._service.wanted.items() if key not in self._refused}
        try:
            yield self._service.request(self._stock, settings, self._budget, self._refused)
        except Exception as error:
            if getattr(error, "status_code", getattr(error, "code", None)) not in _REFUSALS:
                raise
            # The error's own text may leave out its code.
            refusal = f"{error} {getattr(error, 'body', '')}"
            if is_filtered(refusal):
                self._finish(Reply("", Stop.BLOCKED))
            elif _OUT_OF_TOKENS.search(refusal):
                self._finish(Reply("", Stop.BUDGET, self._budget))
            elif not self._give_way(refusal, settings):
                raise

    def take(self, response: Any) -> None:
        text, reason, tokens = self._service.parts(response)
        if reason == "tool_calls":
            self.result = response
            return
        if (reply := reply_of(text, reason, tokens)) is None:
            # The backend then backs off and tries again, as after any other failure.
            raise RuntimeError(f"the service gave an error in place of a reply: {text[:200] or reason}")
        # Some servers give no reason, or always the same. A short reply may well end on its last token.
        is_full = tokens and self._budget and tokens >= self._budget
        if is_full and (reply.stop is Stop.UNKNOWN or (reply.stop is Stop.ENDED and (tokens or 0) >= FIRST_BUDGET)):
            reply = reply._replace(stop=Stop.BUDGET)
        self._service.refused |= self._refused - self._guessed - {_BUDGET}
        self._service.accepted |= self._service.wanted.keys() - self._refused
        self._finish(reply, response)

    def _finish(self, reply: Reply, real: Any = None) -> None:
        self.result = self._service.response(with_trailer(reply), real)

    def _give_way(self, refusal: str, settings: Options) -> bool:
        # A penalty of 1 is ours: it undoes a checkpoint's on servers that know the option.
        has_our_penalty = settings.get(_PENALTY) == 1
        named = {
            _PENALTY: has_our_penalty and _PENALTY in refusal,
            "temperature": "temperature" in settings and "temperature" in refusal,
            _BUDGET_NAME: re.search(r"use\W+max_completion_tokens", refusal, re.IGNORECASE),
            _BUDGET: (self._budget or 0) >= FIRST_BUDGET and _TOO_LONG.search(refusal),
        }
        # Not every refusal names its cause.
        likely = {
            _PENALTY: has_our_penalty and _PENALTY not in self._service.accepted,
            _BUDGET: (self._budget or 0) > FIRST_BUDGET,
        }
        causes = (cause for each in (named, likely) for cause in each if each[cause] and cause not in self._refused)
        if (cause := next(causes, None)) is None:
            return False
        self._refused.add(cause)
        self._guessed |= set() if named.get(cause) else {cause}
        if cause == _BUDGET:
            self._lower_budget(refusal)
        return True

    def _lower_budget(self, refusal: str) -> None:
        """To the limit that the refusal states. A context's room depends on the prompt, and is left to the server."""
        stated = [n for n in map(int, _STATED_LIMIT.findall(refusal)) if n < (self._budget or 0)]
        self._budget = None if _OF_THE_CONTEXT.search(refusal) else max(stated, default=None)
        self._service.largest_budget = self._budget or self._service.largest_budget


def _patience(budget: int | None) -> Options:
    return {"timeout": _LONG_REPLY_SECONDS} if budget is None or budget > FIRST_BUDGET else {}


class LiteLLM(Service):
    settings: ClassVar[tuple[str, ...]] = ("top_p", "seed", "presence_penalty", "frequency_penalty", "reasoning_effort")
    arguments: ClassVar[tuple[str, ...]] = ("system_prompt",)

    def interception(self, budget: int) -> patches.Change:
        completions = self._backend.client.chat.completions
        return completions, "create", partial(self.call, completions.create, budget)

    def request(self, stock: Options, settings: Options, budget: int | None, refused: set[str]) -> Options:
        # The backend takes any model with o1, o3, o4 or gpt-5 in its name for one of OpenAI's, and picks its effort.
        request: Options = {
            key: stock[key] for key in ("model", "messages", "tools", "tool_choice", "extra_body") if key in stock
        }
        if (system := self._arguments.get("system_prompt")) and request["messages"][0]["role"] != "system":
            request["messages"] = [{"role": "system", "content": system}, *request["messages"]]
        if budget:
            is_newer = _BUDGET_NAME in refused or "max_completion_tokens" in stock
            request["max_completion_tokens" if is_newer else "max_tokens"] = budget
        return request | settings | _patience(budget)

    def parts(self, response: Any) -> tuple[str, object, int | None]:
        # Gateways put an error in a response with the status 200.
        choice = response.choices[0] if response.choices else None
        if (error := getattr(response, "error", None) or getattr(choice, "error", None)) or not choice:
            return str(error or "no choices"), "error", None
        text, refusal = getattr(choice.message, "content", None), getattr(choice.message, "refusal", None)
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        reason = "refusal" if refusal and not text else choice.finish_reason
        return text or refusal or "", reason, getattr(getattr(response, "usage", None), "completion_tokens", None)

    def response(self, text: str, real: Any) -> Any:
        choice = SimpleNamespace(message=SimpleNamespace(content=text), finish_reason="stop")
        return SimpleNamespace(choices=[choice], usage=getattr(real, "usage", None))


class OpenAI(LiteLLM):
    _OF_OPEN_SERVERS = ("top_k", "min_p", _PENALTY)
    settings = (*LiteLLM.settings, *_OF_OPEN_SERVERS)
    arguments = (*LiteLLM.arguments, "enable_thinking")

    def request(self, stock: Options, settings: Options, budget: int | None, refused: set[str]) -> Options:
        request = super().request(stock, settings, budget, refused)
        body = {key: request.pop(key) for key in self._OF_OPEN_SERVERS if key in request}
        if "enable_thinking" in self._arguments:
            body["chat_template_kwargs"] = {"enable_thinking": self._arguments["enable_thinking"]}
        return request | {"extra_body": request.get("extra_body", {}) | body}


class AsyncOpenAI(OpenAI):
    """The backend sends requests itself only with an MCP server."""

    def interception(self, budget: int) -> patches.Change:
        # Each call has an event loop of its own, and a connection kept from the last one sends a request twice.
        client = self._backend.client.with_options(default_headers={"Connection": "close"})
        client.chat.completions.create = partial(self._call_async, client.chat.completions.create, budget)
        return self._backend, "client", client


class Claude(Service):
    settings = ("top_p", "top_k")

    @cached_property
    def _client(self) -> Any:
        try:
            import anthropic
        except ImportError:
            raise NumhalError("the claude backend needs Anthropic's client: pip install anthropic") from None
        return anthropic.Anthropic()

    def interception(self, budget: int) -> patches.Change:
        messages = SimpleNamespace(create=partial(self.call, self._client.messages.create, budget))
        library = SimpleNamespace(Anthropic=lambda: SimpleNamespace(messages=messages))
        return patches.with_anthropic_client(self._backend, library)

    def request(self, stock: Options, settings: Options, budget: int | None, refused: set[str]) -> Options:
        request = {key: stock[key] for key in ("model", "messages", "system") if stock[key]}
        # Newer clients have no argument for the settings, and refuse a large budget unless told how long to wait.
        return request | {"max_tokens": budget or FIRST_BUDGET, "extra_body": settings} | _patience(budget)

    def parts(self, response: Any) -> tuple[str, object, int | None]:
        text = "".join(block.text for block in response.content or () if block.type == "text")
        return text, response.stop_reason, response.usage.output_tokens

    def response(self, text: str, real: Any) -> Any:
        return SimpleNamespace(content=[SimpleNamespace(text=text)], usage=getattr(real, "usage", None))


class Gemini(Service):
    settings = ("top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")

    def interception(self, budget: int) -> patches.Change:
        models = self._backend.client.models
        return models, "generate_content", partial(self.call, models.generate_content, budget)

    def request(self, stock: Options, settings: Options, budget: int | None, refused: set[str]) -> Options:
        changes = {"temperature": None, **settings, "max_output_tokens": budget}
        return stock | {"config": stock["config"].model_copy(update=changes)}

    def parts(self, response: Any) -> tuple[str, object, int | None]:
        if not response.candidates:
            return "", "blocked" if getattr(response.prompt_feedback, "block_reason", None) else "error", None
        counts = (getattr(response.usage_metadata, f"{each}_token_count", 0) for each in ("candidates", "thoughts"))
        return response.text or "", response.candidates[0].finish_reason, sum(filter(None, counts)) or None

    def response(self, text: str, real: Any) -> Any:
        return SimpleNamespace(text=text, usage_metadata=getattr(real, "usage_metadata", None))


# By the name of the backend's module.
SERVICES: dict[str, type[Service]] = {
    "openai": OpenAI,
    "async_openai": AsyncOpenAI,
    "gpt4v": OpenAI,
    "litellm": LiteLLM,
    "claude": Claude,
    "gemini": Gemini,
}
