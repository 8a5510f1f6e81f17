"""Photos that come in as others leave, on tiny models in float32."""

import pytest
import torch
from lmms_eval.api.instance import Instance
from tiny_runs import ASKED, PHOTOS, PROMPTS, loaded, queries, spy, stock, texts

from numhal.models.backend import NumhalHF
from numhal.models.engine import gpu, greedy, packed_route, routes, sizes, vision
from numhal.models.engine.engine import Engine
from numhal.models.engine.sizes import BatchSizes

ENDLESS = {"max_new_tokens": 70, "eos_token_id": 2}


def asking(*asked, **settings):
    return [query._replace(origin=each) for query, each in zip(queries(asked, **settings), asked, strict=True)]


def warm(folder, size, fast=True):
    answering = Engine(*loaded(folder), fast, size)
    answering.answer(queries([(3, "Warm up the check.")], max_new_tokens=1))
    return answering


def streamed(answering, photos, follow_up=lambda _: []):
    replies = []
    answering.stream(iter(photos), lambda query, reply: replies.append((query.origin, reply.text)) or follow_up(query))
    return replies


@pytest.mark.parametrize(("family", "fast"), [("qwen3_vl", True), ("instructblip", True), ("llava", False)])
def test_follow_up_questions_find_their_photo(family, fast, tiny_model, monkeypatch):
    folder = tiny_model(family)
    answering = warm(folder, 2, fast)
    answering.prepares_ahead = True
    encodings = spy(monkeypatch, vision.VisionTower, "encode")

    def follow_up(query):
        photo, prompt = query.origin
        return {PROMPTS[0]: asking((photo, PROMPTS[1])), PROMPTS[1]: asking((photo, PROMPTS[2]))}.get(prompt, [])

    found = streamed(answering, [[], *(asking((at, PROMPTS[0])) for at in range(4))], follow_up)
    asked = [(at, prompt) for at in range(4) for prompt in PROMPTS[:3]]
    assert sorted(found) == sorted(zip(asked, stock(folder, asked), strict=True))
    assert sum(photos for *_, photos in encodings) == 4 * fast


def test_a_follow_up_about_another_photo_gets_that_photo(tiny_model):
    folder, first, second = tiny_model("llava"), (0, PROMPTS[0]), (2, PROMPTS[0])
    found = streamed(warm(folder, 2), [asking(first)], lambda query: asking(second) if query.origin == first else [])
    assert [text for _, text in found] == stock(folder, [first, second])


def test_a_long_reply_holds_up_no_other_photo(tiny_model, monkeypatch):
    monkeypatch.setattr(greedy, "_guess", lambda *_: [])
    folder, short = tiny_model("sliding"), [(at, PROMPTS[0]) for at in (1, 2, 3)]
    found = streamed(warm(folder, 2), [asking(ASKED[0], **ENDLESS), *map(asking, short)])
    assert found == [*zip(short, stock(folder, short), strict=True), (ASKED[0], *stock(folder, ASKED[:1], **ENDLESS))]


def test_short_replies_go_batch_by_batch_and_photos_are_read_as_needed(tiny_model, monkeypatch):
    answering, read = warm(tiny_model("llava"), 2), []
    prefills = spy(monkeypatch, routes.Routes, "_prefill")
    photos = (read.append(len(prefills)) or asking((at, PROMPTS[0]), (at, PROMPTS[1])) for at in range(4))
    answering.prepares_ahead = False
    streamed(answering, photos)
    assert [len(starts) for _, starts in prefills] == [2, 2] and read == [0, 0, 1, 1]


@pytest.mark.parametrize(("size", "most"), [(None, 4), (2, 2)])
def test_more_photos_fill_the_steps_unless_the_user_chose(size, most, tiny_model, monkeypatch):
    answering = warm(tiny_model("llava"), size)
    answering._sizes._whole = answering._sizes._whole._replace(photos=2)
    steps = spy(monkeypatch, greedy, "step")
    streamed(answering, [asking((at, PROMPTS[0])) for at in range(4)])
    assert max(len(drafts) for drafts, *_ in steps) == most


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("source", ["take", "photos"])
def test_the_callers_errors_pass_through(error, source, tiny_model):
    folder = tiny_model("llava")
    answering = warm(folder, 2)

    def fail(*_):
        raise error

    def photos():
        yield from (asking(ASKED[0], **ENDLESS), asking(ASKED[-1]))
        fail()

    with pytest.raises(error):
        streamed(answering, photos(), fail if source == "take" else lambda _: [])
    assert texts(answering, queries(ASKED)) == stock(folder, ASKED) and answering.photos_at_once == 2


def test_each_reply_is_taken_once_when_memory_runs_out_midway(tiny_model, monkeypatch):
    folder, original, passes = tiny_model("llava"), packed_route.logits_of, iter(range(999))
    answering = warm(folder, 4)

    def cramped(model, step):
        if next(passes) in (5, 9):
            raise torch.OutOfMemoryError
        return original(model, step)

    monkeypatch.setattr(packed_route, "logits_of", cramped)
    found = streamed(answering, [asking(*(each for each in ASKED if each[0] == at)) for at in range(4)])
    assert sorted(found) == sorted(zip(ASKED, stock(folder, ASKED), strict=True))


def test_a_halved_batch_grows_back_and_tries_ever_less_often():
    batch, failures = BatchSizes(32, False), []
    for at in range(100_000):
        if batch.of(False).photos > 16:
            failures.append(at)
            batch.shrink(False)
        batch.note_reply(False)
    assert failures[1] == 32 * sizes.REPLIES_BEFORE_GROWING and len(failures) == 5


def test_the_backend_loads_a_photo_once_and_hands_back_the_requests(tiny_model):
    folder, loads, found = tiny_model("real_qwen3_vl"), [], {}
    backend = NumhalHF(str(folder), system_prompt="Count.")
    rows = {}
    backend.task_dict["task"] = {"test": rows}

    def to_messages(row):
        loads.append(row["image_id"])
        content = [{"type": "image", "url": PHOTOS[row["image_id"]]}, {"type": "text", "text": row["prompt"]}]
        return [{"role": "user", "content": content}]

    def request(photo, prompt):
        rows[photo, prompt] = {"image_id": photo, "photo": "", "prompt": prompt}
        arguments = prompt, to_messages, {"max_new_tokens": 6}, (photo, prompt), "task", "test"
        return Instance("generate_until", arguments, 0, {"task": "task", "doc_id": 0, "repeats": 1})

    def take(asked, reply):
        photo, prompt = asked.args[3]
        found[photo, prompt] = reply
        del rows[photo, prompt]
        return [request(photo, PROMPTS[2])] if prompt == PROMPTS[0] else []

    backend.stream(([request(at, prompt) for prompt in PROMPTS[:2]] for at in (0, 2)), take)
    assert loads == [0, 2] and len(found) == 6
    assert backend.replies([request(*each) for each in found]) == list(found.values())


@pytest.mark.parametrize(
    ("ranks", "wanted"),
    [
        (1, {"device_map": "auto"}),
        (2, {"device_map": "auto", "max_memory": {1: 9, 3: 9}}),
        (4, {"device_map": torch.device("cuda:1")}),
    ],
)
def test_a_rank_keeps_to_its_own_gpus(ranks, wanted, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (9, 10))
    assert gpu.placement(torch.device("cuda:1"), "auto") == wanted
