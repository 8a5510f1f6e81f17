"""How the tasks meet lmms-eval's options and failures."""

import math
import shutil
from pathlib import Path

import pytest
from lmms_eval.api.model import lmms
from loguru import logger

from numhal import runs
from numhal.builders.build import build
from numhal.errors import NumhalError
from numhal.secrets import REDACTED, without_secrets
from support import harness, scripts, world

pytestmark = pytest.mark.usefixtures("quick_retries")


class Local(lmms):
    """A simple backend, with the habits of the stock ones."""

    loglikelihood = generate_until_multi_round = None

    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def generate_until(self, requests):
        replies = []
        _, _, to_visual, _, task, split = requests[0].args
        for prompt, settings, _, row, *_ in (request.args for request in requests):
            assert settings.pop("until") == []
            (image,) = to_visual(self.task_dict[task][split][row])
            replies.append(self.reply(world.photo_of(image), prompt))
            image.paste("black", (0, 0, 9, 9))
        return replies


def test_a_request_that_fails_once_is_asked_again(data, server):
    seen = set()
    server.fails = lambda *asked: asked not in seen and not seen.add(asked)
    assert harness.evaluate("openai", server.arguments("perfect"), ["numhal_count"])["numhal_count"]["accuracy"] == 1


def test_requests_that_keep_failing_end_the_command(data, server):
    server.fails = lambda photo, prompt: photo == 3 and prompt.startswith("Which")
    process = harness.command("openai", server.arguments("perfect"))
    assert process.returncode == 1
    assert "numhal: 6 requests failed" in process.stderr
    assert "Traceback" not in process.stderr
    assert not list(Path("out").rglob("*_results.json"))
    (folder,) = harness.run_folders()
    assert not runs.read_manifest(folder).finished
    assert set(harness.stored_replies(folder)) == set(server.answered)


def test_an_empty_text_after_a_logged_error_is_a_failure(data):
    def reply(photo, prompt):
        if photo == 1:
            logger.error("Error in generating")
            return ""
        return scripts.reply("perfect", photo, prompt)

    with pytest.raises(NumhalError, match=r"^1 requests failed"):
        harness.evaluate(Local(reply), tasks=["numhal_count"])


def test_a_model_that_says_nothing_is_unreadable(data):
    found = harness.evaluate(Local(lambda *_: ""))
    assert found["numhal_count"]["unreadable"] == 1
    assert math.isnan(found["numhal_binary"]["accuracy_own"])


def test_wrong_data_ends_the_command_with_one_message(server, monkeypatch):
    monkeypatch.setenv("NUMHAL_DATA", "scense")
    process = harness.command("openai", server.arguments("perfect"))
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith("numhal: NUMHAL_DATA is 'scense'")
    assert "Traceback" not in process.stderr


def test_limit_and_offset_show_in_the_signature(data, server):
    def signature(**options):
        return harness.evaluate("openai", server.arguments("perfect"), ["numhal_count"], **options)["numhal_count"][
            "signature"
        ]

    first, later = signature(limit=4), signature(limit=4, offset=4)
    assert first.endswith(":4/30") and later.endswith(":4/30")
    assert first != later
    assert len(set(server.answered)) == 8


def test_the_harness_cache_serves_a_rerun_but_never_other_photos(data, server, tmp_path, monkeypatch):
    def evaluate():
        return harness.evaluate("openai", server.arguments("random"), ["numhal_count"], use_cache=str(tmp_path / "db"))

    assert evaluate() == evaluate()
    assert len(server.answered) == 30
    # The same ids, names and prompts, on other pixels.
    annotations = world.write(tmp_path / "other", picture=lambda photo: world.picture(photo).resize((20, 20)))
    build(annotations, images=tmp_path / "other/photos", out="other/built")
    monkeypatch.setenv("NUMHAL_DATA", "other/built")
    evaluate()
    assert len(server.answered) == 60


def test_each_repeat_is_asked_and_stored(data, server):
    harness.evaluate("openai", server.arguments("perfect"), ["numhal_count"], repeats=2, gen_kwargs="temperature=0.5")
    assert len(server.answered) == 60
    assert {each["temperature"] for each in server.payloads} == {0.5}
    assert sorted(runs.read_manifest(folder).settings["repeat"] for folder in harness.run_folders()) == [0, 1]


def test_tasks_with_other_settings_do_not_share_replies(data, server):
    short = {"task": "numhal_compare", "generation_kwargs": {"max_new_tokens": 5, "until": []}}
    harness.evaluate("openai", server.arguments("perfect"), ["numhal_count", short])
    budgets = [each["max_tokens"] for each in server.payloads]
    assert (budgets.count(1024), budgets.count(5)) == (30, 25 + 4 * 20)


def test_data_without_comparisons_scores_them_as_nan(server, tmp_path, monkeypatch):
    build(world.write(tmp_path / "lone", {1: world.COUNTS[1]}), images="lone/photos", out="built")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    found = harness.evaluate("openai", server.arguments("perfect"))
    assert found["numhal_count"]["accuracy"] == 1
    assert found["numhal_compare"].pop("signature").endswith(":0/0")
    assert all(map(math.isnan, found["numhal_compare"].values()))


def test_a_system_instruction_is_refused_and_not_ignored(data, server):
    with pytest.raises(NumhalError, match="--system_instruction"):
        harness.evaluate("openai", server.arguments("perfect"), system_instruction="Be brief.")


def test_questions_without_photos_are_refused_before_any_is_asked(server, tmp_path, monkeypatch):
    build(world.write(tmp_path / "own"), out="built")
    monkeypatch.setenv("NUMHAL_DATA", "built")
    with pytest.raises(NumhalError, match="build it with --images"):
        harness.evaluate("openai", server.arguments("perfect"))
    assert not server.answered


@pytest.mark.parametrize("damaged", ["count/test-00000.parquet", "images/test-00000.parquet", "numhal.json"])
def test_a_damaged_folder_is_named(damaged, built, server, monkeypatch):
    file = shutil.copytree(built, Path("copy")) / damaged
    file.write_bytes(file.read_bytes()[:50])
    monkeypatch.setenv("NUMHAL_DATA", "copy")
    with pytest.raises(NumhalError, match=f"copy/{damaged.split('/')[0]} is damaged"):
        harness.evaluate("openai", server.arguments("perfect"))


def test_secrets_are_not_stored():
    secret = {
        "api_key": "a",
        "hf_token": "b",
        "OPENAI_API_KEY": "c",
        "apikey": 123,
        "extra_headers": "d",
        "extra": '{"Authorization": "e"}',
        "other": "sk-0123456789abcdefghij",
    }
    harmless = {"max_new_tokens": 16, "tokenizer": "owner/name", "until": ["\n"]}
    assert without_secrets(secret) == dict.fromkeys(secret, REDACTED)
    assert without_secrets(harmless) == harmless
    assert without_secrets({"base_url": "https://me:pw@host/v1?key=1"}) == {"base_url": "https://host/v1"}
