"""Calls in both directions between the coordinator and its driver, over a private pair of sockets."""

import asyncio
import pickle
import socket
from contextlib import suppress
from itertools import count
from typing import Any

from runner.errors import RunnerError

_HEADER_BYTES = 8


class Closed(Exception):
    """The process at the other end has gone."""


class Channel:
    """`ask` awaits a method of the other end's `servant`. Cancelling it cancels that method."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, servant: object) -> None:
        self._reader, self._writer, self._servant = reader, writer, servant
        self._numbers = count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self.listening = asyncio.create_task(self._listen())

    @classmethod
    async def over(cls, end: socket.socket, servant: object) -> Channel:
        return cls(*await asyncio.open_connection(sock=end), servant)

    async def ask(self, method: str, *arguments: object) -> Any:
        if self._writer.is_closing():
            raise Closed
        number = next(self._numbers)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            self._send("call", number, (method, arguments))
            return await answer
        except asyncio.CancelledError:
            self._send("cancel", number, None)
            raise
        finally:
            del self._asked[number]

    def close(self) -> None:
        self._writer.close()

    def _send(self, kind: str, number: int, content: object) -> None:
        if not self._writer.is_closing():
            message = pickle.dumps((kind, number, content))
            self._writer.write(len(message).to_bytes(_HEADER_BYTES) + message)

    async def _listen(self) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
                    self._receive(*pickle.loads(await self._reader.readexactly(size)))
        finally:
            self.close()
            for number in self._asked:
                self._receive("error", number, Closed())
            for task in self._serving.values():
                task.cancel()

    def _receive(self, kind: str, number: int, content: Any) -> None:
        if kind == "call":
            self._serving[number] = asyncio.create_task(self._serve(number, *content))
            self._serving[number].add_done_callback(lambda _: self._serving.pop(number))
        elif kind == "cancel":
            if task := self._serving.get(number):
                task.cancel()
        elif (answer := self._asked.get(number)) and not answer.done():
            (answer.set_exception if kind == "error" else answer.set_result)(content)

    async def _serve(self, number: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            self._send("result", number, await getattr(self._servant, method)(*arguments))
        except RunnerError as error:
            self._send("error", number, error)
        except Exception as error:
            # As text, since unpickling one of Ray's errors would import Ray.
            self._send("error", number, RunnerError(f"The cluster failed: {type(error).__name__}: {error}"))
