"""Random weights in the shapes of real models, for machines that do not have them.

They cost what the real ones cost, but never end a reply and never give a count.
"""

from pathlib import Path

import torch
import transformers

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def save_random(name: str, folder: Path) -> str:
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    if name == "random-smolvlm-256m":
        config = transformers.AutoConfig.from_pretrained(SMOLVLM)
    elif name == "random-llava-7b":
        pixels = transformers.CLIPImageProcessor(size={"shortest_edge": 336}, crop_size={"height": 336, "width": 336})
        template = (
            "USER: <image>\n{{ messages[0]['content'][-1]['text'] }} ASSISTANT:"
            "{% if messages[1] %} {{ messages[1]['content'][0]['text'] }}{% endif %}"
        )
        words = processor.tokenizer
        processor = transformers.LlavaProcessor(pixels, words, 14, "default", template, num_additional_image_tokens=1)
        # LlavaConfig's defaults are LLaVA-1.5-7B's shape.
        config = transformers.LlavaConfig(image_token_index=processor.image_token_id)
        config.text_config.vocab_size = len(words)
    else:
        raise SystemExit(f"there is no {name}: name random-llava-7b or random-smolvlm-256m")
    processor.save_pretrained(folder)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder.resolve())
