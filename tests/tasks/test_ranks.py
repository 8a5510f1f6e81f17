"""Two CPU ranks give the scores of one process."""

import json
import subprocess
from pathlib import Path

import pytest

from support import harness
from support.launch import free_port, torchrun

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def same(one, other):
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


@pytest.mark.parametrize(("launcher", "limit"), [("torchrun", None), ("accelerate", 1)], ids=["all", "one idle"])
def test_our_backend(launcher, limit, counting_model):
    model = f"pretrained={counting_model},dtype=float32"
    alone = harness.evaluate("numhal_hf", model, limit=limit, batch_size=4, gen_kwargs="max_new_tokens=2")
    launch = torchrun("--nproc-per-node", 2)
    if launcher == "accelerate":
        launch = ["accelerate", "launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", free_port()]
    options = ["--batch_size", 4, "--gen_kwargs", "max_new_tokens=2", *(["--limit", limit] if limit else [])]
    process = harness.run(*launch, "-m", "lmms_eval", *harness.arguments("numhal_hf", model, "numhal", *options))
    assert same(harness.stored_scores(process), alone)
    one, two = map(harness.stored_replies, harness.run_folders())
    assert one == two


def test_two_nodes_resume_and_keep_a_photo_on_one_rank(server, quick_retries):
    arguments = server.arguments("random")
    alone = harness.evaluate("async_openai", arguments)
    whole = sorted(server.answered)
    server.answered.clear()
    server.payloads.clear()

    def on_two_nodes():
        launch = torchrun("--nnodes", 2, "--nproc-per-node", 1)
        jobs = []
        for node in (0, 1):
            # Each node has a folder and a key of its own, by which the server tells them apart.
            Path(f"node{node}").mkdir(exist_ok=True)
            given = harness.arguments("async_openai", server.arguments("random", api_key=f"node{node}"))
            command = [harness.BIN / launch[0], *launch[1:], "--node-rank", node, "-m", "lmms_eval", *given]
            jobs.append(subprocess.Popen(list(map(str, command)), cwd=f"node{node}"))
        return [job.wait(timeout=300) for job in jobs]

    server.fails = lambda photo, _: photo == 5
    assert all(on_two_nodes())
    keys = {(each["photo"], each["key"]) for each in server.payloads}
    assert len(keys) == len(dict(keys)) == 14 and len({key for _, key in keys}) == 2
    server.fails = lambda *_: False
    assert on_two_nodes() == [0, 0]
    assert sorted(set(server.answered)) == whole and len(server.answered) == len(whole) + 20
    (results,) = Path("node0/out").rglob("*_results.json")
    assert same(harness.scores(json.loads(results.read_text())), alone)


def test_ranks_that_share_one_model_make_the_same_calls(server):
    process = harness.run(*torchrun("--nproc-per-node", 2), "-m", "support.sharded")
    assert process.returncode == 0, process.stderr[-3000:]
    assert same(json.loads(Path("scores.json").read_text()), harness.evaluate("openai", server.arguments("random")))
