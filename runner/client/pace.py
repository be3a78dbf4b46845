"""How fast one endpoint may be asked, learnt from its 429s."""

from collections import deque

_FIRST_COOL_DOWN = 0.02
_LONGEST_COOL_DOWN = 30.0
# Fewer refusals than this among the last 64 answers are noise, not a limit.
_REFUSALS_THAT_MEAN_A_LIMIT = 12
_SETBACK = 0.97
_LEAST_FIRST_RATE = 2.0
_SPELL_SECONDS = 1.0
_SPELL_REQUESTS = 8
_TAKEN_PER_REFUSAL = 20  # or more, in a spell that went well
_FUTILE_SLOWDOWNS = 3
_UNPACED_REQUESTS = 2_000
_CATCH_UP = 0.02


class Pace:
    """Requests are not spaced until an endpoint pushes back. Times are seconds on one monotonic clock."""

    def __init__(self) -> None:
        self.cool_until = 0.0
        self.rate: float | None = None
        """Requests a second. With the endpoint's latency, it sets how many are in flight."""
        self._next_start = 0.0
        self._cool_downs = 0
        self._cooled_at = -1.0
        self._refusals: deque[bool] = deque(maxlen=64)
        self._unrefused: deque[float] = deque(maxlen=8192)  # when requests left, but for those refused
        self._futile = 0
        self._unpaced_for = 0
        self._quiet_since, self._quiet_starts = 0.0, 0
        # A spell lasts from one change of rate to the next.
        self._spell_began = 0.0
        self._near_limit = False
        self._spell_starts = self._spell_refusals = 0

    @property
    def ready_at(self) -> float:
        return max(self.cool_until, self._next_start)

    def started(self, now: float) -> None:
        self._unrefused.append(now)
        self._spell_starts += 1
        self._quiet_starts += 1
        self._unpaced_for -= 1
        if self.rate is not None:
            self._next_start = max(self._next_start, now - _CATCH_UP) + 1 / (self.rate * self._growth(now))

    def accepted(self) -> None:
        self._cool_downs = 0
        self._refusals.append(False)

    def cool_down(self, now: float, sent_at: float, retry_after: float | None) -> None:
        """Requests that were already on their way at the last cool-down do not lengthen the next."""
        if sent_at > self._cooled_at:
            wait = min(_FIRST_COOL_DOWN * 2 ** min(self._cool_downs, 20), _LONGEST_COOL_DOWN)
            self._cool_downs += 1
            self._cooled_at = now
            self.cool_until = max(self.cool_until, now + wait)
        self.cool_until = max(self.cool_until, now + (retry_after or 0))

    def refused(self, now: float, sent_at: float) -> None:
        self._refusals.append(True)
        if self._unrefused:
            self._unrefused.pop()
        if self.rate is None:
            enough = _REFUSALS_THAT_MEAN_A_LIMIT * (4 if self._unpaced_for > 0 else 1)
            if sum(self._refusals) >= enough:
                last_second = sum(moment > now - 1 for moment in self._unrefused)
                self._begin_spell(now, max(last_second * _SETBACK, _LEAST_FIRST_RATE))
        elif sent_at >= self._spell_began:
            reached = self.rate * self._growth(now)
            self._spell_refusals += 1
            self._slow_down(now, reached)
        elif not self._near_limit and sent_at > self._spell_began - 1:
            self.rate = max(self.rate - 1, _LEAST_FIRST_RATE)  # the first guess counted this one as taken
        self._quiet_since, self._quiet_starts = now, 0

    def _growth(self, now: float) -> float:
        """Slow near a known limit, and ever faster once that seems to be gone."""
        quiet = min(now - self._quiet_since, self._quiet_starts / 12, 100)
        return 1 + (0.02 * quiet + (quiet / 10) ** 4 if self._near_limit else quiet**2)

    def _slow_down(self, now: float, reached: float) -> None:
        """Under a limit, what gets through is that limit, however much more is offered."""
        assert self.rate is not None
        taken, seconds = self._spell_starts - self._spell_refusals, now - self._spell_began
        if taken < _SPELL_REQUESTS or seconds < _SPELL_SECONDS:
            return
        rate = taken / seconds * _SETBACK
        if self._spell_refusals * _TAKEN_PER_REFUSAL <= taken:
            self._futile, rate = 0, max(rate, self.rate, reached * 0.75)
        elif self._near_limit:
            self._futile += 1
        if self._futile < _FUTILE_SLOWDOWNS:
            self._begin_spell(now, rate, near_limit=True)
        else:  # the refusals do not depend on our rate, so slowing further would only starve the study
            self.rate, self._futile, self._unpaced_for = None, 0, _UNPACED_REQUESTS

    def _begin_spell(self, now: float, rate: float, *, near_limit: bool = False) -> None:
        self.rate, self._spell_began, self._near_limit = rate, now, near_limit
        self._spell_starts = self._spell_refusals = 0
