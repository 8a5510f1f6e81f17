"""An interrupted run asks only what is missing, and a saved reply is never used for anything else."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from numhal.builders.build import build
from numhal.data.weights import weights_revision
from numhal.errors import NumhalError
from numhal.runs import run_folder
from numhal.tasks.agenda import Agenda
from numhal.tasks.recheck import MOST_PROMPTS
from standins import tiny
from support import harness, world
from support.model_server import ModelServer

pytestmark = pytest.mark.usefixtures("quick_retries", "data")
HOLD = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]):\n print(flush=True)\n sys.stdin.read()"


def uninterrupted(server):
    """The scores and the requests of a whole run, with no trace left."""
    scores = harness.evaluate("openai", server.arguments("random"))
    asked = sorted(server.answered)
    shutil.rmtree("numhal-runs")
    server.answered.clear()
    return scores, asked


def assert_resumes(server, scores, asked):
    (folder,) = harness.run_folders()
    saved = harness.stored_replies(folder)
    assert 0 < len(saved) < len(asked) and not list(Path("out").rglob("*_results.json"))
    before = len(server.answered)
    process = harness.command("openai", server.arguments("random"))
    assert harness.stored_scores(process) == scores
    again = [each for each in server.answered[before:] if each in saved]
    assert len(again) == min(len(saved), MOST_PROMPTS)
    assert sorted([*saved, *server.answered[before + len(again) :]]) == asked
    assert f"resuming {folder} with its {len(saved)} saved replies" in process.stderr
    assert harness.run_folders() == [folder] and sorted(harness.stored_replies(folder)) == asked


def start(server, **options):
    command = [harness.BIN / "lmms-eval", *harness.arguments("openai", server.arguments("random"))]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_after_a_signal(how, server):
    whole = uninterrupted(server)
    once = threading.Lock()

    def interrupt(*_):
        if len(server.answered) > 90 and once.acquire(blocking=False):
            process.send_signal(how)
        return once.locked()

    server.fails = interrupt
    # A shell's background job inherits an ignored SIGINT.
    process = start(server, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    log = process.communicate(timeout=120)[1]
    assert process.returncode in (-signal.SIGKILL, 130) and "Traceback" not in log
    server.fails = lambda *_: False
    assert_resumes(server, *whole)


def test_after_a_write_that_found_no_room(server):
    whole = uninterrupted(server)
    process = start(server, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    log = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "numhal: cannot save replies in out/" in log
    assert not (harness.run_folders()[0] / run_folder.REPLIES).read_bytes().endswith(b"\n")
    assert_resumes(server, *whole)


def break_off(server, script="random", after=40, **options):
    server.fails = lambda *_: len(server.answered) >= after
    with pytest.raises(NumhalError, match="requests failed"):
        harness.evaluate("openai", server.arguments(script), **options)
    server.fails = lambda *_: False


def test_after_an_outage_with_gentler_settings(server):
    scores, asked = uninterrupted(server)
    break_off(server)
    # Every good reply is kept, also those in the chunk that failed.
    assert sorted(harness.stored_replies(harness.run_folders()[0])) == sorted(server.answered)
    assert harness.evaluate("openai", server.arguments("random", num_concurrent=2, api_key="new")) == scores
    assert sorted(set(server.answered)) == asked and len(server.answered) == len(asked) + MOST_PROMPTS


def test_an_outage_stops_the_run_early(server):
    server.fails = lambda *_: True
    with pytest.raises(NumhalError, match=r"Replies stopped coming, so [5-9] photos were not tried"):
        harness.evaluate("openai", server.arguments("random"))


def test_one_request_that_always_fails_does_not_hold_up_the_others(server):
    first = []
    server.fails = lambda photo, prompt: not first.append(photo) and photo == first[0]
    with pytest.raises(NumhalError, match=r"nothing was scored\. The last failure was: .*out of order.* The same"):
        harness.evaluate("openai", server.arguments("random"), ["numhal_count"])
    assert len({photo for photo, _ in server.answered}) == 14


def test_an_adapter_is_known_with_its_base_and_weights_that_changed_after_loading_are_unknown():
    for folder in ("base", "adapter"):
        Path(folder).mkdir()
    Path("base/model.safetensors").write_text("old")
    Path("adapter/adapter_config.json").write_text('{"base_model_name_or_path": "base"}')
    before, loaded_at = weights_revision("adapter"), time.time_ns()
    assert before == weights_revision("adapter", loaded_at=loaded_at)
    time.sleep(0.02)
    Path("base/model.safetensors").write_text("new")
    assert weights_revision("adapter") not in (before, None)
    assert weights_revision("base", loaded_at=loaded_at) is None


@pytest.mark.parametrize("change", ["nothing", "name", "url", "settings", "photos", "finished", "running"])
def test_what_keeps_a_served_run_from_resuming(change, server, tmp_path, monkeypatch):
    def build_as_coco(picture):
        # COCO's photos keep their signature when they are altered, so only their bytes tell them apart.
        shutil.rmtree("source", ignore_errors=True)
        annotations = world.write(tmp_path / "source", picture=picture)
        coco = world.coco()
        for image in coco["images"]:
            image["coco_url"] = f"http://images.cocodataset.org/val2017/{image['id']:012}.jpg"
        annotations.write_text(json.dumps(coco))
        build(annotations, images="source/photos", out="source/built")

    build_as_coco(world.picture)
    monkeypatch.setenv("NUMHAL_DATA", "source/built")
    tasks = ["numhal_count"]
    break_off(server, after=10, tasks=tasks)
    if change == "photos":
        build_as_coco(lambda photo: world.picture(photo).resize((20, 20)))
    if change == "finished":
        harness.evaluate("openai", server.arguments("random"), tasks)
    if change == "running":
        holder = subprocess.Popen(
            [sys.executable, "-c", HOLD, harness.run_folders()[0] / ".lock"], stdin=PIPE, stdout=PIPE
        )
        holder.stdout.readline()
    with ModelServer() as elsewhere:
        asked = elsewhere if change == "url" else server
        before = len(asked.answered)
        arguments = asked.arguments("perfect" if change == "name" else "random")
        harness.evaluate("openai", arguments, tasks, gen_kwargs="max_new_tokens=9" if change == "settings" else None)
    # A resumed run asks its few saved prompts again.
    assert len(asked.answered) == before + 30
    assert len(harness.run_folders()) == (1 if change == "nothing" else 2)
    if change == "running":
        holder.communicate()


@pytest.mark.parametrize("change", ["nothing", "results beside it", "weights", "dtype", "unidentified"])
def test_what_keeps_a_local_run_from_resuming(change, tiny_model, monkeypatch):
    from numhal.models.backend import NumhalHF

    shutil.copytree(tiny_model("llava"), "model")
    asked, original = [], Agenda.take

    def evaluate(arguments="pretrained=model,dtype=float32", room=99):
        def take(self, job, reply):
            if len(asked) >= room:
                raise KeyboardInterrupt
            asked.append(job)
            return original(self, job, reply)

        asked.clear()
        monkeypatch.setattr(Agenda, "take", take)
        model = NumhalHF(pretrained="model", batch_size=2) if change == "unidentified" else "numhal_hf"
        harness.babble(model, arguments, ["numhal_count"], batch_size=2, gen_kwargs="max_new_tokens=2")
        return len(asked)

    with pytest.raises(KeyboardInterrupt):
        evaluate(room=10)
    saved = len(asked)
    if change == "weights":
        weights = Path("model/model.safetensors")
        times = weights.stat()
        weights.write_bytes((tiny.save("llava", Path("other"), seed=1) / weights.name).read_bytes())
        os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    if change == "results beside it":
        Path("model/eval").mkdir()
        Path("model/eval/results.json").write_text("{}")
    again = evaluate(f"pretrained=model,dtype={'bfloat16' if change == 'dtype' else 'float32'}")
    assert again == (30 - saved if change in ("nothing", "results beside it") else 30)
