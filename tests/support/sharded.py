"""Run under torchrun: a backend whose ranks meet at every request, as those of a sharded model do."""

import json
from pathlib import Path

import torch
import torch.distributed as distributed
from lmms_eval.api.model import lmms
from lmms_eval.evaluator import simple_evaluate

from support import harness, scripts, world


class Sharded(lmms):
    loglikelihood = generate_until_multi_round = None
    device = torch.device("cpu")
    _tp_world_size = 2

    def generate_until(self, requests):
        replies = []
        for prompt, _, to_visual, row, task, split in (request.args for request in requests):
            met = [None, None]
            distributed.all_gather_object(met, "request")
            assert met == ["request", "request"]
            (image,) = to_visual(self.task_dict[task][split][row])
            replies.append(scripts.reply("random", world.photo_of(image), prompt))
        return replies


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    if results := simple_evaluate(Sharded(), tasks=["numhal"], distributed_executor_backend="torchrun"):
        Path("scores.json").write_text(json.dumps(harness.scores(results)))
