"""Asking again, with a larger budget, for the replies that need it."""

from itertools import pairwise
from typing import NamedTuple

from numhal.protocol.records import ImageId, Reply
from numhal.protocol.suite import Question
from numhal.readers.reading import needs_more_tokens, only_loops

# So many loops without an answer are asked again, to learn whether this model's ever end.
TRIALS = 2


class Job(NamedTuple):
    question: Question
    budget: int


class Outcome(NamedTuple):
    last_replies: dict[Question, Reply]
    again: list[Job]


class Continuation:
    def __init__(self, budgets: tuple[int, ...]) -> None:
        self._larger = dict(pairwise(budgets))
        self._trials_left = TRIALS
        self._trials: set[Job] = set()
        self._loops_end = False
        # Loops that wait for the trials, as jobs with the larger budget.
        self.waiting: dict[ImageId, dict[Job, Reply]] = {}

    def after(self, job: Job, reply: Reply | None) -> Outcome:
        """None stands for a request that failed."""
        question, is_trial = job.question, job in self._trials
        self._trials.discard(job)
        if reply is None:
            self._trials_left += is_trial
            return Outcome({}, [])
        self._loops_end |= is_trial and not needs_more_tokens(question.prompt, reply)
        if job.budget not in self._larger or not needs_more_tokens(question.prompt, reply):
            return Outcome({question: reply}, [])
        larger = Job(question, self._larger[job.budget])
        if self._loops_end or not only_loops(reply):
            return Outcome({}, [larger])
        self.waiting.setdefault(question.image_id, {})[larger] = reply
        return Outcome({}, [])

    def settled(self, earliest: ImageId, its_open: int) -> Outcome:
        """Trials come from the earliest open photo, once only loops are left of it: replies may come in any order."""
        if self._loops_end or not (self._trials_left or self._trials):
            loops = {job: reply for each in self.waiting.values() for job, reply in each.items()}
            self.waiting.clear()
            if self._loops_end:
                return Outcome({}, list(loops))
            return Outcome({job.question: reply for job, reply in loops.items()}, [])
        if len(own := self.waiting.get(earliest, {})) < its_open:
            return Outcome({}, [])
        trials = sorted(own, key=lambda job: job.question.prompt.text)[: self._trials_left]
        self._trials_left -= len(trials)
        self._trials.update(trials)
        for job in trials:
            del own[job]
        if not own:
            del self.waiting[earliest]
        return Outcome({}, trials)
