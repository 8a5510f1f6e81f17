"""The fast routes against transformers' own `generate`, one question at a time, on tiny models in float32."""

import random
import threading

import pytest
import torch
from tiny_runs import ASKED, CAT, PACKED, PADDED, PHOTOS, PROMPTS, loaded, queries, spy, stock, texts
from transformers import AutoModelForImageTextToText
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from numhal.errors import NumhalError
from numhal.models.engine import (
    chat,
    cpu,
    decoding,
    generation_routes,
    greedy,
    hf_generate,
    packed_route,
    patches,
    reply_text,
    routes,
    sizes,
    vision,
)
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.protocol import binary


@pytest.mark.parametrize("family", PACKED + PADDED)
def test_same_replies_for_any_batch_size_and_order(family, tiny_model):
    folder = tiny_model(family)
    wanted = dict(zip(ASKED, stock(folder, ASKED), strict=True))
    # The comparison means something only if replies depend on the photo and on the question.
    assert len({wanted[at, PROMPTS[0]] for at in range(4)}) > 1 < len({wanted[0, prompt] for prompt in PROMPTS})
    for is_fast, size in [(True, 1), (True, 3), (True, None), (False, 1), (False, 4)]:
        # One at a time, more questions would only repeat the same steps.
        asked = random.Random(size).sample(ASKED, 6 if size == 1 else len(ASKED)) if size else ASKED
        answering = Engine(*loaded(folder), is_fast, size)
        assert texts(answering, queries(asked)) == [wanted[each] for each in asked], (is_fast, size)
        taken = [route for route, usable in answering.usable.items() if usable]
        assert taken == ([] if not is_fast else ["packed"] if family in PACKED else ["padded"])


@pytest.mark.parametrize("family", PACKED + PADDED)
def test_a_photo_is_processed_once_across_two_waves(family, tiny_model, monkeypatch):
    folder = tiny_model(family)
    model, processor = loaded(folder)
    second = [(at, binary.question(CAT, at)) for at in (2, 0)]
    wanted = stock(folder, second)
    answering = Engine(model, processor, True, None)
    answering.answer(queries([(3, "Warm up the check.")]))
    preprocessed = spy(monkeypatch, type(processor.image_processor), "preprocess")
    prefills = spy(monkeypatch, routes, "Prefix")
    encodings = spy(monkeypatch, vision.VisionTower, "encode")
    answering.answer(queries([each for each in ASKED if each[0] < 3]))
    inside_tower = []
    parts = list(model.get_encoder(modality="image").modules())[1:]
    hooks = [part.register_forward_hook(lambda *_: inside_tower.append(1)) for part in parts]
    assert texts(answering, queries(second)) == wanted
    for hook in hooks:
        hook.remove()
    assert not inside_tower
    assert len(preprocessed) == sum(photos for _, _, photos in encodings) == 3
    assert len(prefills) == (3 if family in PACKED else 0)


def test_the_check_catches_a_model_whose_photo_sees_the_question(tiny_model, capsys):
    answering = Engine(*loaded(tiny_model("bidirectional")), True, None)
    answering.answer(queries(ASKED[:2]))
    assert answering.usable == {"packed": False, "padded": True}
    assert "the packed route does not fit this model (its logits are" in capsys.readouterr().err


def test_the_check_catches_wrong_positions(tiny_model, monkeypatch):
    # Qwen's positions after a photo are not its token numbers.
    monkeypatch.setattr(routes, "start_positions", lambda _, tokens: [tokens.shape[1] - 1] * len(tokens))
    folder = tiny_model("qwen2_5_vl")
    answering = Engine(*loaded(folder), True, None)
    assert texts(answering, queries(ASKED)) == stock(folder, ASKED)
    assert not answering.usable["packed"]


def test_a_model_whose_tower_reads_the_question_takes_the_plain_path(tiny_model, capsys):
    folder = tiny_model("instructblip")
    model, processor = AutoModelForImageTextToText.from_pretrained(folder), loaded(folder)[1]
    features = model.get_image_features

    def by_question(pixel_values, qformer_attention_mask, **rest):
        shift = qformer_attention_mask.sum(1).view(-1, 1, 1, 1).sin()
        return features(pixel_values + shift, qformer_attention_mask=qformer_attention_mask, **rest)

    model.get_image_features = by_question
    wanted = texts(Engine(model, processor, False, 1), queries(ASKED))
    assert texts(Engine(model, processor, True, None), queries(ASKED)) == wanted
    assert "so it takes the plain path" in capsys.readouterr().err


@pytest.mark.parametrize("family", ["qwen2_5_vl", "instructblip"])
@pytest.mark.parametrize(
    "settings",
    [
        {"repetition_penalty": 1.7},
        {"num_beams": 3},
        {"no_repeat_ngram_size": 1},
        {"min_new_tokens": 9},
        {"min_length": 60},
        {"max_new_tokens": 70},
    ],
    ids=str,
)
def test_generation_settings(settings, family, tiny_model):
    folder, asked = tiny_model(family), ASKED[::2]
    assert texts(Engine(*loaded(folder), True, None), queries(asked, **settings)) == stock(folder, asked, **settings)


@pytest.mark.parametrize(("family", "is_fast"), [("llava", True), ("instructblip", True), ("llava", False)])
def test_stop_strings(family, is_fast, tiny_model):
    folder = tiny_model(family)
    whole = stock(folder, ASKED)
    stop = next(
        reply[at : at + 2] for reply in whole for at in range(3, len(reply) - 3) if reply[at : at + 2].isascii()
    )
    found = texts(Engine(*loaded(folder), is_fast, 4), queries(ASKED, until=[stop]))
    assert found == [reply.split(stop)[0] for reply in whole] != whole


def test_sampling_follows_the_seed(tiny_model):
    def sampled(seed):
        torch.manual_seed(seed)
        return texts(Engine(*loaded(tiny_model("llava")), True, None), queries(ASKED, temperature=1.5, top_p=0.9))

    assert sampled(1) == sampled(1) != sampled(2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"temprature": 1}, "no generation setting 'temprature'"),
        ({"do_sample": True, "temperature": 0}, "temperature above 0"),
        ({"num_return_sequences": 2}, "--repeats"),
        ({"max_length": 20}, "use max_new_tokens"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(NumhalError, match=cause):
        Decoding.from_harness(settings)


def test_other_tasks_shapes_of_question(tiny_model):
    image, other = ({"type": "image", "image": each} for each in PHOTOS[:2])
    one, two = ({"type": "text", "text": each} for each in PROMPTS[:2])
    contents = [[one], [one, image], [two, image], [image, other, one], [other, two], [other]]
    asked = [[{"role": "user", "content": content}] for content in contents]
    folder = tiny_model("smolvlm")
    assert texts(Engine(*loaded(folder), True, None), queries(asked)) == stock(folder, asked)


def test_finished_replies_leave_the_batch_and_many_questions_take_turns(tiny_model, monkeypatch):
    monkeypatch.setattr(sizes, "MOST_QUESTIONS_A_PHOTO", 4)
    monkeypatch.setattr(greedy, "_guess", lambda *_: [])
    folder = tiny_model("llava")
    answering = Engine(*loaded(folder), True, None)
    answering.answer(queries(ASKED[-1:]))
    steps, replies = spy(monkeypatch, packed_route, "Step"), spy(monkeypatch, reply_text, "reply")
    assert texts(answering, queries(ASKED, max_new_tokens=40)) == stock(folder, ASKED, max_new_tokens=40)
    assert sum(len(branches) for _, branches, _ in steps) == sum(len(made.tokens) for _, made, *_ in replies)
    assert max(len(branches) for _, branches, _ in steps) == 4 + 4 + 4 + 3


@pytest.mark.parametrize(("family", "penalty"), [("llava", 1.0), ("llava", 1.02), ("qwen3_vl", 1.02), ("sliding", 1.0)])
def test_guessing_ahead_changes_no_token(family, penalty, tiny_model, monkeypatch):
    monkeypatch.setattr(greedy, "MATCHED_TOKENS", 1)
    accepted, original = [], greedy._accept
    monkeypatch.setattr(greedy, "_accept", lambda *job: accepted.append(original(*job)) or accepted[-1])
    folder, settings = tiny_model(family), {"max_new_tokens": 90, "eos_token_id": 2, "repetition_penalty": penalty}
    assert texts(Engine(*loaded(folder), True, None), queries(ASKED[:8], **settings)) == stock(
        folder, ASKED[:8], **settings
    )
    assert max(accepted) > 1


def test_only_one_batch_of_photos_is_kept(tiny_model):
    answering = Engine(*loaded(tiny_model("llava")), True, 2)
    answering.answer(queries(ASKED))
    assert len(answering._kept) == 2
    cache = answering._routes.cache
    assert (cache.bits != 0).sum() == sum(len(photo.prefix.tokens) for photo in answering._kept.values())


@pytest.mark.parametrize("room", [3, 0])
def test_running_out_of_memory_shrinks_the_batch(room, tiny_model, monkeypatch):
    folder, original = tiny_model("llava"), packed_route.logits_of

    def cramped(model, step):
        logits = original(model, step)
        if len(step.branches) > room:
            raise torch.OutOfMemoryError
        return logits

    monkeypatch.setattr(packed_route, "logits_of", cramped)
    answering = Engine(*loaded(folder), True, None)
    if room:
        assert texts(answering, queries(ASKED)) == stock(folder, ASKED)
        assert answering.usable == {"packed": True}
    else:
        with pytest.raises(NumhalError, match="out of memory with one question"):
            answering.answer(queries(ASKED))


def test_long_replies_stay_packed_and_take_turns(tiny_model, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_SHORT_BUDGET", 12)
    monkeypatch.setattr(greedy, "_guess", lambda *_: [])
    folder, settings = tiny_model("llava"), {"max_new_tokens": 20, "eos_token_id": 2}
    answering, steps = Engine(*loaded(folder), True, 2), spy(monkeypatch, greedy, "step")
    assert texts(answering, queries(ASKED[:5], **settings)) == stock(folder, ASKED[:5], **settings)
    assert answering.usable == {"packed": True}
    assert [len(drafts) for drafts, *_ in steps][-28:] == [5] * 16 + [2] * 8 + [1] * 4


def test_long_replies_that_do_not_fit_leave_short_batches_as_they_are(tiny_model, monkeypatch, capsys):
    monkeypatch.setattr(decoding, "LONGEST_SHORT_BUDGET", 12)
    monkeypatch.setattr(generation_routes, "SHORT_REPLY_TOKENS", 4)
    folder, original = tiny_model("llava"), hf_generate.generate

    def cramped(model, tokenizer, inputs, used, *rest):
        if used.is_long and len(inputs["input_ids"]) > 1:
            raise torch.OutOfMemoryError
        return original(model, tokenizer, inputs, used, *rest)

    monkeypatch.setattr(hf_generate, "generate", cramped)
    answering = Engine(*loaded(folder), True, 4)
    answering.usable["packed"] = False
    mixed = queries(ASKED[:3], max_new_tokens=20) + queries(ASKED[-2:])
    assert texts(answering, mixed) == stock(folder, ASKED[:3], max_new_tokens=20) + stock(folder, ASKED[-2:])
    assert "batches of 1 for long replies" in capsys.readouterr().err
    assert answering.photos_at_once == answering._sizes.of(False).rows == 4


def test_photos_are_prepared_ahead_in_another_thread(tiny_model, monkeypatch):
    folder = tiny_model("smolvlm")
    answering = Engine(*loaded(folder), True, 1)
    answering.answer(queries([(3, "Warm up the check.")]))
    answering.prepares_ahead = True
    threads, original = [], chat.model_inputs
    monkeypatch.setattr(chat, "model_inputs", lambda *job: threads.append(threading.current_thread()) or original(*job))
    assert texts(answering, queries(ASKED[:11])) == stock(folder, ASKED[:11])
    assert [each is threading.main_thread() for each in threads].count(False) == len(threads) / 2 == 5


@pytest.mark.skipif(not cpu.has_bfloat16(), reason="this CPU has no bfloat16")
@pytest.mark.parametrize("family", ["smolvlm", "qwen3_vl"])
def test_the_cpus_own_kernels_agree_in_half_precision_and_leave_the_model_as_it_was(family, tiny_model):
    folder = tiny_model(family)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="bfloat16")
    answering = Engine(model, loaded(folder)[1], True, None)
    answering.answer(queries(ASKED))
    assert answering.usable == {"packed": True} and answering._routes._prepacked
    assert not any("forward" in vars(module) for module in model.modules())


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="FBGEMM needs AVX2")
def test_only_weights_that_lose_nothing_are_halved(tiny_model):
    folder = tiny_model("qwen2_5_vl")
    model, processor = AutoModelForImageTextToText.from_pretrained(folder), loaded(folder)[1]
    assert not cpu.halved_forwards(model)
    for weight in model.parameters():
        weight.data = (weight + 0.01).bfloat16().float()
    model.lm_head.weight.data[0, 0] = 2**16
    forwards, values = cpu.halved_forwards(model), torch.randn(2, 3, 64)
    assert len(forwards) >= 12 and model.lm_head not in forwards
    for layer, forward in forwards.items():
        for rows in (values[:, :, : layer.in_features], values[:0, 0, : layer.in_features]):
            assert torch.allclose(forward(rows), layer(rows), atol=1e-5)
    answering = Engine(model, processor, True, None)
    assert texts(answering, queries(ASKED[:4])) == texts(Engine(model, processor, False, 4), queries(ASKED[:4]))
    assert answering.usable == {"packed": True}


def test_patches_are_undone_after_an_error(tiny_model):
    model, _ = loaded(tiny_model("llava"))
    text = model.get_decoder().config

    def state():
        return model.generation_config, text._attn_implementation, ALL_ATTENTION_FUNCTIONS["sdpa"], model.forward

    before = state()
    with (
        pytest.raises(KeyboardInterrupt),
        patches.generation_config(model, "config"),
        patches.attention(text, "attention"),
        patches.sdpa(print),
        patches.forwards({model: print}),
    ):
        assert state() == ("config", "attention", print, print)
        raise KeyboardInterrupt
    assert state() == before and "forward" not in vars(model)


@pytest.mark.parametrize("length", [10, 100, 300])
def test_attention_in_pieces_is_attention(length, monkeypatch):
    monkeypatch.setattr(cpu, "_SCORES_AT_ONCE", 2**15)
    query, key, value = torch.randn(3, 2, 5, length, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    found, _ = cpu._attend(torch.empty(2**15, dtype=torch.bfloat16), None, query, key, value, None, is_causal=False)
    wanted = torch.nn.functional.scaled_dot_product_attention(query.float(), key.float(), value.float())
    assert torch.allclose(found.float(), wanted.transpose(1, 2), atol=0.04)
