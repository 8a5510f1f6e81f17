"""The plain path: transformers' own processor and `generate`, for each question anew. It defines the right answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import BatchFeature, StoppingCriteria, StoppingCriteriaList

from numhal.errors import NumhalError
from numhal.models.decoding import Decoding

# Turns of a conversation, in transformers' chat format.
Messages = list[dict[str, Any]]


def conversation(picture: Any, question: str) -> Messages:
    return [{"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": question}]}]


def parts_of(messages: Messages, kind: str) -> list[Any]:
    return [part[kind] for turn in messages for part in turn["content"] if part["type"] == kind]


def model_inputs(processor: Any, conversations: Sequence[Messages]) -> BatchFeature:
    if processor.chat_template:
        return processor.apply_chat_template(
            list(conversations),
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )
    # InstructBLIP and other models without a template take one photo and the bare text.
    images = [parts_of(messages, "image") for messages in conversations]
    if any(len(each) != 1 for each in images):
        raise NumhalError("this model has no chat template, and so takes exactly one image with each question")
    texts = ["\n".join(parts_of(messages, "text")) for messages in conversations]
    return processor(images=[each[0] for each in images], text=texts, padding=True, return_tensors="pt")


def on_model(model: Any, inputs: Mapping[str, Any]) -> BatchFeature:
    return BatchFeature(dict(inputs)).to(device=model.device, dtype=model.dtype)


def reply_text(tokenizer: Any, tokens: Sequence[int], decoding: Decoding) -> str:
    return decoding.cut(tokenizer.decode(tokens, skip_special_tokens=True))


def has_stopped(tokenizer: Any, tokens: Sequence[int], decoding: Decoding) -> bool:
    if not decoding.stops:
        return False
    # A token has at least one byte, so this many of the last ones hold any stop string that has just ended.
    longest = max(len(stop.encode()) for stop in decoding.stops)
    tail = tokenizer.decode(tokens[-longest - 1 :], skip_special_tokens=True)
    return decoding.cut(tail) != tail


def end_tokens(model: Any, decoding: Decoding) -> set[int]:
    ends = decoding.options.get("eos_token_id", language_model(model).generation_config.eos_token_id)
    return {ends} if isinstance(ends, int) else set(ends or ())


def language_model(model: Any) -> Any:
    """The part whose `generate` does the work: InstructBLIP's own only calls its language model's."""
    inner = getattr(model, "language_model", None)
    return inner if hasattr(inner, "generate") else model


class _StopStrings(StoppingCriteria):
    def __init__(self, tokenizer: Any, decoding: Decoding, start: int) -> None:
        self._tokenizer, self._decoding, self._start = tokenizer, decoding, start

    def __call__(self, input_ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        stopped = [has_stopped(self._tokenizer, row, self._decoding) for row in input_ids[:, self._start :].tolist()]
        return torch.tensor(stopped, device=input_ids.device)


@torch.inference_mode()
def generate(
    model: Any, tokenizer: Any, inputs: Mapping[str, Any], decoding: Decoding, seen: list[torch.Tensor] | None = None
) -> list[list[int]]:
    """Each row's new tokens, up to and with the one that ended it. `seen` collects the last row's logits."""
    start = 1 if language_model(model).config.is_encoder_decoder else inputs["input_ids"].shape[1]
    stop_strings = _StopStrings(tokenizer, decoding, start)
    output = model.generate(
        **on_model(model, inputs),
        **{"pad_token_id": tokenizer.pad_token_id, **decoding.options},
        stopping_criteria=StoppingCriteriaList([stop_strings] if decoding.stops else []),
        return_dict_in_generate=True,
        output_logits=seen is not None,
    )
    if seen is not None:
        seen[:] = [step[-1] for step in output.logits]
    ends = end_tokens(model, decoding)
    rows = output.sequences[:, start:].tolist()
    return [row[: next((at + 1 for at, token in enumerate(row) if token in ends), None)] for row in rows]


class Call(Exception):
    """A module's call, thrown to end the pass that made it."""

    def __init__(self, arguments: tuple[Any, ...], options: dict[str, Any], output: Any) -> None:
        self.arguments, self.options, self.output = arguments, options, output


def run_until(module: Any, model: Any, inputs: Mapping[str, Any], **options: Any) -> Call:
    """Start `generate`, which knows how each model wants its inputs, and stop once `module` has run."""

    def stop(_: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], output: Any) -> None:
        raise Call(arguments, keywords, output)

    settings = {"max_new_tokens": 1, "do_sample": False, "num_beams": 1, "cache_implementation": None, **options}
    with module.register_forward_hook(stop, with_kwargs=True):
        try:
            model.generate(**on_model(model, inputs), **settings)
        except Call as call:
            return call.with_traceback(None)
    raise NotImplementedError(f"it never calls its {type(module).__name__}")


def is_out_of_memory(error: BaseException) -> bool:
    on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
    return on_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)
