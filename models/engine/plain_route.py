"""Generating on the plain route, which shares nothing."""

from collections.abc import Sequence
from typing import Any

from numhal.models.engine import chat, hf_generate
from numhal.models.engine.queries import Query
from numhal.models.engine.reply_text import PROMPT_END, Generated
from numhal.models.engine.routes import in_batches


def generate(model: Any, processor: Any, queries: Sequence[Query]) -> list[Generated]:
    """Queries with the same settings, in one batch if that changes no reply."""
    tokenizer, decoding = processor.tokenizer, queries[0].decoding
    inputs = chat.model_inputs(processor, [query.load() for query in queries])
    prompts = chat.prompts_of(inputs)
    kinds = hf_generate.batch_kinds(model, tokenizer, decoding, [len(prompt) for prompt in prompts])
    if len(set(kinds)) == 1:
        made = hf_generate.generate(model, tokenizer, inputs, decoding)
        return [Generated(prompt[-PROMPT_END:].tolist(), tokens) for prompt, tokens in zip(prompts, made, strict=True)]
    replies: dict[int, Generated] = {}
    for alike in in_batches(range(len(queries)), kinds.__getitem__, lambda _: len(queries)):
        replies.update(zip(alike, generate(model, processor, [queries[at] for at in alike]), strict=True))
    return [replies[at] for at in range(len(queries))]
