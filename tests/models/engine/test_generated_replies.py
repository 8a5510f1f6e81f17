"""What numhal's own tasks get from the engine: a reply's text, why it stopped, and its length."""

import copy

import pytest
import torch
import transformers as hf
from tiny_runs import ASKED, PHOTOS, conversation, loaded, queries, stock, texts

from numhal.errors import NumhalError
from numhal.models.engine import chat, reply_text
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.models.engine.reply_text import Generated
from numhal.models.engine.tokens import control_tokens
from numhal.models.loading import load_model, load_processor
from numhal.protocol.records import Reply, Stop
from standins import tiny

ROUTES = pytest.mark.parametrize("route", ["packed", "padded", "plain"])
FEW = ASKED[:5]


def engine_on(route, model, processor):
    answering = Engine(model, processor, route != "plain", 4)
    answering.usable |= {"packed": False} if route == "padded" else {}
    return answering


def own_copy(folder):
    return copy.deepcopy(loaded(folder))


def stock_tokens(model, processor, asked, **settings):
    inputs = chat.model_inputs(processor, [conversation(*asked)]).to(model.device)
    return model.generate(**inputs, **settings)[0, inputs["input_ids"].shape[1] :].tolist()


@ROUTES
def test_a_reply_says_why_it_stopped_and_how_long_it_is(route, tiny_model):
    model, processor = loaded(tiny_model("llava"))
    made = [stock_tokens(model, processor, each, max_new_tokens=12) for each in ASKED]
    ends = model.generation_config.eos_token_id
    wanted = [(Stop.ENDED if tokens[-1] in ends else Stop.BUDGET, len(tokens)) for tokens in made]
    assert len({stop for stop, _ in wanted}) == 2
    answering = engine_on(route, model, processor)
    assert [reply[1:] for reply in answering.answer(queries(ASKED, True))] == wanted
    # An end on the budget's last token is an end, and what pads a stopped row of a batch is no part of it.
    at, short = next((at, tokens) for at, tokens in enumerate(made) if tokens[-1] in ends)
    assert answering.answer(queries([ASKED[at]], True, max_new_tokens=len(short)))[0].stop is Stop.ENDED
    at, stop = next((at, text) for at, each in enumerate(made) if (text := processor.decode(each[:2])).isascii())
    assert answering.answer(queries(ASKED, True, until=[stop]))[at] == Reply("", Stop.ENDED, 2)


@ROUTES
def test_each_reply_stops_at_the_models_context(route, tiny_model):
    processor, config = tiny.llava()
    lengths = [chat.model_inputs(processor, [conversation(*each)])["input_ids"].shape[1] for each in FEW]
    context = max(lengths) + 60
    # OPT learns its positions, so that one too many is an error.
    sizes = {"ffn_dim": 64, "word_embed_proj_dim": 32, "max_position_embeddings": context}
    config.text_config = hf.OPTConfig(**tiny.text(processor.tokenizer), **sizes)
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config).eval().to(tiny.DEVICE)
    answering = engine_on(route, model, loaded(tiny_model("llava"))[1])
    replies = answering.answer(queries(FEW, True, max_new_tokens=10**9, eos_token_id=1))
    assert [reply[1:] for reply in replies] == [(Stop.BUDGET, context - length) for length in lengths]
    assert route == "plain" or answering.usable[route]


@pytest.mark.parametrize("route", ["padded", "plain"])
def test_blips_questions_are_never_padded(route, tiny_model):
    folder = str(tiny_model("blip"))
    model = load_model(folder, {}, "float32", torch.device(tiny.DEVICE), device_map=tiny.DEVICE)
    processor, wanted = load_processor(folder, {}, {}), []
    for at, prompt in ASKED:
        tokens = model.generate(
            **processor(PHOTOS[at], prompt, return_tensors="pt").to(model.device), max_new_tokens=12
        )
        wanted.append(processor.decode(tokens[0], skip_special_tokens=True))
    answering = engine_on(route, model, processor)
    assert texts(answering, queries(ASKED, True)) == wanted and len(set(wanted)) > 2
    assert route == "plain" or answering.usable[route]


def test_a_prompt_that_fills_the_context_is_refused(tiny_model):
    model, processor = own_copy(tiny_model("llava"))
    model.config.text_config.max_position_embeddings = 20
    with pytest.raises(NumhalError, match="fills the model's context of 20"):
        Engine(model, processor, True, None).answer(queries(FEW, True))


@ROUTES
def test_a_checkpoints_settings_steer_only_stock_tasks(route, tiny_model):
    folder = tiny_model("llava")
    model, processor = own_copy(folder)
    word = stock_tokens(model, processor, FEW[0], max_new_tokens=1)
    # A prefill generates one token, so no larger minimum is feasible.
    steering = {"repetition_penalty": 1.7, "no_repeat_ngram_size": 1, "min_new_tokens": 1, "suppress_tokens": word}
    model.generation_config.update(**steering, forced_eos_token_id=2)
    answering = engine_on(route, model, processor)
    assert texts(answering, queries(FEW, True)) == stock(folder, FEW)
    assert route == "plain" or answering.usable[route]
    assert texts(answering, queries(FEW, True, repetition_penalty=3.0)) == stock(folder, FEW, repetition_penalty=3.0)
    assert texts(answering, queries(FEW)) == stock(folder, FEW, **steering, forced_eos_token_id=2) != stock(folder, FEW)


def test_special_tokens_that_a_checkpoint_forces_or_bans_stay_so():
    words = tiny.tokenizer("<image>")
    checkpoint = hf.GenerationConfig(forced_bos_token_id=1, suppress_tokens=[3, 50], bad_words_ids=[[3], [3, 50]])
    kept = Decoding((), {}, by_protocol=True).defaults(checkpoint, words)
    assert (kept.forced_bos_token_id, kept.suppress_tokens, kept.bad_words_ids) == (1, [3], [[3]])


@pytest.mark.parametrize(
    "text",
    [
        "<think>1</think>2",
        "[THINK]1[/THINK]2",
        "<|channel>thought\n1<channel|>2",
        "<|object_ref_start|>dog<|object_ref_end|><|box_start|>(1,2)<|box_end|>",
        "<loc0012><loc0345> dog",
    ],
)
def test_marks_survive_and_other_special_tokens_do_not(text):
    marks = "<think> </think> [THINK] [/THINK] <|channel> <channel|> <loc0012> <loc0345> <|box_start|> <|box_end|>"
    words = tiny.tokenizer(*marks.split(), "<|object_ref_start|>", "<|object_ref_end|>", "<|turn>", "<row_1_col_2>")
    words.add_tokens("<eot>")
    tokens = words.encode(f"<|turn><pad>{text}<row_1_col_2></s><eot>")
    ours, others = (
        reply_text.reply(words, Generated([], tokens), Decoding((), {}, each), {tokens[-1]}) for each in (True, False)
    )
    assert ours == Reply(text, Stop.ENDED, len(tokens))
    assert others.text == words.decode(tokens, skip_special_tokens=True)


def test_a_tokenizer_need_not_list_its_added_tokens(monkeypatch):
    words = tiny.tokenizer()
    words.add_special_tokens({"extra_special_tokens": ["[THINK]"]})
    # As Mistral's own tokenizer does not.
    monkeypatch.setattr(type(words), "added_tokens_decoder", hf.PreTrainedTokenizerBase.added_tokens_decoder)
    assert control_tokens(words).marks == set(words.encode("[THINK]"))


def test_none_of_smolvlms_special_tokens_is_a_mark():
    assert not control_tokens(hf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolVLM-256M-Instruct")).marks
