"""A photo's stay in the engine, from its first questions to its last reply."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from numhal.models.engine import chat
from numhal.models.engine.greedy import Draft
from numhal.models.engine.photo import Photo, ProcessedPrompt
from numhal.models.engine.queries import Outline, Query, outline

# Of the questions about one photo that are read in one pass, whose mask grows with their square.
MOST_CHARACTERS_A_TURN = 12_000


@dataclass(eq=False)
class Job:
    visit: "Visit"
    query: Query
    outline: Outline

    @property
    def shares_photo(self) -> bool:
        return self.visit.key is not None and self.outline.photo == self.visit.key


class Visit:
    def __init__(self, queries: Iterable[Query]) -> None:
        # Those without a reply, and their drafts on the packed route.
        self.jobs: dict[Job, Draft | None] = {}
        self.add(queries)
        self.key = next(iter(self.jobs)).outline.photo
        self.photo = Photo()
        # Its preparation in another thread.
        self.prepared: Future[Any] | None = None
        self._image: Any = None

    def add(self, queries: Iterable[Query]) -> None:
        self.jobs |= {Job(self, query, query.outline or outline(query.load())): None for query in queries}

    def next_turn(self, most_at_once: int) -> list[Job]:
        """Questions about the photo that can start now, all with the same settings."""
        # The last turn's questions have yet to be read.
        if any(draft and not draft.tokens for draft in self.jobs.values()):
            return []
        waiting = [job for job, draft in self.jobs.items() if not draft and job.shares_photo]
        alike = [job for job in waiting if job.query.decoding == waiting[0].query.decoding]
        turn: list[Job] = []
        characters = 0
        for job in alike[: max(0, most_at_once - sum(map(bool, self.jobs.values())))]:
            characters += sum(map(len, chat.parts_of(job.outline.messages, "text")))
            if turn and characters > MOST_CHARACTERS_A_TURN:
                break
            turn.append(job)
        return turn

    def messages(self, job: Job) -> chat.Messages:
        if self._image is None:
            loaded = job.query.load()
            if chat.with_image(loaded, None) != job.outline.messages:
                raise ValueError(f"a request's messages are not its photo and its prompt: {loaded}")
            (self._image,) = chat.parts_of(loaded, "image")
        return chat.with_image(job.outline.messages, self._image)

    def prompts(self, processor: Any, turn: Iterable[Job]) -> list[ProcessedPrompt]:
        return [self.photo.prompt(processor, self.messages(job), repr(job.outline.messages)) for job in turn]
