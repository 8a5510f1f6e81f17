"""Getting whole replies from lmms-eval's own backends, past the habits that would spoil a run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from lmms_eval.api.instance import Instance, unwrap_generation_output
from lmms_eval.models.model_utils.usage_metrics import is_budget_exceeded
from loguru import logger

from numhal._util.messages import log
from numhal.errors import NumhalError
from numhal.protocol.generation import FIRST_BUDGET
from numhal.protocol.records import Reply, Stop
from numhal.readers.unfinished import breaks_off
from numhal.runs.reply_rows import reply_of
from numhal.tasks import patches
from numhal.tasks.backends.options import generation_configs, name_of, require_applied, settings_for_configs
from numhal.tasks.backends.services import SERVICES
from numhal.tasks.backends.trailer import from_trailer, with_trailer

_UNUSABLE = {
    "batch_gpt4": "sends a photo as text",
    "srt_api": "ends its server after the first questions",
}
# A text that is cut into tokens again may have a few less than the model made.
_NEARLY = 0.95


class StockBackend:
    def __init__(self, backend: Any, arguments: Mapping[str, Any], generation: Mapping[str, Any]) -> None:
        self._backend, self._name, self._generation = backend, name_of(backend), generation
        if fault := _UNUSABLE.get(self._name):
            raise NumhalError(f"lmms-eval's {self._name} backend {fault}: use --model openai, with a base_url")
        require_applied(backend, arguments, generation)
        self._service = SERVICES[self._name](backend, arguments, generation) if self._name in SERVICES else None
        self.last_failure = ""
        self.refused_temperature = False

    def replies(self, requests: list[Instance], budget: int) -> list[Reply | None]:
        """Each request's reply, or None where it failed."""
        # Copies, since backends change a request's settings, and --use_cache then files its reply under them.
        requests = [
            replace(each, arguments=tuple(_with_budget(part, budget) for part in each.args)) for each in requests
        ]
        with _logged_errors() as errors, patches.applied(self._changes(budget)):
            outputs = list(self._outputs(requests))
        if len(outputs) != len(requests):
            raise NumhalError(f"the backend gave {len(outputs)} replies to {len(requests)} questions")
        self._note_temperature()
        self.last_failure = errors[-1].record["message"] if errors else self.last_failure
        had_trouble = bool(errors) or is_budget_exceeded()
        found = (
            self._reply(each, asked.args[0], budget, had_trouble) for each, asked in zip(outputs, requests, strict=True)
        )
        return [reply and self._until_stop_string(reply) for reply in found]

    def _note_temperature(self) -> None:
        if self._service and "temperature" in self._service.refused and not self.refused_temperature:
            self.refused_temperature = True
            log.warning(f"{self._backend.model_version} takes no temperature, so it samples")

    def _outputs(self, requests: list[Instance]) -> Iterator[Any]:
        if self._name == "claude":
            # After a failure it reads the response that it does not have: within one call, the previous question's.
            for request in requests:
                try:
                    yield from self._backend.generate_until([request])
                except UnboundLocalError:
                    yield None
        else:
            yield from self._backend.generate_until(requests)

    def _reply(self, output: Any, prompt: str, budget: int, had_trouble: bool) -> Reply | None:
        if output is None:
            return None
        text, counts = unwrap_generation_output(output)
        text = (text[0] if isinstance(text, list) else text) or ""
        if whole := from_trailer(text):
            return whole
        # Dozens of backends give an empty text after an exception or past --max_tokens. Else the model said nothing.
        if had_trouble and not text.strip():
            return None
        # Some repeat the prompt.
        stop, tokens = self._stop(text.removeprefix(prompt), getattr(counts, "output_tokens", None), budget)
        if (reply := reply_of(text, stop, tokens)) is None:
            self.last_failure = text
        return reply

    def _stop(self, text: str, reported: int | None, budget: int) -> tuple[Stop, int | None]:
        """Why a reply stopped, from its tokens."""
        if reported and reported < budget:
            return Stop.ENDED, reported
        # The backend's own count is that of its batch's longest reply, and of a thought that it has taken out.
        if reported and (not text.strip() or breaks_off(text)):
            return Stop.BUDGET, reported
        if not callable(tokenizer := getattr(self._backend, "tokenizer", None)):
            return (Stop.BUDGET, reported) if reported and len(text) >= budget else (Stop.UNKNOWN, None)
        tokens = len(tokenizer(text, add_special_tokens=False)["input_ids"])
        return Stop.BUDGET if tokens >= budget * _NEARLY else Stop.UNKNOWN, tokens

    def _until_stop_string(self, reply: Reply) -> Reply:
        """Most backends pass over `until`."""
        until = self._generation.get("until") or []
        ends = [reply.text.find(str(each)) for each in (until if isinstance(until, list) else [until]) if each]
        end = min((each for each in ends if each >= 0), default=None)
        return reply if end is None else reply._replace(text=reply.text[:end], stop=Stop.ENDED)

    def within_context(self, budget: int) -> int:
        """The prompt's length is not known here, so it is left as much room as a first reply."""
        model = getattr(self._backend, "model", None)
        config = getattr(getattr(model, "config", None), "get_text_config", lambda: None)()
        # The second is SGLang's engine.
        context = getattr(config, "max_position_embeddings", None) or getattr(
            getattr(model, "tokenizer_manager", None), "context_len", None
        )
        return min(budget, context - FIRST_BUDGET) if context else budget

    def _changes(self, budget: int) -> Iterator[patches.Change]:
        backend = self._backend
        yield from patches.for_our_prompts(backend, budget)
        for config in generation_configs(backend):
            yield from ((config, key, value) for key, value in settings_for_configs(self._generation).items())
        if self._name.startswith("vllm"):
            calls = (each for each in ("chat", "generate") if hasattr(backend.client, each))
            yield from ((backend.client, each, partial(_vllm_call, getattr(backend.client, each))) for each in calls)
        if self._service:
            yield self._service.interception(budget)


def _with_budget(argument: Any, budget: int) -> Any:
    return {**argument, "max_new_tokens": budget} if isinstance(argument, dict) else argument


def _vllm_call(stock: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    responses = stock(*arguments, **{**options, "use_tqdm": False})
    # Its `chat` may call its `generate`.
    for output in (each.outputs[0] for each in responses if not from_trailer(each.outputs[0].text)):
        reply = reply_of(output.text, output.finish_reason, len(output.token_ids))
        output.text = with_trailer(reply) if reply else "[GENERATION_FAILED]"
    return responses


@contextmanager
def _logged_errors() -> Iterator[list[Any]]:
    errors: list[Any] = []
    sink = logger.add(errors.append, level="ERROR")
    try:
        yield errors
    finally:
        logger.remove(sink)
