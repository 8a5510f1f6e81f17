"""Asking again, with a larger budget, for the replies that need it."""

from itertools import pairwise
from typing import NamedTuple

from numhal.protocol.records import Reply
from numhal.protocol.suite import Question
from numhal.readers.reading import needs_more_tokens, only_loops

# So many loops without an answer are asked again, to learn whether this model's ever end.
TRIALS = 2


class Job(NamedTuple):
    question: Question
    budget: int


class Outcome(NamedTuple):
    """Of any photos, since one trial settles all the loops that have waited for it."""

    last_replies: dict[Question, Reply]
    again: list[Job]


class Continuation:
    def __init__(self, budgets: tuple[int, ...]) -> None:
        self._larger = dict(pairwise(budgets))
        self._trials_left = TRIALS
        self._trials: set[Job] = set()
        self._loops_end = False
        self._waiting: dict[Job, Reply] = {}

    def after(self, job: Job, reply: Reply | None) -> Outcome:
        """None stands for a request that failed."""
        outcome, question = Outcome({}, []), job.question
        is_cut = (
            reply is not None
            and (job.budget in self._larger or job in self._trials)
            and needs_more_tokens(question.prompt, reply)
        )
        if job in self._trials:
            self._trials.remove(job)
            self._trials_left += reply is None
            self._loops_end |= reply is not None and not is_cut
        if reply is not None and is_cut and job.budget in self._larger:
            larger = Job(question, self._larger[job.budget])
            if only_loops(reply):
                self._waiting[larger] = reply
            else:
                outcome.again.append(larger)
        elif reply is not None:
            outcome.last_replies[question] = reply
        self._settle(outcome)
        return outcome

    def _settle(self, outcome: Outcome) -> None:
        while self._waiting and (self._loops_end or self._trials_left or not self._trials):
            reply = self._waiting.pop(job := next(iter(self._waiting)))
            if self._loops_end:
                outcome.again.append(job)
            elif self._trials_left:
                self._trials_left -= 1
                self._trials.add(job)
                outcome.again.append(job)
            else:
                outcome.last_replies[job.question] = reply
