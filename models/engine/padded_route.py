"""Generating on the padded route, which has a row for each question.

Where the model and the settings allow, a row starts from its photo's state, and photos of any sizes share a batch.
Otherwise each row prefills its photo again, beside photos of the same layout.
"""

from collections.abc import Sequence
from functools import partial

import torch
from transformers.image_utils import load_image

from numhal._util.messages import log
from numhal.models.engine import chat, check, hf_generate, masks, resuming, states
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.photo import Photo, ProcessedPrompt
from numhal.models.engine.routes import Routes, in_batches, shared_prefix
from numhal.models.engine.states import State

# A hybrid model's row is small while its reply is short, so this many take the place of one.
HYBRID_ROWS = 4

_ONE_TOKEN = Decoding.from_harness({"max_new_tokens": 1})


class PaddedRoute(Routes):
    # None until it has been tried.
    shares_states: bool | None = None

    def fits(self, route: str, messages: chat.Messages, consequence: str = "") -> bool:
        fits = super().fits(route, messages, consequence)
        if fits and route == "padded" and self.shares_states is None:
            self.shares_states = self._can_share_states(messages)
        return fits

    def _padded(
        self, prompts: Sequence[ProcessedPrompt], decoding: Decoding, size: int, seen: list[torch.Tensor] | None = None
    ) -> list[list[int]]:
        """Replies from the model's own `generate`. `seen` collects the last prompt's logits."""
        self._encode(prompts)
        settings = decoding.on(hf_generate.defaults(self._model, self._tokenizer, decoding))
        starts = self._states(prompts) if self.shares_states and resuming.suits(settings) else {}
        widens = size > 1 and not decoding.is_long and any(map(states.is_recurrent, starts.values()))
        rows = size * HYBRID_ROWS if widens else size
        kinds = hf_generate.batch_kinds(self._model, self._tokenizer, decoding, [each.length for each in prompts])
        places = range(len(prompts))
        replies: dict[int, list[int]] = {}

        def watched(batch: list[int]) -> list[torch.Tensor] | None:
            return seen if batch[-1] == places[-1] else None

        # Questions of one length are read in one pass.
        resumed = [at for at in places if prompts[at].photo in starts]
        resumed.sort(key=lambda at: prompts[at].length - len(starts[prompts[at].photo].tokens))
        for batch in map(sorted, in_batches(resumed, kinds.__getitem__, lambda _: rows)):
            made = self._resume([prompts[at] for at in batch], starts, decoding, watched(batch))
            replies.update(zip(batch, made, strict=True))
        others = [at for at in places if at not in replies]
        for batch in in_batches(others, lambda at: (prompts[at].photo.layout(), kinds[at]), lambda _: size):
            chosen = [prompts[at] for at in batch]
            with self._replaying(chosen):
                made = hf_generate.generate(self._model, self._tokenizer, self._stack(chosen), decoding, watched(batch))
            replies.update(zip(batch, made, strict=True))
        return [replies[at] for at in places]

    def _states(self, prompts: Sequence[ProcessedPrompt]) -> dict[Photo, State]:
        """At the end of each photo whose prompts agree up to there. The photo keeps it for its next questions."""
        by_photo = in_batches(prompts, lambda each: each.photo, lambda _: len(prompts))
        starts = [(alike[0], tokens) for alike in by_photo if (tokens := shared_prefix(self._model, alike))]
        tokens_of = {prompt.photo: tokens for prompt, tokens in starts}
        new = [
            prompt.cut(len(tokens) + 1)
            for prompt, tokens in starts
            if not prompt.photo.state or prompt.photo.state.tokens != tokens
        ]
        for batch in in_batches(new, lambda each: (each.photo.layout(), *tokens_of[each.photo]), self._stack_size):
            with self._replaying(batch):
                for (photo, _), state in zip(batch, resuming.prefill(self._model, self._stack(batch)), strict=True):
                    photo.state = state
        return {photo: photo.state for photo in tokens_of if photo.state}

    def _resume(
        self,
        prompts: Sequence[ProcessedPrompt],
        starts: dict[Photo, State],
        decoding: Decoding,
        seen: list[torch.Tensor] | None,
        idle: int = 0,
    ) -> list[list[int]]:
        rows = [inputs["input_ids"][0].tolist() for _, inputs in prompts]
        own = [starts[photo] for photo, _ in prompts]
        return resuming.generate(self._model, self._tokenizer, own, rows, decoding, seen, idle)

    @torch.inference_mode()
    def _can_share_states(self, messages: chat.Messages) -> bool:
        whole = Photo().prompt(self._processor, messages, "")
        if not shared_prefix(self._model, [whole]) or not states.can_be_joined(self._model.config):
            return False
        # Beside the whole photo, a part of it has fewer tokens in the models where that can happen, and is padded.
        picture = load_image(chat.parts_of(messages, "image")[0])
        part = chat.with_image(messages, picture.crop((0, 0, picture.width, (picture.height + 1) // 2)))
        if fault := check.fault(partial(self._try_sharing, whole), self._model, self._processor, part):
            log.warning(f"this model cannot go on from a photo's state ({fault}), so each question prefills the photo")
        return fault is None

    def _try_sharing(
        self, other: ProcessedPrompt, prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor]
    ) -> list[list[int]]:
        every, (photo, inputs) = [other, *prompts], prompts[-1]
        self._encode(every)
        starts = self._states(every)
        with masks.watching(self._model) as plain, self._replaying(prompts[-1:]):
            hf_generate.generate(self._model, self._tokenizer, inputs, _ONE_TOKEN)
        if mismatch := _mismatch(starts[photo], plain, prompts[-1].length):
            raise NotImplementedError(mismatch)
        return self._resume(every, starts, decoding, seen, idle=1)[1:]


def _mismatch(state: State, plain: masks.AttentionTrace, length: int) -> str | None:
    """How a pass over a whole prompt differs from going on from the state. Rounding could hide that in the logits."""
    start, causal = len(state.tokens), torch.ones(length, length, dtype=torch.bool).tril()
    for mask in {id(each): each for each in plain.masks.values()}.values():
        if (visible := masks.visible_in(mask, length)) is not None:
            wrong = visible.cpu() != causal
            if wrong[start:].any() or wrong[:, start:].any():
                return "its attention mask is not causal from the photo's end on"
    if plain.looks_ahead:
        return "its attention is not causal"
    wanted = state.position.cpu() + torch.arange(length - start)
    if plain.positions is None or not torch.equal(plain.positions[..., start:].cpu(), wanted):
        return "its positions after the photo do not count on from the photo's"
    return None
