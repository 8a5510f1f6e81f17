"""The start-up check in half precision, where rounding hides a small fault in the logits."""

from functools import partial

import pytest
import torch
from tiny_runs import ASKED, conversation, loaded, queries, spy, texts
from torch.nn.attention.flex_attention import create_block_mask
from transformers import AutoModelForImageTextToText

from numhal.errors import NumhalError
from numhal.models import connector
from numhal.models.backend import NumhalHF
from numhal.models.engine import chat, check, cpu, masks, paged_attention, routes
from numhal.models.engine.engine import Engine
from numhal.models.training.features import FeatureCache
from numhal.models.training.trainable import TrainableModel
from standins import tiny


def in_bfloat16(folder):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="bfloat16").to(tiny.DEVICE)
    # Attention now moves the logits as little as one token among a real photo's hundreds does.
    for name, weight in model.get_decoder().named_parameters():
        if "o_proj" in name or "attn_out" in name:
            weight.data /= 100
    return model, loaded(folder)[1]


def routes_taken(model, processor):
    """By evaluation, and by training."""
    answering = Engine(model, processor, True, None)
    answering.answer(queries(ASKED[:1]))
    sample = conversation(0, "How many?")
    trainable = TrainableModel(model, processor, connector.find_modules(model), FeatureCache(1), sample, True)
    return next(route for route, usable in answering.usable.items() if usable), trainable.route


def packed_distance(model, processor):
    route = partial(Engine(model, processor, True, None)._routes.generate, "packed")
    with torch.inference_mode():
        return check.compare(route, model, processor, conversation(*ASKED[0])).distance


def test_a_prefix_that_ends_inside_the_photo_is_caught(tiny_model, monkeypatch, capsys):
    model, processor = in_bfloat16(tiny_model("molmo2"))
    assert routes_taken(model, processor) == ("packed", "packed")
    monkeypatch.setattr(
        routes,
        "_photo_places",
        lambda _, inputs: (inputs["input_ids"][0] == model.config.image_token_id).nonzero(),
    )
    assert packed_distance(model, processor) < check.TOLERANCE[torch.bfloat16] / 2
    assert routes_taken(model, processor) == ("padded", "padded")
    assert capsys.readouterr().err.count("mask is not causal from the photo's end on") >= 2


@pytest.mark.parametrize(
    ("family", "fault"), [("qwen3_vl", "positions"), ("sliding", "mask"), ("bidirectional", "causal")]
)
def test_other_small_faults_are_caught(family, fault, tiny_model, monkeypatch, capsys):
    model, processor = in_bfloat16(tiny_model(family))
    positions, layers = routes.start_positions, routes.attention_layers(model)
    if fault == "positions":
        monkeypatch.setattr(routes, "start_positions", lambda *job: [each + 1 for each in positions(*job)])
    if fault == "mask":
        monkeypatch.setattr(routes, "attention_layers", lambda _: [layers[0]._replace(window=21), layers[1]])
    answering = Engine(model, processor, True, None)
    answering.answer(queries(ASKED[:1]))
    assert answering.usable == {"packed": False, "padded": True}
    assert fault in capsys.readouterr().err.partition("the packed route does not fit")[2]


@pytest.mark.parametrize("family", ["molmo2", "sliding", "shared_keys"])
def test_eager_attentions_masks_raise_no_false_alarm(family, tiny_model):
    model, processor = in_bfloat16(tiny_model(family))
    model.set_attn_implementation("eager")
    assert routes_taken(model, processor) == ("packed", "packed")


@pytest.mark.skipif(not cpu.has_bfloat16(), reason="this CPU has no bfloat16")
def test_a_real_model_raises_no_false_alarm():
    answering = NumhalHF("HuggingFaceTB/SmolVLM-256M-Instruct", dtype="bfloat16", do_image_splitting=False).engine
    answering.answer(queries(ASKED[:1], max_new_tokens=1))
    assert answering.usable == {"packed": True}


def test_flex_attentions_mask_is_read():
    mask = create_block_mask(lambda _, __, row, column: row + 1 >= column, 1, 1, 5, 5, "cpu")
    assert torch.equal(masks.visible_in(mask, 5), torch.ones(5, 5, dtype=torch.bool).tril(1))


@pytest.mark.parametrize(
    ("message", "is_memory"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: out of memory", True),
        ("MPS backend out of memory (MPS allocated: 17.00 GB)", True),
        ("Invalid buffer size: 38.00 GB", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("HIP error: hipErrorOutOfMemory", True),
        ("UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", True),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes", True),
        ("std::bad_alloc", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_running_out_of_memory_is_no_fault_of_a_route(message, is_memory, tiny_model):
    def route(*_):
        raise RuntimeError(message)

    trial = partial(check.fault, route, *loaded(tiny_model("llava")), conversation(*ASKED[0]))
    if is_memory:
        with pytest.raises(RuntimeError):
            trial()
    else:
        assert trial() == message


def test_a_first_reply_of_one_token_does_not_let_a_wrong_decoding_step_pass(tiny_model, monkeypatch):
    model, processor = loaded(tiny_model("llava"))
    inputs = chat.model_inputs(processor, [conversation(0, "How")]).to(model.device)
    first = int(model.generate(**inputs, max_new_tokens=1, do_sample=False)[0, -1])
    monkeypatch.setattr(model.generation_config, "eos_token_id", first)
    right = paged_attention.with_log_sums
    monkeypatch.setattr(paged_attention, "with_log_sums", lambda *given: (right(*given)[0] * 0, right(*given)[1]))
    asked, fast = queries([(0, "How"), *ASKED[:4]]), Engine(model, processor, True, None)
    assert texts(fast, asked) == texts(Engine(model, processor, False, 1), asked) and not fast.usable["packed"]


def test_an_overflow_ends_the_run(tiny_model):
    model, processor = loaded(tiny_model("llava"))
    answering = Engine(model, processor, True, None)
    answering.answer(queries(ASKED[:1]))
    spoilt = model.get_output_embeddings().register_forward_hook(lambda *given: given[2] * torch.nan)
    with spoilt, pytest.raises(NumhalError, match="try dtype=bfloat16"):
        answering.answer(queries(ASKED[:2]))


def test_long_questions_about_a_photo_are_read_a_few_at_a_time(tiny_model, monkeypatch):
    answering = Engine(*loaded(tiny_model("llava")), True, None)
    answering.answer(queries(ASKED[:1]))
    monkeypatch.setattr("numhal.models.engine.visits.MOST_CHARACTERS_A_TURN", 1)
    passes = spy(monkeypatch, paged_attention.Gathered, "__init__")
    answering.answer(queries(ASKED[:5], max_new_tokens=1))
    assert len(passes) == 5
