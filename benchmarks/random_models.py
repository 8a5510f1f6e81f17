"""Random weights in the shapes of real models, for machines that do not have them.

They cost what the real ones cost, but never end a reply and never give a count. Only SmolVLM's needs the Hub.
"""

import copy
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import tokenizers
import torch
import transformers as hf

from numhal.protocol import binary, compare, count
from numhal.protocol.records import Subject
from numhal.readers.vocabulary import SYNONYMS

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SUBJECTS = [Subject(name, f"{name}s") for name in SYNONYMS]

# Makes a processor and a config.
Shape = Callable[[], tuple[Any, Any]]

_LLAVA_TEMPLATE = (
    "USER: <image>\n{{ messages[0]['content'][-1]['text'] }} ASSISTANT:"
    "{% if messages[1] %} {{ messages[1]['content'][0]['text'] }}{% endif %}"
)
_QWEN_TEMPLATE = (
    "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>{{ messages[0]['content'][-1]['text'] }}<|im_end|>\n"
    "<|im_start|>assistant{{ '\\n' }}THOUGHT"
    "{% if messages[1] %}{{ messages[1]['content'][0]['text'] }}<|im_end|>{% endif %}"
)
_QWEN_MARKS = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
_NARROW = {"hidden_size": 32, "intermediate_size": 64}
_TINY_TEXT = {**_NARROW, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 1200}


def tokenizer(size: int, end: str, marks: Sequence[str]) -> Any:
    """Like a real one, it has a token for each word of the benchmark's questions. Its special tokens come first."""
    forms = compare.open_question, compare.choice_question
    corpus = [f"{count.question(each)} {binary.question(each, 2)}" for each in SUBJECTS]
    corpus += [form(each, each) for each in SUBJECTS for form in forms] + ["USER: ASSISTANT:\nuser\nassistant\n\n\n"]
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(corpus, size, 1, show_progress=False, special_tokens=["<pad>", end, *marks])
    saved = json.loads(learner.to_str())
    known = saved["model"]["vocab"]
    # So that every token which the model writes shows in a reply's text.
    nonsense = ("Ġq" + "".join(letters) for letters in product(ascii_lowercase, repeat=4))
    known |= {word: at for at, word in enumerate(islice(nonsense, size - len(known)), len(known))}
    whole = tokenizers.Tokenizer.from_str(json.dumps(saved))
    return hf.PreTrainedTokenizerFast(tokenizer_object=whole, pad_token="<pad>", eos_token=end, padding_side="left")


def _ends(words: Any) -> dict[str, Any]:
    return {"bos_token_id": None, "pad_token_id": words.pad_token_id, "eos_token_id": words.eos_token_id}


def llava_7b(tiny: bool = False) -> tuple[Any, Any]:
    # The defaults of LlavaConfig and LlamaConfig are the rest of LLaVA-1.5-7B's shape.
    text = _TINY_TEXT if tiny else {"vocab_size": 32064, "max_position_embeddings": 4096}
    side = 56 if tiny else 336
    vision = {**_NARROW, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": side, "patch_size": 14}
    words = tokenizer(text["vocab_size"], "</s>", ["<image>"])
    pixels = hf.CLIPImageProcessor(size={"shortest_edge": side}, crop_size={"height": side, "width": side})
    processor = hf.LlavaProcessor(pixels, words, 14, "default", _LLAVA_TEMPLATE, num_additional_image_tokens=1)
    return processor, hf.LlavaConfig(
        text_config={"model_type": "llama", **text, **_ends(words)},
        vision_config={"model_type": "clip_vision_model", **vision} if tiny else None,
        image_token_index=processor.image_token_id,
    )


def qwen3_vl_8b(tiny: bool = False) -> tuple[Any, Any]:
    text = {"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 36, "vocab_size": 151936}
    text |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128}
    rope = {"rope_theta": 5e6, "mrope_section": [24, 20, 20]}
    # Its tower is the config's default.
    vision: dict[str, Any] = {}
    if tiny:
        text, rope = {**_TINY_TEXT, "head_dim": 16}, {"rope_theta": 100.0, "mrope_section": [4, 2, 2]}
        vision = {**_NARROW, "depth": 2, "num_heads": 2, "deepstack_visual_indexes": [0]}
    return _qwen(hf.Qwen3VLConfig, text, rope, vision, "", 2**12 if tiny else 2**24)


def qwen3_5_0_8b(part: int = 1) -> tuple[Any, Any]:
    """A part has that share of the layers, the tower's layers and the vocabulary, and so the whole's proportions."""
    text = {"hidden_size": 1024, "intermediate_size": 3584, "num_hidden_layers": 24 // part}
    text |= {"num_attention_heads": 8, "num_key_value_heads": 2, "linear_num_value_heads": 16}
    text |= {"vocab_size": 248320 // part, "tie_word_embeddings": True}
    rope = {"rope_theta": 1e7, "mrope_section": [11, 11, 10], "partial_rotary_factor": 0.25}
    vision = {"depth": 12 // part, "hidden_size": 768, "intermediate_size": 3072, "num_heads": 12}
    kind = partial(hf.Qwen3_5Config, tie_word_embeddings=True)
    return _qwen(kind, text, rope, vision, "<think>\n\n</think>\n\n", 2**24)


def _qwen(
    kind: Any, text: dict[str, Any], rope: dict[str, Any], vision: dict[str, Any], thought: str, most_pixels: int
) -> tuple[Any, Any]:
    marks = {f"{name}_token_id": f"<|{token}|>" for name, token in _QWEN_MARKS.items()}
    words = tokenizer(text["vocab_size"], "<|im_end|>", ["<|im_start|>", "<think>", "</think>", *marks.values()])
    size = {"shortest_edge": min(2**16, most_pixels), "longest_edge": most_pixels}
    pixels = hf.Qwen2VLImageProcessor(patch_size=16, size=size, image_mean=[0.5] * 3, image_std=[0.5] * 3)
    template = _QWEN_TEMPLATE.replace("THOUGHT", f"{{{{ {thought!r} }}}}")
    return hf.Qwen3VLProcessor(pixels, words, hf.Qwen3VLVideoProcessor(), chat_template=template), kind(
        text_config={**text, **_ends(words), "rope_parameters": {"rope_type": "default", **rope}},
        vision_config={**vision, "out_hidden_size": text["hidden_size"]},
        **{name: words.convert_tokens_to_ids(token) for name, token in marks.items()},
    )


def smolvlm_256m() -> tuple[Any, Any]:
    return hf.AutoProcessor.from_pretrained(SMOLVLM), hf.AutoConfig.from_pretrained(SMOLVLM)


SHAPES: dict[str, Shape] = {
    "random-llava-7b": llava_7b,
    "random-qwen3-vl-8b": qwen3_vl_8b,
    "random-qwen3.5-0.8b": qwen3_5_0_8b,
    "random-qwen3.5-0.8b-third": partial(qwen3_5_0_8b, 3),
    "random-qwen3.5-0.8b-sixth": partial(qwen3_5_0_8b, 6),
    "random-smolvlm-256m": smolvlm_256m,
}


def random_model(config: Any, dtype: torch.dtype, device: str) -> Any:
    """The weights are drawn on the device, which takes a GPU seconds and a CPU minutes."""
    torch.manual_seed(0)
    with torch.device(device):
        # transformers writes the dtype into the config that it is given.
        return hf.AutoModelForImageTextToText.from_config(copy.deepcopy(config), dtype=dtype).eval()


def save_random(name: str, folder: Path) -> str:
    if name not in SHAPES:
        raise SystemExit(f"there is no {name}: name one of {', '.join(SHAPES)}")
    processor, config = SHAPES[name]()
    processor.save_pretrained(folder)
    random_model(config, torch.bfloat16, "cuda" if torch.cuda.is_available() else "cpu").save_pretrained(folder)
    return str(folder.resolve())
