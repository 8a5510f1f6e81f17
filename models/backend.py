"""`numhal_hf`, our lmms-eval backend for any transformers image-text-to-text model."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from lmms_eval.api.instance import Instance
from lmms_eval.api.model import lmms
from lmms_eval.protocol import ChatMessages
from tqdm import tqdm

from numhal.errors import NumhalError
from numhal.models import connector
from numhal.models.engine import gpu, template
from numhal.models.engine.chat import Messages, conversation
from numhal.models.engine.decoding import Decoding
from numhal.models.engine.engine import Engine
from numhal.models.engine.queries import Outline, Query
from numhal.models.loading import device_named, dtype_on, load_model, load_processor
from numhal.protocol.records import Reply


class Generating(lmms):
    is_simple = False

    def loglikelihood(self, requests: list[Instance]) -> NoReturn:
        raise NumhalError("numhal's backends generate replies, and this task asks for log-likelihoods")

    def generate_until_multi_round(self, requests: list[Instance]) -> NoReturn:
        raise NumhalError("numhal's backends generate one reply to a request, and this task asks for several rounds")


class NumhalHF(Generating):
    def __init__(
        self,
        pretrained: str | None = None,
        base: str | None = None,
        revision: str | None = None,
        dtype: str = "auto",
        fast: bool = True,
        system_prompt: str | None = None,
        device: str | None = None,
        device_map: str | None = None,
        attn_implementation: str | None = None,
        trust_remote_code: bool = False,
        use_kernels: bool = False,
        allow_unused_weights: bool = False,
        batch_size: int | str = 1,
        max_batch_size: int | None = None,
        **processor_options: Any,
    ) -> None:
        super().__init__()
        if not pretrained:
            raise NumhalError("numhal_hf needs a model: --model_args pretrained=ID_OR_FOLDER")
        switches = {"use_kernels": use_kernels, "allow_unused_weights": allow_unused_weights}
        for name, value in {"fast": fast, "trust_remote_code": trust_remote_code, **switches}.items():
            if value not in (True, False):
                raise NumhalError(f"{name} must be True or False, not {value!r}")
        size = _batch_size(batch_size, max_batch_size)
        pretrained = os.path.expanduser(str(pretrained))
        self.device = device_named(device)
        whole, revision = pretrained, revision and str(revision)
        if is_tuned := connector.is_connector(pretrained):
            record = connector.read_finished(Path(pretrained))
            whole = os.path.expanduser(str(base or record.base.name))
            revision = revision or (None if base else record.base.revision)
            if os.path.isabs(whole) and not os.path.isdir(whole):
                raise NumhalError(f"the base model of {pretrained} is not at {whole}: name it with base=ID_OR_FOLDER")
            # The base's own dtype may be narrower, and would round most of the tuning away.
            dtype = dtype_on(self.device, record.dtype) if dtype == "auto" else dtype
            processor_options = {**record.processor, **processor_options}
        elif base:
            raise NumhalError(f"base is for a folder that `numhal train` wrote, and {pretrained} is not one")
        source = {"revision": revision, "trust_remote_code": trust_remote_code}
        processor = load_processor(whole, source, processor_options)
        self._system_prompt = None if system_prompt is None else _system_prompt(str(system_prompt))
        if self._system_prompt:
            template.require_system_turn(processor)
        gpu.pin(self.device)
        placement = {**gpu.placement(self.device, device_map), "attn_implementation": attn_implementation}
        if_unused = "allow" if allow_unused_weights else "offer"
        model = load_model(whole, source, dtype, self.device, if_unused=if_unused, use_kernels=use_kernels, **placement)
        if is_tuned:
            connector.require_base(Path(pretrained), whole, revision)
            connector.put_in(model, Path(pretrained))
        self.engine = Engine(model, processor, fast, size)
        self.numhal_settings = {
            "pretrained": pretrained,
            **({"base": whole} if is_tuned else {}),
            "revision": revision,
            "dtype": str(model.dtype).removeprefix("torch."),
            "fast": fast,
            "attn_implementation": model.config._attn_implementation,
            **{name: True for name, value in switches.items() if value},
            **({"system_prompt": self._system_prompt} if self._system_prompt else {}),
            **processor_options,
        }

    @property
    def photos_at_once(self) -> int | None:
        """How many photos stay ready for a second wave of questions."""
        return self.engine.photos_at_once if self.engine.shares_photos else None

    def stream(self, photos: Iterator[list[Instance]], take: Callable[[Instance, Reply], list[Instance]]) -> None:
        """Answer each photo's requests, and those about the same photo that `take` returns for each reply."""

        def take_query(query: Query, reply: Reply) -> list[Query]:
            return list(map(self._outlined, take(query.origin, reply)))

        self.engine.stream((list(map(self._outlined, requests)) for requests in photos), take_query)

    def replies(self, requests: list[Instance]) -> list[Reply]:
        """What numhal's own tasks call in place of `generate_until`."""
        return self._answer(self._queries(requests, by_protocol=True))

    def generate_until(self, requests: list[Instance]) -> list[str]:
        return [reply.text for reply in self._answer(self._queries(requests, by_protocol=False))]

    def clean(self) -> None:
        """lmms-eval frees the model here, to make room for a judge."""
        del self.engine
        super().clean()

    def _answer(self, queries: list[Query]) -> list[Reply]:
        with tqdm(total=len(queries), desc="Model Responding", disable=self.rank > 0) as bar:
            return self.engine.answer(queries, bar.update)

    def _outlined(self, request: Instance) -> Query:
        """A row of numhal's own names its photo, which then need not be loaded for each question."""
        (query,) = self._queries([request], by_protocol=True)
        prompt, _, _, row, task, split = request.args
        document = self.task_dict[task][split][row]
        if not isinstance(document, Mapping) or not {"image_id", "photo"} <= document.keys():
            return query._replace(origin=request)
        messages = _with_system_prompt(conversation(None, prompt), self._system_prompt)
        known = Outline(repr((document["image_id"], document["photo"])), messages, (1, 0))
        return query._replace(outline=known, origin=request)

    def _queries(self, requests: list[Instance], by_protocol: bool) -> list[Query]:
        return [
            Query(
                partial(_messages, to_messages, self.task_dict[task][split], row, self._system_prompt),
                Decoding.from_harness(settings, by_protocol),
            )
            for _, to_messages, settings, row, task, split in (request.args for request in requests)
        ]


def _messages(to_messages: Any, documents: Any, row: int, system_prompt: str | None) -> Messages:
    return _with_system_prompt(ChatMessages(messages=to_messages(documents[row])).to_hf_messages(), system_prompt)


def _with_system_prompt(messages: Messages, system_prompt: str | None) -> Messages:
    return template.with_system_prompt(messages, system_prompt) if system_prompt else messages


def _system_prompt(given: str) -> str:
    """The text itself, or that of the file which it names."""
    if re.fullmatch(r"\S+\.(?:txt|md)", given) and not os.path.isfile(given):
        raise NumhalError(f"system_prompt names a file, and there is no {given}")
    try:
        text = lmms._resolve_system_prompt(given)
    except (OSError, UnicodeError) as error:
        raise NumhalError(f"cannot read the system prompt in {given}: {error}") from None
    if not text.strip():
        raise NumhalError("the system prompt is empty: leave out system_prompt to have the chat template's own")
    return text


def _batch_size(given: int | str, most: int | None) -> int | None:
    """None leaves it to the engine. lmms-eval's default is the number 1, and a size that a user typed is text."""
    if given == 1 or str(given).startswith("auto"):
        return most
    if not str(given).isdigit() or int(given) < 1:
        raise NumhalError(f"--batch_size must be auto or a whole number above 0, not {given!r}")
    return int(given)
