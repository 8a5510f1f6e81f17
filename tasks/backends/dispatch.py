"""Keeping a server busy: a thread for each request under way, and one that decides what goes next."""

import heapq
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from lmms_eval.api.instance import Instance
from openai import APITimeoutError

from numhal.errors import NumhalError
from numhal.protocol.records import Reply
from numhal.tasks.backends.pacing import PATIENCE_SECONDS, Pacing, retry_after

# Is told of a reply, or of None for a failure, and gives the requests that are now due about the same photo.
Take = Callable[[Instance, Reply | None], list[Instance]]
# A wrong key, or a wrong model or address.
_FINAL = (401, 404)
# After so many 429s a request may itself be the cause, as one that is too large is, and others may pass it.
_REFUSALS = 3


@dataclass(order=True)
class _Pending:
    not_before: float
    request: Instance = field(compare=False)
    # They wait until this one has put the photo into the server's prefix cache.
    followers: Sequence[Instance] = field(default=(), compare=False)
    failures: int = field(default=0, compare=False)
    refusals: int = field(default=0, compare=False)


class Dispatcher:
    def __init__(
        self,
        send: Callable[[Instance], Reply],
        pacing: Pacing,
        pauses: Sequence[float],
        on_failure: Callable[[Exception, bool], None],
        must_stop: Callable[[], bool],
    ) -> None:
        self._send, self._pacing, self._pauses = send, pacing, pauses
        self._on_failure, self._must_stop = on_failure, must_stop
        self._ready: deque[_Pending] = deque()
        self._delayed: list[_Pending] = []
        self._under_way = 0
        # Since when every try has failed.
        self._failing_since: float | None = None
        self._is_down = False
        self._done: SimpleQueue[tuple[_Pending, float, Reply | Exception | None]] = SimpleQueue()

    def run(self, photos: Iterator[list[Instance]], take: Take) -> None:
        try:
            while True:
                self._start(photos)
                if not (self._under_way or self._ready or self._delayed):
                    return
                with suppress(Empty):
                    self._finish(*self._done.get(timeout=self._seconds_to_wait()), take)
        except KeyboardInterrupt:
            while not self._done.empty():
                pending, _, result = self._done.get()
                if isinstance(result, Reply):
                    take(pending.request, result)
            raise

    def _start(self, photos: Iterator[list[Instance]]) -> None:
        while self._under_way < self._pacing.at_once and (now := self._now()) >= self._pacing.paused_until:
            if self._delayed and self._delayed[0].not_before <= now:
                pending = heapq.heappop(self._delayed)
            # A request that waits for another try keeps its place, or an outage would run through all photos.
            elif self._under_way + sum(each.refusals < _REFUSALS for each in self._delayed) >= self._pacing.at_once:
                return
            elif self._ready:
                pending = self._ready.popleft()
            elif first_wave := next(photos, None):
                pending = _Pending(0, first_wave[0], first_wave[1:])
            else:
                return
            self._under_way += 1
            # A daemon, so that Ctrl-C need not wait for a long reply.
            threading.Thread(target=self._work, args=(pending, now), daemon=True).start()

    def _now(self) -> float:
        """Once the server is given up, nothing waits any longer."""
        return math.inf if self._is_down else time.monotonic()

    def _work(self, pending: _Pending, sent_at: float) -> None:
        try:
            self._done.put(
                (pending, sent_at, None if self._is_down or self._must_stop() else self._send(pending.request))
            )
        except Exception as error:
            self._done.put((pending, sent_at, error))

    def _seconds_to_wait(self) -> float | None:
        """None where only a reply can make anything due."""
        now = self._now()
        if now < self._pacing.paused_until:
            return self._pacing.paused_until - now
        if self._under_way >= self._pacing.at_once or (self._under_way and not self._delayed):
            return None
        return max(0, self._delayed[0].not_before - now) if self._delayed else 0

    def _finish(self, pending: _Pending, sent_at: float, result: Reply | Exception | None, take: Take) -> None:
        self._under_way -= 1
        if isinstance(result, NumhalError):
            raise result
        if isinstance(result, Exception):
            is_put_off = self._is_put_off(pending, sent_at, result)
            self._on_failure(result, not is_put_off)
            if is_put_off:
                heapq.heappush(self._delayed, pending)
                return
        elif result:
            self._pacing.answered(sent_at)
            self._failing_since = None
        due = take(pending.request, result if isinstance(result, Reply) else None)
        self._ready += (_Pending(0, request) for request in (*pending.followers, *due))

    def _is_put_off(self, pending: _Pending, sent_at: float, error: Exception) -> bool:
        """Whether the request gets another try. A limit on the whole run's rate uses up none of its tries."""
        status, now = getattr(error, "status_code", None), time.monotonic()
        wait = retry_after(getattr(getattr(error, "response", None), "headers", {}))
        others_succeed, since = self._failing_since is None, self._failing_since or now
        self._failing_since = since
        self._is_down |= (sent_at > since and now - since > PATIENCE_SECONDS) or (wait or 0) > PATIENCE_SECONDS
        if self._is_down:
            return False
        if (status == 429 and "insufficient_quota" not in str(error)) or (status == 503 and wait is not None):
            pending.refusals += 1
            if pending.refusals <= _REFUSALS or not others_succeed:
                self._pacing.turned_away(sent_at, wait)
                # Later than the others, so that one of those goes first.
                pending.not_before = 2 * self._pacing.paused_until - now if pending.refusals >= _REFUSALS else 0
                return True
        if isinstance(error, APITimeoutError):
            self._pacing.overloaded(sent_at)
        if status in _FINAL or pending.failures >= len(self._pauses):
            return False
        pending.not_before = now + max(self._pauses[pending.failures], wait or 0)
        pending.failures += 1
        return True
