"""What a server sees of `openai` and `async_openai`."""

import base64
import io
import random
import threading
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest
from PIL import Image

import numhal
from numhal.errors import NumhalError
from numhal.protocol.records import Reply, Stop
from numhal.protocol.suite import TASKS
from numhal.tasks.agenda import Agenda
from numhal.tasks.backends import pacing
from numhal.tasks.backends.dispatch import Dispatcher
from support import harness, scripts, world

pytestmark = pytest.mark.usefixtures("quick_retries", "data")
BOTH = pytest.mark.parametrize("backend", ["openai", "async_openai"])


@BOTH
def test_a_plain_photo_goes_as_its_bytes_and_any_other_as_it_is_seen(backend, server, monkeypatch):
    turned, placed = Image.Exif(), Image.Exif()
    placed[0x8825] = {1: "N"}
    turned[0x0112] = 6
    files = {
        1: world.encoded(world.picture(1), "JPEG", quality=100),
        2: world.encoded(world.picture(2), compress_level=1),
        3: world.encoded(world.picture(3), "JPEG", quality=100, exif=turned),
        4: world.encoded(world.picture(4).convert("RGBA")),
        5: world.encoded(world.picture(5), "JPEG", quality=100, exif=placed),
    }
    world.write(Path(), {photo: world.COUNTS[photo] for photo in files})
    for photo, content in files.items():
        Path(f"photos/{photo}.png").write_bytes(content)
    numhal.build("annotations.json", images="photos", out="built")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    assert harness.evaluate(backend, server.arguments("perfect"))["numhal_count"]["accuracy"] == 1
    sent = {each["photo"]: base64.b64decode(each["encoded"]) for each in server.payloads}
    assert (sent[1], sent[2]) == (files[1], files[2])
    assert sent[5].startswith(b"\x89PNG") and not Image.open(io.BytesIO(sent[5])).getexif()
    seen = [Image.open(io.BytesIO(sent[photo])) for photo in (3, 4)]
    assert [(each.format, each.mode, each.size) for each in seen] == [
        ("PNG", "RGB", (30, 40)),
        ("PNG", "RGB", (40, 30)),
    ]


@BOTH
def test_one_slow_reply_holds_up_only_its_photo_whose_first_question_goes_alone(backend, server, capsys):
    wanted = harness.evaluate(backend, server.arguments("random"))
    whole, others_are_done = Counter(photo for photo, _ in server.answered), threading.Event()
    slow, meanwhile = next(photo for photo, _ in server.answered if whole[photo] > 3), []
    server.answered.clear()

    def script(name, photo, prompt):
        if sum(each != slow for each, _ in server.answered) == whole.total() - whole[slow]:
            others_are_done.set()
        if photo == slow and not meanwhile:
            meanwhile.append(others_are_done.wait(30))
            meanwhile.append(sum(each == slow for each, _ in server.answered))
        return scripts.reply(name, photo, prompt)

    server.script = script
    assert harness.evaluate(backend, server.arguments("random")) == wanted
    assert meanwhile == [True, 1]
    made = sum(len(scripts.reply("random", *asked).split()) for asked in server.answered)
    assert capsys.readouterr().out.count(f"numhal: used {whole.total()} input and {made} output tokens") == 2


def test_a_rate_limit_slows_the_run_and_fails_nothing(server):
    wanted = harness.evaluate("openai", server.arguments("random"))
    whole, room, refused = sorted(server.answered), threading.Semaphore(3), []
    server.answered.clear()

    def fails(*asked):
        if not room.acquire(blocking=False):
            return not refused.append(asked)
        time.sleep(0.005)
        room.release()
        return False

    server.fails, server.failure, server.advice = fails, 429, {"Retry-After": "0"}
    assert harness.evaluate("openai", server.arguments("random", num_concurrent=32)) == wanted
    assert sorted(server.answered) == whole and 0 < len(refused) < len(whole) / 2


def test_nothing_is_sent_before_the_time_that_the_server_names(server):
    arrivals = []
    server.fails = lambda *_: not arrivals.append(time.monotonic()) and len(arrivals) == 1
    server.failure, server.advice = 429, {"Retry-After": "1"}
    harness.evaluate(
        "openai", server.arguments("random", num_concurrent=1, retry_backoff_s=0), ["numhal_count"], limit=3
    )
    assert len(arrivals) == 4 and arrivals[1] - arrivals[0] >= 1


@pytest.mark.parametrize(("status", "advice"), [(429, {"Retry-After": "86400"}), (401, {})])
def test_a_used_up_quota_or_a_wrong_key_ends_the_run_at_once(status, advice, server):
    asked = []
    server.fails, server.failure, server.advice = lambda *each: not asked.append(each), status, advice
    with pytest.raises(NumhalError, match=f"requests failed.*{status}.*same command"):
        harness.evaluate("openai", server.arguments("random", max_retries=5), ["numhal_count"])
    assert len(asked) == len(set(asked)) < 30


def test_one_request_that_is_always_refused_holds_up_no_other(server):
    refused = []

    def fails(*asked):
        return asked == (refused or [asked])[0] and not refused.append(asked)

    server.fails, server.failure, server.advice = fails, 429, {"Retry-After": "0"}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(NumhalError, match=r"requests failed.*429"):
        patch.setattr("numhal.tasks.backends.dispatch.PATIENCE_SECONDS", 1)
        harness.evaluate("openai", server.arguments("random", num_concurrent=1), ["numhal_count"])
    assert len({photo for photo, _ in server.answered} - {refused[0][0]}) == 14 and len(refused) < 20


def test_a_server_that_stops_answering_is_given_up_without_trying_the_backlog(monkeypatch):
    monkeypatch.setattr("numhal.tasks.backends.dispatch.PATIENCE_SECONDS", 0.05)
    tries, taken = [], []

    def send(request):
        tries.append(request)
        time.sleep(0.03)
        raise OSError("timed out")

    dispatcher = Dispatcher(send, pacing.Pacing(1, 1, 0, 600), [0] * 6, lambda *_: None, lambda: False)
    dispatcher.run(iter([list(range(1, 200))]), lambda _, reply: taken.append(reply) or [])
    assert taken == [None] * 199 and len(tries) < 7


def test_ctrl_c_keeps_replies_under_use_cache_too(server, monkeypatch):
    finish, finished = Dispatcher._finish, []

    def interrupted(*arguments):
        finish(*arguments)
        finished.append(1)
        if len(finished) == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(Dispatcher, "_finish", interrupted)
    with pytest.raises(KeyboardInterrupt):
        harness.evaluate("openai", server.arguments("perfect", num_concurrent=1), ["numhal_count"], use_cache="kept")
    assert len(harness.stored_replies(harness.run_folders()[0])) == 20


def test_each_form_of_retry_after_is_read():
    assert pacing.retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert 50 < pacing.retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert [pacing.retry_after({"retry-after": each}) for each in ("soon", "-1", "nan", "")] == [None] * 4


def test_the_number_at_once_doubles_is_halved_once_for_a_burst_and_creeps_back():
    paced, sent = pacing.Pacing(4, 16, 0, 600), time.monotonic()
    for _ in range(20):
        paced.answered(sent)
    assert paced.at_once == 16
    for _ in range(5):
        paced.turned_away(sent, 0)
    assert paced.at_once == 8
    for _ in range(9):
        paced.answered(sent)
    assert paced.at_once == 9


def test_a_budget_stops_the_run_which_then_resumes(server):
    with pytest.raises(NumhalError, match="--max_tokens is used up"):
        harness.evaluate("openai", server.arguments("perfect", num_concurrent=1), ["numhal_count"], max_tokens=20)
    assert len(server.answered) == len(harness.stored_replies(harness.run_folders()[0])) == 10
    assert harness.evaluate("openai", server.arguments("perfect"), ["numhal_count"])["numhal_count"]["accuracy"] == 1
    assert len(harness.run_folders()) == 1


def test_ctrl_c_keeps_the_replies_that_have_come_and_waits_for_no_other():
    never, taken = threading.Event(), []

    def send(request):
        return Reply(request) if request != "slow" or never.wait() else None

    def take(request, reply):
        taken.append(reply.text)
        while len(taken) == 1 and dispatcher._done.qsize() < 2:
            time.sleep(0.001)
        if len(taken) == 1:
            raise KeyboardInterrupt
        return []

    dispatcher = Dispatcher(send, pacing.Pacing(4, 4, 0, 600), (), print, lambda: False)
    with pytest.raises(KeyboardInterrupt):
        dispatcher.run(iter([["slow"], ["a"], ["b"], ["c"]]), take)
    never.set()
    assert sorted(taken) == ["a", "b", "c"]


@pytest.mark.parametrize("seed", range(20))
def test_replies_in_any_order_leave_nothing_unasked_and_ask_nothing_twice(seed, data):
    from numhal.builders.named_sets import open_benchmark
    from numhal.protocol.readings import ReadingTable

    generator, documents, finished = random.Random(seed), {}, []
    for task in (TASKS["numhal_count"], TASKS["numhal_binary"]):
        for row in open_benchmark(data).documents(task):
            documents.setdefault(row["image_id"], []).append((task, row))
    agenda = Agenda(documents, ReadingTable(), (9, 99), lambda: finished.append(1))
    loops_end, photos, due, asked = seed % 2, agenda.jobs(documents), [], []
    while True:
        if not due or generator.random() < 0.3:
            due += next(photos, None) or next(agenda.jobs(()), [])
        if not due:
            break
        asked.append(job := due.pop(generator.randrange(len(due))))
        loops = job.question.image_id % 2 and (job.budget == 9 or not loops_end)
        text = "the " * 99 if loops else scripts.reply("off_by_one", job.question.image_id, job.question.prompt.text)
        more = agenda.take(job, Reply(text, Stop.BUDGET if loops else Stop.ENDED))
        assert all(each.question.image_id == job.question.image_id for each in more)
        due += more
    again = sum(job.budget == 99 for job in asked)
    assert len(set(asked)) == len(asked) == len(agenda.unsaved) + again and len(finished) == len(documents)
    assert not any(map(agenda.pending, documents))
    if not loops_end:
        first = next(photo for photo in documents if photo % 2)
        assert next(job for job in asked if job.budget == 99).question.image_id == first
    assert again == (sum(each.image_id % 2 for each in agenda.unsaved) if loops_end else 2)


def test_questions_says_what_a_run_will_take(server):
    (workload,) = numhal.count_questions()
    harness.evaluate("openai", server.arguments("perfect"))
    # A model that counts rightly needs no follow-up question.
    assert (workload.prompts, workload.photos) == (len(server.answered), len(world.COUNTS))
    printed = harness.run("numhal", "questions", "--tasks", "numhal_binary", "--limit", 4).stdout
    assert "prompts about" in printed and "for each of 4 rows of numhal_binary, at most one" in printed
