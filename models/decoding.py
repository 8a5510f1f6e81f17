"""lmms-eval's generation settings, in transformers' terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from transformers import GenerationConfig

from numhal.errors import NumhalError, some_of

DEFAULT_BUDGET = 1024
_KNOWN = {*GenerationConfig().to_dict(), "seed"}
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "typical_p")
# Stock tasks carry these for one backend or another. They say nothing of decoding.
_FOR_OTHER_BACKENDS = ("image_aspect_ratio", "image_sizes", "modalities")
_NO_BEARING_ON_GREEDY = {
    *_SAMPLING,
    *("num_beams", "length_penalty", "num_return_sequences", "repetition_penalty", "max_new_tokens", "max_length"),
    *("use_cache", "cache_implementation", "transformers_version", "_from_model_config"),
}


@dataclass(frozen=True)
class Decoding:
    stops: tuple[str, ...]
    # Arguments of `generate`.
    options: dict[str, Any]

    @classmethod
    def from_harness(cls, settings: Mapping[str, Any]) -> "Decoding":
        options = {
            key: value for key, value in settings.items() if value is not None and key not in _FOR_OTHER_BACKENDS
        }
        stops = [
            stop
            for key in ("until", "stop_strings", "stop_sequences")
            for stop in _listed(options.pop(key, []))
            if stop
        ]
        budget = options.pop("max_gen_toks", None) or options.get("max_new_tokens", DEFAULT_BUDGET)
        if unknown := options.keys() - _KNOWN:
            raise NumhalError(f"transformers has no generation setting {some_of(sorted(unknown))}")
        if not isinstance(budget, int) or budget < 1:
            raise NumhalError(f"max_new_tokens must be a whole number above 0, not {budget!r}")
        if options.get("num_return_sequences", 1) != 1:
            raise NumhalError("a question has one reply: use --repeats in place of num_return_sequences")
        # As in lmms-eval's own backends, a temperature above 0 means sampling.
        sample = options["temperature"] > 0 if "temperature" in options else options.get("do_sample", False)
        if options.get("do_sample") and not sample:
            raise NumhalError("do_sample needs a temperature above 0: add temperature=1 to --gen_kwargs")
        if "max_length" in options:
            raise NumhalError("max_length counts the photo's tokens too: use max_new_tokens")
        if options.pop("seed", None) is not None and sample:
            raise NumhalError("sampling follows lmms-eval's --seed, and not a seed in the generation settings")
        if not sample:
            options = {key: value for key, value in options.items() if key not in _SAMPLING}
        return cls(tuple(stops), {"num_beams": 1, **options, "do_sample": sample, "max_new_tokens": budget})

    @property
    def budget(self) -> int:
        return self.options["max_new_tokens"]

    def on(self, checkpoint: GenerationConfig) -> dict[str, Any]:
        """The settings in force: these, over those that come with the model."""
        return {**checkpoint.to_diff_dict(), **self.options}

    def is_greedy(self, checkpoint: GenerationConfig) -> bool:
        """Whether each token is simply the likeliest one, after any repetition penalty."""
        settings = self.on(checkpoint)
        return settings["num_beams"] == 1 and not any(
            value
            for key, value in settings.items()
            if (key not in _NO_BEARING_ON_GREEDY and not key.endswith("_token_id")) or key.startswith("forced")
        )

    def cut(self, text: str) -> str:
        """The text before its first stop string."""
        return text[: min((text.index(stop) for stop in self.stops if stop in text), default=None)]


def _listed(value: Any) -> list[str]:
    return list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
