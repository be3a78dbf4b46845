"""One token bucket for each host, which requests, retries and look-ups all draw on."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from aiolimiter import AsyncLimiter


class Buckets:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._per_minute = requests_per_minute
        self._by_host: dict[str | None, AsyncLimiter] = {}

    def of(self, base_url: str) -> AsyncLimiter | None:
        if self._per_minute is None:
            return None
        from aiolimiter import AsyncLimiter

        # It holds a twentieth of a second's requests: no burst to speak of, yet late timers cost nothing.
        size = max(1.0, self._per_minute / 1200)
        host = urlsplit(base_url).hostname
        return self._by_host.setdefault(host, AsyncLimiter(size, size * 60 / self._per_minute))

    async def acquire(self, base_url: str) -> None:
        if bucket := self.of(base_url):
            await bucket.acquire()
