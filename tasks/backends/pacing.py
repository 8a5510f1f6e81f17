"""How many requests a server is sent at once."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

# Unless the user says how many.
FIRST, MOST = 4, 128
# A quarter of the clients' timeout. A server that takes so long has a queue already.
SLOW_SECONDS = 150
# A server that asks for a longer wait, or has turned every request away for so long, has run out of quota.
PATIENCE_SECONDS = 300
_LONGEST_OWN_PAUSE = 30


class Pacing:
    """As in TCP: the number doubles until the server objects, is then halved, and creeps back."""

    def __init__(self, first: int, most: int, first_pause: float) -> None:
        self._window, self._most, self._first_pause = float(first), most, first_pause
        self._halved_at = -math.inf
        self._turned_away_since: float | None = None
        self._objections = 0
        self.paused_until = 0.0

    @property
    def at_once(self) -> int:
        return int(self._window)

    def answered(self, sent_at: float) -> None:
        self._turned_away_since, self._objections = None, 0
        if time.monotonic() - sent_at < SLOW_SECONDS:
            self._window = min(self._window + (1 if self._halved_at < 0 else 1 / self._window), self._most)

    def overloaded(self, sent_at: float) -> bool:
        """False for a request that was under way at the last objection, and so says nothing new."""
        if sent_at <= self._halved_at:
            return False
        self._window, self._halved_at = max(1, self._window / 2), time.monotonic()
        return True

    def turned_away(self, sent_at: float, wait: float | None) -> bool:
        """Slow down after a 429, and say whether it is worth waiting."""
        now = time.monotonic()
        self._turned_away_since = self._turned_away_since or now
        self._objections += self.overloaded(sent_at)
        if wait is None:
            wait = min(self._first_pause * 2 ** min(self._objections - 1, 20), _LONGEST_OWN_PAUSE)
        if now + wait - self._turned_away_since > PATIENCE_SECONDS:
            return False
        self.paused_until = max(self.paused_until, now + wait)
        return True


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, from any of the three forms that services use."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
