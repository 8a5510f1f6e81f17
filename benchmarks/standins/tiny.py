"""Tiny random models of each family, saved with real processors."""

from functools import partial
from importlib.metadata import distribution
from unittest import SkipTest

import tokenizers
import torch
import transformers as hf

from numhal.protocol import binary, compare, count
from numhal.protocol.records import Subject

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}
SQUARE = {"height": 32, "width": 32}


def tokenizer(*special, **named):
    names = Subject("dog", "dogs"), Subject("person", "persons")
    corpus = [count.question(names[0]), binary.question(names[1], 2), compare.choice_question(*names)]
    bytes_first = tokenizers.ByteLevelBPETokenizer()
    bytes_first.train_from_iterator(
        corpus * 2, vocab_size=340, special_tokens=["<pad>", "<s>", "</s>", *special], show_progress=False
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=bytes_first._tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=named,
    )


def template(image):
    return (
        "{% for turn in messages %}{{ 'USER: ' if turn['role'] == 'user' else ' ASSISTANT: ' }}"
        "{% for part in turn['content'] %}"
        f"{{% if part['type'] == 'image' %}}{image}{{% else %}}{{{{ part['text'] }}}}{{% endif %}}"
        "{% endfor %}{% endfor %}{% if add_generation_prompt %} ASSISTANT:{% endif %}"
    )


def real_template(name):
    return distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja").read_text()


def text(words, **more):
    return {**TEXT, "vocab_size": len(words), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, **more}


def llava():
    words = tokenizer(image_token="<image>")
    pixels = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE)
    processor = hf.LlavaProcessor(
        pixels, words, 8, "default", chat_template=template("<image> "), num_additional_image_tokens=1
    )
    vision = {**VISION, "model_type": "clip_vision_model"}
    return processor, hf.LlavaConfig(
        vision_config=vision, text_config=text(words), image_token_index=words.image_token_id
    )


def instructblip(language=None):
    words = tokenizer(image_token="<image>")
    processor = hf.InstructBlipProcessor(hf.BlipImageProcessor(size=SQUARE), tokenizer("<image>"), tokenizer(), 4)
    return processor, hf.InstructBlipConfig(
        vision_config=VISION,
        qformer_config={**text(words), "encoder_hidden_size": 32, "cross_attention_frequency": 1},
        text_config=text(words, **(language or {"model_type": "llama"})),
        num_query_tokens=4,
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )


def instructblip_t5():
    return instructblip(
        {"model_type": "t5", "d_kv": 8, "d_ff": 64, "num_decoder_layers": 2, "decoder_start_token_id": 0}
    )


def smolvlm():
    words = tokenizer("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>")
    pixels = hf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = hf.Idefics3Processor(pixels, words, image_seq_len=4, chat_template=template("<image>"))
    image = words.convert_tokens_to_ids("<image>")
    return processor, hf.Idefics3Config(
        vision_config=VISION, text_config=text(words), image_token_id=image, pad_token_id=0
    )


def _qwen(processor_class, video_class, config_class, vision, **language):
    words = tokenizer("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>")
    pixels = hf.Qwen2VLImageProcessor(patch_size=4, size={"shortest_edge": 256, "longest_edge": 2048})
    marks = template("<|vision_start|><|image_pad|><|vision_end|>")
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1], "partial_rotary_factor": 1.0}
    tokens = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    return processor_class(pixels, words, video_class(), chat_template=marks), config_class(
        text_config=text(words, rope_parameters=rope, **language),
        vision_config={
            "depth": 2,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "patch_size": 4,
            "out_hidden_size": 32,
            **vision,
        },
        **{f"{name}_token_id": words.convert_tokens_to_ids(f"<|{token}|>") for name, token in tokens.items()},
    )


def qwen2_5_vl():
    vision = {"window_size": 16, "fullatt_block_indexes": [1]}
    return _qwen(hf.Qwen2_5_VLProcessor, hf.Qwen2VLVideoProcessor, hf.Qwen2_5_VLConfig, vision)


def qwen3_vl():
    vision = {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    return _qwen(hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, hf.Qwen3VLConfig, vision, head_dim=8)


def recurrent():
    sizes = {
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    }
    language = {"head_dim": 8, "layer_types": ["linear_attention", "full_attention"], **sizes}
    return _qwen(
        hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, hf.Qwen3_5Config, {"num_position_embeddings": 16}, **language
    )


def sliding():
    words = tokenizer(image_token="<soft>", boi_token="<start_of_image>", eoi_token="<eoi>")
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size=SQUARE), words, template("<start_of_image>"), image_seq_length=4
    )
    language = {"head_dim": 8, "sliding_window": 20, "layer_types": ["sliding_attention", "full_attention"]}
    return processor, hf.Gemma3Config(
        text_config=text(words, **language),
        vision_config=VISION,
        mm_tokens_per_image=4,
        **{f"{name}_token_index": getattr(words, f"{name}_token_id") for name in ("image", "boi", "eoi")},
    )


def pixtral():
    """Its tower gives all photos as one sequence, so they cannot be stacked."""
    words = tokenizer("[IMG]", "[IMG_BREAK]", "[IMG_END]")
    pixels = hf.PixtralImageProcessor(size={"longest_edge": 64}, patch_size={"height": 8, "width": 8})
    return hf.PixtralProcessor(pixels, words, patch_size=8, chat_template=template("[IMG]")), hf.LlavaConfig(
        vision_config={**VISION, "model_type": "pixtral", "image_size": 64, "head_dim": 16},
        text_config=text(words),
        image_token_index=words.convert_tokens_to_ids("[IMG]"),
        vision_feature_layer=-1,
        vision_feature_select_strategy="full",
    )


def bidirectional():
    """The photo's tokens see the question, and nothing in the model's inputs gives that away."""
    processor, config = llava()
    config.text_config.is_causal = False
    return processor, config


def paligemma():
    words = tokenizer(image_token="<image>")
    processor = hf.PaliGemmaProcessor(hf.SiglipImageProcessor(size=SQUARE, image_seq_length=16), words)
    return processor, hf.PaliGemmaConfig(
        text_config=text(processor.tokenizer, model_type="gemma", head_dim=8),
        vision_config={**VISION, "vision_use_head": False},
        image_token_index=words.image_token_id,
        projection_dim=32,
        hidden_size=32,
    )


def molmo2():
    """Its photo's tokens all see each other, and go on after the last patch."""
    if not hasattr(hf, "Molmo2Config"):
        raise SkipTest("this version of transformers has no Molmo2")
    marks = "<im_patch>", "<im_col>", "<im_start>", "<low_res_im_start>", "<frame_start>", "<im_end>", "<frame_end>"
    words = tokenizer(*marks, "<im_low>", image_token="<|image|>", video_token="<|video|>")
    pixels = hf.Molmo2ImageProcessor(size=SQUARE, patch_size=4, max_crops=2, overlap_margins=[2, 2])
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    sizes = {"hidden_size": 32, "intermediate_size": 64, "text_hidden_size": 32}
    return hf.Molmo2Processor(pixels, hf.Molmo2VideoProcessor(), words, template("<|image|>")), hf.Molmo2Config(
        text_config=text(words, head_dim=8, additional_vocab_size=0),
        vision_config={**VISION, **heads, "image_size": [32, 32], "patch_size": 4},
        adapter_config={**sizes, **heads, "vision_feature_layer": [1, 0]},
        image_patch_id=words.convert_tokens_to_ids("<im_patch>"),
    )


def shared_keys():
    """Gemma 4, whose last layers attend to the keys and values of earlier ones."""
    marks = {f"{name}_token": f"<{name}>" for name in ("image", "boi", "eoi", "audio", "boa", "eoa")}
    words = tokenizer("<|video|>", **marks)
    pixels = hf.Gemma4ImageProcessor(patch_size=4, max_soft_tokens=70, pooling_kernel_size=2)
    parts = hf.Gemma4AudioFeatureExtractor(), pixels, words, hf.Gemma4VideoProcessor()
    language = {
        "num_hidden_layers": 5,
        "num_kv_shared_layers": 2,
        "layer_types": ["sliding_attention", "full_attention"] + ["sliding_attention"] * 2 + ["full_attention"],
        "sliding_window": 20,
        "head_dim": 8,
        "global_head_dim": 16,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": len(words),
    }
    vision = {"num_key_value_heads": 2, "head_dim": 16, "patch_size": 4, "pooling_kernel_size": 2}
    return hf.Gemma4Processor(*parts, template("<image>")), hf.Gemma4Config(
        text_config=text(words, **language),
        vision_config={**VISION, **vision, "position_embedding_size": 64},
        image_token_id=words.image_token_id,
        tie_word_embeddings=False,
    )


def blip():
    """An encoder reads the question, and its decoder takes no notice of padding."""
    words = tokenizer()
    words.model_input_names = ["input_ids", "attention_mask"]
    language = text(words, sep_token_id=2, encoder_hidden_size=32)
    config = hf.BlipConfig(text_config=language, vision_config=VISION, architectures=["BlipForQuestionAnswering"])
    return hf.BlipProcessor(hf.BlipImageProcessor(size=SQUARE), words), config


def _with_real_template(family, name, turn_start, turn_end):
    """As in Qwen3.5, only the tokenizer knows the token that ends a turn."""
    processor, config = family()
    processor.chat_template = real_template(name)
    processor.tokenizer.add_special_tokens({"eos_token": turn_end})
    processor.tokenizer.add_tokens([turn_start, "<think>", "</think>"], special_tokens=True)
    config.text_config.vocab_size = len(processor.tokenizer)
    return processor, config


_CHAT_ML = "<|im_start|>", "<|im_end|>"
real_qwen2_5_vl = partial(_with_real_template, qwen2_5_vl, "qwen2_5_vl", *_CHAT_ML)
real_qwen3_vl = partial(_with_real_template, qwen3_vl, "qwen3_vl", *_CHAT_ML)
real_qwen3_5 = partial(_with_real_template, recurrent, "qwen3_5_think", *_CHAT_ML)
real_gemma3 = partial(_with_real_template, sliding, "gemma3", "<start_of_turn>", "<end_of_turn>")
# Qwen3.5's own layers cannot be packed.
thinker = partial(_with_real_template, qwen3_vl, "qwen3_5_think", *_CHAT_ML)


def model_class(family):
    return hf.AutoModelForVisualQuestionAnswering if family == "blip" else hf.AutoModelForImageTextToText


def save(family, folder, seed=0):
    processor, config = globals()[family]()
    torch.manual_seed(seed)
    model = model_class(family).from_config(config)
    # The stock initialisation is so small that a reply would hardly depend on the photo or on positions.
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.05 if "embed_tokens" in name else 0.25)
        # And a recurrent state would forget the photo within a token or two.
        if name.endswith("A_log"):
            torch.nn.init.constant_(weight, -4)
    # With many tokens that end a reply, replies end at different lengths.
    model.generation_config.eos_token_id = [2, *range(40, 340, 20)]
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_detector(folder):
    sizes = {
        key: VISION[key] for key in ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    }
    labels = dict(enumerate(["dog", "sofa", "N/A"]))
    torch.manual_seed(0)
    config = hf.YolosConfig(
        **sizes, image_size=[32, 32], num_detection_tokens=6, id2label=labels, initializer_range=0.5
    )
    model = hf.YolosForObjectDetection(config)
    # So that it sees dogs and sofas, and neither "N/A" nor nothing.
    model.class_labels_classifier.layers[-1].bias.data[2:] = -1000
    model.save_pretrained(folder)
    hf.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}).save_pretrained(folder)
    return folder


def only_digits(folder):
    """Make a saved model's replies digits, so that short ones can be read as counts."""
    model, words = hf.AutoModelForImageTextToText.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)
    digits = words.convert_tokens_to_ids(list("0123456789"))
    model.lm_head.weight.data[[at for at in range(len(words)) if at not in digits]] = 0
    model.save_pretrained(folder)
    return folder
