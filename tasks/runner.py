"""Asking a model about every photo, and saving as it goes."""

import time
from collections.abc import Callable, Mapping
from itertools import chain, cycle, islice

from tqdm import tqdm

from numhal.errors import NumhalError
from numhal.protocol.readings import ReadingTable
from numhal.protocol.records import ImageId, Reply
from numhal.protocol.suite import Question
from numhal.tasks import ranks
from numhal.tasks.agenda import Agenda, Documents
from numhal.tasks.asker import Asker
from numhal.tasks.continuation import Job

# Ranks share their replies after each chunk of photos, and a backend that cannot stream is called with one.
CHUNK_SECONDS = 60
MOST_PHOTOS_IN_A_CHUNK = 512
BATCHES_A_CHUNK = 8
# A single process saves after so many replies, or with the first one after so long.
MOST_UNSAVED, SAVE_SECONDS = 64, 5

Batch = list[ImageId]


class Runner:
    def __init__(
        self,
        asker: Asker,
        documents: Mapping[ImageId, Documents],
        readings: ReadingTable,
        save: Callable[[Mapping[Question, Reply]], None],
        after_saving: Callable[[], None],
        in_lockstep: bool,
    ) -> None:
        self._asker, self._save, self._after_saving, self._in_lockstep = asker, save, after_saving, in_lockstep
        self._photos = list(documents)
        self._agenda = Agenda(documents, readings, asker.budgets, on_photo=lambda: self._bar.update())
        self._streams = asker.streams and not in_lockstep
        self._saved, self._saved_at = 0, time.monotonic()

    def run(self) -> None:
        """Fill `readings` on every rank, or raise an error that says how many requests failed."""
        size, photos, agenda = min(ranks.gather(self._asker.photos_at_once or 1)), self._photos, self._agenda
        waiting = [
            [photo for photo in photos[at : at + size] if agenda.pending(photo)] for at in range(0, len(photos), size)
        ]
        waiting = list(filter(None, waiting))
        left = sum(map(len, waiting))
        each = len(waiting) if self._streams and ranks.size() == 1 else 1
        bar = tqdm(
            total=len(photos),
            initial=len(photos) - left,
            desc="numhal",
            unit="photo",
            smoothing=0,
            disable=ranks.rank() > 0,
        )
        with bar as self._bar:
            while waiting and not any(ranks.gather(agenda.is_an_outage)):
                chunk, waiting = waiting[: each * ranks.size()], waiting[each * ranks.size() :]
                started, mine = time.monotonic(), chunk[ranks.rank() :: ranks.size()]
                self._ask_chunk(list(chain.from_iterable(mine)))
                bar.update(sum(map(len, chunk)) - sum(map(len, mine)))
                fitting = int(each * CHUNK_SECONDS / max(*ranks.gather(time.monotonic() - started), 1e-3))
                # Rounding depends on which photos run together, so a clock must not decide that.
                fitting = BATCHES_A_CHUNK if self._streams and size > 1 else fitting
                each = max(1, min(fitting, each * 4, MOST_PHOTOS_IN_A_CHUNK // size))
        if agenda.failed:
            if any(ranks.gather(self._asker.is_out_of_tokens)):
                raise NumhalError("--max_tokens is used up, and nothing was scored.")
            untried = left - sum(ranks.gather(agenda.tried))
            rest = f" Replies stopped coming, so {untried:,} photos were not tried." if untried else ""
            failed = f"{len(agenda.failed):,} requests failed after retries, and nothing was scored."
            raise NumhalError(f"{failed}{rest}{self._asker.cause}")

    def _ask_chunk(self, photos: Batch) -> None:
        try:
            if self._streams:
                self._stream(photos)
            else:
                # It holds fewer than at first if it has run out of memory.
                held = (None if self._in_lockstep else self._asker.photos_at_once) or max(len(photos), 1)
                for at in range(0, max(len(photos), 1), held):
                    self._ask_in_waves(photos[at : at + held])
        except BaseException:
            # What a crash or Ctrl-C interrupted is worth keeping, but other ranks cannot be waited for.
            self._save(self._agenda.unsaved)
            raise
        self._share()

    def _stream(self, photos: Batch) -> None:
        while photos or self._agenda.set_aside:
            self._asker.stream(self._agenda.jobs(photos), self._take)
            photos = []

    def _ask_in_waves(self, photos: Batch) -> None:
        """The backend is called equally often for any replies, since ranks that share a model meet there."""
        due = list(chain.from_iterable(self._agenda.jobs(photos)))
        while any(ranks.gather(bool(due))) if self._in_lockstep else due:
            wave, due = due, []
            for budget in self._asker.budgets:
                jobs = [job for job in wave if job.budget == budget]
                try:
                    replies = self._ask([job.question for job in jobs], budget)
                except KeyboardInterrupt:
                    for question, reply in self._asker.unreturned.items():
                        self._agenda.take(Job(question, budget), reply)
                    raise
                due += [each for job in jobs for each in self._agenda.take(job, replies.get(job.question))]
            due += chain.from_iterable(self._agenda.jobs(()))
            self._save_if_due()

    def _ask(self, questions: list[Question], budget: int) -> dict[Question, Reply]:
        if self._in_lockstep:
            longest = max(ranks.gather(questions), key=len)
            questions = list(islice(cycle(questions or longest), len(longest)))
        return self._asker.ask(questions, budget, retry=not self._in_lockstep) if questions else {}

    def _take(self, job: Job, reply: Reply | None) -> list[Job]:
        due = self._agenda.take(job, reply)
        self._save_if_due()
        return due

    def _save_if_due(self) -> None:
        # Sooner at first, so that a run that is no good ends early.
        is_many = len(self._agenda.unsaved) >= min(self._saved, MOST_UNSAVED)
        if ranks.size() == 1 and (is_many or time.monotonic() - self._saved_at > SAVE_SECONDS):
            self._share()

    def _share(self) -> None:
        """Give every rank the new replies, and save them."""
        agenda = self._agenda
        if ranks.size() > 1:
            for replies, failed in ranks.gather((dict(agenda.unsaved), set(agenda.failed))):
                agenda.keep(replies)
                agenda.failed |= failed
        if agenda.unsaved:
            new, agenda.unsaved = agenda.unsaved, {}
            self._save(new)
            self._saved, self._saved_at = self._saved + len(new), time.monotonic()
            self._after_saving()
