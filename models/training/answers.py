"""The tokens that a model has to generate to give an answer."""

from typing import Any

from numhal.models import plain


def answer_tokens(processor: Any, ends: set[int], answer: str) -> list[int]:
    """The answer as the chat template writes it after a prompt, up to and with the token that ends the turn."""
    tokenizer = processor.tokenizer
    prompt, written = "", answer
    if processor.chat_template:
        asked = plain.conversation(None, "How many?")
        prompt = processor.apply_chat_template(asked, add_generation_prompt=True)
        whole = processor.apply_chat_template(
            [*asked, {"role": "assistant", "content": [{"type": "text", "text": answer}]}]
        )
        # A reasoning model's prompt may open a block that its template leaves out of finished turns.
        if whole.startswith(prompt) and answer in whole[len(prompt) :]:
            written = whole[len(prompt) :].rstrip()
    before, together, alone = tokenizer([prompt, prompt + written, written], add_special_tokens=False)["input_ids"]
    tokens = together[len(before) :] if together[: len(before)] == before else alone
    marks = ends & tokenizer.added_tokens_decoder.keys()
    if last := next((at + 1 for at, token in enumerate(tokens) if token in marks), None):
        return tokens[:last]
    return [*tokens, tokenizer.eos_token_id if tokenizer.eos_token_id in ends or not ends else min(ends)]
