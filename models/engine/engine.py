"""Answering queries, as a list or as a stream of photos, and what is kept between calls."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import torch

from numhal.models.engine import gpu, memory
from numhal.models.engine.generation_routes import GenerationRoutes
from numhal.models.engine.photo import Photo
from numhal.models.engine.queries import Query, outline
from numhal.models.engine.schedule import Schedule, Take
from numhal.models.engine.sizes import BatchSizes
from numhal.models.engine.visits import Visit
from numhal.protocol.records import Reply


class Engine:
    def __init__(self, model: Any, processor: Any, fast: bool, batch_size: int | None) -> None:
        self._model, self._processor = model, processor
        on_cpu = model.device.type == "cpu"
        if fast:
            memory.keep_freed_memory(model)
        self._sizes = sizes = BatchSizes(batch_size, on_cpu)
        self._routes = GenerationRoutes(model, processor, lambda decoding: sizes.of(decoding.is_long).rows)
        self.usable = self._routes.usable
        self.usable |= {} if fast else {"packed": False, "padded": False}
        # On a CPU a second thread would only take cores from the model.
        self.prepares_ahead = not on_cpu
        self._worker = ThreadPoolExecutor(1)
        self._kept: dict[str, Photo] = {}

    @property
    def photos_at_once(self) -> int:
        return self._sizes.of(False).photos

    @property
    def shares_photos(self) -> bool:
        return self._routes.shares_photos

    def answer(self, queries: Sequence[Query], on_reply: Callable[[], object] = lambda: None) -> list[Reply]:
        """The replies, in order. The last batch's photos stay ready for follow-up questions."""
        by_photo = defaultdict(list)
        for at, query in enumerate(queries):
            found = outline(query.load())
            by_photo[found.photo].append(query._replace(outline=found, origin=at))
        replies: dict[int, Reply] = {}

        def take(query: Query, reply: Reply) -> list[Query]:
            replies[query.origin] = reply
            on_reply()
            return []

        self._run(by_photo.values(), take, self._kept)
        return [replies[at] for at in range(len(queries))]

    def stream(self, photos: Iterable[Sequence[Query]], take: Take) -> None:
        """Answer each photo's queries, and those that `take` returns for each reply as it ends."""
        self._forget()
        self._run(photos, take, None)
        self._forget()

    @torch.inference_mode()
    @gpu.without_cudnn_attention()
    def _run(self, photos: Iterable[Sequence[Query]], take: Take, kept: dict[str, Photo] | None) -> None:
        prepare = self._prepare if self.prepares_ahead else None
        schedule = Schedule(self._model, self._processor, self._routes, self._sizes, kept, prepare)
        try:
            schedule.run((Visit(queries) for queries in photos if queries), take)
        except BaseException:
            # A pass that broke off leaves the cache half written.
            self._forget()
            raise

    def _forget(self) -> None:
        self._kept.clear()
        self._routes.drop_cache()

    def _prepare(self, visit: Visit) -> None:
        """Decode and preprocess its photo in the background."""
        turn = visit.next_turn(self._sizes.of(False).questions_a_photo)
        visit.prepared = self._worker.submit(visit.prompts, self._worker_processor, turn)

    @cached_property
    def _worker_processor(self) -> Any:
        # Tokenizers are not safe to share between threads.
        return copy.deepcopy(self._processor)
