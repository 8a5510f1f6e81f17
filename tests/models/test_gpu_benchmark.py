"""benchmarks/gpu.py may get one try on a GPU, so its tiny form runs here."""

import re

import gpu
import pytest
import random_models
import torch

from numhal.models.engine import check, vision


def test_every_stage_passes_and_gives_its_figures(capsys):
    assert gpu.main(["--tiny"]) == 0
    out = capsys.readouterr().out
    distances = [float(each) for each in re.findall(r"float32: \w+ route: logits at most (\S+)% off, 13 of 13", out)]
    assert len(distances) == 4 and max(distances) < 0.01
    # Or else the comparison could not fail.
    assert min(map(float, re.findall(r"float32: tolerance 0.1%.* typically (\S+)% away", out))) > 0.3
    assert len(re.findall(r"replies: [\d.]+x the best baseline", out)) == 4
    assert out.count("training: packed route: 3 steps") == 2 and "10 of 10 stages passed" in out


def test_a_fault_that_the_start_up_check_misses_fails_its_stage_and_no_other(monkeypatch, capsys):
    replaying = vision.VisionTower.replaying
    monkeypatch.setattr(vision.VisionTower, "replaying", lambda tower, features: replaying(tower, features[::-1]))
    monkeypatch.setattr(check, "fault", lambda *_: None)
    monkeypatch.setattr(gpu, "stages", lambda scale, stock=gpu.stages: stock(scale)[::4])
    assert gpu.main(["--tiny", "--only", "LLaVA"]) == 1
    out = capsys.readouterr().out
    assert "route differs from the plain path" in out and "long replies: passed" in out


def test_a_stage_ends_with_its_share_of_the_time(capsys):
    assert gpu.main(["--tiny", "--only", "long", "--seconds", "0"]) == 1
    assert capsys.readouterr().out.count("FAILED: it ran out of") == 2


def test_photos_have_the_benchmarks_number_of_prompts():
    assert len(set(gpu.questions(10))) == 55


@pytest.mark.parametrize(("name", "millions"), [("llava-7b", 7063), ("qwen3-vl-8b", 8767), ("qwen3.5-0.8b", 853)])
def test_random_models_have_as_many_weights_as_the_real_ones(name, millions):
    _, config = random_models.SHAPES[f"random-{name}"]()
    assert round(random_models.random_model(config, torch.bfloat16, "meta").num_parameters() / 1e6) == millions
