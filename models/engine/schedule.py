"""What runs when: photos come in as others leave, and each question takes the fastest route that fits.

Work goes in rounds. Each admits photos, starts the questions that wait, and takes some packed steps. Only counts
decide, and never a clock, so the same queries always share the same batches.
"""

import gc
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from itertools import islice
from typing import Any

import torch

from numhal.models.engine import decoding, hf_generate, memory, plain_route, reply_text
from numhal.models.engine.generation_routes import GenerationRoutes
from numhal.models.engine.greedy import Draft
from numhal.models.engine.photo import Photo, ProcessedPrompt
from numhal.models.engine.queries import Query
from numhal.models.engine.reply_text import PROMPT_END, Generated
from numhal.models.engine.routes import in_batches
from numhal.models.engine.sizes import BatchSizes
from numhal.models.engine.visits import Job, Visit
from numhal.protocol.records import Reply

# Most replies end within a round, and so come in whole batches.
STEPS_A_ROUND = 16
# Small photos with few questions are admitted beyond the default batch size, to fill the steps.
_ROWS_WANTED, _MOST_BATCHES, _MOST_BYTES = 64, 4, 2 * 2**30

# Is given each reply, and returns the queries that are now due about the same photo.
Take = Callable[[Query, Reply], Sequence[Query]]
Answered = Iterator[tuple[Job, Generated]]


class Schedule:
    """One run over some photos."""

    def __init__(
        self,
        model: Any,
        processor: Any,
        routes: GenerationRoutes,
        sizes: BatchSizes,
        kept: dict[str, Photo] | None,
        prepare: Callable[[Visit], None] | None,
    ) -> None:
        """`kept` has photos from earlier runs, and gets the last ones of this run."""
        self._model, self._processor, self._routes, self._sizes = model, processor, routes, sizes
        self._keeps, self._kept, self._prepare = kept is not None, {} if kept is None else kept, prepare
        self._ahead: deque[Visit] = deque()
        self._held: list[Visit] = []
        self._live: dict[Draft, tuple[Job, list[int]]] = {}
        self._runs_long_replies = False

    def run(self, visits: Iterator[Visit], take: Take) -> None:
        try:
            while self._admit(visits):
                for job, generated in self._round():
                    del job.visit.jobs[job]
                    self._sizes.note_reply(job.query.decoding.is_long)
                    job.visit.add(take(job.query, self._reply(job.query.decoding, generated)))
                self._let_go()
        finally:
            # The caller's queries may be good only until we return.
            wait(
                [each.prepared for each in (*self._held, *self._ahead) if each.prepared and not each.prepared.cancel()]
            )

    def _admit(self, visits: Iterator[Visit]) -> bool:
        size, room = self._sizes.of(False).photos, self._room()
        self._ahead += islice(visits, max(0, room + (size if self._prepare else 0) - len(self._ahead)))
        for _ in range(min(room, len(self._ahead))):
            self._held.append(visit := self._ahead.popleft())
            visit.photo = self._kept.pop(visit.key or "", visit.photo)
        for visit in self._ahead:
            if self._prepare and self._routes.shares_photos and not visit.prepared and visit.key not in self._kept:
                self._prepare(visit)
        for key in list(self._kept)[: max(0, len(self._kept) + len(self._held) - size)]:
            del self._kept[key]
        return bool(self._held)

    def _room(self) -> int:
        size, held = self._sizes.of(False).photos, len(self._held)
        room = size - held
        if self._live and self._sizes.may_be_exceeded:
            rows = sum(len(visit.jobs) for visit in self._held)
            taken = self._routes.cache.bytes_in_use() + sum(visit.photo.size() for visit in self._held)
            most = min(_MOST_BATCHES * size, _MOST_BYTES * held // taken, _ROWS_WANTED * held // rows)
            room = max(room, min(size, most - held))
        # Photos are encoded and prefilled in batches.
        return room if 4 * room >= size else 0

    def _let_go(self) -> None:
        if self._keeps:
            self._kept |= {visit.key: visit.photo for visit in self._held if visit.key and not visit.jobs}
        self._held = [visit for visit in self._held if visit.jobs]

    def _round(self) -> Answered:
        """What is done with the replies happens outside, so that no error of the caller's is taken for ours."""
        try:
            before = len(self._live)
            yield from self._start()
            # More photos may fit, now that the size of these is known.
            if len(self._live) == before or not self._room():
                yield from self._go_on()
            return
        except Exception as error:
            if not memory.is_out_of_memory(error):
                raise
        self._start_again()

    def _start(self) -> Answered:
        self._runs_long_replies = False
        photos = [*self._kept.values(), *(visit.photo for visit in self._held)]
        self._routes.cache.keep_only({*(each.prefix for each in photos), *(each.branch.prefix for each in self._live)})
        work: dict[tuple[str, str], list[tuple[Job, ProcessedPrompt]]] = defaultdict(list)
        plain: list[Job] = []
        for visit in self._held:
            # A fault in the preparation shows when it is done again here.
            wait([visit.prepared] if visit.prepared else [])
            shares = self._routes.shares_photos
            plain += [job for job, draft in visit.jobs.items() if not draft and not (shares and job.shares_photo)]
            if shares and (turn := visit.next_turn(self._sizes.of(False).questions_a_photo)):
                prompts, settings = visit.prompts(self._processor, turn), turn[0].query.decoding
                visit.photo.forget_questions()
                if route := self._routes.choose(prompts, settings, visit.messages(turn[0])):
                    work[route, repr(settings)] += zip(turn, prompts, strict=True)
                else:
                    plain += turn
        # The pages of earlier photos would take room from the other routes.
        if not any(route == "packed" for route, _ in work) and not any(photo.prefix for photo in photos):
            self._routes.drop_cache()
        for (route, _), pairs in work.items():
            yield from self._start_on(route, [job for job, _ in pairs], [prompt for _, prompt in pairs])
        for batch in in_batches(
            plain,
            lambda job: (repr(job.query.decoding), job.outline.media),
            lambda job: self._sizes.of(job.query.decoding.is_long).plain_rows,
        ):
            self._runs_long_replies = batch[0].query.decoding.is_long
            made = plain_route.generate(self._model, self._processor, [job.query for job in batch])
            yield from zip(batch, made, strict=True)

    def _start_on(self, route: str, jobs: list[Job], prompts: list[ProcessedPrompt]) -> Answered:
        settings = jobs[0].query.decoding
        ends = [inputs["input_ids"][0, -PROMPT_END:].tolist() for _, inputs in prompts]
        self._runs_long_replies = route != "packed" and settings.is_long
        if route == "packed":
            for job, end, draft in zip(jobs, ends, self._routes.start(prompts, settings), strict=True):
                job.visit.jobs[job], self._live[draft] = draft, (job, end)
        else:
            yield from zip(jobs, map(Generated, ends, self._routes.generate(route, prompts, settings)), strict=True)

    def _go_on(self) -> Answered:
        steps = STEPS_A_ROUND
        while self._live and steps:
            long = [draft for draft in self._live if len(draft.tokens) > decoding.LONGEST_SHORT_BUDGET]
            # Long replies take turns, or they would all grow until memory ran out.
            paused = set(long[self._sizes.of(True).rows :])
            self._runs_long_replies = bool(long)
            steps -= self._routes.advance([draft for draft in self._live if draft not in paused], steps)
            for draft in [draft for draft in self._live if draft.ended]:
                job, prompt_end = self._live.pop(draft)
                yield job, Generated(prompt_end, draft.tokens)

    def _start_again(self) -> None:
        """With smaller batches. A pass that broke off leaves the cache half written."""
        self._sizes.shrink(self._runs_long_replies)
        for visit in reversed(self._held):
            if visit.jobs:
                visit.photo, visit.jobs = Photo(), dict.fromkeys(visit.jobs)
                self._ahead.appendleft(visit)
        for each in (self._held, self._live, self._kept):
            each.clear()
        self._routes.drop_cache()
        gc.collect()
        (torch.mps if self._model.device.type == "mps" else torch.cuda).empty_cache()

    def _reply(self, settings: decoding.Decoding, generated: Generated) -> Reply:
        tokenizer = self._processor.tokenizer
        return reply_text.reply(
            tokenizer, generated, settings, hf_generate.end_tokens(self._model, tokenizer, settings)
        )
