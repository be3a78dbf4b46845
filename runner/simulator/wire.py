"""The server's side of HTTP/1.1, by hand, since a fault must be able to break any part of it."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple

import orjson

PADDING = b"\n         \n"
PADDING_SECONDS = 0.42

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._chunked = False

    async def receive(self) -> Request | None:
        """The next request, or None once the client has gone."""
        try:
            first, *lines = (await self._reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
            method, target, _ = first.split(" ")
            headers = {name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}
            body = await self._reader.readexactly(int(headers.get("content-length", 0)))
        except OSError, EOFError, ValueError, asyncio.LimitOverrunError:
            return None
        return Request(method, target, headers, body)

    def begin(self, headers: dict[str, str]) -> None:
        """Sends the headers of a 200 now, ahead of its body."""
        self._chunked = True
        self._write(_head(200, headers | {"Transfer-Encoding": "chunked"}))

    async def pad(self, seconds: float) -> None:
        while seconds > PADDING_SECONDS:
            await asyncio.sleep(PADDING_SECONDS)
            self._write(_chunk(PADDING))
            seconds -= PADDING_SECONDS
        await asyncio.sleep(seconds)

    def send(self, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
        """Sends a whole response, or the rest of one that was begun."""
        if not isinstance(body, bytes):
            body = body.encode() if isinstance(body, str) else orjson.dumps(body)
        if self._chunked:
            self._chunked = False
            self._write(_chunk(body) + _chunk(b""))
        else:
            self._write(_head(status, {"Content-Length": str(len(body))} | (headers or {})) + body)

    async def outwait_client(self, *, padded: bool) -> None:
        with suppress(OSError):
            while not self._reader.at_eof():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._reader.read(), PADDING_SECONDS)
                if padded:
                    self._write(_chunk(PADDING))

    def close(self) -> None:
        self._writer.transport.abort()

    def _write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)


def _head(status: int, headers: dict[str, str]) -> bytes:
    fields = {"Content-Type": "application/json"} | headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} {_PHRASES.get(status, '')}\r\n{lines}\r\n".encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)
