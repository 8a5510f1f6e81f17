"""`--model numhal_hf`: any transformers image-text-to-text model, as an lmms-eval backend."""

import os
from itertools import groupby
from typing import Any, NoReturn

import torch
from lmms_eval.api.instance import Instance
from lmms_eval.api.model import lmms
from lmms_eval.protocol import ChatMessages
from tqdm import tqdm

from numhal.builders.weights import weights_revision
from numhal.errors import NumhalError, fatal_under_lmms_eval
from numhal.models import plain
from numhal.models.decoding import Decoding
from numhal.models.loading import load_model, load_processor


class NumhalHF(lmms):
    is_simple = False

    @fatal_under_lmms_eval()
    def __init__(
        self,
        pretrained: str | None = None,
        revision: str | None = None,
        dtype: str = "auto",
        device: str | None = None,
        batch_size: int | str = 1,
        max_batch_size: int | None = None,
        trust_remote_code: bool = False,
        **processor_options: Any,
    ) -> None:
        super().__init__()
        if not pretrained:
            raise NumhalError("numhal_hf needs a model: --model_args pretrained=ID_OR_FOLDER")
        pretrained = os.path.expanduser(str(pretrained))
        self.device = torch.device(
            device or (f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
        )
        self.batch_size = int(batch_size)
        source = {"revision": revision, "trust_remote_code": trust_remote_code}
        self.processor = load_processor(pretrained, source, processor_options)
        self.model = load_model(pretrained, source, dtype, self.device)
        self.numhal_revision = weights_revision(pretrained, revision)
        self.numhal_settings = {
            "pretrained": pretrained,
            "dtype": str(self.model.dtype).removeprefix("torch."),
            **processor_options,
        }

    @fatal_under_lmms_eval()
    def generate_until(self, requests: list[Instance]) -> list[str]:
        replies = []
        with tqdm(total=len(requests), desc="Model Responding", disable=self.rank > 0) as bar:
            for settings, group in groupby(requests, key=lambda request: request.args[2]):
                decoding, alike = Decoding.from_harness(settings), list(group)
                for at in range(0, len(alike), self.batch_size):
                    inputs = plain.model_inputs(
                        self.processor, [self._messages(each) for each in alike[at : at + self.batch_size]]
                    )
                    for tokens in plain.generate(self.model, self.processor.tokenizer, inputs, decoding):
                        replies.append(plain.reply_text(self.processor.tokenizer, tokens, decoding))
                        bar.update()
        return replies

    def _messages(self, request: Instance) -> plain.Messages:
        _, to_messages, _, row, task, split = request.args
        return ChatMessages(messages=to_messages(self.task_dict[task][split][row])).to_hf_messages()

    @fatal_under_lmms_eval()
    def loglikelihood(self, requests: list[Instance]) -> NoReturn:
        raise NumhalError("numhal_hf generates replies, and this task asks for log-likelihoods")

    @fatal_under_lmms_eval()
    def generate_until_multi_round(self, requests: list[Instance]) -> NoReturn:
        raise NumhalError("numhal_hf generates one reply to a request, and this task asks for several rounds")
