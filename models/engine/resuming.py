"""Prefilling a photo once, and having `generate` go on from its state for each question."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from numhal.models.engine import chat, delta_rule, hf_generate, states
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.hooks import run_until
from numhal.models.engine.live_rows import only_live_rows
from numhal.models.engine.photo import PER_TOKEN
from numhal.models.engine.routes import cache_name, in_batches
from numhal.models.engine.states import State
from numhal.models.engine.vision import ONE_STEP

# These only choose a token from the logits, or end a reply. Others may bring a cache or a loop of their own.
_LEAVE_THE_CACHE_ALONE = {
    *("do_sample", "temperature", "top_p", "top_k", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"),
    *("repetition_penalty", "no_repeat_ngram_size", "suppress_tokens", "begin_suppress_tokens", "bad_words_ids"),
    *("max_new_tokens", "max_length", "min_new_tokens", "min_length", "length_penalty", "num_return_sequences"),
    *("num_beams", "use_cache", "transformers_version", "_from_model_config"),
}


def suits(settings: Mapping[str, Any]) -> bool:
    others = {key for key, value in settings.items() if value and not key.endswith("_token_id")}
    return settings["num_beams"] == 1 and settings.get("use_cache") is not False and others <= _LEAVE_THE_CACHE_ALONE


def prefill(model: Any, inputs: Mapping[str, Any]) -> list[State]:
    """The state before each row's last token, which is there so that the model works out its position."""
    given: dict[str, Any] = {}

    def without_last(_: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given.update(options)
        by_token = {key: options.get(key) for key in (*PER_TOKEN, "position_ids")}
        return arguments, options | {key: each[..., :-1] for key, each in by_token.items() if each is not None}

    with model.register_forward_pre_hook(without_last, with_kwargs=True), delta_rule.for_cpu(model):
        start = partial(model.generate, **chat.on_model(model, inputs), **ONE_STEP)
        run_until(model.get_decoder(), partial(start, use_cache=True, prefill_chunk_size=None))
    return states.split(given[cache_name(model)], inputs["input_ids"][:, :-1].tolist(), given["position_ids"][..., -1:])


def generate(
    model: Any,
    tokenizer: Any,
    starts: Sequence[State],
    prompts: Sequence[list[int]],
    decoding: Decoding,
    seen: list[torch.Tensor] | None = None,
    idle: int = 0,
) -> list[list[int]]:
    """The reply to each prompt, from the state of its first tokens. The first `idle` replies are not wanted."""
    ends = hf_generate.end_tokens(model, tokenizer, decoding)
    with delta_rule.for_cpu(model):
        inputs = _inputs(model, _before_last_tokens(model, starts, prompts), prompts, tokenizer.pad_token_id)
        with only_live_rows(model, inputs[cache_name(model)], ends, idle):
            return hf_generate.generate(model, tokenizer, inputs, decoding, seen)


def _before_last_tokens(model: Any, starts: Sequence[State], prompts: Sequence[list[int]]) -> list[State]:
    """Only questions of one length share a pass, since padding between photo and question would enter the state."""
    lengths = [len(prompt) - 1 - len(start.tokens) for start, prompt in zip(starts, prompts, strict=True)]
    read = dict(enumerate(starts))
    for batch in in_batches([at for at in read if lengths[at]], lengths.__getitem__, lambda _: len(starts)):
        rows, length = [prompts[at][:-1] for at in batch], lengths[batch[0]]
        inputs = _inputs(model, [starts[at] for at in batch], rows, 0)
        inputs["input_ids"] = inputs["input_ids"][:, -length:]
        run_until(model.get_decoder(), partial(model, **inputs, use_cache=True))
        after = states.split(inputs[cache_name(model)], rows, inputs["position_ids"][..., -1:] + 1)
        read.update(zip(batch, after, strict=True))
    return list(read.values())


def _inputs(model: Any, starts: Sequence[State], rows: Sequence[list[int]], pad_token: int) -> dict[str, Any]:
    """For rows that each go on from their state by the same number of tokens."""
    tokens = [torch.tensor(row) for row in rows]
    steps = torch.arange(len(rows[0]) - len(starts[0].tokens), device=model.device)
    return {
        "input_ids": pad_sequence(tokens, True, pad_token, "left").to(model.device),
        "attention_mask": pad_sequence(list(map(torch.ones_like, tokens)), True, 0, "left").to(model.device),
        "position_ids": torch.cat([each.position for each in starts], -2) + steps,
        cache_name(model): states.joined(model.config, starts),
    }
