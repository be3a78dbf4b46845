"""Asks the provider what each held attempt cost. A 404 means not yet, and never that it was free."""

import asyncio
import time
from collections.abc import Iterator

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, stop_after_delay, wait_exponential

from runner.audit.holds import Hold, settle_from_books
from runner.audit.key_usage import Readings, hosts_of
from runner.client.books import key_usage, look_up_generation
from runner.client.buckets import Buckets
from runner.client.exchange import Exchange
from runner.client.failures import diagnose
from runner.client.fields import parse_object
from runner.client.http import Http
from runner.client.keys import OPENROUTER_VARIABLE, Keys, key_variable
from runner.journal.writer import Writer
from runner.study.study import Study

_CONCURRENCY = 32
_SETTLED_PER_COMMIT = 200
_backoff = wait_exponential(multiplier=0.25, max=8)


class Books(Http):
    """Remembers which hosts it is no use asking, for good or for a while."""

    def __init__(self, keys: Keys, requests_per_minute: float | None) -> None:
        super().__init__(keys, _CONCURRENCY)
        self.before_lookup = Buckets(requests_per_minute).acquire
        self.shut: dict[str, str] = {}
        """By host, why."""
        self.busy: dict[str, float] = {}
        """By host, the seconds that its 429 asked for."""

    async def get(self, base_url: str, path: str, deadline_seconds: float = 30) -> Exchange:
        exchange = await super().get(base_url, path, deadline_seconds)
        if exchange.status not in (200, 404):
            document = parse_object(exchange.body)
            found = diagnose(exchange, document, document.get("error"), time.time())
            if found.pause == "key" or exchange.failure in ("connect", "timeout"):
                self.shut[base_url] = found.detail
            elif found.result == "rate_limited":
                self.busy[base_url] = found.retry_after or 0
        return exchange


async def reconcile(study: Study, writer: Writer, keys: Keys, holds: list[Hold], wait: float) -> list[str]:
    """Settles what the provider knows within `wait` seconds, and reads the key. Returns what went wrong."""
    books = Books(keys, study.latest.spec.schedule.requests_per_minute)
    async with books:
        await _look_up_all(books, writer, [hold for hold in holds if hold.generation_id], wait)
        for base_url in hosts_of(study):
            readings = Readings(study, base_url)
            keyless = key_variable(base_url) == OPENROUTER_VARIABLE and OPENROUTER_VARIABLE not in keys
            if readings.behind and not keyless and base_url not in books.shut:
                usage = await key_usage(books, base_url)
                if usage and readings.adds(usage):
                    writer.append("key", {"base_url": base_url, **usage})
    return [f"{base_url} could not be asked: {why}" for base_url, why in books.shut.items()]


async def _look_up_all(books: Books, writer: Writer, holds: list[Hold], wait: float) -> None:
    left = {hold.seq: hold for hold in holds}

    async def look_up(queue: Iterator[Hold]) -> None:
        for hold in queue:
            base_url = hold.model.base_url
            if base_url in books.shut:
                del left[hold.seq]
            elif base_url not in books.busy and (
                generation := await look_up_generation(books, base_url, hold.generation_id or "")
            ):
                settle_from_books(writer, left.pop(hold.seq), generation)
                if len(left) % _SETTLED_PER_COMMIT == 0:
                    writer.commit()

    async def one_round() -> bool:
        books.busy.clear()
        queue = iter(list(left.values()))
        await asyncio.gather(*(look_up(queue) for _ in range(_CONCURRENCY)))
        writer.commit()
        return any(hold.model.base_url not in books.shut for hold in left.values())

    def patience(state: RetryCallState) -> float:
        return max(wait - (state.seconds_since_start or 0), 0)

    def asked() -> float:
        return max(books.busy.values(), default=0)

    await AsyncRetrying(
        retry=retry_if_result(bool),
        wait=lambda state: max(min(_backoff(state), patience(state)), asked()),
        stop=lambda state: stop_after_delay(wait)(state) or asked() > patience(state),
        retry_error_callback=lambda _: None,
    )(one_round)
