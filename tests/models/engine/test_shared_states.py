"""The padded route from a photo's state, against transformers' own `generate`, one question at a time."""

import pytest
import torch
from tiny_runs import ASKED, CAT, conversation, loaded, queries, spy, stock, texts
from transformers import AutoModelForImageTextToText, DynamicCache
from transformers.models.qwen3_5 import modeling_qwen3_5

from numhal.models.engine import chat, check, delta_rule, hf_generate, resuming, routes, states
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.models.engine.photo import Photo
from numhal.protocol import binary
from standins import tiny

# Greedy, but left to `generate`.
SAMPLED = {"temperature": 1.0, "top_k": 1}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.inference_mode():
        yield


def checked(model, processor):
    route = Engine(model, processor, True, None)._routes
    assert route.fits("padded", conversation(*ASKED[0]))
    return route


def warm(folder, size=None):
    answering = Engine(*loaded(folder), True, size)
    answering.answer(queries([(3, "Warm up the check.")]))
    return answering


@pytest.mark.parametrize("family", ["recurrent", "real_qwen3_5", "qwen2_5_vl", "qwen3_vl", "smolvlm", "molmo2"])
def test_same_tokens_and_logits_with_photos_of_several_sizes_in_one_batch(family, tiny_model, monkeypatch):
    model, processor = loaded(tiny_model(family))
    route, decoding = checked(model, processor), Decoding.from_harness({"max_new_tokens": 6})
    assert route.shares_states
    photos, asked, wanted, logits = [Photo() for _ in range(4)], ASKED[::3], [], []
    for each in asked:
        logits.append([])
        inputs = chat.model_inputs(processor, [conversation(*each)])
        wanted += hf_generate.generate(model, processor.tokenizer, inputs, decoding, logits[-1])
    prompts = [photos[at].prompt(processor, conversation(at, text), text) for at, text in asked]
    assert len({each.layout() for each in photos if each.pixels}) > 1
    calls = spy(monkeypatch, hf_generate, "generate")
    for turn in (1, 3, 6):
        seen = []
        assert route._padded(prompts[turn:] + prompts[:turn], decoding, 8, seen) == wanted[turn:] + wanted[:turn]
        assert all(check._relative(*pair) < 1e-4 for pair in zip(seen, logits[turn - 1], strict=False)) and seen
    assert len(calls) == 3


def test_a_photo_is_prefilled_once_across_two_waves(tiny_model, monkeypatch):
    folder, second = tiny_model("recurrent"), [(at, binary.question(CAT, at)) for at in (2, 0)]
    answering, prefills = warm(folder), spy(monkeypatch, resuming, "prefill")
    first = [each for each in ASKED if each[0] < 3]
    assert texts(answering, queries(first)) == stock(folder, first)
    assert texts(answering, queries(second)) == stock(folder, second)
    assert sum(len(inputs["input_ids"]) for _, inputs in prefills) == 3


def test_other_words_before_the_photo_do_not_use_its_state(tiny_model):
    folder, (turn,) = tiny_model("recurrent"), conversation(*ASKED[0])
    led = [[{**turn, "content": [{"type": "text", "text": lead}, *turn["content"]]}] for lead in ("Look.", "dogs")]
    answering = warm(folder)
    for asked in (ASKED[:1], led[:1], [*led, *ASKED[-2:]], ASKED[:1]):
        assert texts(answering, queries(asked)) == stock(folder, asked)


def test_a_question_of_one_token(tiny_model):
    model, processor = loaded(tiny_model("recurrent"))
    route, decoding = checked(model, processor), Decoding.from_harness({"max_new_tokens": 4})
    whole = Photo().prompt(processor, conversation(*ASKED[0]), "")
    end = int(whole.inputs["mm_token_type_ids"][0].nonzero()[-1]) + 1
    prompts = [whole.cut(end + more) for more in (1, 2, 3)]
    wanted = [hf_generate.generate(model, processor.tokenizer, each.inputs, decoding)[0] for each in prompts]
    assert route._padded(prompts, decoding, 8) == wanted


def test_a_reply_that_has_ended_costs_nothing_more(tiny_model):
    folder, rows = tiny_model("recurrent"), []
    answering, head = warm(folder), loaded(folder)[0].get_output_embeddings()
    with head.register_forward_hook(lambda _, __, logits: rows.append(len(logits))):
        replies = answering.answer(queries(ASKED))
    assert sum(rows) == sum(reply.tokens for reply in replies) < rows[0] * len(rows)


@pytest.mark.parametrize(
    ("settings", "resumes"),
    [
        (SAMPLED, True),
        ({"repetition_penalty": 1.7}, True),
        ({"min_length": 45, "no_repeat_ngram_size": 2}, True),
        ({"num_beams": 2}, False),
        ({"use_cache": False, "max_new_tokens": 2}, False),
        ({"cache_implementation": "dynamic"}, False),
    ],
    ids=str,
)
def test_generation_settings(settings, resumes, tiny_model, monkeypatch):
    folder, asked = tiny_model("recurrent"), ASKED[::4]
    answering, calls = warm(folder), spy(monkeypatch, resuming, "generate")
    assert texts(answering, queries(asked, **settings)) == stock(folder, asked, **settings)
    assert bool(calls) == resumes


@pytest.mark.parametrize("fault", ["convolution", "memory", "padding", "leaving"])
def test_a_faulty_state_is_caught_and_each_question_prefills_again(fault, tiny_model, monkeypatch, capsys):
    row_of, padded = states._row_of, states._padded

    def forgetful(*arguments):
        row = row_of(*arguments)
        return row._replace(**{fault: getattr(row, fault) * 0}) if fault in row._fields else row

    monkeypatch.setattr(states, "_row_of", forgetful)
    if fault == "padding":
        monkeypatch.setattr(
            states, "_padded", lambda rows, width: padded([each.flip(1) for each in rows], width).flip(2)
        )
    if fault == "leaving":
        reorder = DynamicCache.reorder_cache
        monkeypatch.setattr(DynamicCache, "reorder_cache", lambda cache, rows: reorder(cache, rows - 1))
    folder, asked = tiny_model("recurrent"), ASKED[::4]
    assert texts(warm(folder), queries(asked)) == stock(folder, asked)
    assert "cannot go on from a photo's state (its logits are" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("family", "fault"), [("recurrent", "positions"), ("bidirectional", "not causal"), ("molmo2", "mask")]
)
def test_faults_that_rounding_would_hide_are_caught(family, fault, tiny_model, monkeypatch, capsys):
    folder, split = tiny_model(family), states.split
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="bfloat16").to(tiny.DEVICE)
    monkeypatch.setitem(check.TOLERANCE, torch.bfloat16, torch.inf)
    if fault == "positions":
        assert checked(model, loaded(folder)[1]).shares_states
        monkeypatch.setattr(states, "split", lambda cache, rows, positions: split(cache, rows, positions + 1))
    if fault == "mask":
        patch = model.config.image_token_id
        monkeypatch.setattr(routes, "_photo_places", lambda _, inputs: (inputs["input_ids"][0] == patch).nonzero())
    assert checked(model, loaded(folder)[1]).shares_states is False
    assert fault in capsys.readouterr().err


@pytest.mark.parametrize("family", ["instructblip", "instructblip_t5", "sliding"])
def test_other_models_batch_photos_of_any_size_without_a_warning(family, tiny_model, monkeypatch, capsys):
    model, processor = loaded(tiny_model(family))
    route, calls = checked(model, processor), spy(monkeypatch, hf_generate, "generate")
    prompts = [Photo().prompt(processor, conversation(at, "How"), "") for at in range(4)]
    route._padded(prompts, Decoding.from_harness({"max_new_tokens": 2}), 8)
    assert route.shares_states is False and len(calls) == 1 and "state" not in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_step_in_place_is_transformers_own(dtype):
    torch.manual_seed(0)
    query, key, value = (torch.randn(3, 1, 4, size).to(dtype) for size in (8, 8, 6))
    state, stock_step = torch.randn(3, 4, 8, 6), modeling_qwen3_5.torch_recurrent_gated_delta_rule
    options = {"g": -torch.rand(3, 1, 4), "beta": torch.rand(3, 1, 4).to(dtype), "initial_state": state}
    options |= {"output_final_state": True, "use_qk_l2norm_in_kernel": True}
    wanted = stock_step(query, key, value, **options)
    found = delta_rule._step(None, query, key, value, **options)
    torch.testing.assert_close(found, wanted)
    assert found[1] is state
