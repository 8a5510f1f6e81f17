"""Putting questions to any lmms-eval backend, and again where a request fails."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import msgspec
from lmms_eval.api.instance import Instance
from lmms_eval.models.model_utils.usage_metrics import is_budget_exceeded
from PIL import Image

from numhal.hashing import digest
from numhal.items import ImageId
from numhal.suite import Question
from numhal.tasks import stock_backends

# On top of the retries that API backends make themselves.
RETRY_PAUSES_SECONDS = (1.0, 4.0)

_PROBES = 8
_SCRATCH_TASK = "numhal_prompts"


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
        self._generate = partial(stock_backends.generate, model, generation)
        self._generation = msgspec.json.encode(generation)
        self._cache = cache
        self._cache_keys = cache_keys
        # Enough for both waves of the photos that a backend holds, and for those that it prepares meanwhile.
        self._picture = lru_cache(maxsize=2 * (self.photos_at_once or 8))(picture)

    @property
    def photos_at_once(self) -> int | None:
        """How many photos the backend remembers from one call to the next, if it says."""
        return getattr(self._model, "photos_at_once", None)

    @property
    def is_out_of_tokens(self) -> bool:
        """Whether --max_tokens is used up."""
        return is_budget_exceeded()

    def ask(self, questions: Sequence[Question], retry: bool = True) -> dict[Question, str]:
        """The replies that came. A question whose request kept failing has none."""
        replies = self._ask_once(questions)
        for pause in RETRY_PAUSES_SECONDS if retry and not self.is_out_of_tokens else ():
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
            # Backends take entries out of this dictionary, and decoding one is quicker than a deep copy.
            generation = msgspec.json.decode(self._generation)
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
