"""How fast one endpoint may be asked, learnt from its 429s."""

from collections import deque

_FIRST_COOL_DOWN = 0.02
_LONGEST_COOL_DOWN = 30.0
_MEMORY = 64
# Fewer refusals than this among the last answers are noise, not a limit.
_REFUSALS_THAT_MEAN_A_LIMIT = 16
_RATE_WINDOW = 1.0
_SETBACK = 0.9
_GROWTH_PER_SECOND = 0.04
_CATCH_UP = 0.02


class Pace:
    """Requests are not spaced until an endpoint pushes back. Times are seconds on one monotonic clock."""

    def __init__(self) -> None:
        self.cool_until = 0.0
        self.rate: float | None = None
        """Requests a second. With the endpoint's latency, it sets how many are in flight."""
        self._next_start = 0.0
        self._rate_set_at = 0.0
        self._cool_downs = 0
        self._cooled_at = -1.0
        self._refusals: deque[bool] = deque(maxlen=_MEMORY)
        self._accepted: deque[float] = deque(maxlen=4096)

    @property
    def ready_at(self) -> float:
        return max(self.cool_until, self._next_start)

    def started(self, now: float) -> None:
        if self.rate is not None:
            quiet = now - self._rate_set_at
            # Slowly near the last known limit, and ever faster once that seems to be gone.
            rate = self.rate * (1 + _GROWTH_PER_SECOND * quiet + (quiet / 8) ** 4)
            self._next_start = max(self._next_start, now - _CATCH_UP) + 1 / rate

    def accepted(self, now: float) -> None:
        self._cool_downs = 0
        self._refusals.append(False)
        self._accepted.append(now)

    def refused(self, now: float, sent_at: float, retry_after: float | None, *, limit: bool = True) -> None:
        """Requests that were already on their way at the last cool-down do not lengthen the next."""
        self._refusals.append(limit)
        if sent_at > self._cooled_at:
            wait = min(_FIRST_COOL_DOWN * 2 ** min(self._cool_downs, 20), _LONGEST_COOL_DOWN)
            self._cool_downs += 1
            self._cooled_at = now
            self.cool_until = max(self.cool_until, now + wait)
        if retry_after:
            self.cool_until = max(self.cool_until, now + retry_after)
        elif sum(self._refusals) >= _REFUSALS_THAT_MEAN_A_LIMIT // (1 if self.rate is None else 4):
            self._slow_down(now)

    def _slow_down(self, now: float) -> None:
        recent = sum(moment > now - _RATE_WINDOW for moment in self._accepted)
        if recent and (self.rate is None or now - self._rate_set_at > _RATE_WINDOW):
            self.rate, self._rate_set_at = max(recent / _RATE_WINDOW * _SETBACK, 1.0), now
            self._refusals.clear()
