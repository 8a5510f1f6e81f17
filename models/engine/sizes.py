"""How much is run at once: less after running out of memory, and more again after a while."""

from dataclasses import dataclass
from typing import NamedTuple

from numhal._util.messages import log
from numhal.errors import NumhalError

# Attention over a photo's branches grows with the square of their tokens, so more than this wait their turn.
MOST_QUESTIONS_A_PHOTO = 32
# A halved batch grows back after this many replies for each photo of a whole one.
REPLIES_BEFORE_GROWING = 16


class Sizes(NamedTuple):
    photos: int
    questions_a_photo: int
    # Of a padded batch. It is also how many long replies the packed route writes at once.
    rows: int
    plain_rows: int

    def halved(self) -> "Sizes":
        """Fewer photos first, since splitting one photo's questions saves little."""
        questions = self.questions_a_photo // (4 if self.photos == 1 else 1)
        sizes = self.photos // 2, questions, self.rows // 2, self.plain_rows // 2
        return Sizes(*(max(1, size) for size in sizes))


@dataclass
class _Limit:
    wait: int
    halvings: int = 0
    replies: int = 0
    has_grown: bool = False


class BatchSizes:
    def __init__(self, batch_size: int | None, on_cpu: bool) -> None:
        photos, rows = (16, 8) if on_cpu else (32, 32)
        self._whole = Sizes(batch_size or photos, MOST_QUESTIONS_A_PHOTO, batch_size or rows, batch_size or 1)
        self._is_chosen = batch_size is not None
        # By whether replies are long: that long ones do not fit says nothing of short ones.
        self._limits = {each: _Limit(REPLIES_BEFORE_GROWING * self._whole.photos) for each in (False, True)}
        self._has_run_out = False

    def of(self, is_long: bool) -> Sizes:
        sizes = self._whole
        for _ in range(self._halvings(is_long)):
            sizes = sizes.halved()
        return sizes

    @property
    def may_be_exceeded(self) -> bool:
        return not self._is_chosen and not self._has_run_out

    def shrink(self, is_long: bool) -> None:
        if max(self.of(False)) == 1:
            advice = "a smaller dtype or max_new_tokens" if is_long else "a smaller dtype or fewer image tiles"
            raise NumhalError(f"out of memory with one question at a time: try {advice}")
        # With one long reply at a time, only the photos beside it can make room.
        is_long = is_long and max(self.of(True).rows, self.of(True).plain_rows) > 1
        limit = self._limits[is_long]
        limit.halvings = self._halvings(is_long) + 1
        # Each try that fails loses a batch's work, so they get rarer.
        limit.wait *= 4 if limit.has_grown else 1
        limit.replies, limit.has_grown, self._has_run_out = 0, False, True
        size = f"{self.of(True).rows} for long replies" if is_long else self.of(False).photos
        log.warning(f"out of memory, going on with batches of {size}")

    def note_reply(self, is_long: bool) -> None:
        for limit in (self._limits[each] for each in {False, is_long}):
            limit.replies += 1
            if limit.halvings and limit.replies >= limit.wait:
                limit.halvings -= 1
                limit.replies, limit.has_grown = 0, True

    def _halvings(self, is_long: bool) -> int:
        # What is too much for short replies is too much for long ones.
        return max(self._limits[False].halvings, self._limits[is_long].halvings)
