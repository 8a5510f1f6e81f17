"""How many requests a server is sent at once."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

# Unless the user says how many.
FIRST, MOST = 4, 128
# A server that asks for a longer wait, or has failed every request for so long, is down or out of quota.
PATIENCE_SECONDS = 300
LONGEST_PAUSE = 30
_SHORTEST_PAUSE = 0.02


class Pacing:
    """As in TCP: the number doubles until the server objects, is then halved, and creeps back."""

    def __init__(self, first: int, most: int, first_pause: float, timeout: float) -> None:
        self._window, self._most, self._first_pause = float(first), most, first_pause
        # A server that takes so long has a queue already.
        self._slow = timeout / 4
        self._halved_at = -math.inf
        self._objections = 0
        self.paused_until = 0.0

    @property
    def at_once(self) -> int:
        return int(self._window)

    def answered(self, sent_at: float) -> None:
        self._objections = 0
        if time.monotonic() - sent_at < self._slow:
            self._window = min(self._window + (1 if self._halved_at < 0 else 1 / self._window), self._most)

    def overloaded(self, sent_at: float) -> bool:
        """False for a request that was under way at the last objection, and so says nothing new."""
        if sent_at <= self._halved_at:
            return False
        self._window, self._halved_at = max(1, self._window / 2), time.monotonic()
        return True

    def turned_away(self, sent_at: float, wait: float | None) -> None:
        """The pause grows for as long as no reply comes, even if the server asks for none."""
        self._objections += self.overloaded(sent_at)
        first = max(self._first_pause if wait is None else 0, _SHORTEST_PAUSE)
        own = min(first * 2 ** min(self._objections - 1, 20), LONGEST_PAUSE)
        self.paused_until = max(self.paused_until, time.monotonic() + max(own, wait or 0))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, from any of the three forms that services use."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
