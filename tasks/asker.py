"""Putting questions to any lmms-eval backend, and again where a request fails."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from types import SimpleNamespace
from typing import Any

import msgspec
from lmms_eval.api.instance import Instance
from lmms_eval.models.model_utils.usage_metrics import get_running_totals, is_budget_exceeded
from PIL import Image

from numhal._util.hashing import digest
from numhal._util.secrets import hidden
from numhal.protocol.generation import NO_PENALTY, budgets
from numhal.protocol.records import ImageId, Reply, Stop
from numhal.protocol.suite import Question
from numhal.tasks import patches
from numhal.tasks.backends.options import arguments_of
from numhal.tasks.backends.served import ServedBackend, is_served_directly
from numhal.tasks.backends.stock import StockBackend
from numhal.tasks.blind import Photos
from numhal.tasks.continuation import Job

# On top of the retries that API backends make themselves.
RETRY_PAUSES_SECONDS = (1.0, 4.0)

_PROBES = 8
_SCRATCH_TASK = "numhal_prompts"
_Generate = Callable[[list[Instance]], list[Reply | None]]


class Asker:
    def __init__(
        self,
        model: Any,
        photos: Photos,
        generation: Mapping[str, Any],
    ) -> None:
        self._model = model
        arguments = arguments_of(model)
        self._generation = {**NO_PENALTY, **generation}
        self._generation.pop("max_gen_toks", None)
        self._encoded_generation = msgspec.json.encode(self._generation)
        self._stock: StockBackend | None = None
        if is_served_directly(model):
            self._stock = ServedBackend(model, arguments, self._generation, photos, RETRY_PAUSES_SECONDS)
        elif not hasattr(model, "replies"):
            self._stock = StockBackend(model, arguments, self._generation)
        self._stream = getattr(self._stock or model, "stream", None)
        # Many backends apply one request's functions to a whole batch, so what differs lies in a table, by row.
        self._rows: dict[int, dict[str, Any]] = {}
        self._numbers = count()
        self._generated = 0
        self._used_before = get_running_totals()
        first, *larger = budgets(generation, arguments)
        larger = list(map(self._stock.within_context, larger)) if self._stock else larger
        self.budgets = (first, *(each for each in larger if each > first))
        self._cache: Any = None
        self._cache_keys: Mapping[ImageId, str] = {}
        # Enough for both waves of the photos that a backend holds, and for those that it prepares meanwhile.
        self._picture = lru_cache(maxsize=2 * (self.photos_at_once or 8))(photos.picture)

    @property
    def photos_at_once(self) -> int | None:
        """How many photos the backend remembers from one call to the next, if it says."""
        return getattr(self._model, "photos_at_once", None)

    @property
    def streams(self) -> bool:
        """Whether it takes new questions while others are under way. --use_cache knows only whole calls."""
        return self._stream is not None and self._cache is None

    @property
    def tokens(self) -> tuple[int, int]:
        """Those that the model has read and generated, as far as the backend tells."""
        read, made = (get_running_totals()[key] - self._used_before[key] for key in ("input_tokens", "output_tokens"))
        return read, made or self._generated

    @property
    def unreturned(self) -> dict[Question, Reply]:
        """The replies that had come when `ask` was interrupted, if the backend tells."""
        found = self._stock.unreturned if isinstance(self._stock, ServedBackend) else {}
        return {Question(**self._rows[row]): reply for row, reply in found.items() if reply}

    @property
    def is_out_of_tokens(self) -> bool:
        """Whether --max_tokens is used up."""
        return is_budget_exceeded()

    @property
    def refused_temperature(self) -> bool:
        return bool(self._stock and self._stock.refused_temperature)

    @property
    def samples(self) -> bool:
        return bool(self._generation.get("temperature")) or self.refused_temperature

    @property
    def cause(self) -> str:
        """A sentence on the last failed request, to end a message with."""
        failure = " ".join(hidden(self._stock.last_failure).split())[:400] if self._stock else ""
        return f" The last failure was: {failure.rstrip('.')}." if failure else ""

    def use_cache(self, cache: Any, keys: Mapping[ImageId, str]) -> None:
        """lmms-eval's --use_cache, with what sets each photo's entries apart."""
        self._cache, self._cache_keys = cache, keys

    def cached(self, questions: Sequence[Question]) -> dict[Question, Reply]:
        """What the cache has, from the largest budget that it has it for."""
        found: dict[Question, Reply] = {}
        for budget in self.budgets:
            found |= self._ask_once(questions, budget, lambda requests: [None] * len(requests))
        return found

    def ask(self, questions: Sequence[Question], budget: int, retry: bool = True) -> dict[Question, Reply]:
        """The replies that came. A question whose request kept failing has none."""
        generate = partial(self._stock.replies, budget=budget) if self._stock else self._model.replies
        ask_once = partial(self._ask_once, budget=budget, generate=generate)
        replies = ask_once(questions)
        has_retried = isinstance(self._stock, ServedBackend)
        for pause in RETRY_PAUSES_SECONDS if retry and not has_retried and not self.is_out_of_tokens else ():
            if failed := [question for question in questions if question not in replies]:
                time.sleep(pause)
                # In an outage every request takes long to fail, so a few go first.
                few = failed[:: max(1, len(failed) // _PROBES)]
                if probed := ask_once(few):
                    replies |= probed | ask_once([question for question in failed if question not in few])
        return replies

    def stream(self, photos: Iterator[list[Job]], take: Callable[[Job, Reply | None], list[Job]]) -> None:
        """Hand on each reply as it ends, or None for a failure, and ask what `take` gives for it."""
        under_way: dict[int, Job] = {}

        def requests(jobs: list[Job]) -> list[Instance]:
            made = [self._request(*job) for job in jobs]
            under_way.update(zip(map(_row, made), jobs, strict=True))
            return made

        def taken(request: Instance, reply: Reply | None) -> list[Instance]:
            self._count([reply])
            del self._rows[_row(request)]
            return requests(take(under_way.pop(_row(request)), reply))

        assert self._stream
        self._begin_table()
        self._stream(map(requests, photos), taken)

    def _ask_once(self, questions: Sequence[Question], budget: int, generate: _Generate) -> dict[Question, Reply]:
        if not questions:
            return {}
        self._begin_table()
        requests = [self._request(question, budget) for question in questions]

        def counted(requests: list[Instance]) -> list[Reply | None]:
            return self._count(generate(requests))

        with patches.applied(patches.without_progress_bars(self._model)):
            replies = counted(requests) if self._cache is None else self._through_cache(requests, counted)
        return {question: reply for question, reply in zip(questions, replies, strict=True) if reply is not None}

    def _count(self, replies: list[Reply | None]) -> list[Reply | None]:
        self._generated += sum(reply.tokens or 0 for reply in replies if reply)
        return replies

    def _through_cache(self, requests: list[Instance], generate: _Generate) -> list[Reply | None]:
        """A blocked reply stays out of it, since a filter may let the photo pass another day."""
        fresh: dict[int, Reply | None] = {}

        def to_keep(missing: list[Instance]) -> list[Reply | None]:
            replies = generate(missing)
            fresh.update(zip(map(id, missing), replies, strict=True))
            return [reply if reply and reply.stop is not Stop.BLOCKED else None for reply in replies]

        stored = self._cache.execute(SimpleNamespace(generate_until=to_keep), "generate_until", requests)
        found = zip(requests, msgspec.convert(stored, list[Reply | None]), strict=True)
        return [fresh.get(id(request), reply) for request, reply in found]

    def _begin_table(self) -> None:
        self._rows, self._numbers = {}, count()
        self._model.task_dict[_SCRATCH_TASK] = {"test": self._rows}

    def _request(self, question: Question, budget: int) -> Instance:
        self._rows[row := next(self._numbers)] = question._asdict()
        # Backends take entries out of this dictionary, and decoding one is quicker than a deep copy.
        generation = {**msgspec.json.decode(self._encoded_generation), "max_new_tokens": budget}
        middle = (generation, self._visuals) if self._model.is_simple else (self._messages, generation)
        text = question.prompt.text
        key = digest(text, self._cache_keys[question.image_id]) if self._cache else row
        metadata = {"task": _SCRATCH_TASK, "doc_id": key, "repeats": 1}
        return Instance("generate_until", (text, *middle, row, _SCRATCH_TASK, "test"), 0, metadata)

    def _visuals(self, row: Mapping[str, Any]) -> list[Image.Image]:
        # A copy, since some backends resize in place.
        return [self._picture(row["image_id"]).copy()]

    def _messages(self, row: Mapping[str, Any]) -> list[dict[str, Any]]:
        content = [{"type": "image", "url": self._visuals(row)[0]}, {"type": "text", "text": row["prompt"].text}]
        return [{"role": "user", "content": content}]


def _row(request: Instance) -> int:
    return request.args[3]
