"""One HTTP request, under a wall-clock deadline, as an exchange that is safe to publish."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Self

import httpx

from runner.client.exchange import KEPT_HEADERS, Exchange
from runner.client.fields import parse_object
from runner.client.keys import Keys
from runner.client.open_files import allow_connections
from runner.client.transport import Transport
from runner.errors import InputError
from runner.limits import REPLY_BYTES
from runner.version import __version__

__all__ = ["Exchange", "Http"]

CONNECT_SECONDS = 20
HEADERS = {
    "Content-Type": "application/json",
    "User-Agent": f"protocol-runner/{__version__}",
    # A cached reply is no independent sample, and the metadata shows plugins that an account forces on.
    "X-OpenRouter-Cache": "false",
    "X-OpenRouter-Metadata": "enabled",
}


class _Server(NamedTuple):
    transport: Transport
    chat_url: httpx.URL
    headers: httpx.Headers


class Http:
    """Sends each request once. A failure is returned in the exchange, never raised."""

    def __init__(self, keys: Keys, concurrency: int = 1) -> None:
        self.keys = keys
        self.before_lookup: Callable[[str], Awaitable[None]] | None = None
        self._concurrency = concurrency
        self._servers: dict[tuple[str, float], _Server] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._servers:
            await self._servers.popitem()[1].transport.aclose()

    async def chat(
        self, base_url: str, request: bytes, deadline_seconds: float, on_generation: Callable[[str], None]
    ) -> Exchange:
        """`on_generation` is given the generation id when the headers arrive, ahead of the body."""
        return await self._exchange(base_url, None, request, deadline_seconds, on_generation)

    async def get(self, base_url: str, path: str, deadline_seconds: float = 30) -> Exchange:
        if self.before_lookup:
            await self.before_lookup(base_url)
        return await self._exchange(base_url, path, b"", deadline_seconds, None)

    def _server(self, base_url: str, deadline_seconds: float) -> _Server:
        # Short of the deadline, so that a request that never left is not taken for a timeout.
        connect_seconds = min(CONNECT_SECONDS, 0.9 * deadline_seconds)
        server = self._servers.get((base_url, connect_seconds))
        if server is None:
            url, key = httpx.URL(f"{base_url}/chat/completions"), self.keys.key_for(base_url)
            headers = httpx.Headers(HEADERS | ({"Authorization": f"Bearer {key}"} if key else {}))
            server = _Server(Transport(url, self._concurrency, connect_seconds), url, headers)
            self._servers[base_url, connect_seconds] = server
            allow_connections(self._concurrency * len(self._servers))
        return server

    async def _exchange(
        self,
        base_url: str,
        path: str | None,
        content: bytes,
        deadline_seconds: float,
        on_generation: Callable[[str], None] | None,
    ) -> Exchange:
        try:
            server = self._server(base_url, deadline_seconds)
            method, url = ("GET", httpx.URL(base_url + path)) if path else ("POST", server.chat_url)
            # As a stream, so that httpx leaves Host and Content-Length to the transport, which is quicker.
            request = httpx.Request(method, url, stream=httpx.ByteStream(content))
            request.headers = server.headers
        except (InputError, httpx.InvalidURL, OSError, ValueError, RuntimeError) as error:
            return Exchange(None, {}, self.keys.scrub(str(error)), "connect")

        exchange = Exchange(None, {}, "")
        try:
            async with asyncio.timeout(deadline_seconds):
                response = await server.transport.handle_async_request(request)
                try:
                    exchange.status, exchange.headers = response.status_code, self._kept(response.headers)
                    if on_generation and (generation_id := exchange.headers.get("x-generation-id")):
                        on_generation(generation_id)
                    await self._read(response, exchange)
                finally:
                    await response.aclose()
        except TimeoutError:
            exchange.failure = "timeout"
        except httpx.HTTPError as error:
            never_left = exchange.status is None and isinstance(
                error, httpx.ConnectError | httpx.ConnectTimeout
            )
            exchange.failure = "connect" if never_left else "dropped"
            exchange.body = self.keys.scrub(str(error))
        return exchange

    def _kept(self, headers: httpx.Headers) -> dict[str, str]:
        return {name: self.keys.scrub(value) for name, value in headers.multi_items() if name in KEPT_HEADERS}

    async def _read(self, response: httpx.Response, exchange: Exchange) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        received = bytearray()
        async for chunk in response.stream:  # already decompressed
            received += chunk
            if len(received) > REPLY_BYTES:
                exchange.failure = "too_large"
                return
        exchange.body = self.keys.scrub(_without_account(received.decode(errors="replace")))


def _without_account(body: str) -> str:
    """Journals get published, and `user_id` names the account."""
    if '"user_id"' in body and "user_id" in (document := parse_object(body)):
        return json.dumps(
            {key: value for key, value in document.items() if key != "user_id"}, ensure_ascii=False
        )
    return body
