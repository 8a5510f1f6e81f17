"""Three routes to the logits of each answer's tokens, with gradients. All give the same, up to rounding."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from numhal.errors import some_of
from numhal.models import connector
from numhal.models.engine import chat, check, hf_generate, patches
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.packing import Prefix, logits_of
from numhal.models.engine.photo import PER_TOKEN, ProcessedPrompt
from numhal.models.engine.routes import Keeper, Routes, in_batches
from numhal.models.training.features import FrozenTower
from numhal.models.training.segments import Segments


class ProcessedExample(NamedTuple):
    prompt: ProcessedPrompt
    answer: list[int]


class TrainingRoutes(Routes):
    _decodes = False

    def __init__(self, model: Any, processor: Any, modules: Sequence[str]) -> None:
        # The user's batch size and accumulation decide how much is run at once.
        super().__init__(model, processor, stacked_tokens=2**62)
        self._modules = modules

    def logits(self, route: str, examples: Sequence[ProcessedExample]) -> torch.Tensor:
        """A row for each token of each example's answer. A photo's examples must adjoin."""
        prompts = [prompt for prompt, _ in examples]
        if route == "packed":
            layers = self._layers
            branches = self._branches(prompts)
            for branch, (_, answer) in zip(branches, examples, strict=True):
                branch.tokens += answer[:-1]
                branch.guessed = len(answer) - 1
            return logits_of(self._model, Segments(branches, layers))
        if route == "padded":
            self._encode(prompts)
        logits: dict[int, torch.Tensor] = {}
        places, size = range(len(prompts)), self._stack_size(prompts[0])
        for batch in in_batches(places, lambda at: prompts[at].photo.layout(), lambda _: size):
            with self._replaying([prompts[at] for at in batch]) if route == "padded" else nullcontext():
                logits.update(zip(batch, self._forward([examples[at] for at in batch]), strict=True))
        return torch.cat([logits[at] for at in places]).float()

    def _trial(self, route: str, messages: chat.Messages) -> check.Trial:
        def force_reply(
            prompts: Sequence[ProcessedPrompt], decoding: Decoding, seen: list[torch.Tensor]
        ) -> list[list[int]]:
            inputs = chat.model_inputs(self._processor, [messages])
            (tokens,) = hf_generate.generate(self._model, self._tokenizer, inputs, decoding)
            logits = self.logits(route, [ProcessedExample(prompt, tokens) for prompt in prompts])[-len(tokens) :]
            self._require_gradients(logits)
            seen.extend(logits.detach())
            return [tokens]

        return force_reply

    def _keeper(self, prefixes: Sequence[Prefix]) -> Keeper:
        def keep(layer: int, keys: torch.Tensor, values: torch.Tensor) -> None:
            for prefix, pair in zip(prefixes, zip(keys.split(1), values.split(1), strict=True), strict=True):
                # Checkpointing runs each layer twice.
                prefix.cache.setdefault(layer, pair)

        return keep

    def _require_gradients(self, logits: torch.Tensor) -> None:
        if not logits.isfinite().all():
            raise ArithmeticError("its logits are not finite")
        if logits.requires_grad:
            logits.mean().backward()
        weights = {name: connector.weights(self._model, [name]).values() for name in self._modules}
        idle = [name for name, own in weights.items() if all(weight.grad is None for weight in own)]
        self._model.zero_grad()
        if idle:
            raise NotImplementedError(f"no gradient reaches {some_of(idle)}")

    @cached_property
    def _tower(self) -> FrozenTower:
        return FrozenTower(self._model, [self._model.get_submodule(name) for name in self._modules])

    def _forward(self, examples: Sequence[ProcessedExample]) -> list[torch.Tensor]:
        lengths = [len(answer) for _, answer in examples]
        if hf_generate.language_model(self._model).config.is_encoder_decoder:
            inputs = self._stack([prompt for prompt, _ in examples])
            inputs["labels"] = pad_sequence([torch.tensor(answer) for _, answer in examples], True, -100)
            logits = self._model(**chat.on_model(self._model, inputs), use_cache=False).logits
            return [each[:length] for each, length in zip(logits, lengths, strict=True)]
        inputs = self._stack([self._answered(*example) for example in examples])
        logits = self._model(**chat.on_model(self._model, inputs), use_cache=False, logits_to_keep=max(lengths)).logits
        return [each[-length:] for each, length in zip(logits, lengths, strict=True)]

    def _answered(self, prompt: ProcessedPrompt, answer: list[int]) -> ProcessedPrompt:
        # PaliGemma's tokens see what follows them unless their type is 1. For other models, 1 is a photo's.
        kind = int(self._model.config.model_type == "paligemma")
        fed = torch.tensor([answer[:-1]], dtype=torch.long)
        added = {"input_ids": fed, "attention_mask": torch.ones_like(fed), "token_type_ids": torch.full_like(fed, kind)}
        inputs = {
            key: torch.cat([each, added.get(key, torch.zeros_like(fed))], 1) if key in PER_TOKEN else each
            for key, each in prompt.inputs.items()
            if key != "labels"
        }
        return prompt._replace(inputs=inputs)


def checkpointed(model: Any) -> AbstractContextManager[None]:
    """Compute the language model's activations again in the backward pass.

    transformers' own checkpointing drops the cache through which questions reach their photo, and needs dropout on.
    """
    config, tower = model.get_decoder().config, model.get_encoder(modality="image")
    frozen = set() if tower is model else set(tower.modules())

    def run(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        attention = config._attn_implementation

        def layer(*arguments: Any) -> Any:
            with patches.attention(config, attention):
                return forward(*arguments, **options)

        return checkpoint(layer, *arguments, use_reentrant=False, preserve_rng_state=False)

    layers = [each for each in model.modules() if isinstance(each, GradientCheckpointingLayer) and each not in frozen]
    return patches.forwards({layer: partial(run, layer.forward) for layer in layers})
