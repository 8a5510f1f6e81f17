"""What is due about each photo, as the replies come in."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from numhal.protocol.readings import ReadingTable
from numhal.protocol.records import ImageId, Reply
from numhal.protocol.suite import Question, pending
from numhal.protocol.task import Document, Task
from numhal.tasks.continuation import Continuation, Job, Outcome

# So many photos in a row without one reply mean an outage, and not a few bad requests.
PHOTOS_FOR_AN_OUTAGE = 5

Documents = list[tuple[Task, Document]]


class Agenda:
    def __init__(
        self,
        documents: Mapping[ImageId, Documents],
        readings: ReadingTable,
        budgets: tuple[int, ...],
        on_photo: Callable[[], object],
    ) -> None:
        self._documents, self._readings, self._on_photo = documents, readings, on_photo
        self._first_budget, self._continuation = budgets[0], Continuation(budgets)
        # How many of each photo's questions await their last reply, in the order in which the photos began.
        self._open: Counter[ImageId] = Counter()
        self._silent = 0
        # Jobs that a reply about another photo has made due.
        self.set_aside: deque[list[Job]] = deque()
        self.unsaved: dict[Question, Reply] = {}
        self.failed: set[Question] = set()
        self.tried = 0

    @property
    def is_an_outage(self) -> bool:
        return self._silent >= PHOTOS_FOR_AN_OUTAGE

    def pending(self, photo: ImageId) -> list[Question]:
        return [each for each in pending(self._documents[photo], self._readings) if each not in self.failed]

    def jobs(self, photos: Iterable[ImageId]) -> Iterator[list[Job]]:
        """Each photo's next jobs, worked out only when they are wanted."""
        for photo in photos:
            while self.set_aside:
                yield self.set_aside.popleft()
            if self.is_an_outage:
                return
            self.tried += 1
            if due := self._wave(photo):
                yield due
        while self.set_aside:
            yield self.set_aside.popleft()

    def take(self, job: Job, reply: Reply | None) -> list[Job]:
        """Note a reply, or None for a failure. Gives what is now due about the same photo."""
        photo, due = job.question.image_id, defaultdict[ImageId, list[Job]](list)
        if reply is None:
            self.failed.add(job.question)
            self._silent += self._open[photo] == 1 and photo not in self._readings
            self._close(job.question, due)
        else:
            self._silent = 0
        self._apply(self._continuation.after(job, reply), due)
        if self._continuation.waiting:
            self._apply(self._continuation.settled(*next(iter(self._open.items()))), due)
        own = due.pop(photo, [])
        self.set_aside += filter(None, due.values())
        return own

    def _apply(self, outcome: Outcome, due: dict[ImageId, list[Job]]) -> None:
        self.keep(outcome.last_replies)
        for job in outcome.again:
            due[job.question.image_id].append(job)
        for question in outcome.last_replies:
            self._close(question, due)

    def _close(self, question: Question, due: dict[ImageId, list[Job]]) -> None:
        self._open[photo := question.image_id] -= 1
        if not self._open[photo]:
            due[photo] += self._wave(photo)

    def keep(self, replies: Mapping[Question, Reply]) -> None:
        self.unsaved |= replies
        for question, reply in replies.items():
            self._readings.add(question.image_id, question.prompt.text, reply)

    def _wave(self, photo: ImageId) -> list[Job]:
        due = [Job(question, self._first_budget) for question in self.pending(photo)]
        self._open[photo] = len(due)
        if not due:
            del self._open[photo]
            self._on_photo()
        return due
