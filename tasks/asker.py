"""Putting questions to any lmms-eval backend, and telling its replies from its failures."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from lmms_eval.api.instance import Instance, unwrap_generation_output
from loguru import logger
from PIL import Image
from tqdm import tqdm

from numhal.errors import NumhalError
from numhal.hashing import digest
from numhal.items import ImageId
from numhal.suite import Question, is_failure

# On top of the retries that API backends make themselves.
RETRY_PAUSES_SECONDS = (1.0, 4.0)

_PROBES = 8
_SCRATCH_TASK = "numhal_prompts"
_BLOCKED = "[SAFETY_BLOCKED"


class Asker:
    def __init__(
        self,
        model: Any,
        picture: Callable[[ImageId], Image.Image],
        generation: Mapping[str, Any],
        cache: Any,
        cache_keys: Mapping[ImageId, str],
    ) -> None:
        self._model = model
        self._generation = generation
        self._cache = cache
        self._cache_keys = cache_keys
        # Enough for both waves of the photos that a backend holds, and for those that it prepares meanwhile.
        self._picture = lru_cache(maxsize=2 * (self.photos_at_once or 8))(picture)

    @property
    def photos_at_once(self) -> int | None:
        """How many photos the backend remembers from one call to the next, if it says."""
        return getattr(self._model, "photos_at_once", None)

    def ask(self, questions: Sequence[Question], retry: bool = True) -> dict[Question, str]:
        """The replies that came. A question whose request kept failing has none."""
        replies = self._ask_once(questions)
        for pause in RETRY_PAUSES_SECONDS if retry else ():
            if failed := [question for question in questions if question not in replies]:
                time.sleep(pause)
                # In an outage every request takes long to fail, so a few go first.
                few = failed[:: max(1, len(failed) // _PROBES)]
                if probed := self._ask_once(few):
                    replies |= probed | self._ask_once([question for question in failed if question not in few])
        return replies

    def announce(self, questions: Sequence[Question]) -> None:
        """Tell a backend that can prepare photos ahead which ones come next."""
        if questions and hasattr(self._model, "prepare"):
            self._model.prepare(self._requests(questions))

    def _ask_once(self, questions: Sequence[Question]) -> dict[Question, str]:
        if not questions:
            return {}
        requests = self._requests(questions)
        if self._cache is None:
            replies = self._generate(requests)
        else:
            replies = self._cache.execute(SimpleNamespace(generate_until=self._generate), "generate_until", requests)
        return {question: reply for question, reply in zip(questions, replies, strict=True) if reply is not None}

    def _requests(self, questions: Sequence[Question]) -> list[Instance]:
        # Many backends apply one request's functions to a whole batch, so what differs lies in a table, by row.
        self._model.task_dict[_SCRATCH_TASK] = {"test": [question._asdict() for question in questions]}
        requests = []
        for row, question in enumerate(questions):
            # Backends take entries out of this dictionary.
            generation = copy.deepcopy(self._generation)
            middle = (generation, self._visuals) if self._model.is_simple else (self._messages, generation)
            key = digest(question.prompt, self._cache_keys[question.image_id]) if self._cache else row
            metadata = {"task": _SCRATCH_TASK, "doc_id": key, "repeats": 1}
            requests.append(
                Instance("generate_until", (question.prompt, *middle, row, _SCRATCH_TASK, "test"), 0, metadata)
            )
        return requests

    def _visuals(self, row: Mapping[str, Any]) -> list[Image.Image]:
        # A copy, since some backends resize in place.
        return [self._picture(row["image_id"]).copy()]

    def _messages(self, row: Mapping[str, Any]) -> list[dict[str, Any]]:
        content = [{"type": "image", "url": self._visuals(row)[0]}, {"type": "text", "text": row["prompt"]}]
        return [{"role": "user", "content": content}]

    def _generate(self, requests: list[Instance]) -> list[str | None]:
        # The API backends' own order goes by a prompt's text, which scatters a photo's questions.
        in_our_order = patch.object(self._model, "prefix_aware_queue", False, create=True)
        with _logged_errors() as errors, _no_progress_bars(), in_our_order:
            outputs = self._model.generate_until(requests)
        if len(outputs) != len(requests):
            raise NumhalError(f"the backend gave {len(outputs)} replies to {len(requests)} questions")
        return [_reply(output, bool(errors)) for output in outputs]


def _reply(output: Any, errors_were_logged: bool) -> str | None:
    if output is None:
        return None
    text = unwrap_generation_output(output)[0] or ""
    if isinstance(text, list):
        text = text[0]
    # Dozens of backends log an exception and give an empty text. Without one, the model itself said nothing.
    if is_failure(text) or (errors_were_logged and not text.strip()):
        return None
    # A provider's refusal will not change on a retry, and its notice is not the model's text.
    return "" if text.startswith(_BLOCKED) else text.encode(errors="replace").decode()


@contextmanager
def _logged_errors() -> Iterator[list[Any]]:
    errors: list[Any] = []
    sink = logger.add(errors.append, level="ERROR")
    try:
        yield errors
    finally:
        logger.remove(sink)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    """A backend would draw a new bar for every call, and the run has one of its own."""
    stock = tqdm.__init__
    with patch.object(
        tqdm, "__init__", lambda bar, *args, **options: stock(bar, *args, **{**options, "disable": True})
    ):
        yield
